"""The equation files that come with elman."""

from pathlib import Path

_FOLDER = Path(__file__).parents[2] / "networks"


def bundled_networks() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.rnn"), key=lambda path: path.stem)}
