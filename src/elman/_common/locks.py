"""Locks between processes. Some network disks have none, and there work goes on without."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from elman._common.errors import ElmanError, warn


def has_locks(folder: Path) -> bool:
    """Whether `flock` works here. Each release of filelock takes its failure in another way."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


@contextmanager
def reserved(path: Path | None) -> Iterator[None]:
    """Keeps other runs from a file, until the block ends or the process dies."""
    from filelock import FileLock, Timeout

    with ExitStack() as held:
        if path and has_locks((destination := Path(os.path.realpath(path))).parent):
            marker = destination.with_name(f".{destination.name}.lock")
            try:
                held.enter_context(FileLock(marker, timeout=0))
            except Timeout:
                raise ElmanError(
                    f"Another run is writing {path}. Wait for it, or choose another name."
                ) from None
            except OSError as error:
                raise ElmanError(f"Cannot write {marker}: {error.strerror}.") from None
            if sys.platform != "win32":  # there filelock removes it
                held.callback(marker.unlink, missing_ok=True)
        elif path:
            warn(f"Cannot lock files in {destination.parent}, so see that no two runs share one.")
        yield
