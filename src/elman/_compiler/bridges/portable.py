"""A program with its weights, on its way to another framework."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from elman._compiler.bridges.arrays import Array, Operations
from elman._compiler.bridges.autograd import for_autograd
from elman._compiler.bridges.lowering import Lowering
from elman._compiler.graph.audit import nominal_sizes
from elman._compiler.language.ir import Program, Range, Size, Sizes
from elman._compiler.runtime.arguments import require_sizes

LENGTHS = "lengths"


@dataclass(frozen=True)
class Portable:
    program: Program
    sizes: Sizes  # of the static axes that are settled
    weights: Mapping[str, NDArray[Any]]  # for parameters, and for any inputs that are fixed
    outputs: Mapping[str, str]  # the tensor behind each name that users see
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def _lowering(self) -> Lowering:
        return Lowering(self.program, {**nominal_sizes(self.program), **self.sizes})

    @cached_property
    def for_autograd(self) -> "Portable":
        sizes = {**nominal_sizes(self.program), **self.sizes}
        program, outputs = for_autograd(self.program, sizes, self.outputs)
        return replace(self, program=program, outputs=outputs)

    @cached_property
    def _axes(self) -> set[str]:
        """The axes that tensors and equations run along, or whose sizes are used as numbers."""
        equations = self.program.equations
        numbers = (at.base for equation in equations for at in equation.positions)
        ranges = (over for equation in equations for over in equation.domain)
        used = {each.axis for each in (*numbers, *ranges) if isinstance(each, Size | Range)}
        return used.union(*(tensor.axes for tensor in self.program.tensors.values()))

    def default(self, name: str) -> float | None:
        tensor = self.program.tensors[name]
        return tensor.initialiser.value if tensor.kind == "input" and tensor.initialiser else None

    def require_sizes(self, sizes: Mapping[str, Array]) -> None:
        require_sizes(sorted(self._axes), sizes)

    def run(
        self,
        operations: Operations,
        given: Mapping[str, Array],
        defaults: Mapping[str, Array],
        lengths: Array | None,
    ) -> dict[str, Array]:
        """Free sizes come from `given`. `defaults` and `lengths` may have size 1 along any slot."""
        program, apply = self.program, operations.apply
        sizes = {axis: operations.integer(size) for axis, size in self.sizes.items()}
        for name, array in given.items():
            for slot, axis in enumerate(program.tensors[name].axes):
                if axis not in sizes:
                    sizes[axis] = operations.size(array, slot)
        self.require_sizes(sizes)
        if program.time not in sizes or program.batch not in sizes:
            lengths = None
        if lengths is not None:
            examples = operations.arange(operations.integer(0), sizes[str(program.batch)])
            wanted = apply("min", lengths, sizes[str(program.time)])
            lengths = apply("+", wanted, apply("-", examples, examples))
        names = sorted(set(self.outputs.values()))
        results = self._lowering.run(operations, sizes, given, defaults, lengths, names)
        return {name: results[tensor] for name, tensor in self.outputs.items()}
