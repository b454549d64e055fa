"""The picture of a sweep: every trial, and each setting's mean and interval."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from elman._common.plots import COLOURS, styled

_MOST_SETTINGS = 60
_MOST_MEASURES = 12
_MOST_COLUMNS = 4


@styled()
def spreads(
    groups: Sequence[tuple[Mapping[str, Any], pd.DataFrame]],
    summary: pd.DataFrame,
    measures: Sequence[str],
) -> Figure:
    """A panel for each measure. `groups` has each setting's trials, and `summary` its row."""
    title = "Each trial, and the mean with its 95% interval"
    if len(groups) > _MOST_SETTINGS:
        title += f", for the first {_MOST_SETTINGS} settings"
    groups = groups[:_MOST_SETTINGS]
    summary = summary[:_MOST_SETTINGS]
    measures = measures[:_MOST_MEASURES]
    labels = [", ".join(f"{n} {str(v)[-30:]}" for n, v in s.items()) or "all" for s, _ in groups]
    columns = min(max(1, len(measures)), _MOST_COLUMNS)
    rows = max(1, -(-len(measures) // columns))
    width = 1 + 0.08 * max(map(len, labels)) + 4 * columns
    figure = Figure(figsize=(width, 0.6 + rows * (1 + 0.4 * len(groups))), layout="constrained")
    figure.suptitle(title if measures else "No trial has a held-out or test measure")
    for number, measure in enumerate(measures):
        axes = figure.add_subplot(rows, columns, number + 1, xlabel=measure)
        for place, (_, trials) in enumerate(groups):
            heights = place + np.linspace(-0.25, 0.25, len(trials) + 2)[1:-1]
            axes.plot(trials[measure].to_numpy(float), heights, ".", color=COLOURS[0], alpha=0.45)
        places = np.arange(len(groups))
        low = summary[f"{measure}_low"]
        high = summary[f"{measure}_high"]
        axes.hlines(places, low, high, COLOURS[1], linewidth=2.5)
        axes.plot(summary[measure], places, "|", color=COLOURS[1], markersize=14, markeredgewidth=2)
        axes.set_yticks(places, [""] * len(labels) if number % columns else labels)
        axes.set_ylim(len(groups) - 0.5, -0.5)
        axes.locator_params(axis="x", nbins=5)
    return figure
