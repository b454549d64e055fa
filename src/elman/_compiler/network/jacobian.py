"""Jacobians, a row at a time: each row is the gradient of one element."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._compiler.backends.extents import require_memory
from elman._compiler.graph.compose import derived, scoped
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.differentiate import differentiate
from elman._compiler.graph.examples import sees_batch
from elman._compiler.language.algebra import apply
from elman._compiler.language.ir import Equation, Program, Read, Sizes, Tensor
from elman._compiler.runtime.arguments import Arguments
from elman._compiler.runtime.bound import Bound


def cotangent(name: str) -> str:
    return derived(name, "cotangent")


def vector_jacobian_product(
    program: Program, sizes: Sizes, of: Collection[str], wrt: Collection[str], dtype: np.dtype[Any]
) -> Bound:
    """Takes a `cotangent` for each of `of`, and gives the gradient of their weighted sum."""
    total = scoped("jacobian", "total")
    tensors, equations = {**program.tensors, total: Tensor(total, ())}, list(program.equations)
    for name in of:
        element, domain = program.whole(name)
        weight = replace(element, tensor=cotangent(name))
        tensors[weight.tensor] = Tensor(weight.tensor, tensors[name].axes, "input")
        equations.append(Equation(Read(total), domain, apply("*", weight, element)))
    backward = differentiate(Program(program.axes, tensors, tuple(equations)), sizes, total, wrt)
    needed = prune(backward.program, sizes, backward.gradients.values())
    return Bound(needed, backward.gradients, sizes, dtype)


class Jacobian:
    """The derivatives of `of` by `wrt`. If `of` has a batch axis, each example's own."""

    def __init__(
        self, program: Program, sizes: Sizes, of: str, wrt: str, dtype: np.dtype[Any]
    ) -> None:
        self._program, self._of, self._wrt = program, of, wrt
        self._product = vector_jacobian_product(program, sizes, [of], [wrt], dtype)
        self._mixes_examples = sees_batch(prune(program, sizes, [of]))

    def __call__(self, backend: str, arguments: Arguments) -> NDArray[Any]:
        program, batch = self._program, self._program.batch
        rows, columns = (program.tensors[name].axes for name in (self._of, self._wrt))
        if unsized := [axis for axis in (*rows, *columns) if axis not in arguments.sizes]:
            raise ElmanError(
                f"Nothing gives the size of the axis `{unsized[0]}`. Pass an array that has it."
            )
        if batch not in rows:
            return self._by_rows(backend, arguments, None)
        examples = range(len(arguments.lengths))
        if self._mixes_examples:
            return np.stack([self._by_rows(backend, arguments, n) for n in examples])
        if batch in columns:
            return self._by_rows(backend, arguments, slice(None))
        # What the examples share gets the sum of their gradients, so each must run alone.
        return np.stack([self._by_rows(backend, self._alone(arguments, n), 0) for n in examples])

    def _by_rows(
        self, backend: str, arguments: Arguments, examples: int | slice | None
    ) -> NDArray[Any]:
        """The Jacobian of one example, of each at once, or with None of the whole tensor."""

        def zeros(name: str) -> NDArray[Any]:
            axes = self._program.tensors[name].axes
            return np.zeros([arguments.sizes[axis] for axis in axes], arguments.dtype)

        def chosen(name: str, values: NDArray[Any]) -> NDArray[Any]:
            axes = self._program.tensors[name].axes
            if examples is None or self._program.batch not in axes:
                return values
            return np.moveaxis(values, axes.index(self._program.batch), 0)[examples, ...]

        weights, kept = zeros(self._of), int(isinstance(examples, slice))
        rows, columns = chosen(self._of, weights), chosen(self._wrt, zeros(self._wrt))
        require_memory(rows.nbytes * int(np.prod(columns.shape[kept:])), "This Jacobian")
        result = np.zeros(rows.shape + columns.shape[kept:], arguments.dtype)
        arguments = replace(arguments, arrays={**arguments.arrays, cotangent(self._of): weights})
        for element in np.ndindex(rows.shape[kept:]):
            place = (slice(None),) * kept + element
            rows[place] = 1
            result[place] = chosen(self._wrt, self._product(backend, arguments)[self._wrt])
            rows[place] = 0
        return result

    def _alone(self, arguments: Arguments, example: int) -> Arguments:
        program, one = self._program, slice(example, example + 1)
        arrays = {}
        for name, values in arguments.arrays.items():
            axes = program.tensors[name].axes
            arrays[name] = values[tuple(one if a == program.batch else slice(None) for a in axes)]
        sizes = {**arguments.sizes, str(program.batch): 1}
        return replace(arguments, arrays=arrays, sizes=sizes, lengths=arguments.lengths[one])
