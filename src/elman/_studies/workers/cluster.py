"""Tasks on a Dask cluster, whose workers come and go.

What is sent refers only to the standard library, and names our code in strings. A process that
lacks elman then answers with an ImportError, where it would otherwise die unpickling its task.
"""

import asyncio
import operator
import pickle
import time
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import reduce
from pkgutil import resolve_name
from typing import Any

from elman._common.errors import ElmanError, warn
from elman._common.extras import require
from elman._studies.workers import remote
from elman._studies.workers.pool import Work, WorkerLostError

_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_POLLS = 0.5
_RUN = f"{remote.__name__}:run"
_RELEASE = f"{remote.__name__}:RELEASE"


class Cluster:
    """Workers on a Dask cluster, which itself redoes the tasks of one that leaves.

    `study` is what messages call the work: a sweep or a fit.
    """

    def __init__(self, work: Work, address: Any, jobs: int | None, study: str) -> None:
        self._dask = dask = require("distributed", "dask", f"A {study} on a cluster")
        self._study = study
        self._address = address
        self._jobs = jobs
        self._polled = -float("inf")
        self._threads: int | None = None  # of all workers, at the last poll
        self._checked: set[str] = set()  # the addresses of workers with the right release
        self._running: dict[Future[Any], Any] = {}  # Dask's future behind each of ours
        self._pickled_work = dask.protocol.pickle.dumps(work)
        self._work: Any = None
        self._is_borrowed = isinstance(address, dask.Client)
        try:
            connect = {"timeout": _SECONDS_TO_CONNECT, "set_as_default": False}
            self._client = address if self._is_borrowed else dask.Client(address, **connect)
        except (OSError, ValueError, TypeError) as error:
            raise ElmanError(
                f"Cannot reach a Dask scheduler at {address} ({error}). Start one with "
                "`dask scheduler`, and give the address that it prints."
            ) from None

    @property
    def room(self) -> int:
        if self._client.status != "running":
            raise self._lost()
        if time.monotonic() - self._polled > _SECONDS_BETWEEN_POLLS:
            self._poll()
        # Some tasks go out even with no workers, since an adaptive cluster grows only for work.
        return self._jobs or 2 * (self._threads or 0) + 16

    def submit(self, task: object) -> Future[Any]:
        if self._work is None or self._work.status == "error":
            # A task rather than scattered data, so that it outlives whichever worker holds it.
            self._work = self._client.submit(bytes, self._pickled_work, pure=False)
        # This is resolve_name(_RUN)(arguments).
        calls = [resolve_name, _RUN, [remote.RELEASE, self._work, pickle.dumps(task)]]
        sent = self._client.submit(reduce, operator.call, calls, pure=False)
        # Fetched in the background, because a finished result is lost again if its worker leaves.
        future = asyncio.run_coroutine_threadsafe(_fetch(sent), self._client.loop.asyncio_loop)
        self._running[future] = sent
        return future

    def result(self, future: Future[Any]) -> Any:
        del self._running[future]
        try:
            return future.result()
        except self._dask.KilledWorker:
            raise WorkerLostError from None
        except (CancelledError, self._dask.comm.CommClosedError):
            raise self._lost() from None
        except ImportError as error:
            self._poll()  # names the worker, if it is still there
            raise self._unfit("A worker", error) from None

    def close(self) -> None:
        with suppress(OSError, RuntimeError):
            if self._client.status == "running":
                self._client.cancel(list(self._running.values()))
            if not self._is_borrowed:
                self._client.close(timeout=_SECONDS_TO_CONNECT)

    def _poll(self) -> None:
        """Checks whoever is new, and warns if there is no worker."""
        try:
            if self._threads is None:
                self._check_scheduler()
            workers = self._client.nthreads()
            if new := list(workers.keys() - self._checked):
                self._check_workers(new)
        except OSError:
            raise self._lost() from None
        if not workers and self._threads != 0:
            # Without the time, Python would show this warning only once.
            warn(
                f"The cluster has no workers {'left' if self._threads else 'yet'}. "
                f"Waiting for some, since {time.strftime('%H:%M:%S')}."
            )
        self._threads = sum(workers.values())
        self._polled = time.monotonic()

    def _check_scheduler(self) -> None:
        try:
            answer = self._client.run_on_scheduler(resolve_name, _RELEASE)
        except ImportError as error:
            answer = error
        if answer != remote.RELEASE:
            raise self._unfit(f"The scheduler at {self._client.scheduler.address}", answer)

    def _check_workers(self, addresses: list[str]) -> None:
        answers = self._client.run(resolve_name, _RELEASE, workers=addresses, on_error="return")
        for address, answer in answers.items():
            if answer == remote.RELEASE:
                self._checked.add(address)
            elif isinstance(answer, str | ImportError):  # other errors are from one that is leaving
                raise self._unfit(f"The worker at {address}", answer)

    def _lost(self) -> ElmanError:
        return ElmanError(f"Lost the scheduler at {self._address}. Run the {self._study} again.")

    def _unfit(self, who: str, answer: str | ImportError) -> ElmanError:
        """The error for a process that answered with another release, or could not import ours."""
        fault = f"it has elman {answer}" if isinstance(answer, str) else answer
        return ElmanError(
            f"{who} cannot run this {self._study}: {fault}. Install elman {remote.RELEASE} "
            f"there, with the extra `elman[dask]`, restart it, and run the {self._study} again."
        )


async def _fetch(task: Any) -> Any:
    return await task
