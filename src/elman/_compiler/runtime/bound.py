"""A program bound to one precision and one set of static sizes, to be called on a batch."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._compiler.backends import reference
from elman._compiler.backends.extents import zero_beyond_lengths
from elman._compiler.backends.native import Executable, Routine
from elman._compiler.graph.examples import needing_equal_lengths
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.runtime.arguments import Arguments, axes_in_use, refuse_ragged, require_sizes

Arrays: TypeAlias = dict[str, NDArray[Any]]
Backend: TypeAlias = Literal["native", "reference"]


class Bound:
    """`results` gives the tensor behind each name that the caller will see."""

    def __init__(
        self, program: Program, results: Mapping[str, str], sizes: Sizes, dtype: np.dtype[Any]
    ) -> None:
        self.program = program
        self._results = results
        self._outputs = tuple(results.values())
        self._sizes = sizes
        self._dtype = dtype
        self._axes = axes_in_use(program)
        self._without_length = needing_equal_lengths(program)

    @cached_property
    def executable(self) -> Executable:
        return Executable([Routine(self.program, self._outputs)], self._sizes, self._dtype)

    def __call__(self, arguments: Arguments, backend: Backend = "native") -> Arrays:
        program = self.program
        arrays = arguments.complete(program, program.named("input", "param"))
        require_sizes(self._axes, arguments.sizes)
        if arguments.is_ragged:
            refuse_ragged(self._without_length)
        sizes = {**dict.fromkeys(program.axes, 0), **arguments.sizes}
        lengths = arguments.lengths
        if backend == "native":
            values = self.executable.run_once(sizes, arrays, lengths, self._outputs)
        else:
            values = reference.run(program, sizes, self._dtype, arrays, lengths, self._outputs)
        if arguments.is_ragged:
            for name, array in values.items():
                zero_beyond_lengths(program, program.tensors[name].axes, array, lengths)
        return {name: values[output] for name, output in self._results.items()}
