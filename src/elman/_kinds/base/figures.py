"""Pictures of a model of any kind: how it learned, its states, its weights and its memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import FormatStrFormatter, MaxNLocator, NullFormatter

from elman._common.arrays import Reals
from elman._common.errors import ElmanError, suggestion
from elman._common.plots import (
    COLOURS,
    SMALL_FONT,
    add_legend,
    figure_function,
    label_columns,
    label_points,
    new_axes,
    visible,
)
from elman._kinds.base.clusters import Plane
from elman._kinds.base.model import Model
from elman._kinds.base.task_model import TaskModel
from elman._kinds.task.fade import gradient_by_distance
from elman._training.dataset import Dataset
from elman._training.members import HISTORY

_MOST_CELLS = 64  # along each side of a Hinton diagram
_MOST_STEPS = 60
# With more labels than these, paths through the states are a tangle.
_MOST_MARKS_ON_A_PATH = 16
_MOST_MARKS = 30


class Fact(NamedTuple):
    """A line of the report's summary."""

    label: str
    text: str


class Section(NamedTuple):
    """A part of the report. The first row of `table` has its headings."""

    heading: str
    text: str
    pictures: Sequence[Callable[[], Axes]]
    table: Sequence[Sequence[str]] = ()


def report_sections(model: Model, words: Any) -> Iterator[Fact | Section]:
    """What the report shows of a kind that has no pictures of its own."""
    if words is not None:
        raise ElmanError(
            f"`words=` is for a model of words or text, and this one is of {model.kind}."
        )
    if isinstance(model, TaskModel) and not model.stand_in:
        yield trajectory_section(model, words)


def from_train(model: Model) -> TaskModel:
    if not isinstance(model, TaskModel):
        other = f"one of {model.kind}" if model.trained.harness else "a Trainer's"
        raise ElmanError(
            f"This picture is for a network with a readout from `elman.train`, and not for {other}."
        )
    return model


def trajectory_section(model: Model, words: Any) -> Section:
    text = (
        "The hidden state after each step. The two axes are the directions in which the states "
        "vary most: their first principal components."
    )
    return Section("Trajectories", text, [partial(trajectories, model, words)])


def states_of(model: Model, dataset: Dataset) -> Reals:
    """The first member's hidden state after each step."""
    task = model.trained.require_task("look into")
    states = task.compute(model.trained.members[0].weights, dataset, task.top)
    if not np.isfinite(states).all():
        raise ElmanError("The network overflows, so its states cannot be drawn.")
    return states.reshape(len(states), -1)


@figure_function
def learning_curve(model: Model, axes: Axes | None = None) -> Axes:
    """Draws each network's training and validation loss, with a dot at the epoch that was kept.

    Args:
        model: A model of any kind that has a network.
        axes: The Matplotlib axes to draw on. By default it makes a new figure.

    Returns:
        The axes.

    >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
    >>> axes = elman.figures.learning_curve(model)
    >>> axes.get_xlabel()
    'Epoch'
    >>> axes.figure.savefig("loss.svg")
    """
    model.trained.require_wiring("have learned")
    task = model.trained.harness
    axes = axes or new_axes(5.6, 3.8)
    lines = {}
    curves = (("training", "train_loss", "C0--"), ("validation", "valid_loss", "C1-"))
    for member in model.trained.members:
        epochs = 1 + np.arange(len(member.history))
        dot: dict[str, Any] = {"marker": "o", "markevery": [member.best_epoch - 1], "markersize": 5}
        for label, key, style in curves:
            if not np.isnan(losses := member.history[:, HISTORY.index(key)]).all():
                (lines[label],) = axes.plot(epochs, losses, style, **dot)
    add_legend(axes, list(lines.values()), list(lines))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlim(0, 1 + max(len(member.history) for member in model.trained.members))
    axes.set(xlabel="Epoch", ylabel=f"Loss, in {task.spec.loss_unit}" if task else "Loss")
    return axes


@figure_function
def gradient_fade(model: Model, axes: Axes | None = None, *, data: Any = None) -> Axes:
    """Draws how much an earlier input moves the state, beside how much the latest does.

    Args:
        model: A network from `elman.train`.
        axes: The Matplotlib axes to draw on. By default it makes a new figure.
        data: What to measure it on, as `model.states` takes it. By default that is the training
            words, a model of text's own samples, or random vectors.

    Returns:
        The axes.

    >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
    >>> elman.figures.gradient_fade(model).get_xlabel()
    'Steps back'
    """
    model = from_train(model)
    if data is not None:
        model = model.showing(data, {})
    task = model.trained.require_task("look into")
    axes = axes or new_axes(5.6, 3.8)
    shares = gradient_by_distance(task, model.trained.members[0].weights, model.excerpt())
    axes.plot(np.where(shares > 0, shares, np.nan), "o-", markersize=4)
    axes.set_yscale("log" if (shares > 0).any() else "linear")
    axes.yaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    axes.set_ylim(bottom=min(axes.get_ylim()[0], 0.09))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Steps back", ylabel="Size of the gradient, relative to 0 steps")
    return axes


@figure_function
def trajectories(model: Model, words: Any = None, axes: Axes | None = None) -> Axes:
    """Draws the state's path through each word, on the first two principal components of states.

    A long path is cut short, and the legend says so.

    Args:
        model: A network from `elman.train`.
        words: The words to follow or, for vectors or series, what `model.states` takes. By default
            they are training words, a model of text's own samples, or random vectors.
        axes: The Matplotlib axes to draw on. By default it makes a new figure.

    Returns:
        The axes.

    >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
    >>> axes = elman.figures.trajectories(model, ["b o", "d a"])
    >>> len(axes.get_legend().get_texts())
    2
    """
    model = from_train(model)
    dataset, marks, names, backdrop = model._paths(words)
    plane = Plane.of(states_of(model, backdrop))
    axes = axes or new_axes(5.6, 5)
    points = plane.project(states_of(model, dataset))
    lengths = _legible_lengths(dataset, marks, may_omit=words is None)
    names = [
        name if length == whole else f"First {length} steps of: {name}"
        for name, length, whole in zip(names, lengths, dataset.lengths, strict=False)
    ]
    lines = []
    colours = {}
    for start, length in zip(dataset.starts, lengths, strict=False):
        path = points[start : start + length]
        lines += axes.plot(*path.T, "o-", markersize=3, linewidth=1, alpha=0.6)
        colour = lines[-1].get_color()
        arrow = {"arrowstyle": "-|>", "color": colour, "linewidth": 0, "shrinkA": 0, "shrinkB": 0}
        for step, point in enumerate(path):
            if marks[start + step]:
                colours[start + step] = colour
            if step:
                axes.annotate("", (path[step - 1] + point) / 2, path[step - 1], arrowprops=arrow)
    columns = 2 if max(map(len, names)) < 22 else 1
    add_legend(axes, lines, names, loc="upper left", bbox_to_anchor=(0, -0.13), ncols=columns)
    on_plane(axes, plane)
    if rows := list(colours):
        label_points(axes, points[rows], [marks[row] for row in rows], list(colours.values()))
    return axes


def _legible_lengths(dataset: Dataset, marks: Sequence[str], may_omit: bool) -> list[int]:
    """How many steps to draw of each path. Examples of our choosing may be left out at the end."""
    lengths: list[int] = []
    total = 0
    for start, length in zip(dataset.starts, np.minimum(dataset.lengths, _MOST_STEPS), strict=True):
        counts = np.cumsum([bool(mark) for mark in marks[start : start + length]])
        counts = counts[counts <= _MOST_MARKS_ON_A_PATH]
        total += counts.max(initial=0)
        if may_omit and total > _MOST_MARKS:
            break
        lengths.append(len(counts))
    return lengths


@figure_function
def hinton(model: Model, name: str = "readout.weight", axes: Axes | None = None) -> Axes:
    """Draws one parameter as squares, blue if positive and orange if negative. Area shows size.

    Args:
        model: A model of any kind that has a network.
        name: The parameter, such as "R". Its first 64 rows and columns are drawn.
        axes: The Matplotlib axes to draw on. By default it makes a new figure.

    Returns:
        The axes.

    >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
    >>> axes = elman.figures.hinton(model, "W")
    >>> axes.get_ylabel(), axes.get_xlabel()
    ('unit', 'feature')
    """
    wiring = model.trained.require_wiring("look into")
    if name not in wiring.shapes:
        raise ElmanError(f"There is no parameter `{name}`. {suggestion(name, wiring.shapes)}")
    whole = model.trained.members[0].weights[name]
    slots = wiring.forward.tensors[name].axes
    whole = whole.reshape(len(whole) if whole.ndim > 1 else 1, -1)
    values = whole[:_MOST_CELLS, :_MOST_CELLS].astype(np.float64)
    rows, columns = (0.113 * max(16, size) for size in values.shape)
    axes = axes or new_axes(0.75 + max(columns, 2.75), 1.6 + rows)
    axes.add_collection(_squares(values))
    part = "" if values.shape == whole.shape else " (the first rows and columns)"
    axes.set_title(f"{name}{part}\nlargest {np.abs(values).max():.3g}", fontsize="medium")
    axes.set(xlim=(-1, values.shape[1]), ylim=(values.shape[0], -1), aspect="equal")
    across, down = (slots[1:], slots[:1]) if len(slots) > 1 else (slots, ())
    for side, along, size in (
        (axes.yaxis, down, len(values)),
        (axes.xaxis, across, values.shape[1]),
    ):
        side.set_label_text(" × ".join(along))
        labels = model._labels_along(along[0])[:size] if len(along) == 1 else ()
        if not labels:
            side.set_ticks(range(0, size, 1 if size <= 12 else 8))
            side.set_tick_params(labelsize=SMALL_FONT)
        elif side is axes.xaxis:
            label_columns(axes, range(size), labels)
        else:
            side.set_ticks(range(size), list(map(visible, labels)), fontsize=SMALL_FONT)
    return axes


def _squares(values: Reals) -> PolyCollection:
    reach = 0.48 * np.sqrt(np.abs(values) / (np.abs(values).max() or 1)).reshape(-1, 1, 1)
    centres = np.indices(values.shape)[::-1].reshape(2, -1).T[:, None]
    corners = centres + reach * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    colours = [COLOURS[int(value < 0)] for value in values.ravel()]
    return PolyCollection(
        list(corners), facecolors=colours, linewidths=0, rasterized=values.size > 1000
    )


def on_plane(axes: Axes, plane: Plane) -> Axes:
    first, second = (
        f"Component {n + 1} ({s:.0%} of the variance)" for n, s in enumerate(plane.shares)
    )
    axes.set(xlabel=first, ylabel=second)
    axes.margins(0.08)
    return axes
