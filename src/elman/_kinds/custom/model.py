"""The model that a `Trainer` gives: its data goes in and out as named arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.archive import Arrays, Header, Part, expect, under
from elman._common.arrays import Reals
from elman._common.errors import ElmanError, suggestion
from elman._common.options import refuse_unknown
from elman._compiler.graph.dependencies import default_outputs
from elman._compiler.network.network import Network
from elman._compiler.runtime.arguments import as_numbers, check_arguments
from elman._kinds.base.model import Model, OnArrays, Trace
from elman._kinds.base.record import Record
from elman._kinds.base.trained import Trained
from elman._kinds.custom.data import Inputs
from elman._kinds.custom.objective import needed_for, objective_of
from elman._kinds.custom.wiring import CustomWiring
from elman._kinds.task.interface import Interface
from elman._kinds.task.named_arrays import NamedArrays, in_precision
from elman._training.dataset import MemberData
from elman._training.lanes import grouped, lanes_for
from elman._training.members import Member, stacked_weights, stored_weights
from elman._training.objective import Objective


class TrainedNetwork(Network):
    """A model's `network`. A `Trainer` that goes on from it knows what its weights have learned."""

    def __init__(self, source: str, weights: NamedArrays, record: Record) -> None:
        self._read(source, weights, None)
        self.record = record

    def __reduce__(self) -> tuple[type[Network], tuple[Any, ...]]:
        return TrainedNetwork, (self.with_parts, self.weights, self.record)


class CustomModel(Model, OnArrays):
    """A network with the weights and the fixed inputs that a `Trainer` has trained it with.

    Its data goes in and out as arrays by name, with their axes as declared.

    >>> network = elman.Network('''axis time: time; axis batch: batch; input X[time, batch];
    ...     param w = 3.0; let loss = sum[t, b](w * X[t, b]) / batch;''')
    >>> model = elman.Trainer(network).model()
    >>> float(model.run({"X": np.ones((2, 5))}, "loss")["loss"])
    6.0
    """

    kind = "custom"

    @property
    def headline(self) -> tuple[str, ...]:
        return ("loss",)

    @property
    def network(self) -> Network:
        """The equations, carrying the weights and the fixed inputs, so calls need only data."""
        if self.trained.is_population:
            raise ElmanError("Each member has a network of its own. Ask the model's `members`.")
        wiring = self._wiring
        arrays = {**in_precision(wiring.forward, wiring.constants, self._dtype), **self.weights}
        return self._cache.get(
            "network",
            lambda: TrainedNetwork(wiring.network.with_parts, arrays, self.trained.record),
        )

    def evaluate(self, arrays: NamedArrays, lengths: ArrayLike | None = None) -> dict[str, Any]:
        """The loss that was trained on, with all of some sequences as one batch.

        Args:
            arrays: The inputs by name, with their axes as declared.
            lengths: The number of steps of each sequence. One of 0 steps is left out.

        Returns:
            The `loss`, and the number of `sequences`. A population has an array of each, by member.

        >>> network = elman.Network('''axis time: time; axis batch: batch; input X[time, batch];
        ...     param w = 3.0; let loss = sum[t, b](w * X[t, b]) / batch;''')
        >>> elman.Trainer(network).model().evaluate({"X": np.ones((2, 5))})
        {'sequences': 5, 'loss': 6.0}
        """
        wiring = self._wiring
        program = wiring.forward
        loss = self.trained.settings["loss"]
        inputs = self._checked(arrays, lengths)
        data = inputs.data(needed_for(wiring.network, loss))
        if not data.sizes.all():
            raise ElmanError(f"Every sequence of member {data.sizes.argmin()} is empty.")
        sizes = {axis: n for axis, n in inputs.common.sizes.items() if not program.is_dynamic(axis)}
        objective = wiring.cache.get(
            frozenset(sizes.items()), lambda: objective_of(wiring.network, loss, sizes, self._dtype)
        )
        losses = losses_of(self.trained.members, objective, data)
        if self.trained.is_population:
            return {"sequences": data.sizes, "loss": losses}
        return {"sequences": int(data.sizes[0]), "loss": float(losses[0])}

    @property
    def _wiring(self) -> CustomWiring:
        return cast(CustomWiring, self.trained.wiring)

    @property
    def _dtype(self) -> np.dtype[Any]:
        return _dtype_of(self.trained.settings)

    def _checked(self, arrays: NamedArrays, lengths: ArrayLike | None) -> Inputs:
        wiring = self._wiring
        members = len(self.trained.members) if self.trained.is_population else None
        fixed: Any = in_precision(wiring.forward, wiring.constants, self._dtype)
        return Inputs.checked(
            wiring.forward, arrays, lengths, fixed, wiring.sizes, members, self._dtype
        )

    def _interface(self) -> Interface:
        wiring = self._wiring
        program = wiring.forward
        # With no `Y`, the chief outputs are those values of each example that go into the loss.
        per_example = (
            e for e in program.equations if program.batch in program.tensors[e.target.tensor].axes
        )
        before_sums = replace(program, equations=tuple(per_example))
        last = [name for name in default_outputs(before_sums) if before_sums.writers[name]]
        chief = ["Y"] if "Y" in program.named("let") else last
        members = enumerate(self.trained.members)
        return Interface(
            wiring.network.runtime,
            wiring.sizes,
            [{**wiring.constants_of(number), **member.weights} for number, member in members],
            {name: name for name in program.named("let", "local")},
            list(dict.fromkeys([*chief, *default_outputs(program)])),
            self._dtype,
            self.trained.is_population,
            {"equations": wiring.network.with_parts},
        )

    def _state_named(self, name: str) -> str:
        program = self._wiring.forward
        lets = (program.tensors[each] for each in program.named("let", "local"))
        timed = [tensor.name for tensor in lets if tensor.axes.count(str(program.time)) == 1]
        if name not in timed:
            raise ElmanError(f"No state is called `{name}`. {suggestion(str(name), timed)}")
        return name

    def _traces(
        self, data: Any, names: Sequence[str], reading: Mapping[str, Any]
    ) -> Iterator[Trace]:
        if data is None:
            raise ElmanError("Give `data=`, some named inputs whose states are wanted.")
        refuse_unknown(reading, ["name", "lengths"])
        program = self._wiring.forward
        found = self.run(data, names, lengths=reading.get("lengths"))
        for number, lengths in enumerate(self._checked(data, reading.get("lengths")).lengths):
            sequence, step = np.nonzero(np.arange(lengths.max()) < lengths[:, None])
            values = {}
            for name, array in found.items():
                axes = program.tensors[name].axes
                places = {
                    a: p for a, p in ((program.batch, sequence), (program.time, step)) if a in axes
                }
                paths = array[number] if self.trained.is_population else array
                paths = np.moveaxis(paths, [axes.index(str(a)) for a in places], range(len(places)))
                values[name] = paths[tuple(places.values())].astype(np.float64)
            yield Trace(values, lengths, {"sequence": sequence, "step": step})

    def _held_inputs(self, held: Any, data: Any) -> Mapping[str, ArrayLike]:
        """By default an input that runs over time is held at zero, and another is as in `data`."""
        if not isinstance(held, Mapping | None):
            raise ElmanError('`held=` takes one step of the inputs by name, as in {"X": x}.')
        program = self._wiring.forward
        given = {**self._wiring.constants, **data}
        usual: dict[str, NDArray[Any]] = {}
        for name in (given.keys() & self._wiring.dynamics.reads) - {*(held or ())}:
            tensor = program.tensors[name]
            values = as_numbers(name, given[name])
            if program.time not in tensor.axes and program.batch in tensor.axes:
                by_sequence = np.moveaxis(values, tensor.axes.index(program.batch), 0)
                if (by_sequence != by_sequence[0]).any():
                    raise ElmanError(
                        f"The sequences differ in `{name}`, and so in their fixed points. "
                        f'Choose one value, as in `held={{"{name}": …}}`.'
                    )
                usual[name] = by_sequence[0]
            elif program.time not in tensor.axes:
                usual[name] = values
            elif not tensor.integer:
                sizes = zip(tensor.axes, values.shape, strict=True)
                usual[name] = np.zeros([n for axis, n in sizes if not program.is_dynamic(axis)])
        return {**usual, **(held or {})}

    def _member(self, number: int) -> Trained:
        alone = replace(super()._member(number), wiring=self._wiring.of_member(number))
        settings = alone.settings
        listed = (n for n in ("learning_rate", "weight_decay") if isinstance(settings[n], list))
        return alone.with_settings(members=None, **{n: settings[n][number] for n in listed})

    def _pack(self) -> Part:
        return {}, {}

    @classmethod
    def unpack(cls, header: Header, arrays: Arrays) -> Self:
        source = expect("equations", header["equations"], str)
        program = Network.stored(source).sound_program()
        first = stored_weights(arrays, 0, program.named("param"))
        shapes = {name: values.shape for name, values in first.items()}
        wiring = CustomWiring(source, shapes, under("inputs/", arrays))
        trained = Trained.unpack(header, arrays, wiring, _dtype_of(header["settings"]))
        count = trained.settings.get("members")
        if len(trained.members) != (count or 1):
            raise ValueError("its weights do not fit its members")
        check_arguments(
            program, {}, None, {**wiring.constants_of(len(trained.members) - 1), **first}
        )
        return cls(replace(trained, is_population=bool(count)))


def losses_of(members: Sequence[Member], objective: Objective, data: MemberData) -> Reals:
    """Each member's loss on its own sequences."""
    lanes = lanes_for(objective.program, objective.sizes, len(members), None)
    losses = np.zeros(len(members))
    for group in grouped(np.arange(len(members)), lanes, np.zeros(len(members), np.int64)):
        weights = stacked_weights([members[number] for number in group.members])
        losses[group.members] = objective.metric.measure(weights, data, group)
    return losses


def _dtype_of(settings: Mapping[str, Any]) -> np.dtype[Any]:
    return np.dtype(np.float64 if settings.get("precision") == "float64" else np.float32)
