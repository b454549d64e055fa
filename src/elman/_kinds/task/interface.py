"""A model's networks as a function of named arrays: to be run here, or exported."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.arrays import Weights
from elman._common.checks import as_list, one_of, seed_number
from elman._common.errors import ElmanError, suggestion
from elman._compiler.bridges.portable import Portable
from elman._compiler.graph.audit import nominal_sizes
from elman._compiler.graph.dependencies import prune
from elman._compiler.language.ir import NOISE_INPUTS, Sizes
from elman._compiler.network.exporting import portable
from elman._compiler.runtime.arguments import Arguments, check_arguments
from elman._compiler.runtime.bound import Arrays, Backend
from elman._compiler.runtime.runtime import Runtime
from elman._kinds.task.named_arrays import NamedArrays, by_member, in_precision, lengths_by_member

Names: TypeAlias = str | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class Interface:
    runtime: Runtime
    sizes: Sizes  # of the static axes that are settled
    fixed: Sequence[Weights]  # the weights and the fixed inputs: one set, or a population's
    outputs: Mapping[str, str]  # the tensor behind each name that can be observed
    usual: Sequence[str]  # those that are given by default, with the chief one first
    dtype: np.dtype[Any]
    is_population: bool = False
    metadata: Mapping[str, Any] = field(default_factory=dict)  # for an export

    def run(
        self,
        arrays: NamedArrays,
        observe: Names,
        lengths: ArrayLike | None,
        seed: int,
        backend: Backend,
    ) -> Arrays:
        one_of("backend", backend, ("native", "reference"))
        program = self.runtime.program
        arrays = in_precision(program, arrays, self.dtype)
        if observe is None:  # if the inputs allow none, the error says which are missing
            observe = [
                name for name in self.usual if self._needs[name] <= arrays.keys()
            ] or self.usual
        tensors = self._tensors(observe)
        members = len(self.fixed) if self.is_population else None
        each = by_member(program, arrays, members)
        each_length = lengths_by_member(lengths, members)
        results = []
        for number, fixed in enumerate(self.fixed):
            given = {**arrays, **{name: values[number] for name, values in each.items()}}
            steps = lengths if each_length is None else each_length[number]
            arguments = check_arguments(program, given, steps, fixed, self.sizes, shortest=0)
            results.append(
                self._run_one(tuple(dict.fromkeys(tensors.values())), arguments, seed, backend)
            )
        if not self.is_population:
            return {name: results[0][tensor] for name, tensor in tensors.items()}
        return {
            name: np.array([one[tensor] for one in results]) for name, tensor in tensors.items()
        }

    def portable(self, observe: Names) -> Portable:
        """By default it gives the chief output, and those that need no more inputs than that."""
        if self.is_population:
            raise ElmanError("Each member has a network of its own. Ask the model's `members`.")
        if observe is None:
            least = self._needs[self.usual[0]]
            observe = [name for name in self.usual if self._needs[name] <= least]
        program = self.runtime.program
        arguments = check_arguments(program, {}, None, self.fixed[0], self.sizes)
        sizes = {axis: n for axis, n in arguments.sizes.items() if not program.is_dynamic(axis)}
        return portable(program, sizes, arguments, self._tensors(observe), self.metadata)

    def _tensors(self, observe: str | Sequence[str]) -> dict[str, str]:
        for name in (names := as_list(observe)):
            if not isinstance(name, str) or name not in self.outputs:
                raise ElmanError(
                    f"No `let` defines `{name}`. {suggestion(str(name), self.outputs)}"
                )
        return {name: self.outputs[name] for name in names}

    @cached_property
    def _needs(self) -> dict[str, set[str]]:
        """The inputs that a caller must give, for each of the usual outputs."""
        program = self.runtime.program
        sizes = {**nominal_sizes(program), **self.sizes}
        inputs = (program.tensors[name] for name in program.named("input"))
        required = {t.name for t in inputs if not t.initialiser} - {*self.fixed[0], *NOISE_INPUTS}
        return {
            name: required & prune(program, sizes, [self.outputs[name]]).tensors.keys()
            for name in self.usual
        }

    def _run_one(
        self, tensors: Sequence[str], arguments: Arguments, seed: int, backend: Backend
    ) -> Arrays:
        """A sequence of no steps is left out, as in training, and its results are zero."""
        program = self.runtime.program
        present = np.flatnonzero(arguments.lengths)
        if len(present) == len(arguments.lengths):
            return self.runtime.run(tensors, arguments.seeded(program, seed_number(seed)), backend)
        if not len(present):
            raise ElmanError("Every one of the `lengths` is 0, so there is nothing to run.")
        found = self._run_one(tensors, arguments.take(program, present), seed, backend)

        def widened(name: str) -> NDArray[Any]:
            axes = program.tensors[name].axes
            whole = np.zeros([arguments.sizes[axis] for axis in axes], arguments.dtype)
            kept = (present if a == program.batch else range(arguments.sizes[a]) for a in axes)
            whole[np.ix_(*kept)] = found[name]
            return whole

        return {name: widened(name) for name in found}
