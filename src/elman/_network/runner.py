"""A program made ready to run at one precision and one set of static sizes."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._backends import reference
from elman._backends.native.executable import Executable, Session
from elman._backends.native.plan.lower import Routine
from elman._errors import ElmanError
from elman._graph.examples import needing_equal_lengths
from elman._language.ir import Program, Sizes
from elman._language.printer import show
from elman._network.arguments import Arguments, axes_in_use

Arrays: TypeAlias = dict[str, NDArray[Any]]


class Runner:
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

    def session(self, backend: str, arguments: Arguments) -> Callable[[Arguments], Arrays]:
        """For a series of calls with arguments like these, during which no array changes."""
        arguments.complete(self.program)
        if unsized := [axis for axis in self._axes if axis not in arguments.sizes]:
            raise ElmanError(
                f"Nothing gives the size of the axis `{unsized[0]}`. Pass an array that has it."
            )
        return partial(
            self._run, Session(self._executable) if backend == "native" else self._interpret
        )

    def __call__(self, backend: str, arguments: Arguments) -> Arrays:
        return self.session(backend, arguments)(arguments)

    def _interpret(self, sizes: Sizes, arrays: Arrays, lengths: NDArray[np.int64]) -> Arrays:
        return reference.run(self.program, sizes, self._dtype, arrays, lengths, self._outputs)

    def _run(
        self, engine: Callable[[Sizes, Arrays, NDArray[np.int64]], Arrays], arguments: Arguments
    ) -> Arrays:
        program, lengths = self.program, arguments.lengths
        if self._unowned and arguments.is_ragged:
            raise ElmanError(
                f"With `lengths`, {show(self._unowned)} does not say whose length applies. "
                "Index it by the example's own batch variable, or use sequences of one length."
            )
        sizes = {**dict.fromkeys(program.axes, 0), **arguments.sizes}
        values = engine(sizes, arguments.complete(program), lengths)
        results = {
            name: np.array(values[output], order="C") for name, output in self._results.items()
        }
        if arguments.is_ragged:
            for name, output in self._results.items():
                _zero_beyond_lengths(program, program.tensors[output].axes, results[name], lengths)
        return results


def _zero_beyond_lengths(
    program: Program, axes: tuple[str, ...], array: NDArray[Any], lengths: NDArray[np.int64]
) -> None:
    grids: list[tuple[str, NDArray[np.int64]]] = list(
        zip(axes, np.indices(array.shape, sparse=True), strict=True)
    )
    for steps in (grid for axis, grid in grids if axis == program.time):
        for examples in (grid for axis, grid in grids if axis == program.batch):
            np.copyto(array, 0, where=steps >= lengths[examples])
