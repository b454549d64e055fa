"""Trials on a Dask cluster."""

import time
import warnings
from collections.abc import Mapping
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Any

from elman._common.errors import ElmanError
from elman._common.extras import require
from elman._studies.sweep import trial
from elman._studies.sweep.trial import Outcome, Values
from elman._studies.sweep.workers import WorkerLostError

_SECONDS_TO_CONNECT = 10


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
