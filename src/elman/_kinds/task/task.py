"""A task, as one program: the network in layers, dropout, a readout, an output and a loss."""

from collections.abc import Callable, Hashable
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from math import prod
from threading import RLock
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from elman._common.checks import as_list
from elman._common.errors import ElmanError, suggestion
from elman._compiler.backends.extents import require_memory
from elman._compiler.graph.causality import lookahead
from elman._compiler.graph.compose import connect, rename, rename_axes, spread, supply, template
from elman._compiler.graph.dependencies import edges, prune
from elman._compiler.graph.examples import sees_batch
from elman._compiler.graph.recurrent_masks import mask_recurrence
from elman._compiler.graph.schedule import knots
from elman._compiler.graph.sources import from_noise, from_symbols, from_table
from elman._compiler.language.elaborate import FEEDBACK
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.network.network import Network
from elman._kinds.task import templates as parts
from elman._kinds.task.layer import START, TARGET, Fitted
from elman._kinds.task.spec import Form
from elman._kinds.task.templates import CONTEXT, ERROR, FEATURES, LAST_LOGIT, PREDICTION

Context: TypeAlias = tuple[float, ...] | None  # one value for all units, or one for each

_Made = TypeVar("_Made")
_COMPILING = RLock()
_SYMBOL = "task.symbol"  # with features, the one-hot choice of a row of their table


class Task:
    """A network, stacked and sized. It sees a symbol as one-hot, or as its row of `features`."""

    def __init__(
        self,
        network: Network,
        form: Form,
        sizes: Sizes,
        layers: int = 1,
        features: NDArray[np.float32] | None = None,
        context: Context = None,
    ) -> None:
        self.network, self.form, self.layers, self.context = network, form, layers, context
        self._fitted = fitted = Fitted(network, form, sizes, layers)
        self.sizes, self.chosen_sizes = fitted.sizes, fitted.chosen_sizes
        self.data_axes = (fitted.feature, TARGET)
        self.has_readout = fitted.units != (TARGET,)
        self.constants: dict[str, NDArray[np.float32]] = {}
        if features is not None:
            if not self.has_readout or fitted.feature == TARGET:
                raise ElmanError(
                    "Features need a network that leaves the symbols to a readout: "
                    "its `X` and `Y` cannot run along `target`."
                )
            self.constants[FEATURES] = features
        if context is not None:
            self.constants[CONTEXT] = fitted.context(context)
        self._made: dict[Hashable, Any] = {}
        require_memory(4 * self.parameter_count, "The weights")

    def __reduce__(self) -> tuple[Callable[..., "Task"], tuple[Any, ...]]:
        features = self.constants.get(FEATURES)  # compiled code cannot be pickled
        return task_for, (
            self.network,
            self.form,
            self.chosen_sizes,
            self.layers,
            features,
            self.context,
        )

    def once(self, key: Hashable, make: Callable[[], _Made]) -> _Made:
        """Keeps compiled code with the task, so that many runs plan and compile it once."""
        with _COMPILING:
            if key not in self._made:
                self._made[key] = make()
        made: _Made = self._made[key]
        return made

    @cached_property
    def sees_batch(self) -> bool:
        return sees_batch(self._fitted.program)

    @cached_property
    def has_recurrent_weights(self) -> bool:
        return bool(mask_recurrence(self._fitted.program, "")[1])

    @cached_property
    def forward(self) -> Program:
        return self.equations()

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        tensors = (self.forward.tensors[name] for name in self.forward.named("param"))
        return {t.name: tuple(self.sizes[axis] for axis in t.axes) for t in tensors}

    @property
    def parameter_count(self) -> int:
        return sum(map(prod, self.shapes.values()))

    def matching(self, option: str, patterns: object) -> tuple[str, ...]:
        """The parameters that any of `patterns` names, with `*` for any characters."""
        listed = list(map(str, as_list(patterns)))
        for pattern in listed:
            if not any(fnmatchcase(name, pattern) for name in self.shapes):
                hint = suggestion(pattern, self.shapes)
                raise ElmanError(f"{option}: there is no parameter `{pattern}`. {hint}")
        return tuple(n for n in self.shapes if any(fnmatchcase(n, each) for each in listed))

    @property
    def top(self) -> str:
        """The name of the last layer's `Y`."""
        return f"{_prefix(self.layers)}Y"

    @property
    def choice(self) -> str:
        """For symbols, the part whose `prediction` is probabilities, and `error` the surprisal."""
        is_plain = (self.form.output, self.form.loss) == ("softmax", "cross-entropy")
        return "task" if is_plain else "choice"

    @property
    def outputs(self) -> tuple[str, ...]:
        if not self.form.has_symbols:
            return ERROR, PREDICTION
        return tuple(dict.fromkeys([ERROR, f"{self.choice}.error", LAST_LOGIT]))

    def equations(self, dropout: bool = False, recurrent_dropout: bool = False) -> Program:
        """Up to each step's error, with real-valued inputs. `compilable` makes them lookups."""
        program = self._whole(dropout, recurrent_dropout)
        return prune(program, self.sizes, [*self.outputs, PREDICTION, self.top, one_hot(program)])

    def opened(self) -> tuple[Program, list[str]]:
        """For export: the first layer keeps its optional inputs. Also the last layer's outputs."""
        finals = [_prefix(self.layers) + name for name in self._fitted.finals]
        return self._whole(False, False, is_open=True), [self.top, *finals]

    def with_loss(self, program: Program) -> Program:
        return connect(program, self._part(parts.TOTAL, "task"))

    def compilable(self, program: Program) -> Program:
        """Makes one-hot inputs lookups, and dropout masks hashes."""
        if self.form.has_symbols:
            program = from_symbols(program, one_hot(program), parts.SEEN)
            program = from_symbols(program, parts.WANTED, parts.NEXT)
        chances = [name for name in program.named("input") if name.endswith(".chance")]
        for stream, name in enumerate(chances):
            program = from_noise(program, name, parts.SEED, stream)
        return program

    @cached_property
    def _reads_both_ends(self) -> bool:
        """A layer that runs backward has seen little by the last step, so its `Y_h` is read."""
        fitted = self._fitted
        return (
            self.form.aim == "sequence"
            and fitted.has_summary
            and bool(lookahead(fitted.program, self.sizes, "Y"))
        )

    def _whole(self, dropout: bool, recurrent_dropout: bool, is_open: bool = False) -> Program:
        pieces, feedbacks, below = [], [], None
        for number in range(1, self.layers + 1):
            prefix = _prefix(number)
            layer = self._layer(prefix, below, is_open)
            pieces += self._with_recurrent_dropout(layer, number) if recurrent_dropout else [layer]
            below = f"{prefix}Y"
            if FEEDBACK in self._fitted.program.named("input"):
                feedbacks.append(prefix + FEEDBACK)
            if number == self.layers and self._reads_both_ends:
                pieces.append(self._part(parts.AT_EVERY_STEP, "summary", Y_h=f"{prefix}Y_h"))
                below = "summary.Y"
            if dropout and (self.has_readout or number < self.layers):
                pieces.append(
                    self._part(parts.DROP, f"dropout{number}", Y=below, rate=parts.DROPOUT)
                )
                below = f"dropout{number}.kept"
        if self.has_readout:
            source = parts.FEATURE_READOUT if FEATURES in self.constants else parts.READOUT
            pieces.append(self._part(source, "readout", Y=str(below), features=FEATURES))
            below = "readout.logit"
        program = connect(*pieces, *self._head(str(below)))
        for name in feedbacks:
            program = supply(program, name, PREDICTION)
        if next(knots(edges(program, self.sizes)), None):
            raise ElmanError(
                f"The network cannot be ordered once `{FEEDBACK}` is fed back into it."
            )
        if FEATURES in self.constants:
            program = from_table(program, "X", FEATURES, _SYMBOL)
        return program

    def _head(self, logit: str) -> list[Program]:
        form = self.form
        source = parts.head(form.output, form.loss, has_gaps=not form.has_symbols)
        head = [self._part(source, "task", logit=logit)]
        if not form.has_symbols:
            return head
        if form.output == "sigmoid":
            head.append(self._part(parts.LOG_OF_SIGMOID, "choice", net=logit))
            logit = "choice.logit"
        if self.choice != "task":
            source = parts.head("softmax", "cross-entropy", has_gaps=False)
            head.append(self._part(source, "choice", logit=logit, wanted=parts.WANTED))
        return [*head, self._part(parts.LAST_STEP, "task", logit=logit)]

    def _layer(self, prefix: str, below: str | None, is_open: bool) -> Program:
        fitted = self._fitted
        layer = fitted.with_finals if is_open or self._reads_both_ends else fitted.program
        for name in layer.named("input"):
            default = layer.tensors[name].initialiser
            if name == START and self.context is not None:
                layer = spread(layer, name, CONTEXT)
            elif name not in ("X", FEEDBACK) and default and (below or not is_open):
                layer = supply(layer, name, default.value)
        if below is None:
            return layer
        layer = rename_axes(layer, {fitted.feature: fitted.units[0]})
        layer = rename(layer, lambda name: name if name == CONTEXT else prefix + name)
        return supply(layer, f"{prefix}X", below)

    def _with_recurrent_dropout(self, layer: Program, number: int) -> list[Program]:
        layer, masks = mask_recurrence(layer, f"recurrence{number}")
        return [layer] + [
            self._part(
                parts.MASK, name.removesuffix(".mask"), axes[2:], rate=parts.RECURRENT_DROPOUT
            )
            for name, axes in masks.items()
        ]

    def _part(self, source: str, prefix: str, units: tuple[str, ...] = (), **links: str) -> Program:
        fitted = self._fitted
        axes = {f"unit{n}": axis for n, axis in enumerate(units or fitted.units)}
        header = "axis time: time; axis batch: batch; axis target; axis feature;"
        header += "".join(f"axis {axis};" for axis in axes)
        text = source.format(
            axes=", ".join(axes), units=", ".join(f"h{n}" for n in range(len(axes)))
        )
        time, batch = str(fitted.program.time), str(fitted.program.batch)
        axes |= {"time": time, "batch": batch, "feature": fitted.feature}
        part = rename_axes(template(header + text), axes)
        return rename(part, lambda name: links.get(name, f"{prefix}.{name}"))


def task_for(
    network: Network,
    form: Form,
    sizes: Sizes,
    layers: int,
    features: NDArray[np.float32] | None,
    context: Context,
) -> Task:
    """Equal requests share one task, and so its compiled code."""
    table = None if features is None else features.astype(np.float32).tobytes()
    request = (network.source, form, repr(sorted(sizes.items(), key=str)), layers, table, context)
    with _COMPILING:
        if not (kept := _slot(request)):
            bare = Network(network.source) if network._weights else network  # a model has its own
            kept.append(Task(bare, form, sizes, layers, features, context))
    return kept[0]


@lru_cache(maxsize=32)
def _slot(request: Hashable) -> list[Task]:
    return []


def one_hot(program: Program) -> str:
    """The input through which a task sees a symbol."""
    return _SYMBOL if _SYMBOL in program.tensors else "X"


def _prefix(layer: int) -> str:
    return "" if layer == 1 else f"layer{layer}."
