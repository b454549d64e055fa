"""Worker processes. loky's need no `__main__` guard in the caller's script, and report a death."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import psutil


@cache  # counting reads the files of the cgroup
def cores() -> int:
    """How many cores this process may use, within its affinity and its container's quota."""
    from loky import cpu_count

    return int(cpu_count())


def process_pool(workers: int, prepare: Callable[[], object] = tuple) -> Any:
    """Workers that call `prepare` first, leave Ctrl-C to their parent, and end when that does."""
    from multiprocessing import current_process

    from loky import ProcessPoolExecutor

    if current_process().daemon:
        return _OneThread(1, initializer=prepare)
    return ProcessPoolExecutor(
        workers,
        initializer=_settle,
        initargs=(os.getpid(), prepare),
        env={"OPENBLAS_NUM_THREADS": "1"},
    )


class _OneThread(ThreadPoolExecutor):
    """Does the work in a daemon, such as a `multiprocessing.Pool`'s, which may start no process."""

    def shutdown(
        self, wait: bool = True, *, cancel_futures: bool = False, kill_workers: bool = False
    ) -> None:
        super().shutdown(wait, cancel_futures=cancel_futures or kill_workers)


def _settle(parent: int, prepare: Callable[[], object]) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent and psutil.pid_exists(parent):
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()
    warnings.simplefilter("ignore")  # the parent shows them once
    prepare()
