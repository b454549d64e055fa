"""An exported program's outputs, and the gradients of any cotangents, from native code."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._compiler.backends.extents import check_indices, zero_beyond_lengths
from elman._compiler.backends.native.executable import Executable
from elman._compiler.backends.native.plan.lower import Routine
from elman._compiler.bridges.portable import check_lengths
from elman._compiler.graph.audit import nominal_sizes, unsafe_accesses
from elman._compiler.graph.compose import derived
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.examples import needing_equal_lengths
from elman._compiler.graph.pullback import backward_pass, worth_saving
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.language.printer import show

# A PyTorch operator's arguments are tensors and plain values, so it finds its program by a key.
BY_KEY: "WeakValueDictionary[str, Compiled]" = WeakValueDictionary()


def compiled(program: Program, sizes: Sizes, outputs: tuple[str, ...]) -> "Compiled":
    """Equal programs get the same object. `sizes` has the static axes that are settled."""
    key = hashlib.sha256(repr((program, sorted(sizes.items()), outputs)).encode()).hexdigest()
    return BY_KEY.setdefault(key, Compiled(key, program, sizes, outputs))


class Compiled:
    """A program that is compiled for each precision, static size and gradient when first asked.

    Its arrays come in the order of `given` and then, for gradients, of `saved`.
    """

    def __init__(self, key: str, program: Program, sizes: Sizes, outputs: tuple[str, ...]) -> None:
        self.key, self.program, self._sizes, self.outputs = key, program, sizes, outputs
        self.given = program.named("input", "param")
        self._nominal = {**nominal_sizes(program), **sizes}
        self.sources = {name: prune(program, self._nominal, [name]).tensors for name in outputs}
        self.saved = worth_saving(program, self._nominal, outputs)
        self._unowned = needing_equal_lengths(program)
        self._executables: dict[object, Executable] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return compiled, (self.program, self._sizes, self.outputs)  # code cannot be pickled

    def results(self, saves: bool) -> tuple[str, ...]:
        """The outputs, and after them any more values that a backward pass needs."""
        return tuple(dict.fromkeys((*self.outputs, *(self.saved if saves else ()))))

    def sizes(self, arrays: Sequence[Any]) -> dict[str, int]:
        sizes = dict(self._sizes)
        for name, array in zip(self.given, arrays, strict=False):
            sizes.update(zip(self.program.tensors[name].axes, array.shape, strict=True))
        return sizes

    def run(
        self,
        arrays: Sequence[NDArray[Any]],
        lengths: NDArray[np.int64] | None,
        cotangents: Mapping[str, NDArray[Any]],
        wanted: tuple[str, ...],
    ) -> list[NDArray[Any]]:
        """The `wanted` values or, given `cotangents` for some outputs, the `wanted` gradients."""
        program, sizes = self.program, self.sizes(arrays)
        steps, examples = (sizes.get(axis or "", 1) for axis in (program.time, program.batch))
        if empty := [axis for axis, size in sizes.items() if size == 0]:
            raise ElmanError(f"The axis `{empty[0]}` is empty.")
        if lengths is None:
            lengths = np.full(examples, steps)
        else:
            check_lengths(program, sizes, lengths)
        if (is_ragged := lengths.min() < steps) and self._unowned:
            raise ElmanError(
                f"With `lengths`, {show(self._unowned)} does not say whose length applies. "
                "Index it by the example's own batch variable, or use sequences of one length."
            )
        named = dict(zip((*self.given, *self.saved), arrays, strict=False))
        for name in self.given:
            if (tensor := program.tensors[name]).integer:
                named[name] = check_indices(program, tensor, named[name], sizes, lengths)
        dtype = next((a.dtype for a in named.values() if a.dtype.kind == "f"), np.dtype(np.float32))
        static = {axis: size for axis, size in sizes.items() if not program.is_dynamic(axis)}
        if (key := (dtype, *static.items(), tuple(cotangents), wanted)) not in self._executables:
            self._executables[key] = self._compile(static, dtype, tuple(cotangents), wanted)
        named |= {derived(name, "cotangent"): array for name, array in cotangents.items()}
        live = lengths if program.batch else lengths[:0]
        results = self._executables[key]({**dict.fromkeys(program.axes, 1), **sizes}, named, live)
        for name, array in zip(wanted, results.values(), strict=True):
            if is_ragged:
                zero_beyond_lengths(program, program.tensors[name].axes, array, lengths)
        return list(results.values())

    def _compile(
        self, static: Sizes, dtype: np.dtype[Any], of: tuple[str, ...], wanted: tuple[str, ...]
    ) -> Executable:
        program, sizes = self.program, {**self._nominal, **static}
        # The settled sizes have been audited, but not those that only an input gives.
        if static != self._sizes and (problems := unsafe_accesses(program, sizes)):
            raise ElmanError(f"At these sizes: {problems[0].cause}. {problems[0].fix}")
        if of:
            program, wanted = backward_pass(program, sizes, of, wanted, self.saved)
        return Executable(Routine(prune(program, sizes, wanted), wanted), sizes, dtype)
