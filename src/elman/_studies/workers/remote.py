"""What a Dask worker runs, and the release of elman that it has."""

import hashlib
import pickle
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

# Asking a worker for its release then also shows whether it has the packages that training needs.
from elman._kinds import trainer  # noqa: F401


def _release() -> str:
    """The version, with a digest of the source, since two checkouts may share a version."""
    package = Path(__file__).parents[2]
    files = [*package.rglob("*.py"), *package.rglob("*.rnn")]
    texts = sorted(path.read_bytes().replace(b"\r\n", b"\n") for path in files)
    version = next((each.version for each in distributions(name="elman")), "not installed")
    return f"{version} (source {hashlib.sha256(b''.join(texts)).hexdigest()[:8]})"


RELEASE = _release()


def run(arguments: list[Any]) -> Any:
    """One task. The release is checked again, as a new worker may be given one at once."""
    release, pickled_work, pickled_task = arguments
    if release != RELEASE:
        raise ImportError(f"it has elman {RELEASE}")
    return pickle.loads(pickled_work)(pickle.loads(pickled_task))
