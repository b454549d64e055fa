"""What the report shows of a model of series."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from elman._common.plots import figure_function, new_axes
from elman._kinds.base.figures import Fact, Section
from elman._kinds.base.figures import report_sections as plain_sections
from elman._kinds.series.model import SeriesModel
from elman._kinds.series.plot import MOST_PANELS, draw_continued
from elman._kinds.series.reading import Series

_MOST_STEPS = 400


def report_sections(model: SeriesModel, words: Any) -> Iterator[Fact | Section]:
    coding = model._coding
    changed = [
        c for c, is_changed in zip(coding.columns, coding.differenced, strict=True) if is_changed
    ]
    aside = f". The network predicts the changes of {', '.join(changed)}" if changed else ""
    yield Fact(
        "Columns", f"{', '.join(coding.columns)}, read {coding.window} steps at a time{aside}"
    )
    yield (section := _forecast(model))
    if section.table:
        (_, *names), (column, *errors) = section.table[:2]
        listed = ", ".join(map(" ".join, zip(names, errors, strict=True)))
        yield Fact("Baseline", f"Root mean squared error of {column}, one step ahead: {listed}")
    yield from plain_sections(model, words)


def _continued(model: SeriesModel, series: Series) -> tuple[str, list[Callable[[], Axes]]]:
    """A sentence, and a picture for each of the first series' first columns."""
    run = series.runs[0]
    steps = min(2 * (series.calendar.period or 6), _MOST_STEPS)
    (ahead,) = model._ahead([(run, np.array([len(run.values)]))], steps)

    @figure_function
    def picture(column: int) -> Axes:
        axes = new_axes(5.6, 3)
        draw_continued(axes, series, run, column, ahead[:, column].tolist())
        return axes

    text = f"The end of the {'first ' * bool(run.name)}series, and the next {steps} steps."
    return text, [partial(picture, n) for n in range(min(len(series.columns), MOST_PANELS))]


def _error(value: float | None) -> str:
    return "not measured" if value is None else f"{value:.4g}"


def _forecast(model: SeriesModel) -> Section:
    columns = model._coding.columns
    text = "To see the series continued, give it to the report as `--data`."
    pictures: list[Callable[[], Axes]] = []
    if model._shown_series:
        text, pictures = _continued(model, model._shown_series)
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
        [column, *(_error(errors.get(key)) for errors in rivals.values())]
        for column, key in zip(columns, model.headline, strict=True)
    )
    return Section("Forecast", text, pictures, [["column", *rivals], *rows])
