"""Handing tasks to workers, and the workers on this machine. No worker writes a file."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, Protocol, TypeAlias, TypeVar

from elman._common.processes import process_pool

# From a task to its outcome. It is sent to each worker once, so it holds whatever is large.
Work: TypeAlias = Callable[[Any], Any]

_Task = TypeVar("_Task")

_TRIES = 3


class WorkerLostError(Exception):
    """A worker died, whether or not through the fault of its task."""


class Workers(Protocol):
    @property
    def room(self) -> int:
        """How many tasks to have handed out at a time. Asking also checks on the workers."""

    def submit(self, task: object) -> Future[Any]: ...

    def result(self, future: Future[Any]) -> Any: ...

    def close(self) -> None: ...


def outcomes(workers: Workers, tasks: Iterable[_Task]) -> Iterator[tuple[_Task, Any]]:
    """Each task with its outcome, as they finish. None means that its worker died each time."""
    listed = list(tasks)
    waiting = deque(range(len(listed)))
    running = dict[Future[Any], int]()
    deaths = Counter[int]()
    while waiting or running:
        room = workers.room
        # A task under suspicion runs alone, so that it takes no other down with it.
        while waiting and len(running) < room:
            first = next(iter(running.values()), None)
            if first is not None and (deaths[first] > 1 or deaths[waiting[0]] > 1):
                break
            number = waiting.popleft()
            running[workers.submit(listed[number])] = number
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            number = running.pop(future)
            try:
                yield listed[number], workers.result(future)
            except WorkerLostError:
                deaths[number] += 1
                if deaths[number] < _TRIES:
                    waiting.appendleft(number)
                else:
                    yield listed[number], None


class Threads:
    """Workers in this process, for tasks that spend their time in native code."""

    def __init__(self, work: Work, count: int) -> None:
        self._work = work
        self.room = count
        self._pool = ThreadPoolExecutor(count)

    def submit(self, task: object) -> Future[Any]:
        return self._pool.submit(self._work, task)

    def result(self, future: Future[Any]) -> Any:
        return future.result()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


class Processes:
    def __init__(self, work: Work, jobs: int) -> None:
        self._work = work
        self._jobs = jobs
        self.room = 2 * jobs
        self._pool = self._new_pool()

    def submit(self, task: object) -> Future[Any]:
        try:
            future: Future[Any] = self._pool.submit(_run_here, task)
        except BrokenExecutor:
            self.close()
            self._pool = self._new_pool()
            return self.submit(task)
        return future

    def result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except BrokenExecutor:
            raise WorkerLostError from None

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)

    def _new_pool(self) -> Any:
        return process_pool(self._jobs, partial(_receive, self._work))


_here = threading.local()  # a worker may be a thread, beside those of other sweeps


def _receive(work: Work) -> None:
    _here.work = work


def _run_here(task: object) -> Any:
    return _here.work(task)
