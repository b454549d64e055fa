"""A transducer, one symbol of the target at a time. A step costs the same however late it comes.

The encoder runs once. The decoder is a stream in pieces of one step. Attention runs over the places
of the source, which then have the time axis to themselves.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from elman._common.arrays import Integers, Reals, Weights
from elman._compiler.graph.compose import with_accesses
from elman._compiler.graph.dependencies import prune, reachable, tensor_readers
from elman._compiler.graph.pieces import in_pieces, state_in, state_out
from elman._compiler.language.ir import Program, Read, Tensor
from elman._compiler.runtime.arguments import Arguments
from elman._compiler.runtime.bound import Arrays, Bound
from elman._compiler.runtime.stream import Stream
from elman._kinds.mapping.transducer import (
    KEY,
    LENGTH,
    NEXT,
    PREVIOUS,
    QUERY,
    SYMBOL,
    TAGS,
    Transducer,
)
from elman._training.dataset import Dataset

_REAL = np.dtype(np.float32)


class Steps:
    """The compiled code, which all networks of one design share."""

    def __init__(self, transducer: Transducer) -> None:
        program, sizes = transducer.forward, transducer.sizes
        self.pieces = in_pieces(program, sizes, [QUERY])
        self.decoder = Stream(self.pieces, [QUERY], sizes, _REAL)
        head = prune(_from_inputs(program, [KEY, QUERY]), sizes, [NEXT])
        head = _at_one_step(head, [QUERY, PREVIOUS])
        self.carried = [name for name in head.tensors if state_in(name) in head.tensors]
        results = {NEXT: NEXT, **{state_in(name): name for name in self.carried}}
        self.attention = Bound(head, results, sizes, _REAL)


@dataclass(frozen=True)
class State:
    """What a network carries on, for each of some unfinished targets."""

    decoder: Arrays | None = None
    attention: Arrays | None = None


class Stepper:
    """One network, which has read some sources."""

    def __init__(self, transducer: Transducer, weights: Weights, sources: Dataset) -> None:
        self._steps = transducer.cache.get("steps", lambda: Steps(transducer))
        self._fixed = {**weights, **transducer.constants}
        self._sizes = transducer.sizes
        self._sources = sources
        self._keys = transducer.compute(weights, sources, KEY).astype(_REAL)

    def step(self, words: Integers, previous: Integers, state: State) -> tuple[Reals, State]:
        """The log-probability of each next symbol, as [target, symbol], and the state after.

        Each target has the number of its source in `words`, and its last symbol in `previous`.
        """
        sources = self._sources
        inputs = {PREVIOUS: previous[None], TAGS: sources.per_sequence[TAGS][words]}
        arguments = self._arguments(inputs, np.ones_like(words))
        outputs, decoder = self._steps.decoder.advance(arguments, state.decoder, "native")

        lengths = sources.lengths[words]
        rows = sources.starts[words] + np.minimum(np.arange(lengths.max())[:, None], lengths - 1)
        inputs = {
            KEY: self._keys[rows],
            SYMBOL: sources.rows[SYMBOL][rows],
            LENGTH: lengths,
            QUERY: outputs[QUERY][0],
            PREVIOUS: previous,
        }
        for name in map(state_in, self._steps.carried):  # whose base cases are all zero
            inputs[name] = state.attention[name][: len(rows)] if state.attention else np.zeros(())
        attention = self._steps.attention(self._arguments(inputs, lengths))
        return attention.pop(NEXT).astype(np.float64), State(decoder, attention)

    def kept(self, state: State, targets: Integers) -> State:
        """The state of these targets, some of which may be taken twice."""

        def taken(array: Reals, tensor: Tensor) -> Reals:
            batch = self._steps.pieces.later.batch
            return array.take(targets, tensor.axes.index(batch)) if batch in tensor.axes else array

        of_decoder = self._steps.pieces.later.tensors
        of_attention = self._steps.attention.program.tensors
        return State(
            {
                n: taken(array, of_decoder[state_out(n)])
                for n, array in (state.decoder or {}).items()
            },
            {n: taken(array, of_attention[n]) for n, array in (state.attention or {}).items()},
        )

    def _arguments(self, inputs: Arrays, lengths: Integers) -> Arguments:
        program = self._steps.attention.program
        rows = {str(program.time): int(lengths.max()), str(program.batch): len(lengths)}
        # No result is read beyond a source's end, so none needs to be zeroed there.
        return Arguments({**self._fixed, **inputs}, _REAL, {**self._sizes, **rows}, lengths, False)


def _from_inputs(program: Program, names: Collection[str]) -> Program:
    """The program, with these tensors given to it."""
    inputs = {name: Tensor(name, program.tensors[name].axes, "input") for name in names}
    equations = tuple(e for e in program.equations if e.target.tensor not in names)
    return Program(program.axes, {**program.tensors, **inputs}, equations)


def _at_one_step(program: Program, inputs: Collection[str]) -> Program:
    """Drops the first index, which is the step, from these inputs and all that depends on them.

    What was read of the step before becomes an input, `state_in`.
    """
    stepped = reachable(inputs, tensor_readers(program))
    tensors = {
        name: replace(tensor, axes=tensor.axes[1:]) if name in stepped else tensor
        for name, tensor in program.tensors.items()
    }

    def without_step(read: Read) -> Read:
        if read.tensor not in stepped:
            return read
        step, *others = read.indices
        name = state_in(read.tensor) if step.offset else read.tensor
        tensors.setdefault(name, Tensor(name, tensors[read.tensor].axes, "input"))
        return replace(read, tensor=name, indices=tuple(others))

    equations = []
    for equation in program.equations:
        if equation.target.tensor not in stepped:
            equations.append(equation)
        elif step := equation.target.indices[0].base:  # or else it is a base case
            domain = tuple(over for over in equation.domain if over.variable != step)
            equations.append(replace(with_accesses(equation, without_step), domain=domain))
    return Program(program.axes, tensors, tuple(equations))
