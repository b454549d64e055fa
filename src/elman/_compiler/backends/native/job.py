"""Runs many batches in one native call, after checking the arrays that it will access."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from elman._compiler.backends.native.executable import Executable
from elman._compiler.backends.native.frame import APART, JobWord, Ports
from elman._compiler.backends.native.plan.lower import Plan
from elman._compiler.backends.native.target import ceil_div
from elman._compiler.backends.native.workspace import Workspace
from elman._compiler.language.ir import MEMBER, Read

_CACHE_BYTES = 2**19
_ROWS_OF_A_TILE = 6
_FEWEST_PARTS = 3  # that make up for the last one's half-empty tiles


@dataclass(frozen=True, eq=False)
class Batches:
    """Batch n holds the sequences `order[bounds[n]:bounds[n + 1]]`.

    In an array with a row for each step, sequence s has `lengths[s]` rows from `starts[s]`, which
    lie `stride` apart. Where members run side by side, they take a batch's sequences in turn,
    and only there may a sequence be empty.
    """

    order: NDArray[np.int64]
    bounds: NDArray[np.int64]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    # For each batch, the length of its longest sequence. A share of a batch has that of the whole.
    longest: NDArray[np.int64]
    stride: int = 1

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        return self.bounds[1:] - self.bounds[:-1]

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def equals(self, other: "Batches") -> bool:
        """Whether they are the same or, if there is one batch, alike. More are seldom alike."""
        return self is other or (len(self) == 1 and self._content == other._content)

    @cached_property
    def _content(self) -> tuple[object, ...]:
        arrays = (self.order, self.bounds, self.starts, self.lengths, self.longest)
        return (self.stride, *(array.tobytes() for array in arrays))


@lru_cache(maxsize=16)
def examples_in_cache(plan: Plan, steps: int, examples: int) -> int:
    """How many of so many examples to run at a time, so that they stay in the cache."""
    sizes = [0, 0, 0]  # in bytes, by the number of dynamic axes
    for buffer in plan.buffers.values():
        sizes[min(len(buffer.dynamic), 2)] += plan.vectors.itemsize * buffer.row_size
    # Each part adds its gradient to the total, which must stay a small share of the work.
    count = ceil_div(max(_CACHE_BYTES, 4 * sizes[0]), steps * sizes[2] + sizes[1] + 1)
    loops = (block for blocks in plan.routines for block in blocks if block.direction)
    if any(kernel.products for block in loops for kernel in block.kernels):
        # Such a product has only one step's rows for its tile, so a part must fill that.
        count = ceil_div(count, _ROWS_OF_A_TILE) * _ROWS_OF_A_TILE
        return count if examples >= _FEWEST_PARTS * count else examples
    return min(count, examples)


class _Port(NamedTuple):
    """What the array behind a feed or a drain must be like."""

    rank: int  # how many dynamic axes the tensor has
    shape: tuple[int, ...]  # of one row
    dtype: np.dtype[Any]
    limit: int | None  # of its values, if they are used as indices


class Job:
    """An executable's batches and data arrays. They are checked when given; `run` takes any range.

    With `turns`, a batch goes through the workspace in so many parts, whose results are added up.
    """

    def __init__(
        self,
        executable: Executable,
        workspace: Workspace,
        batches: Batches,
        feeds: Mapping[str, NDArray[Any]],
        turns: int = 1,
    ) -> None:
        self._executable = executable
        self.workspace = workspace
        self.batches = batches
        self._ports = _describe(executable.plan, executable.ports)
        _check_batches(batches, workspace, turns)
        last_row = int((batches.starts + (batches.lengths - 1) * batches.stride).max())
        lane_stride = APART
        if (members := executable.plan.members) > 1:
            timed = (n for n in executable.ports.feeds if self._ports[n].rank == 2)
            held = min((len(feeds[name]) for name in timed), default=0)
            lane_stride, last_row = _lane_stride(batches, members, last_row, held)
        self._rows = (len(batches), len(batches.starts), last_row + 1)
        ports = executable.ports
        self.drains: dict[str, NDArray[Any]] = {
            name: np.zeros((self._rows[port.rank], *port.shape), port.dtype)
            for name, port in self._ports.items()
            if name in ports.drains
        }
        listed = (batches.order, batches.bounds, batches.starts, batches.lengths, batches.longest)
        self._listed = [np.ascontiguousarray(array, np.int64) for array in listed]
        self._totals = executable.workspace(1, 1) if turns > 1 else workspace
        words = [*(array.ctypes.data for array in self._listed), batches.stride]
        words += [turns, self._totals.address, lane_stride, *(0 for _ in ports.feeds)]
        words += [self.drains[name].ctypes.data for name in ports.drains]
        self._words = np.array(words, np.int64)
        self._address = self._words.ctypes.data
        self._fed: dict[str, NDArray[Any]] = {}
        self.feed(feeds)

    def feed(self, feeds: Mapping[str, NDArray[Any]]) -> None:
        """Takes these arrays in place of the earlier ones."""
        for word, name in enumerate(self._executable.ports.feeds, JobWord.PORTS):
            if (array := feeds[name]) is self._fed.get(name):
                continue
            rank, shape, dtype, limit = self._ports[name]
            if array.shape[1:] != shape or len(array) < self._rows[rank]:
                raise ValueError(f"{name} has shape {array.shape}, and needs rows of {shape}")
            if limit and not 0 <= array.min() <= array.max() < limit:
                raise ValueError(f"{name} would look up a position outside 0..{limit}")
            self._fed[name] = np.ascontiguousarray(array, dtype)
            self._words[word] = self._fed[name].ctypes.data

    def __len__(self) -> int:
        return len(self.batches)

    def run(self, first: int, stop: int, team: int = 0, rank: int = 0) -> None:
        """Runs the batches first..stop. Code that sums over threads needs a Team for it."""
        if not 0 <= first <= stop <= len(self) or bool(team) != bool(self._executable.ports.summed):
            raise ValueError(f"cannot run the batches {first}..{stop} like this")
        self._executable.entry(self.workspace.address, self._address, first, stop, team, rank)


def _lane_stride(batches: Batches, members: int, last_row: int, held: int) -> tuple[int, int]:
    """How members' rows lie in arrays that hold so many, and the last row that is then read.

    Rows that are loaded together are read up to the example's longest sequence.
    """
    starts = batches.starts[batches.order].reshape(-1, members)
    steps = batches.lengths[batches.order].reshape(-1, members).max(axis=1, initial=1)
    last = int((starts[:, -1] + (steps - 1) * batches.stride).max(initial=last_row))
    for stride in (0, 1):
        if last < held and (np.diff(starts) == stride).all():
            return stride, last
    return APART, last_row


def _check_batches(batches: Batches, workspace: Workspace, turns: int) -> None:
    program = workspace.plan.program
    members = workspace.plan.members
    steps, examples = (workspace.capacity[str(axis)] for axis in (program.time, program.batch))
    limits = (
        (batches.bounds, 0, len(batches.order)),
        (batches.bounds % members, 0, 0),
        (batches.counts, 0, examples * turns * members),
        (batches.order, 0, len(batches.starts) - 1),
        (batches.starts, 0, np.iinfo(np.int64).max),
        (batches.lengths.take(batches.order, mode="clip"), int(members == 1), steps),
        (batches.longest, 0, steps),
    )
    # A thread's share of a small batch may be empty.
    is_outside = any(len(v) and (v.min() < least or v.max() > most) for v, least, most in limits)
    if is_outside or batches.stride < 1 or len(batches.longest) != len(batches):
        raise ValueError("the batches do not fit their arrays or the workspace")


@lru_cache(maxsize=16)
def _describe(plan: Plan, ports: Ports) -> dict[str, _Port]:
    program = plan.program
    limits = _lookup_limits(plan)
    found = {}
    for name in (*ports.feeds, *ports.drains):
        tensor = program.tensors[name]
        rank = sum(map(program.is_dynamic, tensor.axes))
        static = (a for a in tensor.axes if not (program.is_dynamic(a) or (rank and a == MEMBER)))
        shape = tuple(plan.sizes[axis] for axis in static)
        dtype = np.dtype("i4" if tensor.integer else f"f{plan.vectors.itemsize}")
        found[name] = _Port(rank, shape, dtype, limits.get(name))
    return found


def _lookup_limits(plan: Plan) -> dict[str, int]:
    """For each tensor that is used as an index, the smallest axis that it indexes."""
    limits: dict[str, int] = {}
    for equation in plan.program.equations:
        for access in equation.accesses:
            axes = plan.program.tensors[access.tensor].axes
            for axis, index in zip(axes, access.indices, strict=True):
                if isinstance(lookup := index.base, Read):
                    size = plan.sizes[axis]
                    limits[lookup.tensor] = min(size, limits.get(lookup.tensor, size))
    return limits
