"""Runs many batches in one native call, after checking the arrays that it will access."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._compiler.backends.native.executable import compile_routines
from elman._compiler.backends.native.frame import Ports
from elman._compiler.backends.native.plan.lower import Plan, Routine
from elman._compiler.backends.native.workspace import Workspace
from elman._compiler.language.ir import Read, Sizes


@dataclass(frozen=True)
class Batches:
    """Batch n holds the sequences `order[bounds[n]:bounds[n + 1]]`.

    In an array with a row for each step, sequence s has `lengths[s]` rows from `starts[s]`.
    """

    order: NDArray[np.int64]
    bounds: NDArray[np.int64]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    steps: int = 0  # the size of time, where it is more than a batch's longest sequence

    @staticmethod
    def of(
        size: int,
        order: NDArray[np.int64],
        starts: NDArray[np.int64],
        lengths: NDArray[np.int64],
        steps: int = 0,
    ) -> "Batches":
        """Batches of `size` sequences each. The last batch may be smaller."""
        bounds = np.append(np.arange(0, len(order), size), len(order))
        return Batches(order, bounds, starts, lengths, steps)

    def __len__(self) -> int:
        return len(self.bounds) - 1


class Driver:
    """Routines that run one after another on each of many batches, in float32."""

    def __init__(self, routines: Sequence[Routine], sizes: Sizes, ports: Ports) -> None:
        self.plan, self._library = compile_routines(routines, sizes, np.float32, ports)
        self.ports, self.drive = ports.of(self.plan), self._library.function("drive", 6)
        self.lookup_limits = _lookup_limits(self.plan)

    def workspace(self, steps: int, examples: int) -> Workspace:
        program = self.plan.program
        return Workspace(self.plan, {str(program.time): steps, str(program.batch): examples})


class Job:
    """A driver's batches and data arrays. They are checked once; `run` takes any range."""

    def __init__(
        self,
        driver: Driver,
        workspace: Workspace,
        batches: Batches,
        feeds: Mapping[str, NDArray[Any]],
    ) -> None:
        self._driver, self.workspace, self._count = driver, workspace, len(batches)
        _check_batches(batches, workspace)
        plan = driver.plan
        rows = (len(batches), len(batches.starts), int((batches.starts + batches.lengths).max()))

        def form(name: str) -> tuple[tuple[int, ...], type]:
            tensor = plan.program.tensors[name]
            static = [plan.sizes[axis] for axis in tensor.axes if not plan.program.is_dynamic(axis)]
            shape = (rows[len(tensor.axes) - len(static)], *static)
            return shape, np.int32 if tensor.integer else np.float32

        self.drains: dict[str, NDArray[Any]] = {
            name: np.zeros(*form(name)) for name in driver.ports.drains
        }
        listed = (batches.order, batches.bounds, batches.starts, batches.lengths, [batches.steps])
        self._arrays = [np.ascontiguousarray(array, np.int64) for array in listed]
        for name in driver.ports.feeds:
            (shape, dtype), array = form(name), feeds[name]
            if array.shape[1:] != shape[1:] or len(array) < shape[0]:
                raise ValueError(f"{name} has shape {array.shape}, and needs {shape}")
            limit = driver.lookup_limits.get(name)
            if limit and not 0 <= array.min() <= array.max() < limit:
                raise ValueError(f"{name} would look up a position outside 0..{limit}")
            self._arrays.append(np.ascontiguousarray(array, dtype))
        self._arrays += self.drains.values()
        self._addresses = np.array([array.ctypes.data for array in self._arrays], np.int64)
        self._address = self._addresses.ctypes.data

    def __len__(self) -> int:
        return self._count

    def run(self, first: int, stop: int, team: int = 0, rank: int = 0) -> None:
        """Runs the batches first..stop. A driver that sums over threads needs a Team for it."""
        if not 0 <= first <= stop <= self._count or bool(team) != bool(self._driver.ports.summed):
            raise ValueError(f"cannot run the batches {first}..{stop} like this")
        self._driver.drive(self.workspace.address, self._address, first, stop, team, rank)


def _check_batches(batches: Batches, workspace: Workspace) -> None:
    program = workspace.plan.program
    steps, examples = (workspace.capacity[str(axis)] for axis in (program.time, program.batch))
    limits = (
        (batches.bounds, 0, len(batches.order)),
        (np.diff(batches.bounds), 0, examples),
        (np.array(batches.steps), 0, steps),
        (batches.order, 0, len(batches.starts) - 1),
        (batches.starts, 0, np.iinfo(np.int64).max),
        (batches.lengths.take(batches.order, mode="clip"), 1, steps),
    )
    if any(values.min() < least or values.max() > most for values, least, most in limits):
        raise ValueError("the batches do not fit their arrays or the workspace")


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
