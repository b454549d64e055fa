"""Routines compiled for one precision and one set of static sizes, and the memory they use."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from elman._compiler.backends.extents import require_memory
from elman._compiler.backends.native import jit, target
from elman._compiler.backends.native.emit.driver import emit_module
from elman._compiler.backends.native.frame import Ports
from elman._compiler.backends.native.plan.lower import Routine, lower
from elman._compiler.backends.native.workspace import Workspace, Workspaces, bytes_needed
from elman._compiler.language.ir import MEAN_LENGTH, Sizes


class Executable:
    """Routines that run one after another on a batch.

    Without `ports`, call `run_once`. With them, a `Job` runs many batches in one native call.
    """

    def __init__(
        self,
        routines: Sequence[Routine],
        sizes: Sizes,
        dtype: DTypeLike,
        ports: Ports | None = None,
        weights_stay: bool = False,
    ) -> None:
        self.dtype = np.dtype(dtype)
        vectors = target.Vectors(target.host(), self.dtype.itemsize)
        self.plan = plan = lower(routines, sizes, vectors, weights_stay or ports is not None)
        require_memory(self.bytes_needed(1, 1), "This network")
        self.ports = ports.of(plan) if ports else Ports((), ())
        self._library = jit.load(emit_module(plan, ports and self.ports), vectors.target)
        self.entry = self._library.function(*(("drive", 6) if ports else ("run", 1)))
        self.workspaces = Workspaces(plan)
        self._given = plan.program.named("input", "param")

    def capacity(self, steps: int, examples: int) -> Sizes:
        program = self.plan.program
        pairs = ((program.time, steps), (program.batch, examples))
        return {axis: size for axis, size in pairs if axis}

    def bytes_needed(self, steps: int, examples: int) -> int:
        """The size of a workspace for so many steps and examples."""
        return bytes_needed(self.plan, self.capacity(steps, examples))

    def workspace(self, steps: int, examples: int) -> Workspace:
        return Workspace(self.plan, self.capacity(steps, examples))

    def run_once(
        self,
        sizes: Sizes,
        arrays: Mapping[str, NDArray[Any]],
        lengths: NDArray[np.int64],
        outputs: Iterable[str],
    ) -> dict[str, NDArray[Any]]:
        """Like `reference.run`. Each length must lie between 1 and the size of time."""
        program = self.plan.program
        steps = sizes.get(program.time or "", 0)
        if MEAN_LENGTH in self._given:
            arrays = {**arrays, MEAN_LENGTH: np.array(lengths.mean() if len(lengths) else steps)}
        with self.workspaces.borrowed(self.capacity(steps, len(lengths))) as workspace:
            workspace.set_lengths(lengths)
            for name in self._given:
                workspace[name][...] = arrays[name]
            self.entry(workspace.address)
            return {name: np.array(workspace[name], order="C") for name in outputs}
