"""Locks between processes. Some network disks have none, and there work goes on without."""

import sys
import tempfile
from pathlib import Path


def has_locks(folder: Path) -> bool:
    """Whether `flock` works here. Each release of filelock takes its failure in another way."""
    if sys.platform != "win32":
        import fcntl

        try:
            with tempfile.TemporaryFile(dir=folder) as probe:
                fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True
