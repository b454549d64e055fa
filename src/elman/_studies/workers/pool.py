"""Handing trials to workers, and the workers on this machine. No worker writes to the folder."""

import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from functools import partial
from typing import Any, Protocol

from elman._common.processes import process_pool
from elman._studies.sweep import trial
from elman._studies.sweep.plan import Trial
from elman._studies.sweep.trial import Outcome, Values

_TRIES = 3


class WorkerLostError(Exception):
    """A worker died, whether or not through the fault of its trial."""


class Workers(Protocol):
    @property
    def room(self) -> int:
        """How many trials to have handed out at a time. Asking also checks on the workers."""

    def submit(self, picks: Mapping[str, int]) -> Future[Outcome]: ...

    def result(self, future: Future[Outcome]) -> Outcome: ...

    def close(self) -> None: ...


def outcomes(workers: Workers, trials: Iterable[Trial]) -> Iterator[tuple[Trial, Outcome | None]]:
    """Each trial with its outcome, as they finish. None means that its worker died each time."""
    waiting = deque(trials)
    running = dict[Future[Outcome], Trial]()
    deaths = Counter[str]()
    while waiting or running:
        room = workers.room
        # A trial under suspicion runs alone, so that it takes no other down with it.
        while waiting and len(running) < room:
            first = next(iter(running.values()), None)
            if first and (deaths[first.key] > 1 or deaths[waiting[0].key] > 1):
                break
            each = waiting.popleft()
            running[workers.submit(each.picks)] = each
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            each = running.pop(future)
            try:
                yield each, workers.result(future)
            except WorkerLostError:
                deaths[each.key] += 1
                if deaths[each.key] < _TRIES:
                    waiting.appendleft(each)
                else:
                    yield each, None


class Local:
    def __init__(self, values: Values, jobs: int) -> None:
        self._values = values
        self._jobs = jobs
        self.room = 2 * jobs
        self._pool = self._new_pool()

    def submit(self, picks: Mapping[str, int]) -> Future[Outcome]:
        try:
            future: Future[Outcome] = self._pool.submit(_run_here, picks)
        except BrokenExecutor:
            self.close()
            self._pool = self._new_pool()
            return self.submit(picks)
        return future

    def result(self, future: Future[Outcome]) -> Outcome:
        try:
            return future.result()
        except BrokenExecutor:
            raise WorkerLostError from None

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)

    def _new_pool(self) -> Any:
        return process_pool(self._jobs, partial(_receive, self._values))


_here = threading.local()  # a worker may be a thread, beside those of other sweeps


def _receive(values: Values) -> None:
    _here.values = values


def _run_here(picks: Mapping[str, int]) -> Outcome:
    return trial.run(_here.values, picks)
