"""Worker processes. loky's need no `__main__` guard in the caller's script, and report a death."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any

import psutil


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return psutil.cpu_count(logical=False) or 1


def process_pool(workers: int, prepare: Callable[[], object] = tuple) -> Any:
    """Workers that call `prepare` first, leave Ctrl-C to their parent, and end when that does."""
    from loky import ProcessPoolExecutor

    return ProcessPoolExecutor(
        workers,
        initializer=_settle,
        initargs=(os.getpid(), prepare),
        env={"OPENBLAS_NUM_THREADS": "1"},
    )


def _settle(parent: int, prepare: Callable[[], object]) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent and psutil.pid_exists(parent):
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()
    warnings.simplefilter("ignore")  # the parent shows them once
    prepare()
