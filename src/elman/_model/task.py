"""The word task, as more equations: layers, dropout, a readout, a softmax and a loss.

The names that it adds have a dot in them, so they cannot clash with a network's own.
"""

from functools import cached_property
from math import inf, prod

import numpy as np
from numpy.typing import NDArray

from elman._backends.extents import require_memory
from elman._checks import whole_number
from elman._errors import ElmanError, suggestion
from elman._graph.audit import nominal_sizes
from elman._graph.compose import connect, rename, rename_axes, supply, template
from elman._graph.dependencies import edges, prune
from elman._graph.examples import sees_batch
from elman._graph.recurrent_masks import mask_recurrence
from elman._graph.schedule import knots
from elman._graph.sources import from_noise, from_symbols
from elman._graph.tables import from_table
from elman._language.elaborate import FEEDBACK
from elman._language.ir import Program, Sizes
from elman._model.contract import TARGET, check_form, check_predictor
from elman._network.arguments import axes_in_use
from elman._network.network import Network

# Inputs: the symbol now and next, each word's weight in the loss, and its seed for dropout.
SEEN, NEXT, SHARE, SEED = "task.seen", "task.next", "task.share", "task.seed"
DROPOUT, RECURRENT_DROPOUT = "task.dropout", "task.recurrent_dropout"
# With features: their table, and the one-hot choice of a row of it.
FEATURES, _SYMBOL = "task.features", "task.symbol"
# Outputs.
SURPRISAL, LAST_LOGIT, LOSS = "task.surprisal", "task.last_logit", "task.loss"
# The softmax is the same whatever is subtracted from the logits, so this needs no gradient.
SHIFT = "task.shift"

_MASK = """
    input chance[time, batch, {axes}];
    input rate;
    let mask[t, b, {units}] = if chance[t, b, {units}] < rate {{ 0 }} else {{ 1 / (1 - rate) }};
"""
_DROPOUT = (
    _MASK
    + """
    input Y[time, batch, {axes}];
    let kept[t, b, {units}] = mask[t, b, {units}] * Y[t, b, {units}];
"""
)
_READOUT = """
    input Y[time, batch, {axes}];
    param weight[target, {axes}];
    param bias[target] = 0.0;
    let logit[t, b, v] = sum[{units}](weight[v, {units}] * Y[t, b, {units}]) + bias[v];
"""
# With features, a symbol's logit is the sum of its features' scores, so a symbol that training
# never met has one too. The folded form is the same, and quicker for many steps at a time.
_FEATURE_WEIGHTS = """
    input Y[time, batch, {axes}];
    input features[target, feature];
    param weight[feature, {axes}];
    param bias[feature] = 0.0;
"""
_FEATURE_READOUT = (
    _FEATURE_WEIGHTS
    + """
    let score[t, b, f] = sum[{units}](weight[f, {units}] * Y[t, b, {units}]) + bias[f];
    let logit[t, b, v] = sum[f](features[v, f] * score[t, b, f]);
"""
)
_FOLDED_READOUT = (
    _FEATURE_WEIGHTS
    + """
    let folded[v, {units}] = sum[f](features[v, f] * weight[f, {units}]);
    let offset[v] = sum[f](features[v, f] * bias[f]);
    let logit[t, b, v] = sum[{units}](folded[v, {units}] * Y[t, b, {units}]) + offset[v];
"""
)
_SOFTMAX = """
    input logit[time, batch, target];
    input wanted[time, batch, target];
    input share[batch];
    let shift[t, b] = max[v](logit[t, b, v]);
    let odds[t, b, v] = exp(logit[t, b, v] - shift[t, b]);
    let total[t, b] = sum[v](odds[t, b, v]);
    let prediction[t, b, v] = odds[t, b, v] / total[t, b];
    let surprisal[t, b] =
        log(total[t, b]) + (shift[t, b] - sum[v](wanted[t, b, v] * logit[t, b, v]));
    let loss = sum[t, b](share[b] * surprisal[t, b]);
    let last_logit[b, v] = logit[time - 1, b, v];
"""


class WordTask:
    """A network, stacked and sized, that predicts each next symbol out of `symbols`.

    It sees a symbol as a one-hot vector, or as that symbol's row of `features`.
    """

    def __init__(
        self,
        network: Network,
        symbols: int,
        sizes: Sizes,
        layers: int,
        features: NDArray[np.float32] | None = None,
    ) -> None:
        declared = check_form(network)
        self.network, self.layers = network, layers
        self._feature, self._units = declared.tensors["X"].axes[2], declared.tensors["Y"].axes[2:]
        self.constants = {} if features is None else {FEATURES: features}
        by_data = {
            self._feature: symbols if features is None else features.shape[1],
            TARGET: symbols,
        }
        if features is not None and (not self.has_readout or self._feature == TARGET):
            raise ElmanError(
                "Features need a network that leaves the symbols to a readout: "
                "its `X` and `Y` cannot run along `target`."
            )
        free = {
            a.name: a.default
            for a in declared.axes.values()
            if not a.role and a.name not in by_data
        }
        for axis, size in sizes.items():
            if axis not in free:
                raise ElmanError(
                    f"The network has no axis `{axis}` whose size can be set. "
                    f"{suggestion(axis, free)}"
                )
            free[axis] = whole_number(f"The size of `{axis}`", size)
        self.chosen_sizes = {axis: size for axis, size in free.items() if size}
        self.sizes = {**self.chosen_sizes, **by_data}
        self._layer = check_predictor(network, {**nominal_sizes(declared), **self.sizes})
        if unsized := [a for a in axes_in_use(self._layer) if a in free and not free[a]]:
            raise ElmanError(
                f"The axis `{unsized[0]}` has no size. Give one with --size {unsized[0]}=N."
            )
        if layers > 1:
            if len(self._units) > 1:
                raise ElmanError(
                    "To be stacked in layers, a network's `Y` needs one axis of units."
                )
            check_predictor(
                network,
                {
                    **nominal_sizes(declared),
                    **self.sizes,
                    self._feature: self.sizes[self._units[0]],
                },
            )
        require_memory(4 * self.parameter_count, "The weights")

    @property
    def has_readout(self) -> bool:
        return self._units != (TARGET,)

    @cached_property
    def sees_batch(self) -> bool:
        return sees_batch(self._layer)

    @cached_property
    def has_recurrent_weights(self) -> bool:
        return bool(mask_recurrence(self._layer, "")[1])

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

    def equations(
        self, dropout: bool = False, recurrent_dropout: bool = False, rows: float = inf
    ) -> Program:
        """The whole task, with real-valued inputs. `with_symbols` makes it ready to compile.

        `rows` is about how many steps a batch has in all. It changes only the rounding.
        """
        fold = rows > self.sizes[TARGET]
        parts, feedbacks, below = [], [], None
        for number in range(1, self.layers + 1):
            prefix = "" if number == 1 else f"layer{number}."
            layer = self._stacked(prefix, below)
            parts += self._with_recurrent_dropout(layer, number) if recurrent_dropout else [layer]
            below = f"{prefix}Y"
            if FEEDBACK in self._layer.named("input"):
                feedbacks.append(prefix + FEEDBACK)
            if dropout and (self.has_readout or number < self.layers):
                parts.append(self._part(_DROPOUT, f"dropout{number}", Y=below, rate=DROPOUT))
                below = f"dropout{number}.kept"
        if self.has_readout:
            tied = _FOLDED_READOUT if fold else _FEATURE_READOUT
            source = tied if self.constants else _READOUT
            parts.append(self._part(source, "readout", Y=str(below), features=FEATURES))
            below = "readout.logit"
        program = connect(*parts, self._part(_SOFTMAX, "task", logit=str(below)))
        for name in feedbacks:
            program = supply(program, name, "task.prediction")
        if next(knots(edges(program, self.sizes)), None):
            raise ElmanError(
                f"The network cannot be ordered once `{FEEDBACK}` is fed back into it."
            )
        if self.constants:
            program = from_table(program, "X", program.tensors[FEATURES], _SYMBOL, fold)
        return prune(program, self.sizes, [LOSS, SURPRISAL, LAST_LOGIT, _one_hot(program)])

    def _stacked(self, prefix: str, below: str | None) -> Program:
        layer = self._layer
        for name in layer.named("input"):
            if name not in ("X", FEEDBACK) and (default := layer.tensors[name].initialiser):
                layer = supply(layer, name, default.value)
        if below is None:
            return layer
        layer = rename(rename_axes(layer, {self._feature: self._units[0]}), lambda n: prefix + n)
        return supply(layer, f"{prefix}X", below)

    def _with_recurrent_dropout(self, layer: Program, number: int) -> list[Program]:
        layer, masks = mask_recurrence(layer, f"recurrence{number}")
        return [layer] + [
            self._part(_MASK, name.removesuffix(".mask"), axes[2:], rate=RECURRENT_DROPOUT)
            for name, axes in masks.items()
        ]

    def _part(self, source: str, prefix: str, units: tuple[str, ...] = (), **links: str) -> Program:
        axes = {f"unit{n}": axis for n, axis in enumerate(units or self._units)}
        header = "axis time: time; axis batch: batch; axis target; axis feature;"
        header += "".join(f"axis {axis};" for axis in axes)
        text = source.format(
            axes=", ".join(axes), units=", ".join(f"h{n}" for n in range(len(axes)))
        )
        axes |= {
            "time": str(self._layer.time),
            "batch": str(self._layer.batch),
            "feature": self._feature,
        }
        part = rename_axes(template(header + text), axes)
        return rename(part, lambda name: links.get(name, f"{prefix}.{name}"))


def with_symbols(program: Program) -> Program:
    """Makes a task's one-hot inputs lookups, and its dropout masks hashes."""
    program = from_symbols(from_symbols(program, _one_hot(program), SEEN), "task.wanted", NEXT)
    chances = [name for name in program.named("input") if name.endswith(".chance")]
    for stream, name in enumerate(chances):
        program = from_noise(program, name, SEED, stream)
    return program


def _one_hot(program: Program) -> str:
    return _SYMBOL if _SYMBOL in program.tensors else "X"
