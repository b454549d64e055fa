"""What training shows on standard error: notes, a line for each epoch, and a bar on a terminal."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import monotonic
from typing import Any

from rich import progress
from rich.console import Console

_SECONDS_BETWEEN_LINES = 1.0


class Reporter:
    def __init__(self, is_wanted: bool | None) -> None:
        self._console = Console(
            stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True
        )
        is_live = self._console.is_terminal or self._console.is_jupyter
        self._console.quiet = not (is_live if is_wanted is None else is_wanted)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(compact=True),
            progress.TextColumn("left"),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            disable=self._console.quiet or not is_live,
        )
        self._task = self._bar.add_task("compiling", total=None)
        self.member = ""  # which of an ensemble is being trained
        self._last_line = -_SECONDS_BETWEEN_LINES

    def note(self, *lines: str) -> None:
        self._console.print("\n".join(lines))

    @contextmanager
    def showing_bar(self) -> Iterator[None]:
        if self._bar.disable:
            yield
        else:
            with self._bar:
                yield

    def advance(self, epoch: int, epochs: int, fraction: float, bits: float) -> None:
        description = f"{self.member}epoch {epoch}/{epochs}  loss {bits:.3f} bits"
        self._bar.update(
            self._task, description=description, total=epochs, completed=epoch - 1 + fraction
        )

    def epoch(self, record: Mapping[str, Any], epochs: int) -> None:
        """Epochs that pass in an instant are not all shown."""
        if record["epoch"] < epochs and monotonic() - self._last_line < _SECONDS_BETWEEN_LINES:
            return
        self._last_line = monotonic()
        held_out = "" if record["valid_bits"] is None else f", held-out {record['valid_bits']:.3f}"
        self.note(
            f"{self.member}epoch {record['epoch']}/{epochs}: "
            f"loss {record['train_bits']:.3f}{held_out} bits per symbol"
        )
