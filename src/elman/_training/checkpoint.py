"""A fit's state, saved between two epochs, so that it can end as an unbroken one does."""

from collections.abc import Mapping
from pathlib import Path
from time import monotonic
from typing import Any

from elman._common import archive
from elman._common.errors import ElmanError, warn
from elman._common.files import write_bytes
from elman._common.sorts import MODEL
from elman._training.state import State

_SECONDS_BETWEEN = 2.0
_MOST_SHARE_OF_TIME = 0.05


class Checkpoint:
    """The file of one run. `identity` has all that the run's result depends on, by name."""

    def __init__(self, path: Path, identity: Mapping[str, Any]) -> None:
        self._path = path
        self._identity = identity
        self._due = monotonic() + _SECONDS_BETWEEN

    def open(self, must_match: bool) -> archive.Part | None:
        """What this run saved earlier, if anything. That of another run is never taken up."""
        try:
            if self._path.exists():
                return archive.unpack(self._path, "checkpoint", self._read)
        except ElmanError as error:
            if must_match:
                raise ElmanError(f"{error} To start afresh, leave out `resume=`.") from None
            recorded_run(self._path)  # only a checkpoint is ever overwritten
            warn(f"{error} This run replaces it.")
        self._write({}, {})
        return None

    def offer(self, state: State, threads: int) -> None:
        """Saves, unless that was done a moment ago. Training goes on even if the disk is full."""
        if (began := monotonic()) < self._due:
            return
        header, arrays = state.pack()
        try:
            self._write({**header, "threads": threads}, arrays)
        except ElmanError as error:
            warn(f"{error} Training goes on without a new checkpoint.")
        self._due = monotonic() + max(_SECONDS_BETWEEN, (monotonic() - began) / _MOST_SHARE_OF_TIME)

    def _write(self, header: archive.Header, arrays: archive.Arrays) -> None:
        header = {**header, "kind": "checkpoint", "run": self._identity}
        write_bytes(self._path, archive.pack(header, arrays), MODEL)

    def _read(self, header: archive.Header, arrays: archive.Arrays) -> archive.Part | None:
        ours = self._identity
        theirs = header["run"]
        if changed := [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]:
            raise ElmanError(f"{self._path} is of a run with other {', '.join(changed)}.")
        return (dict(header), dict(arrays)) if arrays else None


def recorded_run(path: Path) -> Mapping[str, Any]:
    try:
        return archive.unpack(path, "checkpoint", lambda header, _: dict(header["run"]))
    except ElmanError as error:
        raise ElmanError(f"{error} Delete or move it, to start afresh.") from None
