"""Where trials run: in processes here, or on a Dask cluster. Neither kind writes to the folder."""

import time
import warnings
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from elman._common.errors import ElmanError
from elman._common.extras import require
from elman._common.processes import process_pool
from elman._studies.sweep import trial
from elman._studies.sweep.plan import Trial
from elman._studies.sweep.trial import Outcome, Values

_TRIES = 3
_SECONDS_TO_CONNECT = 10


class WorkerLostError(Exception):
    """A worker died, whether or not through the fault of its trial."""


class Workers(Protocol):
    @property
    def room(self) -> int:
        """How many trials to have handed out at a time."""

    def submit(self, picks: Mapping[str, int]) -> Future[Outcome]: ...

    def result(self, future: Future[Outcome]) -> Outcome: ...

    def close(self) -> None: ...


def outcomes(workers: Workers, trials: Iterable[Trial]) -> Iterator[tuple[Trial, Outcome | None]]:
    """Each trial with its outcome, as they finish. None means that its worker died each time."""
    waiting, running, deaths = deque(trials), dict[Future[Outcome], Trial](), Counter[str]()
    while waiting or running:
        # A trial under suspicion runs alone, so that it takes no other down with it.
        while waiting and len(running) < workers.room:
            first = next(iter(running.values()), None)
            if first and (deaths[first.key] > 1 or deaths[waiting[0].key] > 1):
                break
            each = waiting.popleft()
            running[workers.submit(each.picks)] = each
        for future in wait(running, timeout=5, return_when=FIRST_COMPLETED).done:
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
        self._values, self._jobs, self.room = values, jobs, 2 * jobs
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


class Cluster:
    """Workers on a Dask cluster, which itself redoes the trials of one that dies."""

    def __init__(self, values: Values, address: Any, jobs: int | None) -> None:
        self._dask = dask = require("distributed", "dask", "A sweep on a cluster")
        self._address, self._jobs, self._room, self._asked = address, jobs, 0, -float("inf")
        self._is_borrowed = isinstance(address, dask.Client)
        try:
            connect = {"timeout": _SECONDS_TO_CONNECT, "set_as_default": False}
            self._client = address if self._is_borrowed else dask.Client(address, **connect)
        except (OSError, ValueError, TypeError) as error:
            raise ElmanError(
                f"Cannot reach a Dask scheduler at {address} ({error}). Start one with "
                "`dask scheduler`, and give the address that it prints."
            ) from None
        # A task rather than scattered data, so that it outlives whichever worker holds it.
        self._values = self._client.submit(_Sealed(values).open, pure=False)
        self._executor = self._client.get_executor(pure=False)

    @property
    def room(self) -> int:
        if self._client.status != "running":
            raise self._lost()
        if time.monotonic() - self._asked > 2:
            try:
                threads = sum(self._client.nthreads().values())
            except OSError:
                raise self._lost() from None
            if not threads and not self._room:
                warnings.warn("The cluster has no workers yet. Waiting for some.", stacklevel=2)
            self._room, self._asked = 2 * threads + 16, time.monotonic()
        return self._jobs or self._room

    def submit(self, picks: Mapping[str, int]) -> Future[Outcome]:
        future: Future[Outcome] = self._executor.submit(trial.run, self._values, picks)
        return future

    def result(self, future: Future[Outcome]) -> Outcome:
        try:
            return future.result()
        except self._dask.KilledWorker:
            raise WorkerLostError from None
        except (CancelledError, self._dask.comm.CommClosedError):
            raise self._lost() from None
        except ImportError as error:
            raise ElmanError(f"A worker lacks a package ({error}). Install elman there.") from None

    def close(self) -> None:
        with suppress(OSError, RuntimeError):
            self._executor.shutdown(wait=False)
            if not self._is_borrowed:
                self._client.close(timeout=_SECONDS_TO_CONNECT)

    def _lost(self) -> ElmanError:
        return ElmanError(f"Lost the scheduler at {self._address}. Run the sweep again to go on.")


class _Sealed:
    """Keeps Dask from searching the values for tasks."""

    def __init__(self, values: Values) -> None:
        self._values = values

    def open(self) -> Values:
        return self._values


_values_here: dict[str, Any] = {}


def _receive(values: Values) -> None:
    _values_here.update(values)


def _run_here(picks: Mapping[str, int]) -> Outcome:
    return trial.run(_values_here, picks)
