"""Jacobians, a row at a time: each row is the gradient of one element."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._compiler.backends.extents import require_memory
from elman._compiler.graph.examples import sees_batch
from elman._compiler.graph.pullback import cotangent
from elman._compiler.runtime.arguments import Arguments, require_sizes
from elman._compiler.runtime.bound import Backend
from elman._compiler.runtime.runtime import Runtime


class Jacobian:
    """The derivatives of `of` by `wrt`. If `of` has a batch axis, each example's own."""

    def __init__(self, runtime: Runtime, of: str, wrt: str, backend: Backend) -> None:
        self._runtime = runtime
        self._program = runtime.program
        self._of = of
        self._wrt = wrt
        self._backend = backend

    def __call__(self, arguments: Arguments) -> NDArray[Any]:
        program = self._program
        batch = program.batch
        rows, columns = (program.tensors[name].axes for name in (self._of, self._wrt))
        require_sizes((*rows, *columns), arguments.sizes)
        if batch not in rows:
            return self._by_rows(arguments, None)
        examples = range(len(arguments.lengths))
        if sees_batch(self._runtime.values([self._of], arguments).program):
            return np.stack([self._by_rows(arguments, n) for n in examples])
        if batch in columns:
            return self._by_rows(arguments, slice(None))
        # What the examples share gets the sum of their gradients, so each must run alone.
        alone = (arguments.take(program, np.array([n])) for n in examples)
        return np.stack([self._by_rows(each, 0) for each in alone])

    def _by_rows(self, arguments: Arguments, examples: int | slice | None) -> NDArray[Any]:
        """The Jacobian of one example, of each at once, or with None of the whole tensor."""

        def zeros(name: str) -> NDArray[Any]:
            axes = self._program.tensors[name].axes
            return np.zeros([arguments.sizes[axis] for axis in axes], arguments.dtype)

        def chosen(name: str, values: NDArray[Any]) -> NDArray[Any]:
            axes = self._program.tensors[name].axes
            if examples is None or self._program.batch not in axes:
                return values
            return np.moveaxis(values, axes.index(self._program.batch), 0)[examples, ...]

        weights = zeros(self._of)
        kept = int(isinstance(examples, slice))
        rows = chosen(self._of, weights)
        columns = chosen(self._wrt, zeros(self._wrt))
        require_memory(rows.nbytes * int(np.prod(columns.shape[kept:])), "This Jacobian")
        result = np.zeros(rows.shape + columns.shape[kept:], arguments.dtype)
        product = self._runtime.pullback([self._of], [self._wrt], arguments)
        arguments = arguments.plus({cotangent(self._of): weights})
        for element in np.ndindex(rows.shape[kept:]):
            place = (slice(None),) * kept + element
            rows[place] = 1
            result[place] = chosen(self._wrt, product(arguments, self._backend)[self._wrt])
            rows[place] = 0
        return result
