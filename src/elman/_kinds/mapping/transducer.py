"""The equations of a mapping: an encoder and a decoder, made of one cell, and attention."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from elman._common.errors import ElmanError
from elman._compiler.graph.compose import connect, instantiate, scoped
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.examples import sees_batch
from elman._compiler.graph.pieces import NotPiecewiseError, in_pieces
from elman._compiler.language.clause import FEEDBACK
from elman._compiler.language.ir import Program
from elman._compiler.network.network import Network
from elman._kinds.task import templates
from elman._kinds.task.design import Design
from elman._kinds.task.harness import Harness, Parts
from elman._kinds.task.layer import TARGET
from elman._kinds.task.spec import TaskSpec
from elman._training.dataset import HAS_TARGET
from elman._training.parameters import parameter_shapes

# What a dataset holds for each step, and for each pair.
SYMBOL, PREVIOUS, WANTED = (scoped("task", name) for name in ("symbol", "previous", "wanted"))
LENGTH, TAGS = (scoped("task", name) for name in ("length", "tags"))
# What the encoder and the decoder give to attention.
KEY, QUERY = scoped("attention", "key"), scoped("attention", "query")
# And what it gives besides the error.
NEXT, ALIGNMENT = scoped("attention", "next"), scoped("attention", "alignment")
SOURCE, TAG, JOINT, MOVE = (scoped("task", axis) for axis in ("source", "tag", "joint", "move"))
_TWIN = scoped("task", "twin")

_EMBED = """
    input symbol[time, batch]: unit;
    param symbols[unit, feature] = normal(0.25);
    let Y[t, b, i] = symbols[symbol[t, b], i];
"""
# Only the decoder and attention know the tags, so what is learned of a word holds for all of them.
_TAG = """
    input X[time, batch, unit];
    input tags[batch, tag];
    param weight[tag, unit] = normal(0.1);
    param bias[unit] = 0.0;
    let of_tags[b, i] = sum[g](tags[b, g] * weight[g, i]) + bias[i];
    let Y[t, b, i] = X[t, b, i] + of_tags[b, i];
"""
# A cell reads a word backward by reading its mirror image, so any cell will do.
_MIRROR = """
    input X[time, batch, unit];
    input length[batch];
    let Y[t in 0..time, b, i] = sum[r]((t + r + 1 == length[b]) * X[r, b, i]);
"""
_PROJECT = """
    input Y[time, batch, unit];
    param projection[wide, unit];
    let projected[t, b, j] = sum[h](projection[j, h] * Y[t, b, h]);
"""
_ADD = """
    input one[time, batch, unit];
    input other[time, batch, unit];
    let sum_of[t, b, j] = one[t, b, j] + other[t, b, j];
"""


@dataclass(frozen=True, kw_only=True)
class MappingSpec(TaskSpec):
    """`inputs` is the width of a symbol's embedding, which is what the cells read."""

    twins: tuple[int, ...]  # for each source symbol, the target symbol written alike, or -1
    tags: int
    joint: int  # the width at which the encoder and the decoder meet


class Transducer(Harness):
    """The cell is `forward` and `backward` in each layer of the encoder, and the `decoder`."""

    has_readout = True
    stacks_directly = False
    units_are_outputs = False
    error = scoped("task", "counted_error")
    _usual_outputs = (error,)

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        if not isinstance(spec := design.spec, MappingSpec):
            raise TypeError("a transducer needs a MappingSpec")
        self._check_cell()
        self.sizes = {
            **self.sizes,
            SOURCE: len(spec.twins),
            TAG: max(spec.tags, 1),
            JOINT: spec.joint,
            MOVE: attention().axis_sizes({})["move"],
        }
        is_twin = np.equal.outer(spec.twins, np.arange(spec.targets))
        self.constants = {**self.constants, _TWIN: is_twin.astype(np.float32)}
        self._unsilenced = self._joined(Parts(self, {}))
        outputs = [self.error, NEXT, ALIGNMENT]
        self.forward = prune(self._with_silences(self._unsilenced), self.sizes, outputs)
        self.shapes = parameter_shapes(self.forward, self.sizes)

    @property
    def cells(self) -> list[str]:
        """The scope of each use of the cell."""
        encoder = [_scope(way, n) for n in range(self.layers) for way in ("forward", "backward")]
        return [*encoder, "decoder"]

    @property
    def cell_states(self) -> list[str]:
        """The cell's `let`s that have a value at each step, as the cell names them."""
        named = self._layer.program.named("let", "local")
        return [name for name in named if self.has_steps(scoped("decoder", name))]

    @property
    def _axes(self) -> dict[str, str]:
        return {**super()._axes, "source": SOURCE, "tag": TAG, "joint": JOINT}

    def _for_training(self, parts: Parts) -> Program:
        return prune(self._with_silences(self._joined(parts)), self.sizes, [self.error])

    def _joined(self, parts: Parts) -> Program:
        feature = self._layer.feature
        parts.add(_EMBED, "source", (SOURCE,), symbol=SYMBOL)
        below = parts.dropped(scoped("source", "Y"), "source_dropout", (feature,))
        for number in range(self.layers):
            is_last = number == self.layers - 1
            wide = JOINT if is_last else feature
            ahead = self._through_cell(parts, _scope("forward", number), below, wide)
            scope = _scope("backward", number)
            parts.add(_MIRROR, f"{scope}_in", (feature,), X=below, length=LENGTH)
            back = self._through_cell(parts, scope, scoped(f"{scope}_in", "Y"), wide)
            parts.add(_MIRROR, f"{scope}_back", (wide,), X=back, length=LENGTH)
            below = KEY if is_last else scoped(_scope("encoder", number), "Y")
            back = scoped(f"{scope}_back", "Y")
            parts.add(_ADD, "", (wide,), one=ahead, other=back, sum_of=below)

        parts.add(_EMBED, "target", (TARGET,), symbol=PREVIOUS)
        parts.add(_TAG, "target_tags", (feature,), X=scoped("target", "Y"), tags=TAGS)
        so_far = parts.dropped(scoped("target_tags", "Y"), "target_dropout", (feature,))
        projected = self._through_cell(parts, "decoder", so_far, JOINT)
        parts.add(_TAG, "query_tags", (JOINT,), X=projected, tags=TAGS, Y=QUERY)
        links = {"symbol": SYMBOL, "length": LENGTH, "previous": PREVIOUS, "wanted": WANTED}
        axes = {**self._axes, "move": MOVE}
        head = instantiate(attention().program, "attention", axes, {**links, "twin": _TWIN})
        error = scoped("attention", "error")
        parts.add(templates.WHERE_COUNTED, "task", error=error, has_target=HAS_TARGET)
        return connect(*parts.programs, head)

    def _through_cell(self, parts: Parts, scope: str, below: str, wide: str) -> str:
        """Adds a use of the cell, and gives the name of its output on the axis `wide`."""
        links = {"X": below, **{name: name for name in self.constants}}
        parts.add_layer(instantiate(self._supplied(self._layer.program), scope, {}, links))
        kept = parts.dropped(scoped(scope, "Y"), f"{scope}_dropout")
        axes: dict[str, str | tuple[str, ...]] = {**self._axes, "unit": self._layer.units}
        parts.programs.append(
            instantiate(_PROJECT, f"{scope}_out", axes | {"wide": wide}, {"Y": kept})
        )
        return scoped(f"{scope}_out", "projected")

    def _check_cell(self) -> None:
        """Raises unless the cell can take one step at a time, with nothing but its input."""
        cell = self._layer.program
        if FEEDBACK in cell.named("input"):
            raise self._refusal(f"it reads its `{FEEDBACK}`, and an encoder predicts nothing")
        if sees_batch(cell):
            raise self._refusal("it mixes the examples of a batch")
        try:
            pieces = in_pieces(cell, self.sizes, ["Y"])
        except NotPiecewiseError as error:
            raise self._refusal(f"a decoder takes one step at a time, and {error}") from None
        if pieces.shortest_first > 1:
            raise self._refusal(
                "a decoder takes one step at a time, and its base cases cover several"
            )

    def _refusal(self, cause: str) -> ElmanError:
        return ElmanError(f"{self.network.name} cannot be the cell of a mapping: {cause}.")


@cache
def attention() -> Network:
    return Network.load(Path(__file__).with_name("attention.rnn"))


def _scope(name: str, layer: int) -> str:
    return f"{name}{layer + 1}" if layer else name
