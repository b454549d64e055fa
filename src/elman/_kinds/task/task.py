"""A task, as one program: the network in layers, dropout, a readout, an output and a loss."""

import math
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from elman._common.archive import Part
from elman._common.arrays import Reals, Weights
from elman._common.cache import Cache
from elman._common.errors import ElmanError
from elman._common.options import code_options
from elman._compiler.backends.extents import require_memory
from elman._compiler.graph.causality import lookahead
from elman._compiler.graph.compose import connect, instantiate, scoped, supply
from elman._compiler.graph.dependencies import edges, prune
from elman._compiler.graph.examples import sees_batch
from elman._compiler.graph.pieces import NotPiecewiseError, Pieces, in_pieces
from elman._compiler.graph.recurrent_masks import mask_recurrence
from elman._compiler.graph.schedule import knots
from elman._compiler.graph.sources import from_table
from elman._compiler.graph.units import silence
from elman._compiler.language.clause import FEEDBACK
from elman._compiler.language.ir import Program
from elman._compiler.language.noise import without_noise
from elman._kinds.task import templates
from elman._kinds.task.design import Design
from elman._kinds.task.layer import TARGET, Layer
from elman._kinds.task.options import DropoutOptions
from elman._kinds.task.wiring import Silence, Wiring
from elman._training.dataset import HAS_TARGET, Dataset, MemberData
from elman._training.forward import Forward
from elman._training.lanes import Group
from elman._training.objective import SAMPLE_WEIGHT, Metric, Objective, with_sources
from elman._training.parameters import parameter_shapes

# What a dataset holds: the numbers of each symbol and the next, or else `X` and its target.
SEEN, NEXT, WANTED = (scoped("task", name) for name in ("seen", "next", "wanted"))
PREDICTION = scoped("task", "output")
LOSS = scoped("task", "loss")
FEATURES = scoped("task", "features")
_SYMBOL = scoped("task", "symbol")  # with features, the one-hot choice of a row of their table


@dataclass(frozen=True)
class _Body:
    """All that comes before the output units."""

    program: Program
    logit: str
    noise: list[str]  # the inputs that dropout draws


class Task(Wiring):
    """A network, stacked and sized. It sees a symbol as one-hot, or as its row of `features`."""

    def __init__(self, design: Design) -> None:
        self._layer = layer = Layer(design.network, design.spec, design.sizes, design.layers)
        self.design = replace(design, sizes=layer.chosen_sizes)
        self.network = design.network
        self.spec = spec = design.spec
        self.layers = design.layers
        self.sizes = layer.sizes
        self.input_axis = layer.feature
        self.units_are_outputs = layer.units == (TARGET,)
        self.has_readout = not self.units_are_outputs
        features = design.features
        given = layer.given_inputs(design.context)
        constants = {scoped("given", name): values for name, values in given.items()}
        for number, each in enumerate(design.silences):
            is_alive = ~np.isin(np.arange(self.sizes[self.unit_axis]), each.units)
            constants[_alive(number)] = is_alive.astype(np.float32)
        if features is not None:
            if not self.has_readout or layer.feature == TARGET:
                raise ElmanError(
                    "Features need a network that leaves the symbols to a readout: "
                    "its `X` and `Y` cannot run along `target`."
                )
            constants[FEATURES] = features
        self.constants = constants

        self.input = "X" if features is None else _SYMBOL
        self.top = scoped(_scope_of(self.layers), "Y")
        self.error = scoped("task", "error" if spec.is_one_hot else "counted_error")
        # Symbols are scored by probabilities, even where training used other output units.
        self._scoring = "choice" if spec.is_one_hot and not spec.is_categorical else "task"
        self.surprisal = scoped(self._scoring, "error")
        self.next_surprisal = scoped(self._scoring, "each")  # of each symbol, after the last step
        self.result = scoped(self._scoring, "output")
        self._one_hot = {self.input: SEEN, WANTED: NEXT} if spec.is_one_hot else {}
        usual = (self.surprisal, self.next_surprisal) if spec.is_one_hot else (PREDICTION,)
        self._usual_outputs = tuple(dict.fromkeys([self.error, *usual]))

        self.cache = Cache()
        body = self._body({})
        self.forward = self._pruned(self._whole(body))
        self.shapes = parameter_shapes(self.forward, self.sizes)
        named = body.program.named("let", "local")
        self.states = [name for name in named if name in self.forward.tensors]
        require_memory(4 * self.parameter_count, "The weights")

    def __reduce__(self) -> tuple[Callable[..., "Task"], tuple[Any, ...]]:
        return task_for, (self.design,)  # compiled code cannot be pickled

    @property
    def unit_axis(self) -> str:
        return self._layer.units[-1]

    @property
    def body(self) -> Program:
        """The program up to the logits."""
        return self._body({}).program

    def silenced(self, silence: Silence) -> "Task":
        return task_for(replace(self.design, silences=(*self.design.silences, silence)))

    def pack(self) -> Part:
        header, arrays = self.design.pack()
        return {"network": header}, arrays

    @cached_property
    def step_states(self) -> list[str]:
        """The `let`s that have a value at each step of each sequence."""
        program = self.forward
        return [
            name
            for name in self.states
            if program.tensors[name].axes[:2] == (program.time, program.batch)
            and not any(map(program.is_dynamic, program.tensors[name].axes[2:]))
        ]

    @cached_property
    def has_recurrent_weights(self) -> bool:
        return bool(mask_recurrence(self._layer.program)[1])

    def compiled(self, output: str) -> Forward:
        """The forward pass to `output`. The usual outputs share one, and any other gets its own."""
        outputs = self._usual_outputs if output in self._usual_outputs else (output,)

        def compile_it() -> Forward:
            program = with_sources(self.forward, self._one_hot, ())
            return Forward(program, self.sizes, outputs)

        return self.cache.get(outputs, compile_it)

    def compute(self, weights: Weights, dataset: Dataset, output: str) -> Reals:
        return self.compiled(output)({**weights, **self.constants}, dataset, output)

    @cached_property
    def pieces(self) -> Pieces | None:
        """`next_surprisal` in pieces, unless a step needs all of its sequence or batch."""
        program = with_sources(self.forward, self._one_hot, ())
        if not sees_batch(prune(program, self.sizes, [self.next_surprisal])):
            with suppress(NotPiecewiseError):
                return in_pieces(program, self.sizes, [self.next_surprisal])
        return None

    def objective(self, options: Mapping[str, Any]) -> Objective:
        """What the trainer minimises, with the `reduction` and the dropout in `options`."""
        code = code_options(DropoutOptions, options)
        objective = self.cache.get(tuple(code.items()), lambda: self._objective(code))
        rates = {scoped("task", name): options[name] for name in code}
        is_summed = options["reduction"] == "sum"
        return replace(objective, constants={**self.constants, **rates}, is_summed=is_summed)

    def opened(self) -> tuple[Program, dict[str, str]]:
        """For export: the first layer keeps its optional inputs. Also the last layer's outputs."""
        outputs = {n: scoped(_scope_of(self.layers), n) for n in ("Y", *self._layer.finals)}
        return self._whole(self._body({}, is_open=True)), outputs

    def part(self, template: str, scope: str, units: tuple[str, ...] = (), **links: str) -> Program:
        """A template on this network's axes."""
        layer = self._layer
        program = layer.program
        axes = {"time": str(program.time), "batch": str(program.batch), "feature": layer.feature}
        return instantiate(
            template, scope, {**axes, "target": TARGET, "unit": units or layer.units}, links
        )

    def _objective(self, dropouts: Mapping[str, bool]) -> Objective:
        body = self._body(dropouts)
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
            program=connect(self._pruned(self._whole(body)), total),
            sizes=self.sizes,
            loss=LOSS,
            metric=Metric(spec.loss_unit, divisor, guessing, measure),
            constants=self.constants,
            one_hot=self._one_hot,
            noise=body.noise,
            # A softmax ignores what is taken from all logits.
            no_gradient=[scoped("task", "shift")],
            mixes_examples=sees_batch(self._layer.program),
        )

    def _pruned(self, program: Program) -> Program:
        return prune(program, self.sizes, [*self._usual_outputs, PREDICTION, self.top, self.input])

    def _whole(self, body: _Body) -> Program:
        body = self._silenced(body)
        program = connect(body.program, *self._head(body.logit))
        if FEEDBACK in self._layer.program.named("input"):
            for number in range(1, self.layers + 1):
                program = supply(program, scoped(_scope_of(number), FEEDBACK), PREDICTION)
        if next(knots(edges(program, self.sizes)), None):
            raise ElmanError(
                f"The network cannot be ordered once `{FEEDBACK}` is fed back into it."
            )
        return (
            program if self.design.features is None else from_table(program, "X", FEATURES, _SYMBOL)
        )

    def _body(self, dropouts: Mapping[str, bool], is_open: bool = False) -> _Body:
        parts: list[Program] = []
        noise: list[str] = []

        def add_mask(scope: str, mask: str, option: str, units: tuple[str, ...] = ()) -> None:
            parts.append(
                self.part(templates.MASK, scope, units, mask=mask, rate=scoped("task", option))
            )
            noise.append(scoped(scope, "chance"))

        below = ""
        for number in range(1, self.layers + 1):
            scope = _scope_of(number)
            layer = self._stacked(scope, below, is_open)
            masks = dict[str, tuple[str, ...]]()
            if not dropouts:  # outside training, where the network's own noise is off as well
                layer = without_noise(layer)
            if dropouts.get("recurrent_dropout"):
                layer, masks = mask_recurrence(layer)
            parts.append(layer)
            for mask, axes in masks.items():
                add_mask(mask, mask, "recurrent_dropout", axes[2:])
            below = scoped(scope, "Y")
            if number == self.layers and self._reads_both_ends:
                parts.append(
                    self.part(templates.AT_EVERY_STEP, "summary", Y_h=scoped(scope, "Y_h"))
                )
                below = scoped("summary", "Y")
            if dropouts.get("dropout") and (self.has_readout or number < self.layers):
                add_mask(scope := f"dropout{number}", scoped(scope, "mask"), "dropout")
                parts.append(self.part(templates.DROP, scope, Y=below))
                below = scoped(scope, "kept")
        if self.has_readout:
            template = (
                templates.READOUT if self.design.features is None else templates.FEATURE_READOUT
            )
            parts.append(self.part(template, "readout", Y=below, features=FEATURES))
            below = scoped("readout", "logit")
        return _Body(connect(*parts), below, noise)

    def _silenced(self, body: _Body) -> _Body:
        program = body.program
        logit = body.logit
        for number, each in enumerate(self.design.silences):
            alive = _alive(number)
            program = silence(program, self.unit_axis, each.cuts(program, self.unit_axis), alive)
            if not (each.weights or self.has_readout):  # the units are the logits
                gate = self.part(templates.GATE, alive, net=logit, alive=alive)
                program = connect(program, gate)
                logit = scoped(alive, "logit")
        return replace(body, program=program, logit=logit)

    def _head(self, logit: str) -> list[Program]:
        def output_and_error(scope: str, output: str, loss: str) -> list[Program]:
            chosen = (templates.OUTPUTS[output], templates.ERRORS[output, loss])
            return [self.part(template, scope, logit=logit, wanted=WANTED) for template in chosen]

        head = output_and_error("task", self.spec.output, self.spec.loss)
        if not self.spec.is_one_hot:
            return [*head, self.part(templates.WHERE_COUNTED, "task", has_target=HAS_TARGET)]
        if self.spec.output == "sigmoid":
            head.append(self.part(templates.LOG_OF_SIGMOID, self._scoring, net=logit))
            logit = scoped(self._scoring, "logit")
        if not self.spec.is_categorical:
            head += output_and_error(self._scoring, "softmax", "cross-entropy")
        return [*head, self.part(templates.EACH_SURPRISAL, self._scoring, logit=logit)]

    def _stacked(self, scope: str, below: str, is_open: bool) -> Program:
        """The network as one layer, which reads the tensor `below` unless it is the first."""
        layer = self._layer
        program = layer.with_finals if is_open or self._reads_both_ends else layer.program
        for name in program.named("input"):
            default = program.tensors[name].initialiser
            given = scoped("given", name)
            if given in self.constants:
                program = supply(program, name, given, is_shared=not program.is_static(name))
            elif name not in ("X", FEEDBACK) and default and (below or not is_open):
                program = supply(program, name, default.value)
        if not below:
            return program
        links = {"X": below, **{name: name for name in self.constants}}
        return instantiate(program, scope, {layer.feature: layer.units[0]}, links)

    @cached_property
    def _reads_both_ends(self) -> bool:
        """A layer that runs backward has seen little by the last step, so its `Y_h` is read."""
        is_possible = self.spec.aim == "sequence" and self._layer.has_summary
        return is_possible and bool(lookahead(self._layer.program, self.sizes, "Y"))


def task_for(design: Design) -> Task:
    """The task of a design. Equal designs share one, and so its compiled code."""
    return _recent(design.key).get("task", lambda: Task(design))


@lru_cache(maxsize=32)
def _recent(key: Hashable) -> Cache:
    return Cache()


def _scope_of(layer: int) -> str:
    return "" if layer == 1 else f"layer{layer}"


def _alive(silence: int) -> str:
    return scoped("task", f"alive{silence}")
