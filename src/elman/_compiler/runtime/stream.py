"""Feeding a sequence to a network a piece at a time."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.errors import ElmanError
from elman._compiler.graph.examples import sees_batch
from elman._compiler.graph.pieces import BLOCK_ROWS, Pieces, state_in, state_out
from elman._compiler.language.ir import EXAMPLE_STEPS, SHARED_STEPS, Sizes
from elman._compiler.language.noise import continuing
from elman._compiler.runtime.arguments import Arguments, as_array
from elman._compiler.runtime.bound import Arrays, Backend, Bound

# In the state of a network with noise: how many steps each example has run.
_STEPS = "steps so far"


def block_steps(arguments: Arguments) -> int:
    return max(1, BLOCK_ROWS // max(1, len(arguments.lengths)))


class Stream:
    def __init__(
        self, pieces: Pieces, outputs: Collection[str], sizes: Sizes, dtype: np.dtype[Any]
    ) -> None:
        self._pieces = pieces
        self._outputs = outputs
        results = {name: name for name in (*outputs, *map(state_out, pieces.carried))}
        later = continuing(pieces.later)
        self._counts_steps = bool(later.tensors.keys() & {EXAMPLE_STEPS, SHARED_STEPS})
        self._first, self._later = (
            Bound(program, results, {**sizes, **pieces.sizes}, dtype)
            for program in (pieces.first, later)
        )

    def advance(
        self, arguments: Arguments, state: Mapping[str, ArrayLike] | None, backend: Backend
    ) -> tuple[Arrays, Arrays]:
        """The outputs of one piece, and the state after it."""
        pieces = self._pieces
        time = pieces.first.time
        arguments = arguments.settling(pieces.sizes)
        if state is None:
            steps = arguments.sizes.get(time or "", pieces.shortest_first)
            if arguments.lengths.min(initial=steps) < pieces.shortest_first:
                raise ElmanError(
                    f"The first piece needs {pieces.shortest_first} steps, to get past the base "
                    "cases."
                )
            results = self._first(arguments, backend)
        else:
            arguments = arguments.plus(self._checked(state, arguments))
            results = self._later(arguments, backend)
        after = {name: results[state_out(name)] for name in pieces.carried}
        if self._counts_steps:
            taken = arguments.lengths if len(arguments.lengths) else arguments.sizes[str(time)]
            after[_STEPS] = np.asarray(arguments.arrays.get(EXAMPLE_STEPS, 0) + taken, np.int64)
        return {name: results[name] for name in self._outputs}, after

    @cached_property
    def allows_ragged_blocks(self) -> bool:
        """Whether finished examples can leave the batch: everything must belong to one example."""
        program = self._pieces.first
        computed = (tensor for tensor in program.tensors.values() if not tensor.is_given)
        timed = [tensor.name for tensor in computed if program.time in tensor.axes]
        names = [*timed, *self._outputs, *self._pieces.carried]
        are_owned = all(program.batch in program.tensors[name].axes for name in names)
        return are_owned and not sees_batch(program)

    def in_blocks(self, arguments: Arguments, backend: Backend) -> Arrays:
        """The outputs, without ever holding more than a block of the other tensors' steps."""
        program = self._pieces.first
        size = max(self._pieces.shortest_first, block_steps(arguments))
        arguments = arguments.settling(self._pieces.sizes)
        longest = arguments.lengths.max(initial=0)
        steps = int(longest) if arguments.is_ragged else arguments.sizes[str(program.time)]
        results: Arrays = {}
        for start in range(0, steps, size):
            state = {state_in(n): results[state_out(n)] for n in self._pieces.carried if start}
            state |= dict.fromkeys((EXAMPLE_STEPS, SHARED_STEPS), np.array(start))
            block, live = self._block(arguments.plus(state), start, size)
            for name, values in (self._later if start else self._first)(block, backend).items():
                axes = program.tensors[name].axes
                if not start:
                    results[name] = np.zeros([arguments.sizes[a] for a in axes], values.dtype)
                results[name][self._window(axes, slice(start, start + size), live)] = values
        return {name: results[name] for name in self._outputs}

    def _block(
        self, arguments: Arguments, start: int, size: int
    ) -> tuple[Arguments, NDArray[np.int64] | slice]:
        """The arguments for some steps of the unfinished examples, and which those are."""
        first = self._pieces.first
        later = self._pieces.later
        live = np.flatnonzero(arguments.lengths > start) if arguments.is_ragged else slice(None)
        size = min(size, arguments.sizes[str(first.time)] - start)
        lengths = np.minimum(arguments.lengths[live] - start, size)
        tensors = {**first.tensors, **later.tensors}
        arrays = dict(arguments.arrays)
        for name in arrays.keys() & tensors.keys():
            if any(map(later.is_dynamic, tensors[name].axes)):
                window = self._window(tensors[name].axes, slice(start, start + size), live)
                arrays[name] = arrays[name][window]
        sizes = {**arguments.sizes, str(first.time): size}
        if first.batch in sizes:
            sizes[first.batch] = len(lengths)
        is_ragged = bool((lengths < size).any())
        return Arguments(arrays, arguments.dtype, sizes, lengths, is_ragged), live

    def _window(
        self, axes: tuple[str, ...], steps: slice, examples: NDArray[np.int64] | slice
    ) -> tuple[Any, ...]:
        chosen = {self._pieces.first.time: steps, self._pieces.first.batch: examples}
        return (*(chosen.get(axis, slice(None)) for axis in axes), ...)

    def _checked(self, state: Mapping[str, ArrayLike], arguments: Arguments) -> Arrays:
        names = [*self._pieces.carried, *([_STEPS] if self._counts_steps else [])]
        if not isinstance(state, Mapping) or set(state) != set(names):
            raise ElmanError(
                f"The state must hold {', '.join(names) or 'nothing'}: "
                "pass what `advance` returned for the same `observe`."
            )
        arrays = {}
        for name in self._pieces.carried:
            array = arrays[state_in(name)] = as_array(name, state[name])
            axes = self._pieces.later.tensors[state_out(name)].axes
            if array.shape != (shape := tuple(arguments.sizes.get(axis) for axis in axes)):
                raise ElmanError(
                    f"The state `{name}` has shape {array.shape}, and this piece needs {shape}."
                )
        if self._counts_steps:
            steps = np.asarray(state[_STEPS])
            shape = tuple(filter(None, arguments.lengths.shape))
            if steps.dtype.kind not in "iu" or steps.shape != shape:
                raise ElmanError(f"The state `{_STEPS}` must hold whole numbers, in shape {shape}.")
            arrays |= {EXAMPLE_STEPS: steps, SHARED_STEPS: np.asarray(steps.max())}
        return arrays
