"""A picture of a model's fixed points."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from elman._common.plots import COLOURS, add_legend, figure_function, new_axes
from elman._compiler.network.dynamics import flattened
from elman._kinds.base.clusters import Plane
from elman._kinds.base.figures import on_plane
from elman._kinds.base.model import Model

_MOST_STEPS = 1000
_MARKERS = "oX^sDvP"


@figure_function
def fixed_points(
    model: Model,
    held: Any = None,
    data: Any = None,
    axes: Axes | None = None,
    *,
    starts: int | None = None,
    seed: int = 0,
) -> Axes:
    """Draws the fixed points among the state's paths, on their first two principal components.

    Args:
        model: A model of one network. For an ensemble, pass one of its `members`.
        held, data, starts, seed: As for `model.fixed_points`.
        axes: The Matplotlib axes to draw on. By default it makes a new figure.

    Returns:
        The axes.

    >>> model = elman.train(["b a", "d o"], hidden=2, epochs=2)
    >>> elman.figures.fixed_points(model, "a").get_xlabel().startswith("Component 1")
    True
    """
    paths = model._visited(data)
    found = model._search(held, data, paths.starts(starts, seed))
    visited = flattened(paths.states)
    axes = axes or new_axes(5.6, 5.4)
    plane = Plane.of(visited)
    for path in np.split(plane.project(visited[:_MOST_STEPS]), np.cumsum(paths.lengths)):
        if len(path):
            axes.plot(*path.T, ".-", color="0.75", markersize=3, linewidth=0.6, zorder=1)
    points = plane.project(flattened(found.states))
    stability = np.array(found.stability)
    marks = []
    labels = []
    for name, count in Counter(found.stability).items():
        is_shown = stability == name
        style = min(int(found.unstable[is_shown][0]), len(_MARKERS) - 1)
        fill = "white" if name == "marginal" else COLOURS[style]
        look: dict[str, Any] = {"marker": _MARKERS[style], "edgecolors": COLOURS[style], "s": 45}
        marks.append(axes.scatter(*points[is_shown].T, facecolors=fill, **look))
        labels.append(f"{name} ({count})")
    add_legend(axes, marks, labels, loc="upper left", bbox_to_anchor=(0, -0.13), ncols=2)
    if not len(found):
        axes.set_title("No fixed point was found", fontsize="medium")
    return on_plane(axes, plane)
