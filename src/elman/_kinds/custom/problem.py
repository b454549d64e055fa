"""What a `Trainer` is asked to learn: a network, its loss, its sizes and its first weights."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from elman._common.arrays import Weights
from elman._common.errors import ElmanError
from elman._compiler.backends.extents import require_memory
from elman._compiler.language.ir import Position, Program, Size, Sizes, walk
from elman._compiler.network.initial import draw
from elman._compiler.network.network import Network
from elman._compiler.runtime.arguments import check_arguments
from elman._kinds.custom.data import Inputs, NamedArrays, in_float32, members_own
from elman._kinds.custom.objective import needed_for, own_objective
from elman._training.objective import Objective, parameter_shapes
from elman._training.population import Datasets, lanes_for


class Problem:
    """An axis of a parameter keeps the first size that it is given. Others follow the arrays."""

    def __init__(
        self, network: Network, loss: str, size: Sizes, weights: NamedArrays, members: int | None
    ) -> None:
        self.network, self.loss, self._members = network, loss, members
        self.program = needed_for(network, loss)
        self._whole = whole = network.sound_program()
        self._objectives: dict[object, Objective] = {}

        given = {**in_float32(whole, network.weights), **in_float32(whole, weights)}
        own = members_own(whole, given, members)
        self._own = {name: v for name, v in own.items() if whole.tensors[name].kind == "param"}
        first = check_arguments(whole, given | {n: v[0, ...] for n, v in self._own.items()}, None)
        self._given = first.arrays
        self.inputs = {n: v for n, v in first.arrays.items() if whole.tensors[n].kind == "input"}

        if not isinstance(size, Mapping):
            raise ElmanError('`size=` maps axes to sizes, as in {"unit": 64}.')
        network.axis_sizes(size)  # refuses an unknown axis, and a size that is not a count
        for axis in (axis for name in given for axis in whole.tensors[name].axes):
            if size.get(axis, first.sizes[axis]) != first.sizes[axis]:
                raise ElmanError(f"`size=` gives `{axis}` another size than the weights do.")
        self._lasting = {axis for name in whole.named("param") for axis in whole.tensors[name].axes}
        self._lasting |= _sizes_in_initialisers(whole)
        self._sizes = {axis: n for axis, n in first.sizes.items() if axis in self._lasting}
        self._sizes |= size

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_objectives": {}}  # compiled code cannot be copied

    def lanes(self, threads: int | None) -> int:
        """How many members should run side by side."""
        return lanes_for(self.program, self._sizes, self._members or 1, threads)

    def first_weights(self, member: int, random: np.random.Generator) -> Weights:
        if unsized := sorted(self._lasting - self._sizes.keys()):
            remedy = f'Give `size={{"{unsized[0]}": N}}`, or train on some arrays first.'
            raise ElmanError(f"The axis `{unsized[0]}` has no size yet. {remedy}")
        shapes = parameter_shapes(self._whole, self._sizes)
        require_memory(4 * sum(map(prod, shapes.values())), "The weights")
        # All are drawn, so that giving one does not change the others.
        tensors, sizes = self._whole.tensors, self._sizes
        drawn = {n: draw(tensors[n], shape, random, sizes=sizes) for n, shape in shapes.items()}
        given = {**self._given, **{name: values[member] for name, values in self._own.items()}}
        return {n: np.array(given.get(n, values), np.float32) for n, values in drawn.items()}

    def prepare(self, arrays: NamedArrays, lengths: ArrayLike | None) -> tuple[Objective, Datasets]:
        """The objective at these arrays' sizes, and their datasets. An error changes nothing."""
        whole = self._whole
        given = in_float32(whole, arrays)
        for name in whole.named("param"):
            if name in given:
                raise ElmanError(f"`{name}` is a parameter. Give its first value in `weights=`.")
        inputs = Inputs.checked(whole, given, lengths, self.inputs, self._members)
        arguments = inputs.common
        for name, values in arguments.arrays.items():
            for axis, count in zip(whole.tensors[name].axes, values.shape, strict=True):
                if self._sizes.get(axis, count) != count:
                    own = f"the trainer's `{axis}` is {self._sizes[axis]}"
                    raise ElmanError(f"`{name}` has shape {values.shape}, but {own}.")
        sizes = {**arguments.sizes, **self._sizes}
        datasets = inputs.datasets(self.program, sizes)
        static = {axis: n for axis, n in sizes.items() if not whole.is_dynamic(axis)}
        if (key := frozenset(static.items())) not in self._objectives:
            self._objectives[key] = own_objective(self.network, self.loss, static)
        self._sizes |= {axis: n for axis, n in static.items() if axis in self._lasting}
        return self._objectives[key], datasets

    def held_out(self, valid: object, objective: Objective, training: Datasets) -> Datasets:
        """From arrays, or a pair of arrays and lengths. Static inputs default to training's."""
        arrays, lengths = valid if isinstance(valid, tuple) and len(valid) == 2 else (valid, None)
        if not isinstance(arrays, Mapping):
            raise ElmanError("`valid=` takes named arrays, those and their lengths, or a fraction.")
        shared = training.whole.shared if self._members else training.of(0).shared
        static = {name: values for name, values in shared.items() if self.program.is_static(name)}
        own, datasets = self.prepare({**static, **arrays}, lengths)
        if own is not objective:
            raise ElmanError("The arrays of `valid=` have other sizes than those of training.")
        return datasets


def _sizes_in_initialisers(program: Program) -> set[str]:
    starts = (tensor.initialiser for tensor in program.tensors.values() if tensor.initialiser)
    nodes = (node for start in starts for formula in start.formulas for node in walk(formula))
    bases = (node.index.base for node in nodes if isinstance(node, Position))
    return {base.axis for base in bases if isinstance(base, Size)}
