"""Compiled routines, and the checks that stand between Python and them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from elman._backends.extents import require_memory
from elman._backends.native import jit, target
from elman._backends.native.emit.driver import emit_module
from elman._backends.native.frame import Ports
from elman._backends.native.plan.lower import Plan, Routine, lower
from elman._backends.native.workspace import Workspace
from elman._language.ir import Read, Sizes


def _compile(
    routines: Sequence[Routine], sizes: Sizes, dtype: DTypeLike, ports: Ports | None
) -> tuple[Plan, jit.Library]:
    plan = lower(routines, sizes, target.Vectors(target.host(), np.dtype(dtype).itemsize))
    one_row = sum(buffer.row_size for buffer in plan.buffers.values())
    require_memory(one_row * plan.vectors.itemsize, "This network")
    return plan, jit.load(emit_module(plan, ports), plan.vectors.target)


class Executable:
    """One routine of real numbers, run on one batch at a time."""

    def __init__(self, routine: Routine, sizes: Sizes, dtype: DTypeLike) -> None:
        self.plan, self._library = _compile([routine], sizes, dtype, None)
        self.outputs, self.run = routine.outputs, self._library.function("run", 1)


class Session:
    """Calls in one thread, which share memory: an array that is passed again is not copied again.

    So arrays must not change during a session, and results last only until the next call.
    """

    def __init__(self, executable: Executable) -> None:
        self._executable = executable
        self._workspace: Workspace | None = None
        self._held: Mapping[str, NDArray[Any]] = {}

    def __call__(
        self, sizes: Sizes, arrays: Mapping[str, NDArray[Any]], lengths: NDArray[np.int64]
    ) -> dict[str, NDArray[Any]]:
        """Like `reference.run`. Each length must lie between 1 and the size of time."""
        plan = self._executable.plan
        capacity = {axis: sizes[axis] for axis in (plan.program.time, plan.program.batch) if axis}
        if self._workspace is None or self._workspace.capacity != capacity:
            self._workspace, self._held = Workspace(plan, capacity), {}
        workspace = self._workspace
        workspace.lengths[:] = lengths
        for name in plan.program.named("input", "param"):
            if arrays[name] is not self._held.get(name):
                workspace[name][...] = arrays[name]
        self._held = arrays
        self._executable.run(workspace.address)
        return {name: workspace[name] for name in self._executable.outputs}


@dataclass(frozen=True)
class Batches:
    """Batch n holds the sequences `order[bounds[n]:bounds[n + 1]]`.

    In an array with a row for each step, sequence s has `lengths[s]` rows from `starts[s]`.
    """

    order: NDArray[np.int64]
    bounds: NDArray[np.int64]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]

    @staticmethod
    def of(
        size: int, order: NDArray[np.int64], starts: NDArray[np.int64], lengths: NDArray[np.int64]
    ) -> "Batches":
        """Batches of `size` sequences each, but for the last."""
        return Batches(
            order, np.append(np.arange(0, len(order), size), len(order)), starts, lengths
        )

    def __len__(self) -> int:
        return len(self.bounds) - 1


class Driver:
    """Routines that run one after another on each of many batches, in float32."""

    def __init__(self, routines: Sequence[Routine], sizes: Sizes, ports: Ports) -> None:
        self.plan, self._library = _compile(routines, sizes, np.float32, ports)
        self.ports = ports
        self.drive = self._library.function("drive", 5)

    def workspace(self, steps: int, examples: int) -> Workspace:
        program = self.plan.program
        return Workspace(self.plan, {str(program.time): steps, str(program.batch): examples})


class Job:
    """Batches and the arrays behind a driver's ports, checked once and then run in any pieces."""

    def __init__(
        self,
        driver: Driver,
        workspace: Workspace,
        batches: Batches,
        feeds: Mapping[str, NDArray[Any]],
    ) -> None:
        self._driver, self._workspace, self._count = driver, workspace, len(batches)
        plan = driver.plan
        _check_batches(batches, workspace)
        steps = int((batches.starts + batches.lengths).max())
        rows = (len(batches), len(batches.starts), steps)

        def form(name: str) -> tuple[tuple[int, ...], type]:
            tensor = plan.program.tensors[name]
            static = [plan.sizes[axis] for axis in tensor.axes if not plan.program.is_dynamic(axis)]
            return (
                rows[len(tensor.axes) - len(static)],
                *static,
            ), np.int32 if tensor.integer else np.float32

        self.drains: dict[str, NDArray[Any]] = {
            name: np.zeros(*form(name)) for name in driver.ports.drains
        }
        listed = (batches.order, batches.bounds, batches.starts, batches.lengths)
        self._arrays = [np.ascontiguousarray(array, np.int64) for array in listed]
        for name in driver.ports.feeds:
            (shape, dtype), array = form(name), feeds[name]
            if array.shape[1:] != shape[1:] or len(array) < shape[0]:
                raise ValueError(f"{name} has shape {array.shape}, and needs {shape}")
            _check_lookups(plan, name, array)
            self._arrays.append(np.ascontiguousarray(array, dtype))
        self._arrays += self.drains.values()
        self._addresses = np.array([array.ctypes.data for array in self._arrays], np.int64)

    def __len__(self) -> int:
        return self._count

    def run(self, first: int, stop: int, only: int | None = None) -> None:
        """Runs every routine, or `only` that one, on each of the batches first..stop."""
        if not 0 <= first <= stop <= self._count:
            raise ValueError(f"there are no batches {first}..{stop}")
        chosen = -1 if only is None else 1 << only
        self._driver.drive(
            self._workspace.address, self._addresses.ctypes.data, first, stop, chosen
        )


def _check_batches(batches: Batches, workspace: Workspace) -> None:
    program, counts = workspace.plan.program, np.diff(batches.bounds)
    limits = (
        (batches.bounds, 0, len(batches.order)),
        (counts, 0, workspace.capacity[str(program.batch)]),
        (batches.order, 0, len(batches.starts) - 1),
        (batches.starts, 0, np.iinfo(np.int64).max),
        (
            batches.lengths.take(batches.order, mode="clip"),
            1,
            workspace.capacity[str(program.time)],
        ),
    )
    if any(values.min() < least or values.max() > most for values, least, most in limits):
        raise ValueError("the batches do not fit their arrays or the workspace")


def _check_lookups(plan: Plan, name: str, values: NDArray[Any]) -> None:
    program = plan.program
    sizes = {
        plan.sizes[axis]
        for equation in program.equations
        for access in (equation.target, *equation.reads)
        for axis, index in zip(program.tensors[access.tensor].axes, access.indices, strict=True)
        if isinstance(index.base, Read) and index.base.tensor == name
    }
    if sizes and not 0 <= values.min() <= values.max() < min(sizes):
        raise ValueError(f"{name} would look up a position outside 0..{min(sizes)}")
