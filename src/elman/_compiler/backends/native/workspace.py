"""The memory that compiled code works in. It never sees a caller's array, only copies made here."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._compiler.backends.extents import margin_for, require_memory
from elman._compiler.backends.native.frame import ROWS_AT_A_TIME, Slot, paired_start, slots
from elman._compiler.backends.native.plan.fusion import MAX_PRODUCTS
from elman._compiler.backends.native.plan.lower import Plan
from elman._compiler.backends.native.plan.storage import CACHE_LINE, Buffer
from elman._compiler.backends.native.target import ceil_div
from elman._compiler.language.ir import Sizes

_MOST_SPARE_BYTES = 128 * 2**20


class Workspace:
    """Memory for a plan's tensors, for up to `capacity` steps and examples."""

    def __init__(self, plan: Plan, capacity: Sizes) -> None:
        self.plan = plan
        self.capacity = capacity
        self.size = bytes_needed(plan, capacity)
        require_memory(self.size, "This network")
        memory = np.zeros(self.size, np.uint8)
        start = -memory.ctypes.data % CACHE_LINE
        self.numbers = memory.view(f"f{plan.vectors.itemsize}")  # all of it, as one array

        self._slots = slots(plan)
        self._frame = np.zeros(len(self._slots), np.int64)
        self._blocks: dict[Slot, NDArray[np.uint8]] = {}
        needs = _needs(plan, capacity)
        for slot, size in needs.items():
            self._blocks[slot] = memory[start : start + size]
            self._frame[self._slots[slot]] = memory.ctypes.data + start
            start += _lines(size) * CACHE_LINE
        for axis, size in capacity.items():
            self._frame[[self._slots["size", axis], self._slots["capacity", axis]]] = size
        self._views: dict[str, NDArray[Any]] = {}
        self.address: int = self._frame.ctypes.data

    def fill(self, arrays: Mapping[str, ArrayLike]) -> None:
        """Copies in those arrays that the plan has a use for. They may leave room unfilled."""
        with np.errstate(over="ignore"):
            for name in arrays.keys() & self.plan.buffers.keys():
                corner: Any = (*map(slice, np.shape(arrays[name])), ...)
                self[name][corner] = arrays[name]

    def share(self, name: str, owner: "Workspace") -> None:
        """Makes this workspace use `owner`'s memory for the static tensor `name`."""
        slot = ("buffer", name)
        self._views.clear()
        self._blocks[slot] = owner._blocks[slot]
        self._frame[self._slots[slot]] = self._blocks[slot].ctypes.data

    def set_lengths(self, lengths: NDArray[np.int64]) -> None:
        """Gives each example its length. Time then ends with the longest."""
        self._blocks[("lengths",)].view(np.int64)[:] = lengths
        if (time := self.plan.program.time) and len(lengths):
            self._frame[self._slots["size", time]] = lengths.max()

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A view of an input or output, in its own order of axes and without base cases."""
        if name not in self._views:
            self._views[name] = self._view(name)
        return self._views[name]

    def places(self, name: str) -> NDArray[np.int64]:
        """Where in `numbers` each element of a real tensor lies."""
        view = self[name]
        steps = np.tensordot(view.strides, np.indices(view.shape), 1) if view.ndim else 0
        return np.asarray((view.ctypes.data - self.numbers.ctypes.data + steps) // view.itemsize)

    def _view(self, name: str) -> NDArray[Any]:
        program = self.plan.program
        buffer = self.plan.buffers[name]
        axes = program.tensors[name].axes
        dtype = _dtype(self.plan, buffer)
        strides = dict(buffer.strides)
        size = buffer.row_size
        origin = 0
        for slot, count in reversed(_row_counts(self.plan, self.capacity, buffer).items()):
            strides[slot] = size
            origin += size * buffer.margin.before * (axes[slot] == program.time)
            size *= count
        sizes = {**self.plan.sizes, **self.capacity}
        return np.ndarray(
            [sizes[axis] for axis in axes],
            dtype,
            self._blocks["buffer", buffer.name],
            origin * dtype.itemsize,
            [strides[slot] * dtype.itemsize for slot in range(len(axes))],
        )


class Workspaces:
    """A plan's workspaces. Fresh memory costs a page fault for every 4 KB, so the last is kept."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._spare = deque[Workspace](maxlen=1)

    @contextmanager
    def borrowed(self, capacity: Sizes) -> Iterator[Workspace]:
        workspace = None
        with suppress(IndexError):  # taking it is atomic, so no two threads get the same one
            workspace = self._spare.pop()
        if workspace is None or workspace.capacity != capacity:
            workspace = Workspace(self._plan, capacity)
        yield workspace
        if workspace.size <= _MOST_SPARE_BYTES:
            self._spare.append(workspace)


def bytes_needed(plan: Plan, capacity: Sizes) -> int:
    """The size of a workspace. A line more than its blocks need lets it start on a cache line."""
    return (sum(map(_lines, _needs(plan, capacity).values())) + 1) * CACHE_LINE


def _lines(size: int) -> int:
    """A line of slack after each block lets a vector load run past the last element."""
    return ceil_div(size, CACHE_LINE) + 1


def _needs(plan: Plan, capacity: Sizes) -> dict[Slot, int]:
    """Bytes for each slot of the frame that holds an address."""
    program = plan.program
    target = plan.vectors.target
    operands = max([2, *(len(kernel.by_data) for kernel in plan.kernels)])
    needs: dict[Slot, int] = {
        ("lengths",): 8 * capacity.get(program.batch or "", 0),
        ("lists",): 8 * operands * ROWS_AT_A_TIME,
        ("scratch",): MAX_PRODUCTS * target.registers * target.vector_bytes,
        ("pairs",): 4 * paired_start(plan, operands),
    }
    steps = capacity.get(program.time or "", 0) + plan.steps.total
    for rows in plan.tables:
        rooms = ((r.axis, margin_for([(r.start, r.stop)])) for r in rows.ranges)
        count = prod(capacity[axis] + room.total for axis, room in rooms)
        needs["table", rows] = 4 * len(rows.ranges) * count
        needs["starts", rows] = 8 * (steps + 1)
    for buffer in plan.buffers.values():
        elements = prod(_row_counts(plan, capacity, buffer).values()) * buffer.row_size
        needs["buffer", buffer.name] = elements * _dtype(plan, buffer).itemsize
    return needs


def _row_counts(plan: Plan, capacity: Sizes, buffer: Buffer) -> dict[int, int]:
    program = plan.program
    room = buffer.margin.total
    axes = program.tensors[buffer.name].axes
    return {n: capacity[axes[n]] + room * (axes[n] == program.time) for n in buffer.dynamic}


def _dtype(plan: Plan, buffer: Buffer) -> np.dtype[Any]:
    is_integer = plan.program.tensors[buffer.name].integer
    return np.dtype("i4" if is_integer else f"f{plan.vectors.itemsize}")
