"""A network inside the equations that `train` puts round it. They end in an error at each step."""

import math
from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from elman._common.archive import Part
from elman._common.arrays import Reals, Weights
from elman._common.cache import Cache
from elman._common.options import code_options
from elman._compiler.graph.compose import connect, instantiate, scoped, supply
from elman._compiler.graph.examples import sees_batch
from elman._compiler.graph.recurrent_masks import mask_recurrence
from elman._compiler.graph.units import silence
from elman._compiler.language.clause import FEEDBACK
from elman._compiler.language.ir import Program
from elman._compiler.language.noise import without_noise
from elman._kinds.task import templates
from elman._kinds.task.design import Design
from elman._kinds.task.layer import TARGET, Layer
from elman._kinds.task.options import DropoutOptions
from elman._kinds.task.wiring import Silence, Wiring
from elman._training.dataset import Dataset, MemberData
from elman._training.forward import Forward
from elman._training.lanes import Group
from elman._training.objective import SAMPLE_WEIGHT, Metric, Objective, with_sources

LOSS = scoped("task", "loss")


class Parts:
    """The programs that are to be connected, with such dropout as is in use.

    With no `dropouts` at all they are for use outside training.
    """

    def __init__(self, harness: "Harness", dropouts: Mapping[str, bool]) -> None:
        self._harness = harness
        self._dropouts = dropouts
        self.programs: list[Program] = []
        self.noise: list[str] = []  # the inputs that dropout draws

    def add(self, template: str, scope: str, units: tuple[str, ...] = (), **links: str) -> None:
        self.programs.append(self._harness.part(template, scope, units, **links))

    def add_layer(self, layer: Program) -> None:
        masks = dict[str, tuple[str, ...]]()
        if not self._dropouts:
            layer = without_noise(layer)
        if self._dropouts.get("recurrent_dropout"):
            layer, masks = mask_recurrence(layer)
        self.programs.append(layer)
        for mask, axes in masks.items():
            self._add_mask(mask, mask, "recurrent_dropout", axes[2:])

    def dropped(self, name: str, scope: str, units: tuple[str, ...] = ()) -> str:
        """The name of what dropout leaves of a tensor."""
        if not self._dropouts.get("dropout"):
            return name
        self._add_mask(scope, scoped(scope, "mask"), "dropout", units)
        self.add(templates.DROP, scope, units, Y=name)
        return scoped(scope, "kept")

    def _add_mask(self, scope: str, mask: str, option: str, units: tuple[str, ...]) -> None:
        self.add(templates.MASK, scope, units, mask=mask, rate=scoped("task", option))
        self.noise.append(scoped(scope, "chance"))


class Harness(Wiring):
    """Make one with `of`."""

    error: str  # the tensor that training adds up
    has_readout: bool
    stacks_directly = True  # so that a layer's `X` is the `Y` of the layer below
    _one_hot: Mapping[str, str] = {}  # inputs, and the integers that a dataset has for each
    _usual_outputs: tuple[str, ...]
    _unsilenced: Program  # without the gates of lesions. A task's ends at the logits

    def __init__(self, design: Design) -> None:
        layers = design.layers if self.stacks_directly else 1
        self._layer = layer = Layer(design.network, design.spec, design.sizes, layers)
        self.design = replace(design, sizes=layer.chosen_sizes)
        self.network = design.network
        self.spec = design.spec
        self.layers = design.layers
        self.sizes = layer.sizes
        given = layer.given_inputs(design.context)
        constants = {scoped("given", name): values for name, values in given.items()}
        for number, each in enumerate(design.silences):
            is_alive = ~np.isin(np.arange(self.sizes[self.unit_axis]), each.units)
            constants[alive_name(number)] = is_alive.astype(np.float32)
        self.constants = constants
        self.cache = Cache()

    @classmethod
    def of(cls, design: Design) -> Self:
        """Equal designs share one, and so its compiled code."""
        return _recent(design.key).get(cls, lambda: cls(design))

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[Any, ...]]:
        return self.of, (self.design,)  # compiled code cannot be pickled

    @property
    def unit_axis(self) -> str:
        return self._layer.units[-1]

    @property
    def body(self) -> Program:
        return self._unsilenced

    def silenced(self, silence: Silence) -> Self:
        return self.of(replace(self.design, silences=(*self.design.silences, silence)))

    def pack(self) -> Part:
        header, arrays = self.design.pack()
        return {"network": header}, arrays

    @cached_property
    def has_recurrent_weights(self) -> bool:
        return bool(mask_recurrence(self._layer.program)[1])

    def has_steps(self, name: str) -> bool:
        """Whether a tensor has a row of values at each step of each sequence."""
        program = self.forward
        axes = program.tensors[name].axes
        is_timed = axes[:2] == (program.time, program.batch)
        return is_timed and not any(map(program.is_dynamic, axes[2:]))

    def compiled(self, output: str) -> Forward:
        """The forward pass to `output`. The usual outputs share one, and any other gets its own."""
        outputs = self._usual_outputs if output in self._usual_outputs else (output,)

        def compile_it() -> Forward:
            program = with_sources(self.forward, self._one_hot, ())
            return Forward(program, self.sizes, outputs)

        return self.cache.get(outputs, compile_it)

    def compute(self, weights: Weights, dataset: Dataset, output: str) -> Reals:
        return self.compiled(output)({**weights, **self.constants}, dataset, output)

    def objective(self, options: Mapping[str, Any]) -> Objective:
        """What the trainer minimises, with the `reduction` and the dropout in `options`."""
        code = code_options(DropoutOptions, options)
        objective = self.cache.get(tuple(code.items()), lambda: self._objective(code))
        rates = {scoped("task", name): options[name] for name in code}
        is_summed = options["reduction"] == "sum"
        return replace(objective, constants={**self.constants, **rates}, is_summed=is_summed)

    def part(self, template: str, scope: str, units: tuple[str, ...] = (), **links: str) -> Program:
        """A template on this network's axes."""
        return instantiate(
            template, scope, {**self._axes, "unit": units or self._layer.units}, links
        )

    @abstractmethod
    def _for_training(self, parts: Parts) -> Program:
        """The whole program, made of `parts`, which come empty."""

    @property
    def _axes(self) -> dict[str, str]:
        """The axis that each name in a template stands for."""
        layer = self._layer
        rows = {"time": str(layer.program.time), "batch": str(layer.program.batch)}
        return {**rows, "feature": layer.feature, "target": TARGET}

    def _supplied(self, program: Program, keeps_defaults: bool = False) -> Program:
        """The network, with its further inputs defined: by their arrays, or else by defaults."""
        for name in program.named("input"):
            default = program.tensors[name].initialiser
            given = scoped("given", name)
            if given in self.constants:
                program = supply(program, name, given, is_shared=not program.is_static(name))
            elif name not in ("X", FEEDBACK) and default and not keeps_defaults:
                program = supply(program, name, default.value)
        return program

    def _with_silences(self, program: Program) -> Program:
        for number, each in enumerate(self.design.silences):
            cuts = each.cuts(program, self.unit_axis)
            program = silence(program, self.unit_axis, cuts, alive_name(number))
        return program

    def _objective(self, dropouts: Mapping[str, bool]) -> Objective:
        parts = Parts(self, dropouts)
        program = self._for_training(parts)
        spec = self.spec
        total = self.part(templates.TOTAL, "task", error=self.error, weight=SAMPLE_WEIGHT)
        divisor = 1.0 if spec.loss == "squared" else math.log(2)

        def loss(weights: Weights, dataset: Dataset) -> float:
            errors = self.compute(weights, dataset, self.error)
            return float(errors.sum() / (dataset.target_counts.sum() or 1)) / divisor

        def measure(weights: Weights, data: MemberData, group: Group) -> Reals:
            rows = ({name: w[row] for name, w in weights.items()} for row in range(len(group)))
            datasets = (data.of_member(member).copied() for member in group.members)
            return np.array(list(map(loss, rows, datasets)))

        guessing = math.log2(max(spec.targets, 2)) if spec.is_categorical else spec.targets
        return Objective(
            program=connect(program, total),
            sizes=self.sizes,
            loss=LOSS,
            metric=Metric(spec.loss_unit, divisor, guessing, measure),
            constants=self.constants,
            one_hot=self._one_hot,
            noise=parts.noise,
            # A softmax ignores what is taken from all logits.
            no_gradient=[scoped("task", "shift")],
            mixes_examples=sees_batch(self._layer.program),
        )


def alive_name(silence: int) -> str:
    return scoped("task", f"alive{silence}")


@lru_cache(maxsize=32)
def _recent(key: Hashable) -> Cache:
    return Cache()
