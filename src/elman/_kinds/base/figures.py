"""Pictures of what a network holds: its hidden states and its weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from elman._common.errors import ElmanError, suggestion
from elman._common.plots import COLOURS, add_legend, figure_function, new_axes, visible
from elman._kinds.base import inspection
from elman._kinds.base.clusters import Plane
from elman._kinds.base.model import Model
from elman._kinds.base.trees import draw_tree, looks_of
from elman._kinds.symbols.model import SymbolModel, of_symbols
from elman._kinds.vectors.reading import Reals
from elman._training.dataset import Examples

MOST_SYMBOLS = 60
_MOST_CELLS = 64  # along each side of a Hinton diagram
_MOST_STEPS = 60


@figure_function
def cluster_tree(
    model: Model, axes: Axes | None = None, *, groups: Mapping[str, str] | None = None
) -> Axes:
    """Ward's tree of the mean state after each of the commonest symbols.

    `groups` gives symbols a group to be marked by. By default these are vowel and consonant.
    """
    model = of_symbols(model, "cluster_tree")
    states = inspection.symbol_states(model, MOST_SYMBOLS)
    axes = axes or new_axes(5.6, 1 + 0.17 * max(12, len(states.symbols)))
    draw_tree(axes, states.means, states.symbols, _groups(model, groups))
    return axes


@figure_function
def components(
    model: Model, axes: Axes | None = None, *, groups: Mapping[str, str] | None = None
) -> Axes:
    """The same mean states, on their first two principal components."""
    model = of_symbols(model, "components")
    states, groups = inspection.symbol_states(model, MOST_SYMBOLS), _groups(model, groups)
    axes, plane, looks = axes or new_axes(5.6, 5), Plane.of(states.means), looks_of(groups)
    marks = {}
    for symbol, point in zip(states.symbols, plane.project(states.means), strict=True):
        colour, marker = looks.get(groups.get(symbol, ""), ("0.3", "."))
        (marks[groups.get(symbol)],) = axes.plot(*point, marker, color=colour, markersize=4)
        axes.annotate(visible(symbol), point, (3, 3), textcoords="offset points", color=colour)
    named = [group for group in looks if group in marks]
    add_legend(axes, [marks[group] for group in named], named)
    return _on_plane(axes, plane)


@figure_function
def trajectories(model: Model, words: Any = None, axes: Axes | None = None) -> Axes:
    """The path of the state through each word, on the principal components of all states.

    For a model of vectors or series, `words` is what `states` takes.
    """
    excerpt, axes = model._excerpt(), axes or new_axes(5.6, 5)
    plane = Plane.of(inspection.states_of(model, excerpt))
    if isinstance(model, SymbolModel):
        encoded, symbols = inspection.example_words(model, words), model.symbols
        examples, marks = Examples.of_words(encoded), [symbols[n] for n in encoded.stream]
        names = list(map(model._contents.inventory.spell, encoded))
    else:
        examples = excerpt if words is None else model._labelled(words, {})[0]
        marks = [str(step) * (step % 5 == 0) for steps in examples.lengths for step in range(steps)]
        names = [f"sequence {number}" for number in range(len(examples))]
    points, lines = plane.project(inspection.states_of(model, examples)), []
    for start, length in zip(
        examples.starts, np.minimum(examples.lengths, _MOST_STEPS), strict=True
    ):
        path = points[start : start + length]
        lines += axes.plot(*path.T, "o-", markersize=3, linewidth=1)
        colour = lines[-1].get_color()
        arrow = {"arrowstyle": "-|>", "color": colour, "linewidth": 0, "shrinkA": 0, "shrinkB": 0}
        for step, point in enumerate(path):
            axes.annotate(
                visible(marks[start + step]),
                point,
                (4, 4),
                textcoords="offset points",
                color=colour,
            )
            if step:
                axes.annotate("", (path[step - 1] + point) / 2, path[step - 1], arrowprops=arrow)
    add_legend(
        axes,
        lines,
        names,
        loc="upper left",
        bbox_to_anchor=(0, -0.13),
        ncols=1 + (max(map(len, names)) < 22),
    )
    return _on_plane(axes, plane)


@figure_function
def hinton(model: Model, name: str = "readout.weight", axes: Axes | None = None) -> Axes:
    """One parameter. A square's area is a weight's size: blue if positive, orange if negative."""
    task = model._contents.require_task("look into")
    if name not in task.shapes:
        raise ElmanError(f"There is no parameter `{name}`. {suggestion(name, task.shapes)}")
    whole, slots = model._contents.members[0].weights[name], task.forward.tensors[name].axes
    whole = whole.reshape(len(whole) if whole.ndim > 1 else 1, -1)
    values = whole[:_MOST_CELLS, :_MOST_CELLS].astype(np.float64)
    axes = axes or new_axes(*(1.6 + 0.115 * max(16, size) for size in values.shape[::-1]))
    axes.add_collection(_squares(values))
    part = " (the first rows and columns)" * (values.shape != whole.shape)
    axes.set_title(f"{name}{part}\nlargest {np.abs(values).max():.3g}", fontsize="medium")
    axes.set(xlim=(-1, values.shape[1]), ylim=(values.shape[0], -1), aspect="equal")
    sides = zip(
        (axes.xaxis, axes.yaxis),
        (slots[1:] or slots, slots[:1] * bool(slots[1:])),
        values.shape[::-1],
        strict=True,
    )
    for side, along, size in sides:
        side.set_label_text(" × ".join(along))
        if isinstance(model, SymbolModel) and len(along) == 1 and along[0] in task.data_axes:
            listed = (
                model.symbols
                if along[0] == "target"
                else model.settings.get("features", model.symbols)
            )
            turn = 90 * (side is axes.xaxis and max(map(len, listed)) > 1)
            side.set_ticks(
                range(size), list(map(visible, listed[:size])), fontsize=7, rotation=turn
            )
        else:
            side.set_ticks(range(0, size, 1 if size <= 12 else 8))
    return axes


def _squares(values: Reals) -> PolyCollection:
    reach = 0.48 * np.sqrt(np.abs(values) / (np.abs(values).max() or 1)).reshape(-1, 1, 1)
    centres = np.indices(values.shape)[::-1].reshape(2, -1).T[:, None]
    corners = centres + reach * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    colours = [COLOURS[int(value < 0)] for value in values.ravel()]
    return PolyCollection(
        list(corners), facecolors=colours, linewidths=0, rasterized=values.size > 1000
    )


def _groups(model: SymbolModel, given: Mapping[str, str] | None) -> Mapping[str, str]:
    return inspection.vowels_and_consonants(model) if given is None else given


def _on_plane(axes: Axes, plane: Plane) -> Axes:
    first, second = (
        f"Component {n + 1} ({s:.0%} of the variance)" for n, s in enumerate(plane.shares)
    )
    axes.set(xlabel=first, ylabel=second)
    axes.margins(0.08)
    return axes
