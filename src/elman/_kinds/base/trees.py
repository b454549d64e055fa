"""A cluster tree whose leaves are coloured and marked by their group."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.cluster.hierarchy import dendrogram

from elman._common.plots import COLOURS, add_legend, visible
from elman._kinds.base.clusters import ward


def looks_of(groups: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """A colour and a marker for each group, so that colour is never the only sign."""
    looks = zip(cycle(COLOURS), cycle("os^Dv"))
    return dict(zip(sorted(set(groups.values())), looks, strict=False))


def draw_tree(
    axes: Axes, points: NDArray[np.float64], labels: Sequence[str], groups: Mapping[str, str]
) -> None:
    tree = dendrogram(ward(points), no_plot=True)
    looks = looks_of(groups)
    for places, distances in zip(tree["icoord"], tree["dcoord"], strict=True):
        axes.plot(distances, np.array(places) / 10 - 0.5, color="0.35", linewidth=1)
    leaves = [labels[number] for number in tree["leaves"] or ()]
    axes.set_yticks(range(len(leaves)), list(map(visible, leaves)))
    marks = []
    for group, (colour, marker) in looks.items():
        rows = [row for row, leaf in enumerate(leaves) if groups.get(leaf) == group]
        marks += axes.plot([0] * len(rows), rows, marker, color=colour, markersize=5)
    tight = {"ncols": 3, "columnspacing": 0.5, "handletextpad": 0}
    add_legend(axes, marks, list(looks), loc="upper center", bbox_to_anchor=(0.5, 1), **tight)
    axes.set(xlabel="Distance between clusters (Ward)", ylim=(len(leaves), -1 - 2 * bool(looks)))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
