"""The model that a `Trainer` gives: a network and its weights, with nothing added."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.archive import Arrays, Header, Part, expect, under
from elman._common.arrays import Reals
from elman._common.errors import ElmanError
from elman._compiler.graph.audit import nominal_sizes
from elman._compiler.graph.dependencies import default_outputs, prune
from elman._compiler.language.ir import NOISE_INPUTS
from elman._compiler.network.dynamics import FixedPoints
from elman._compiler.network.network import Network
from elman._compiler.runtime.bound import Backend
from elman._kinds.base.dynamics import Visited
from elman._kinds.base.model import Model
from elman._kinds.base.trained import Trained
from elman._kinds.custom.data import in_float32, members_own, own_lengths
from elman._training.dataset import Dataset
from elman._training.members import Member, unpack_members

if TYPE_CHECKING:
    import torch

_Names = str | Sequence[str] | None
_parsed = lru_cache(maxsize=8)(Network)


class CustomModel(Model):
    """`network` carries the trained weights, so its own methods can be called with inputs alone."""

    kind = "custom"
    _uses = "`run`, and the methods of its `network`, from Python"

    def __init__(self, trained: Trained, source: str, inputs: Arrays) -> None:
        super().__init__(trained)
        self._source, self._inputs = source, inputs

    @cached_property
    def network(self) -> Network:
        if self._count:
            raise ElmanError("Each member has a network of its own. Ask the model's `members`.")
        return Network(self._source, {**self._inputs, **self.weights})

    @property
    def weights(self) -> dict[str, NDArray[np.float32]]:
        """A copy of each parameter, by name. In a population it has a first axis of members."""
        each = [member.weights for member in self._trained.members]
        return {n: np.array([w[n] for w in each] if self._count else each[0][n]) for n in each[0]}

    def run(
        self,
        arrays: Mapping[str, ArrayLike],
        observe: _Names = None,
        *,
        lengths: ArrayLike | None = None,
        seed: int = 0,
        backend: Backend = "native",
    ) -> dict[str, NDArray[Any]]:
        """Like `Network.run`. By default it gives `Y` and the outputs that these inputs allow.

        A population takes its inputs as its Trainer does, and gives a first axis of members.
        """
        network = self._equations
        arrays = in_float32(network.program, arrays)
        if observe is None:
            observe = [name for name, needs in self._outputs.items() if needs <= arrays.keys()]
        observe = observe or list(self._outputs)  # which then says what is missing
        own = members_own(network.program, arrays, self._count)
        each_length, results = own_lengths(lengths, self._count), []
        for number, member in enumerate(self._trained.members):
            given = {**member.weights, **arrays, **{name: v[number] for name, v in own.items()}}
            steps = lengths if each_length is None else each_length[number]
            results.append(network.run(given, observe, lengths=steps, backend=backend, seed=seed))
        if not self._count:
            return results[0]
        return {name: np.array([each[name] for each in results]) for name in results[0]}

    def to_torch(self, *, observe: _Names = None, **options: Any) -> torch.nn.Module:
        """A module that takes the inputs. By default it gives `Y`, and what needs no more."""
        return self.network.to_torch(observe=observe or self._exported, **options)

    def to_onnx(self, path: str | os.PathLike[str], *, observe: _Names = None) -> None:
        """The same as an ONNX file."""
        self.network.to_onnx(path, observe=observe or self._exported)

    @property
    def _count(self) -> int | None:
        """The size of a population, or None for a lone network."""
        return len(self._trained.members) if self._trained.settings.get("members") else None

    def _alone(self, member: Member) -> Self:
        number = [each is member for each in self._trained.members].index(True)
        settings: dict[str, Any] = {**self._trained.settings, "members": None, "seed": member.seed}
        for name in ("learning_rate", "weight_decay"):
            if isinstance(settings[name], list):
                settings[name] = settings[name][number]
        return type(self)(Trained(settings, None, (member,)), self._source, self._inputs)

    @cached_property
    def _equations(self) -> Network:
        """The network without weights. Its compiled code serves every member."""
        return _parsed(self._source) if not self._inputs else Network(self._source, self._inputs)

    @cached_property
    def _outputs(self) -> dict[str, set[str]]:
        """`Y` or what goes into the loss, then the outputs, each with the inputs that it needs."""
        program = self._equations.program
        own = [
            e for e in program.equations if program.batch in program.tensors[e.target.tensor].axes
        ]
        of_examples = replace(program, equations=tuple(own))
        last = [name for name in default_outputs(of_examples) if of_examples.writers[name]]
        first = ["Y"] if "Y" in program.named("let") else last

        def needs(name: str) -> set[str]:
            inputs = prune(program, nominal_sizes(program), [name]).named("input")
            required = {each for each in inputs if not program.tensors[each].initialiser}
            return required - {*self._inputs, *NOISE_INPUTS}

        return {name: needs(name) for name in (*first, *default_outputs(program))}

    @property
    def _exported(self) -> list[str]:
        least = next(iter(self._outputs.values()))
        return [name for name, needs in self._outputs.items() if needs <= least]

    def _visited(self, data: Any) -> Visited:
        if data is None:
            raise ElmanError("Give `data=`, some named inputs whose states the search starts from.")
        program, states = self.network.program, {}
        for name, values in self.run(data, self.network._dynamics.states).items():
            axes = program.tensors[name].axes
            slots = [axes.index(axis) for axis in (program.batch, program.time) if axis in axes]
            paths = np.moveaxis(values, slots, range(len(slots)))
            states[name] = paths.reshape(-1, *paths.shape[len(slots) :]).astype(np.float64)
        steps = values.shape[slots[-1]]
        return Visited(states, np.full(len(states[name]) // steps, steps))

    def _search(self, held: Any, data: Any, starts: dict[str, Reals]) -> FixedPoints:
        """By default, an input that runs over time is held at zero."""
        program, usual = self.network.program, {}
        for name, values in data.items():
            tensor = program.tensors[name]
            if program.is_static(name):
                usual[name] = values
            elif program.time in tensor.axes and not tensor.integer:
                sizes = zip(tensor.axes, np.shape(values), strict=True)
                usual[name] = np.zeros([n for axis, n in sizes if not program.is_dynamic(axis)])
        if not isinstance(held, Mapping | None):
            raise ElmanError('`held=` takes one step of the inputs by name, as in {"X": x}.')
        return self.network.fixed_points({**usual, **(held or {})}, starts)

    def _facts(self) -> list[str]:
        size = sum(values.size for values in self._trained.members[0].weights.values())
        return [f"{f'{self._count} × ' if self._count else ''}{size:,} parameters"]

    def _labelled(self, data: Any, reading: dict[str, Any]) -> tuple[Dataset, dict[str, Any]]:
        self._lacks("states")

    def _excerpt(self) -> Dataset:
        self._lacks("this picture")

    def _pack(self) -> Part:
        arrays = {f"inputs/{name}": values for name, values in self._inputs.items()}
        return {"format": 2, "equations": self._source}, arrays

    @classmethod
    def _unpack(cls, trained: Trained, header: Header, arrays: Arrays) -> Self:
        shapes = {name: values.shape for name, values in under("weights/0/", arrays).items()}
        members = unpack_members(shapes, header, arrays)
        source = expect("equations", header["equations"], str)
        model = cls(Trained(trained.settings, None, members), source, under("inputs/", arrays))
        program = Network(source, {**model._inputs, **members[0].weights}).program
        if shapes.keys() != {*program.named("param")} or len(members) != (model._count or 1):
            raise ValueError("its weights do not fit its equations")
        return model
