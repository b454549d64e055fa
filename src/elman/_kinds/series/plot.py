"""The picture of `elman forecast --plot`."""

from collections.abc import Mapping, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._common.plots import save, styled
from elman._kinds.series.reading import Series

MOST_PANELS = 8
_FEWEST_PAST_STEPS = 60


@styled()
def save_continued(series: Series, table: Mapping[str, Sequence[Any]], path: Path) -> None:
    """A panel for each of the first few series and columns. `table` has each series in turn."""
    pairs = product(enumerate(series.runs), enumerate(series.columns))
    panels = list(islice(pairs, MOST_PANELS))
    steps = len(table[series.columns[0]]) // len(series.runs)
    figure = Figure(figsize=(8, 1 + 2.4 * len(panels)), layout="constrained")
    for place, ((number, run), (column, name)) in enumerate(panels, 1):
        axes = figure.add_subplot(len(panels), 1, place)
        later = series.following(run, steps)
        times = np.append(series.axis(run), later.values)
        values = np.append(run.values[:, column], table[name][number * steps :][:steps])
        draw_continued(axes, times.astype("M8[us]") if later.are_dates else times, values, steps)
        axes.set(ylabel=name, title=run.name)
    figure.axes[0].legend()
    figure.axes[-1].set_xlabel(series.next_name)
    save(figure, path)


def draw_continued(axes: Axes, times: NDArray[Any], values: Reals, steps: int) -> None:
    """The last `steps` are the forecast."""
    past = slice(-steps - max(_FEWEST_PAST_STEPS, 5 * steps), -steps)
    axes.plot(times[past], values[past], label="observed")
    axes.plot(times[-steps - 1 :], values[-steps - 1 :], "--", label="forecast")
