"""A program made ready to run at one precision and one set of static sizes."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._compiler.backends import reference
from elman._compiler.backends.extents import zero_beyond_lengths
from elman._compiler.backends.native.executable import Executable
from elman._compiler.backends.native.plan.lower import Routine
from elman._compiler.graph.examples import needing_equal_lengths
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.language.printer import show
from elman._compiler.runtime.arguments import Arguments, axes_in_use

Arrays: TypeAlias = dict[str, NDArray[Any]]


class Bound:
    def __init__(
        self, program: Program, results: Mapping[str, str], sizes: Sizes, dtype: np.dtype[Any]
    ) -> None:
        """`results` gives the output for each name that the caller will see."""
        self.program, self._results, self._sizes, self._dtype = program, results, sizes, dtype
        self._outputs = tuple(results.values())
        self._axes, self._unowned = axes_in_use(program), needing_equal_lengths(program)

    @cached_property
    def _executable(self) -> Executable:
        return Executable(Routine(self.program, self._outputs), self._sizes, self._dtype)

    def __call__(self, backend: str, arguments: Arguments) -> Arrays:
        program, lengths = self.program, arguments.lengths
        arrays = arguments.complete(program)
        if unsized := [axis for axis in self._axes if axis not in arguments.sizes]:
            raise ElmanError(
                f"Nothing gives the size of the axis `{unsized[0]}`. Pass an array that has it."
            )
        if self._unowned and arguments.is_ragged:
            raise ElmanError(
                f"With `lengths`, {show(self._unowned)} does not say whose length applies. "
                "Index it by the example's own batch variable, or use sequences of one length."
            )
        sizes = {**dict.fromkeys(program.axes, 0), **arguments.sizes}
        if backend == "native":
            values = self._executable(sizes, arrays, lengths)
        else:
            values = reference.run(program, sizes, self._dtype, arrays, lengths, self._outputs)
        if arguments.is_ragged:
            for name, array in values.items():
                zero_beyond_lengths(program, program.tensors[name].axes, array, lengths)
        return {name: values[output] for name, output in self._results.items()}
