"""The picture of `elman forecast --plot`."""

from collections.abc import Mapping, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from elman._common.plots import save, styled
from elman._kinds.series.reading import Run, Series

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
        ahead = table[name][number * steps :][:steps]
        draw_continued(figure.add_subplot(len(panels), 1, place), series, run, column, ahead)
    figure.axes[-1].set_xlabel(series.next_name)
    save(figure, path)


def draw_continued(
    axes: Axes, series: Series, run: Run, column: int, ahead: Sequence[float]
) -> None:
    """The end of one column of a run, and then its forecast."""
    later = series.following(run, len(ahead))
    past = slice(-max(_FEWEST_PAST_STEPS, 5 * len(ahead)), None)
    sort = "M8[us]" if later.are_dates else np.float64
    times = series.axis(run)[past].astype(sort)
    values = run.values[past, column]
    is_observed = run.is_observed[past, column]
    # A value between two gaps has no line, and needs a dot to be seen.
    is_alone = is_observed & (np.convolve(is_observed, np.ones(3))[1:-1] == 1)
    observed = np.where(is_observed, values, np.nan)
    axes.plot(times, observed, ".-", markevery=is_alone.tolist(), label="observed")
    future = np.append(times[-1], later.values.astype(sort))
    axes.plot(future, np.append(values[-1], ahead), "--", label="forecast")
    if not is_observed.all():
        filled = times[~is_observed], values[~is_observed]
        axes.plot(*filled, "x", color="0.5", markersize=3, label="interpolated")
    axes.set(ylabel=series.columns[column], title=run.name)
    axes.legend()
