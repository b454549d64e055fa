"""Compiling routines, and calling one on a single batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from elman._backends.extents import require_memory
from elman._backends.native import jit, target
from elman._backends.native.emit.driver import emit_module
from elman._backends.native.frame import Ports
from elman._backends.native.plan.lower import Plan, Routine, lower
from elman._backends.native.workspace import Workspace
from elman._language.ir import Sizes


def compile_routines(
    routines: Sequence[Routine], sizes: Sizes, dtype: DTypeLike, ports: Ports | None
) -> tuple[Plan, jit.Library]:
    plan = lower(routines, sizes, target.Vectors(target.host(), np.dtype(dtype).itemsize))
    one_row = sum(buffer.row_size for buffer in plan.buffers.values())
    require_memory(one_row * plan.vectors.itemsize, "This network")
    return plan, jit.load(emit_module(plan, ports), plan.vectors.target)


class Executable:
    """One routine of real numbers, run on one batch at a time."""

    def __init__(self, routine: Routine, sizes: Sizes, dtype: DTypeLike) -> None:
        self.plan, self._library = compile_routines([routine], sizes, dtype, None)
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
