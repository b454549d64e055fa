"""Running a network's simulator."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.errors import ElmanError
from elman._compiler.graph.audit import nominal_sizes, unsafe_accesses
from elman._compiler.language.findings import Problem
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.runtime.arguments import Arguments, as_numbers, check_arguments
from elman._compiler.runtime.bound import Arrays, Backend
from elman._compiler.runtime.runtime import Runtime


class Simulation:
    """`program` is the likelihood's reading. `refuse` raises for any errors that it is given."""

    def __init__(
        self, program: Program, simulator: Program, refuse: Callable[[Iterable[Problem]], None]
    ) -> None:
        def audit(sizes: Sizes) -> None:
            refuse(unsafe_accesses(simulator, {**nominal_sizes(simulator), **sizes}))

        self._runtime = Runtime(simulator, audit)
        self._drawn = {name: tensor for name, tensor in program.tensors.items() if tensor.supports}

    def __call__(
        self,
        arrays: Mapping[str, ArrayLike],
        carried: Mapping[str, NDArray[Any]],
        observed: Sequence[str],
        lengths: ArrayLike | None,
        backend: Backend,
        seed: int,
        known: Sizes | None = None,
    ) -> Arrays:
        program = self._runtime.program
        for name in self._drawn.keys() & arrays if isinstance(arrays, Mapping) else ():
            raise ElmanError(f"`{name}` is observed, so a simulation draws it. Leave it out.")
        for name in set(observed) - program.tensors.keys():
            raise ElmanError(f"A simulation has no `{name}`. Give its draws to `run` for that.")
        kept = {name: v for name, v in carried.items() if name in program.named("input", "param")}
        given = check_arguments(program, arrays, None, kept, known)
        sizes = dict(given.sizes)
        if lengths is not None and (counts := as_numbers("lengths", lengths)).size:
            sizes.setdefault(str(program.time), max(1, int(np.nan_to_num(counts).max())))
            sizes.setdefault(str(program.batch), counts.size)
        if not {program.time, program.batch} <= sizes.keys():
            raise ElmanError("Give `lengths=`: the number of steps of each sequence to draw.")
        arguments = Arguments.of(program, given.arrays, given.dtype, sizes, lengths)
        names = tuple(dict.fromkeys([*self._drawn, *observed]))
        results = self._runtime.run(names, arguments.seeded(program, seed), backend)
        for name, tensor in self._drawn.items():
            values = results[name]
            if not np.isfinite(values).all() or (tensor.integer and values.min() < 0):
                raise ElmanError(
                    f"`{name}` cannot be drawn, since its arguments make no distribution.\n"
                    + tensor.supports[0].excerpt
                )
            results[name] = values.astype(np.int32) if tensor.integer else values
        return results
