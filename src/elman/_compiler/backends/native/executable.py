"""Compiling routines, and calling one on a single batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from elman._compiler.backends.extents import require_memory
from elman._compiler.backends.native import jit, target
from elman._compiler.backends.native.emit.driver import emit_module
from elman._compiler.backends.native.frame import Ports
from elman._compiler.backends.native.plan.lower import Plan, Routine, lower
from elman._compiler.backends.native.workspace import Workspaces
from elman._compiler.language.ir import Sizes


def compile_routines(
    routines: Sequence[Routine], sizes: Sizes, dtype: DTypeLike, ports: Ports | None
) -> tuple[Plan, jit.Library]:
    vectors = target.Vectors(target.host(), np.dtype(dtype).itemsize)
    plan = lower(routines, sizes, vectors, weights_stay=ports is not None)
    one_row = sum(buffer.row_size for buffer in plan.buffers.values())
    require_memory(one_row * plan.vectors.itemsize, "This network")
    return plan, jit.load(emit_module(plan, ports and ports.of(plan)), plan.vectors.target)


class Executable:
    """A compiled routine with floating-point inputs, called on one batch at a time."""

    def __init__(self, routine: Routine, sizes: Sizes, dtype: DTypeLike) -> None:
        self._plan, self._library = compile_routines([routine], sizes, dtype, None)
        self._outputs, self._run = routine.outputs, self._library.function("run", 1)
        self._given = self._plan.program.named("input", "param")
        self._workspaces = Workspaces(self._plan)

    def __call__(
        self, sizes: Sizes, arrays: Mapping[str, NDArray[Any]], lengths: NDArray[np.int64]
    ) -> dict[str, NDArray[Any]]:
        """Like `reference.run`. Each length must lie between 1 and the size of time."""
        program = self._plan.program
        capacity = {axis: sizes[axis] for axis in (program.time, program.batch) if axis}
        with self._workspaces.borrowed(capacity) as workspace:
            workspace.lengths[:] = lengths
            for name in self._given:
                workspace[name][...] = arrays[name]
            self._run(workspace.address)
            return {name: np.array(workspace[name], order="C") for name in self._outputs}
