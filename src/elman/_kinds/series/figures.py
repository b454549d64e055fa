"""The picture of `elman forecast --plot`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._common.plots import figure_function, new_axes, save, styled
from elman._kinds.base.figures import Fact, Section
from elman._kinds.base.figures import report_sections as plain_sections
from elman._kinds.series import measures
from elman._kinds.series.model import SeriesModel, Tail
from elman._kinds.series.reading import Series

_MOST_PANELS = 8
_FEWEST_PAST_STEPS = 60


@styled()
def save_continued(series: Series, table: Mapping[str, Sequence[Any]], path: Path) -> None:
    """A panel for each of the first few series and columns. `table` has each series in turn."""
    pairs = product(enumerate(series.runs), enumerate(series.columns))
    panels = list(islice(pairs, _MOST_PANELS))
    steps = len(table[series.columns[0]]) // len(series.runs)
    figure = Figure(figsize=(8, 1 + 2.4 * len(panels)), layout="constrained")
    for place, ((number, run), (column, name)) in enumerate(panels, 1):
        axes, later = figure.add_subplot(len(panels), 1, place), series.following(run, steps)
        times = np.append(series.axis(run), later.values)
        values = np.append(run.values[:, column], table[name][number * steps :][:steps])
        _draw(axes, times.astype("M8[us]") if later.are_dates else times, values, steps)
        axes.set(ylabel=name, title=run.name)
    figure.axes[0].legend()
    figure.axes[-1].set_xlabel(series.next_name)
    save(figure, path)


def report_sections(model: SeriesModel, words: Any) -> Iterator[Fact | Section]:
    coding, tail = model._coding, model._tail
    changed = [
        c for c, is_changed in zip(coding.columns, coding.differenced, strict=True) if is_changed
    ]
    aside = f". The network predicts the changes of {', '.join(changed)}" if changed else ""
    yield Fact(
        "Columns", f"{', '.join(coding.columns)}, read {coding.window} steps at a time{aside}"
    )
    if tail is None:
        yield Fact(
            "Forecast", "This model file is too old to hold its series. Use `elman forecast`."
        )
    else:
        yield (section := _forecast(model, tail))
        if section.table:
            (_, *names), (column, *errors) = section.table[:2]
            listed = ", ".join(map(" ".join, zip(names, errors, strict=True)))
            yield Fact("Baseline", f"Root mean squared error of {column}, one step ahead: {listed}")
    yield from plain_sections(model, words)


def _forecast(model: SeriesModel, tail: Tail) -> Section:
    run, columns, steps = tail.run, model._coding.columns, len(tail.following)
    (ahead,) = model._ahead([(run, np.array([len(run.values)]))], steps)
    times, values = np.append(run.times, tail.following), np.concatenate([run.values, ahead])

    @figure_function
    def picture(column: int) -> Axes:
        axes = new_axes(6.4, 3)
        _draw(axes, times.astype("M8[us]") if tail.are_dates else times, values[:, column], steps)
        axes.set(ylabel=columns[column], title=run.name)
        axes.legend()
        return axes

    pictures = [partial(picture, column) for column in range(min(len(columns), _MOST_PANELS))]
    text = f"The end of the {'first ' * bool(run.name)}series, and the next {steps} steps."
    first = max(2, tail.period or 0, len(run.values) - tail.held_out)
    if not (misses := model._misses(run, first, 1, tail.period)):
        return Section("Forecast", f"{text} Nothing was held out to test it on.", pictures)
    found = measures.errors([misses], columns)
    text += (
        f" The table has root mean squared errors one step ahead, over {found['origins']} held-out "
        "steps. Naive repeats the last value, and seasonal naive the value one season before."
    )
    keys = {name.replace("_", " ") or "network": f"{name}_rmse".lstrip("_") for name in misses}
    rows = (
        [row["column"], *(f"{row[key]:.4g}" for key in keys.values())] for row in found["by_column"]
    )
    return Section("Forecast", text, pictures, [["column", *keys], *rows])


def _draw(axes: Axes, times: NDArray[Any], values: Reals, steps: int) -> None:
    """The last `steps` are the forecast."""
    past = slice(-steps - max(_FEWEST_PAST_STEPS, 5 * steps), -steps)
    axes.plot(times[past], values[past], label="observed")
    axes.plot(times[-steps - 1 :], values[-steps - 1 :], "--", label="forecast")
