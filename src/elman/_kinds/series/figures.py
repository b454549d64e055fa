"""What the report shows of a model of series."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from elman._common.plots import figure_function, new_axes
from elman._kinds.base.figures import Fact, Section
from elman._kinds.base.figures import report_sections as plain_sections
from elman._kinds.series.model import SeriesModel, Tail
from elman._kinds.series.plot import MOST_PANELS, draw_continued


def report_sections(model: SeriesModel, words: Any) -> Iterator[Fact | Section]:
    coding = model._coding
    tail = model._tail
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
    run = tail.run
    columns = model._coding.columns
    steps = len(tail.following)
    (ahead,) = model._ahead([(run, np.array([len(run.values)]))], steps)
    times = np.append(run.times, tail.following)
    values = np.concatenate([run.values, ahead])

    @figure_function
    def picture(column: int) -> Axes:
        axes = new_axes(6.4, 3)
        draw_continued(
            axes, times.astype("M8[us]") if tail.are_dates else times, values[:, column], steps
        )
        axes.set(ylabel=columns[column], title=run.name)
        axes.legend()
        return axes

    pictures = [partial(picture, column) for column in range(min(len(columns), MOST_PANELS))]
    text = f"The end of the {'first ' * bool(run.name)}series, and the next {steps} steps."
    if (score := model.held_out_score()) is None:
        return Section("Forecast", f"{text} No held-out errors are on record.", pictures)
    text += (
        f" The table has root mean squared errors one step ahead, over {score.count:,} held-out "
        f"steps{' of all the series' * (len(model._coding.series) > 1)}"
        f"{', before the damage' * bool(model.trained.record.lesions)}. Naive repeats the last "
        "value, and seasonal naive the value one season before."
    )
    rivals = {"network": score.measures, **score.baselines}
    rows = (
        [column, *(f"{errors.get(key, np.nan):.4g}" for errors in rivals.values())]
        for column, key in zip(columns, model.headline, strict=True)
    )
    return Section("Forecast", text, pictures, [["column", *rivals], *rows])
