"""The memory in which a compiled step runs, on one thread or on several that share each batch."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.arrays import Integers
from elman._compiler.backends.native import Batches, Job, Team
from elman._compiler.language.ir import MEMBER_LENGTHS
from elman._training.lanes import Group, in_every_lane, lanes_first
from elman._training.mirror import Mirror
from elman._training.objective import SHARES, batch_sizes
from elman._training.optimisers import SQUARED_NORM
from elman._training.samplers import Block
from elman._training.state import Layout
from elman._training.step import Step

_SECONDS_PER_CALL = 0.05  # Ctrl-C and the progress bar wait for native code to return

# Which batches have just run and, as [batch, lane], their losses and their gradients' norms.
Ran: TypeAlias = tuple[slice, NDArray[Any], NDArray[Any]]


class Carried(NamedTuple):
    """Where one thread has one tensor of a stream's state."""

    name: str
    view: NDArray[Any]  # [lane, example, …]
    sequences: (
        Integers | None
    )  # [lane, example]: which of the batch each is. None with no batch axis


@dataclass(frozen=True)
class Room:
    """Each of the `threads` takes its share of a batch in `turns`, of so many `examples` each."""

    steps: int
    examples: int
    turns: int
    threads: int

    def holds(self, other: "Room") -> bool:
        """Whether the other's batches would run here, and be cut up just as they would there."""
        if (self.turns, self.threads) != (other.turns, other.threads) or self.steps < other.steps:
            return False
        return self.examples == other.examples or (
            self.turns == 1 and self.examples > other.examples
        )

    def bytes_needed(self, step: Step, layout: Layout) -> int:
        """For a worker: its workspaces, and the rows that go in and out."""
        workspaces = self.threads * step.executable.bytes_needed(self.steps, self.examples)
        rows = step.lanes * layout.width * layout.dtype.itemsize
        return workspaces + rows + (self.bytes_needed(step.opening, layout) if step.opening else 0)


class Worker:
    """A workspace for each thread. All share the weights and moments of the group that is loaded.

    Examples are isolated, so threads split each batch by rows. Each has its own activations and
    gradients; these are added in a fixed order, which keeps results reproducible.
    """

    def __init__(
        self, step: Step, layout: Layout, room: Room, constants: Mapping[str, ArrayLike]
    ) -> None:
        self.step = step
        self.room = room
        self._opener = Worker(step.opening, layout, room, constants) if step.opening else None
        executable = step.executable
        self._workspaces = [
            executable.workspace(room.steps, room.examples) for _ in range(room.threads)
        ]
        self._leader = leader = self._workspaces[0]
        given = executable.plan.buffers.keys() & executable.plan.program.named("input", "param")
        private = {*executable.ports.feeds, *step.carried.values(), MEMBER_LENGTHS}
        for helper in self._workspaces[1:]:
            for name in given - private:
                helper.share(name, leader)
        constants = {**constants, SHARES: room.threads * room.turns}
        leader.fill({name: in_every_lane(values, step.lanes) for name, values in constants.items()})
        self._mirror = Mirror(leader, layout, step.lanes)
        self._teams: dict[Hashable, tuple[Batches, dict[str, NDArray[Any]], Team]] = {}
        self._found: tuple[Batches | None, list[Carried]] = None, []
        self._batches_per_call = 1
        self.holds: object = None  # the revision of a state, and the members, that it has loaded

    def load(self, values: NDArray[Any], rows: Integers) -> None:
        """Takes each lane's weights and moments from these rows of `State.values`."""
        self._mirror.load(values, rows)

    def unload(self) -> NDArray[Any]:
        """Each lane's weights and moments, in rows that serve until the next `load`."""
        return self._mirror.unload()

    def fill(self, arrays: Mapping[str, ArrayLike]) -> None:
        """Sets the inputs that are not fed with each batch, and the frozen parameters."""
        if arrays:
            self._leader.fill(arrays)
        if self._opener:
            self._opener.fill(arrays)

    def run(
        self, block: Block, feeds: Mapping[str, NDArray[Any]], group: Group, chosen: range
    ) -> Iterator[Ran]:
        """Updates on the chosen batches. Yields about every 50 ms."""
        team = self._team(block.batches, feeds, group)
        drains = team.jobs[0].drains
        losses = drains[self.step.loss].reshape(len(block.batches), -1)
        norms = drains.get(SQUARED_NORM, losses).reshape(losses.shape)
        first = chosen.start
        while first < chosen.stop:
            latest = slice(first, min(first + self._batches_per_call, chosen.stop))
            began = perf_counter()
            team.run(first, latest.stop)
            pace = (latest.stop - first) / max(perf_counter() - began, 1e-6)
            most = 16 * self._batches_per_call
            self._batches_per_call = max(1, min(most, int(pace * _SECONDS_PER_CALL)))
            yield latest, losses[latest], norms[latest]
            first = latest.stop

    def open(self, block: Block, feeds: Mapping[str, NDArray[Any]], group: Group) -> Iterator[Ran]:
        """Runs a block that begins a stream, so that the base cases give the first state."""
        remaining = range(len(block.batches))
        if opener := self._opener:
            lanes = np.arange(self.step.lanes)
            opener.load(self.unload(), lanes)
            (opened,) = opener.run(block, feeds, group, remaining[:1])
            self.load(opener.unload(), lanes)
            for ours, theirs in zip(self._workspaces, opener._workspaces, strict=True):
                ours.fill({before: theirs[after] for after, before in self.step.carried.items()})
            remaining = remaining[1:]
            yield opened
        else:
            state = self.step.first_state(self.room.examples)
            for workspace in self._workspaces:
                workspace.fill(
                    {name: in_every_lane(values, group.lanes) for name, values in state.items()}
                )
        yield from self.run(block, feeds, group, remaining)

    def carried(self, batches: Batches) -> list[Carried]:
        if self._found[0] is not batches:  # a short stream has the same batches in every epoch
            self._found = batches, list(self._carried(batches))
        return self._found[1]

    def _carried(self, batches: Batches) -> Iterator[Carried]:
        lanes = self.step.lanes
        program = self.step.executable.plan.program
        for workspace, part in zip(
            self._workspaces, _split(batches, self.room.threads), strict=True
        ):
            sequences = part.order[: part.bounds[1]].reshape(-1, lanes).T
            for name in self.step.taken if sequences.size else ():
                view = lanes_first(workspace[name], lanes)
                axes = program.tensors[name].axes
                if program.batch in axes:
                    view = np.moveaxis(view, 1 + axes.index(program.batch), 1)
                    yield Carried(name, view[:, : sequences.shape[1]], sequences)
                else:
                    yield Carried(name, view, None)

    def _team(self, batches: Batches, feeds: Mapping[str, NDArray[Any]], group: Group) -> Team:
        """The threads' jobs. A group's last ones serve again for equal batches, unchecked."""
        known = self._teams.get(key := int(group.members[0]))
        with np.errstate(over="ignore"):
            if known and known[0].equals(batches):
                _, sizes, team = known
                for job in team.jobs:
                    job.feed({**feeds, **sizes})
                return team
            sizes = batch_sizes(batches, group.lanes)
            parts = zip(self._workspaces, _split(batches, self.room.threads), strict=True)
            fed = {**feeds, **sizes}
            team = Team([Job(self.step.executable, *part, fed, self.room.turns) for part in parts])
        self._teams[key] = batches, sizes, team
        return team


def _split(batches: Batches, parts: int) -> list[Batches]:
    """Deals out each batch from its longest sequence down, so that the parts take equal time.

    Equal lengths keep their order, so a stream stays with the thread that has its state.
    """
    if parts == 1:
        return [batches]
    batch_of = np.repeat(np.arange(len(batches)), batches.counts)
    order = batches.order[np.lexsort((-batches.lengths[batches.order], batch_of))]
    turn = (np.arange(len(order)) - batches.bounds[batch_of]) % (2 * parts)
    part_of = np.minimum(turn, 2 * parts - 1 - turn)  # 0 1 1 0 0 1 1 0 …
    return [
        replace(batches, order=order[mine], bounds=np.append(0, np.cumsum(mine))[batches.bounds])
        for mine in (part_of == part for part in range(parts))
    ]
