"""A run, saved between two epochs, so that it can end as if it had never been broken off."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

from elman._common import archive
from elman._common.errors import ElmanError, warn
from elman._common.files import write_bytes
from elman._training.members import Member, pack_members, unpack_members

_SECONDS_BETWEEN = 2.0
_MOST_SHARE_OF_TIME = 0.05


@dataclass(frozen=True)
class Paused:
    """A network between two epochs."""

    member: Member
    state: archive.Arrays  # the latest weights, the optimiser's state and a stream's
    random: dict[str, Any]
    threads: int


class Checkpoint:
    """The file of one run, whose identity is `run`. That of another run is never taken up."""

    def __init__(
        self, path: Path | None, run: Mapping[str, Any], shapes: Mapping[str, tuple[int, ...]]
    ) -> None:
        self._path, self._run, self._shapes = path, run, shapes
        self._due = monotonic() + _SECONDS_BETWEEN

    def open(self, must_match: bool) -> tuple[list[Member], Paused | None]:
        """The networks that are finished, and the one that was under way."""
        if self._path is None:
            return [], None
        try:
            if self._path.exists():
                return archive.unpack(self._path, "checkpoint", self._read)
        except ElmanError as error:
            if must_match:
                raise ElmanError(f"{error} To start afresh, leave out `resume=`.") from None
            recorded_run(self._path)  # only a checkpoint is ever overwritten
            warn(f"{error} This run replaces it.")
        self._write(self._path, [], None)
        return [], None

    def offer(self, finished: Sequence[Member], pause: Callable[[], Paused]) -> None:
        """Saves, unless that was done a moment ago. Training goes on even if the disk is full."""
        if self._path is None or (began := monotonic()) < self._due:
            return
        try:
            self._write(self._path, finished, pause())
        except ElmanError as error:
            warn(f"{error} Training goes on without a new checkpoint.")
        self._due = monotonic() + max(_SECONDS_BETWEEN, (monotonic() - began) / _MOST_SHARE_OF_TIME)

    def _write(self, path: Path, finished: Sequence[Member], paused: Paused | None) -> None:
        header, arrays = pack_members([*finished, paused.member] if paused else [])
        header |= {"kind": "checkpoint", "run": self._run}
        if paused:
            header |= {"random": paused.random, "threads": paused.threads}
            arrays |= {f"state/{name}": values for name, values in paused.state.items()}
        write_bytes(path, archive.pack(header, arrays))

    def _read(
        self, header: archive.Header, arrays: archive.Arrays
    ) -> tuple[list[Member], Paused | None]:
        theirs, ours = header["run"], self._run
        if changed := [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]:
            raise ElmanError(f"{self._path} is of a run with other {', '.join(changed)}.")
        if not (members := unpack_members(self._shapes, header, arrays)):
            return [], None
        state = archive.under("state/", arrays)
        return list(members[:-1]), Paused(members[-1], state, header["random"], header["threads"])


def recorded_run(path: Path) -> Mapping[str, Any]:
    try:
        return archive.unpack(path, "checkpoint", lambda header, _: dict(header["run"]))
    except ElmanError as error:
        raise ElmanError(f"{error} Delete or move it, to start afresh.") from None
