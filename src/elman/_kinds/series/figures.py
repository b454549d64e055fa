"""The picture of `elman forecast --plot`."""

from collections.abc import Mapping, Sequence
from itertools import islice, product
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from elman._common.plots import styled
from elman._kinds.series.reading import Series

_MOST_PANELS = 8
_FEWEST_PAST_STEPS = 60


@styled()
def continued(series: Series, table: Mapping[str, Sequence[Any]]) -> Figure:
    """A panel for each of the first few series and columns. `table` has each series in turn."""
    pairs = product(enumerate(series.runs), enumerate(series.columns))
    panels = list(islice(pairs, _MOST_PANELS))
    steps = len(table[series.columns[0]]) // len(series.runs)
    figure = Figure(figsize=(8, 1 + 2.4 * len(panels)), layout="constrained")
    for place, ((number, run), (column, name)) in enumerate(panels, 1):
        axes, past = figure.add_subplot(len(panels), 1, place), max(_FEWEST_PAST_STEPS, 5 * steps)
        later = series.following(run, steps)
        earlier = run.times if series.next_name == series.time else 1 + np.arange(len(run.times))
        times = np.append(earlier[-past:], later.values).astype(
            "M8[us]" if later.are_dates else "f8"
        )
        axes.plot(times[:-steps], run.values[-past:, column], label="observed")
        ahead = [run.values[-1, column], *table[name][number * steps :][:steps]]
        axes.plot(times[-steps - 1 :], ahead, "--", label="forecast")
        axes.set(ylabel=name, title=run.name)
    figure.axes[0].legend()
    figure.axes[-1].set_xlabel(series.next_name)
    return figure
