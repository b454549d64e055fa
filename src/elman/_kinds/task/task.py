"""A task, as one program: the network in layers, dropout, a readout, an output and a loss."""

from contextlib import suppress
from functools import cached_property

from elman._common.errors import ElmanError
from elman._compiler.backends.extents import require_memory
from elman._compiler.graph.causality import lookahead
from elman._compiler.graph.compose import connect, instantiate, scoped, supply
from elman._compiler.graph.dependencies import edges, prune
from elman._compiler.graph.examples import sees_batch
from elman._compiler.graph.pieces import NotPiecewiseError, Pieces, in_pieces
from elman._compiler.graph.schedule import knots
from elman._compiler.graph.sources import from_table
from elman._compiler.language.clause import FEEDBACK
from elman._compiler.language.ir import Program
from elman._kinds.task import templates
from elman._kinds.task.design import Design
from elman._kinds.task.harness import Harness, Parts, alive_name
from elman._kinds.task.layer import TARGET
from elman._training.dataset import HAS_TARGET
from elman._training.objective import with_sources
from elman._training.parameters import parameter_shapes

# What a dataset holds: the numbers of each symbol and the next, or else `X` and its target.
SEEN, NEXT, WANTED = (scoped("task", name) for name in ("seen", "next", "wanted"))
PREDICTION = scoped("task", "output")
FEATURES = scoped("task", "features")
_SYMBOL = scoped("task", "symbol")  # with features, the one-hot choice of a row of their table


class Task(Harness):
    """A network, stacked and sized. It sees a symbol as one-hot, or as its row of `features`."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        layer = self._layer
        spec = design.spec
        features = design.features
        self.input_axis = layer.feature
        self.units_are_outputs = layer.units == (TARGET,)
        self.has_readout = not self.units_are_outputs
        if features is not None:
            if not self.has_readout or layer.feature == TARGET:
                raise ElmanError(
                    "Features need a network that leaves the symbols to a readout: "
                    "its `X` and `Y` cannot run along `target`."
                )
            self.constants = {**self.constants, FEATURES: features}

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

        self._unsilenced, logit = self._body(Parts(self, {}))
        self.forward = self._pruned(self._whole(self._unsilenced, logit))
        self.shapes = parameter_shapes(self.forward, self.sizes)
        named = self._unsilenced.named("let", "local")
        self.states = [name for name in named if name in self.forward.tensors]
        require_memory(4 * self.parameter_count, "The weights")

    @cached_property
    def step_states(self) -> list[str]:
        """The `let`s that have a value at each step of each sequence."""
        return list(filter(self.has_steps, self.states))

    @cached_property
    def pieces(self) -> Pieces | None:
        """`next_surprisal` in pieces, unless a step needs all of its sequence or batch."""
        program = with_sources(self.forward, self._one_hot, ())
        if not sees_batch(prune(program, self.sizes, [self.next_surprisal])):
            with suppress(NotPiecewiseError):
                return in_pieces(program, self.sizes, [self.next_surprisal])
        return None

    def opened(self) -> tuple[Program, dict[str, str]]:
        """For export: the first layer keeps its optional inputs. Also the last layer's outputs."""
        outputs = {n: scoped(_scope_of(self.layers), n) for n in ("Y", *self._layer.finals)}
        return self._whole(*self._body(Parts(self, {}), is_open=True)), outputs

    def _for_training(self, parts: Parts) -> Program:
        return self._pruned(self._whole(*self._body(parts)))

    def _pruned(self, program: Program) -> Program:
        return prune(program, self.sizes, [*self._usual_outputs, PREDICTION, self.top, self.input])

    def _whole(self, body: Program, logit: str) -> Program:
        program = self._with_silences(body)
        for number, each in enumerate(self.design.silences):
            if not (each.weights or self.has_readout):  # the units are the logits
                alive = alive_name(number)
                program = connect(program, self.part(templates.GATE, alive, net=logit, alive=alive))
                logit = scoped(alive, "logit")
        program = connect(program, *self._head(logit))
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

    def _body(self, parts: Parts, is_open: bool = False) -> tuple[Program, str]:
        """All that comes before the output units, and the name of the logits."""
        below = ""
        for number in range(1, self.layers + 1):
            scope = _scope_of(number)
            parts.add_layer(self._stacked(scope, below, is_open))
            below = scoped(scope, "Y")
            if number == self.layers and self._reads_both_ends:
                parts.add(templates.AT_EVERY_STEP, "summary", Y_h=scoped(scope, "Y_h"))
                below = scoped("summary", "Y")
            if self.has_readout or number < self.layers:
                below = parts.dropped(below, f"dropout{number}")
        if self.has_readout:
            template = (
                templates.READOUT if self.design.features is None else templates.FEATURE_READOUT
            )
            parts.add(template, "readout", Y=below, features=FEATURES)
            below = scoped("readout", "logit")
        return connect(*parts.programs), below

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
        program = self._supplied(program, keeps_defaults=is_open and not below)
        if not below:
            return program
        links = {"X": below, **{name: name for name in self.constants}}
        return instantiate(program, scope, {layer.feature: layer.units[0]}, links)

    @cached_property
    def _reads_both_ends(self) -> bool:
        """A layer that runs backward has seen little by the last step, so its `Y_h` is read."""
        is_possible = self.spec.aim == "sequence" and self._layer.has_summary
        return is_possible and bool(lookahead(self._layer.program, self.sizes, "Y"))


def _scope_of(layer: int) -> str:
    return "" if layer == 1 else f"layer{layer}"
