"""Locks between processes. Some network disks have none, and there work goes on without."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from elman._common.errors import ElmanError, warn


def lock(marker: Path, seconds_to_wait: float = 0) -> AbstractContextManager[object]:
    """A lock that is held until its block ends or the process dies.

    Entering raises TimeoutError if another holds it, or another OSError if it cannot be had.
    """
    from filelock import FileLock

    # A soft lock would outlive a job that was killed on another machine, and keep the next out.
    return FileLock(marker, seconds_to_wait, fallback_to_soft=False)


@contextmanager
def exclusive(marker: Path, refusal: str) -> Iterator[None]:
    """Runs a block alone, or raises `refusal`. Where no lock can be had, it only warns."""
    with ExitStack() as held:
        try:
            held.enter_context(lock(marker))
        except TimeoutError:
            raise ElmanError(refusal) from None
        except OSError as error:
            warn(
                f"Cannot lock files in {marker.parent}: {error.strerror}. "
                "See that no two runs have the same output."
            )
        try:
            yield
        finally:
            # While it is still held: a rival that has it open then sees that it is gone.
            with suppress(OSError):
                marker.unlink()


def reserved(path: Path | None) -> AbstractContextManager[None]:
    """Keeps other runs from a file, until the block ends or the process dies."""
    if path is None:
        return nullcontext()
    destination = Path(os.path.realpath(path))
    marker = destination.parent / f".{destination.name}.lock"
    return exclusive(marker, f"Another run is writing {path}. Wait for it, or choose another name.")
