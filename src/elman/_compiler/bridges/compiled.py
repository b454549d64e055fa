"""An exported program's outputs, and the gradients of any cotangents, from native code."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._compiler.graph.audit import nominal_sizes, unsafe_accesses
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.pullback import cotangent, worth_saving
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.runtime.arguments import Arguments
from elman._compiler.runtime.runtime import Runtime

# A PyTorch operator's arguments are tensors and plain values, so it finds its program by a key.
BY_KEY: "WeakValueDictionary[str, Compiled]" = WeakValueDictionary()


def compiled(program: Program, sizes: Sizes, outputs: tuple[str, ...]) -> "Compiled":
    """Equal programs get the same object. `sizes` has the static axes that are settled."""
    key = hashlib.sha256(repr((program, sorted(sizes.items()), outputs)).encode()).hexdigest()
    return BY_KEY.setdefault(key, Compiled(key, program, sizes, outputs))


class Compiled:
    """A runtime whose arrays come in a list: `given` and then, for gradients, `saved`."""

    def __init__(self, key: str, program: Program, sizes: Sizes, outputs: tuple[str, ...]) -> None:
        self.key = key
        self.program = program
        self.outputs = outputs
        self.given = program.named("input", "param")
        self._sizes = sizes
        nominal = {**nominal_sizes(program), **sizes}
        self.sources = {name: prune(program, nominal, [name]).tensors for name in outputs}
        self.saved = worth_saving(program, nominal, outputs)
        self._runtime = Runtime(program, self._audit)

    def __reduce__(self) -> tuple[Any, ...]:
        return compiled, (self.program, self._sizes, self.outputs)  # code cannot be pickled

    def results(self, saves: bool) -> tuple[str, ...]:
        """The outputs, and after them any more values that a backward pass needs."""
        return tuple(dict.fromkeys((*self.outputs, *(self.saved if saves else ()))))

    def sizes(self, arrays: Sequence[Any]) -> dict[str, int]:
        """The size of each axis. The module has checked the shapes."""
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
        named = dict(zip((*self.given, *self.saved), arrays, strict=False))
        dtype = next((a.dtype for a in arrays if a.dtype.kind == "f"), np.dtype(np.float32))
        arguments = Arguments.of(self.program, named, dtype, self.sizes(arrays), lengths)
        if not cotangents:
            return list(self._runtime.values(wanted, arguments)(arguments).values())
        bound = self._runtime.pullback(tuple(cotangents), wanted, arguments, self.saved)
        gradients = bound(arguments.plus({cotangent(n): a for n, a in cotangents.items()}))
        return [gradients[name] for name in wanted]

    def _audit(self, static: Sizes) -> None:
        """The settled sizes have been audited, but not those that only an input gives."""
        sizes = {**nominal_sizes(self.program), **static}
        if static != self._sizes and (problems := unsafe_accesses(self.program, sizes)):
            raise ElmanError(f"At these sizes: {problems[0].cause}. {problems[0].fix}")
