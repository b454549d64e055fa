"""An exported program's outputs, and the gradients of any cotangents, from native code."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._compiler.backends.extents import zero_beyond_lengths
from elman._compiler.backends.native.executable import Executable
from elman._compiler.backends.native.plan.lower import Routine
from elman._compiler.bridges.portable import check_lengths
from elman._compiler.graph.audit import nominal_sizes, unsafe_accesses
from elman._compiler.graph.compose import derived
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.differentiate import differentiate
from elman._compiler.graph.examples import needing_equal_lengths
from elman._compiler.language.algebra import apply
from elman._compiler.language.builder import Builder
from elman._compiler.language.ir import Equation, Program, Read, Sizes, Tensor
from elman._compiler.language.printer import show

# A PyTorch operator's arguments are tensors and plain values, so it finds its program by a key.
BY_KEY: "WeakValueDictionary[str, Compiled]" = WeakValueDictionary()


def compiled(program: Program, sizes: Sizes, outputs: tuple[str, ...]) -> "Compiled":
    """Equal programs get the same object. `sizes` has the static axes that are settled."""
    key = hashlib.sha256(repr((program, sorted(sizes.items()), outputs)).encode()).hexdigest()
    return BY_KEY.setdefault(key, Compiled(key, program, sizes, outputs))


class Compiled:
    """A program that is compiled for each precision, static size and gradient when first asked.

    Its arrays come in the order of `given`, with shapes that fit the declarations.
    """

    def __init__(self, key: str, program: Program, sizes: Sizes, outputs: tuple[str, ...]) -> None:
        self.key, self.program, self._sizes, self.outputs = key, program, sizes, outputs
        self.given = program.named("input", "param")
        self._nominal = {**nominal_sizes(program), **sizes}
        self.sources = {name: prune(program, self._nominal, [name]).tensors for name in outputs}
        self._unowned = needing_equal_lengths(program)
        self._executables: dict[object, Executable] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return compiled, (self.program, self._sizes, self.outputs)  # code cannot be pickled

    def sizes(self, arrays: Sequence[Any]) -> dict[str, int]:
        sizes = dict(self._sizes)
        for name, array in zip(self.given, arrays, strict=True):
            sizes.update(zip(self.program.tensors[name].axes, array.shape, strict=True))
        return sizes

    def run(
        self,
        arrays: Sequence[NDArray[Any]],
        lengths: NDArray[np.int64] | None,
        cotangents: Mapping[str, NDArray[Any]],
        wrt: tuple[str, ...],
    ) -> list[NDArray[Any]]:
        """The outputs or, given `cotangents` for some of them, the gradients of `wrt`."""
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
        dtype = next((a.dtype for a in arrays if a.dtype.kind == "f"), np.dtype(np.float32))
        static = {axis: size for axis, size in sizes.items() if not program.is_dynamic(axis)}
        if (key := (dtype, *static.items(), tuple(cotangents), wrt)) not in self._executables:
            self._executables[key] = self._compile(static, dtype, tuple(cotangents), wrt)
        named = dict(zip(self.given, arrays, strict=True))
        named |= {derived(name, "cotangent"): array for name, array in cotangents.items()}
        live = lengths if program.batch else lengths[:0]
        results = self._executables[key]({**dict.fromkeys(program.axes, 1), **sizes}, named, live)
        for name, array in zip(wrt or self.outputs, results.values(), strict=True):
            if is_ragged:
                zero_beyond_lengths(program, program.tensors[name].axes, array, lengths)
        return list(results.values())

    def _compile(
        self, static: Sizes, dtype: np.dtype[Any], used: tuple[str, ...], wrt: tuple[str, ...]
    ) -> Executable:
        program, outputs, sizes = self.program, self.outputs, {**self._nominal, **static}
        # The settled sizes have been audited, but not those that only an input gives.
        if static != self._sizes and (problems := unsafe_accesses(program, sizes)):
            raise ElmanError(f"At these sizes: {problems[0].cause}. {problems[0].fix}")
        if used:
            program, total = _weighted_sum(program, used)
            adjoints = differentiate(program, sizes, total, wrt)
            program, outputs = adjoints.program, tuple(adjoints.gradients.values())
        return Executable(Routine(prune(program, sizes, outputs), outputs), sizes, dtype)


def _weighted_sum(program: Program, outputs: Sequence[str]) -> tuple[Program, str]:
    """Adds the sum of outputs times cotangents, within lengths. Its gradient is theirs."""
    builder = Builder(program)
    builder.equations += program.equations
    total = builder.declare(Tensor(derived("outputs", "total"), ()))
    for name in outputs:
        element, domain = program.whole(name)
        cotangent = Tensor(derived(name, "cotangent"), program.tensors[name].axes, "input")
        body = apply("*", replace(element, tensor=builder.declare(cotangent)), element)
        builder.equations.append(Equation(Read(total), domain, body))
    return builder.program(), total
