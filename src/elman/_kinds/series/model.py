"""A model that continues numeric series."""

import warnings
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from elman._common.checks import whole_number
from elman._common.errors import ElmanError, suggestion
from elman._kinds.base.contents import Seen, SeriesContents
from elman._kinds.base.model import Model
from elman._kinds.series import measures as forecasts
from elman._kinds.series.reading import Run, Series, SeriesOptions
from elman._kinds.vectors.model import mean_prediction, unlabelled
from elman._kinds.vectors.reading import Reals
from elman._tables.reading import Reading
from elman._training.dataset import Examples

_MOST_STEPS = 10_000
_MOST_ORIGINS = 500  # for each series, evenly spread


class SeriesModel(Model):
    """`data` is a path, a DataFrame or an array with training's columns, up to the present.

    `reading` overrides how it is read, as `time`, `series`, `date_format` and `missing` do.
    """

    _contents: SeriesContents

    def forecast(self, data: Any, steps: int = 1, **reading: Any) -> pd.DataFrame:
        """The next `steps` rows of each series, in its own units, with the times continued."""
        series = self._read(data, reading)
        table = pd.DataFrame(self._forecast(series, steps))
        table.attrs["read"] = series.summary
        return table

    def evaluate(
        self, data: Any, *, steps: int = 1, period: int | None = None, **reading: Any
    ) -> dict[str, Any]:
        """Errors of forecasts from each time after training's last, beside three baselines'."""
        return self._evaluate(self._read(data, reading), steps, period)

    def _read(self, data: object, given: Mapping[str, Any]) -> Series:
        options = {**self._contents.reading, **{k: v for k, v in given.items() if v is not None}}
        return read_series(data, options | {"columns": self._contents.columns})

    def _forecast(self, series: Series, steps: int) -> dict[str, list[Any]]:
        steps, runs = whole_number("steps", steps, most=_MOST_STEPS), series.runs
        ahead = np.concatenate([self._ahead(r, np.array([len(r.values)]), steps)[0] for r in runs])
        later = (series.calendar.after(run.times[-1], n + 1) for run in runs for n in range(steps))
        return {
            **(
                {series.series: [r.name for r in runs for _ in range(steps)]}
                if series.series
                else {}
            ),
            series.time or "step": list(map(series.times.shown, later)),
            **dict(zip(self._contents.columns, ahead.T.tolist(), strict=True)),
        }

    def _ahead(self, run: Run, origins: NDArray[np.int64], steps: int) -> Reals:
        """[origin, step, column]. An origin is how many rows are known. Outputs are fed back."""
        contents, scaling = self._contents, seen_in(self._contents, run).scaling
        if origins.min() < 2:
            raise ElmanError("A forecast needs two rows or more of each series to go on from.")
        seen, window = scaling.apply(changes(run.values, contents.differenced)), contents.window
        places = (origins - 1)[:, None] + np.arange(-window, steps)
        timeline = seen[places.clip(0, len(seen) - 1)]
        for step in range(steps):
            lengths = np.minimum(origins - 1 + step, window)
            is_known = np.arange(window) >= window - lengths[:, None]
            examples = unlabelled(contents, timeline[:, step : step + window][is_known], lengths)
            timeline[:, window + step] = mean_prediction(contents, examples)[np.cumsum(lengths) - 1]
        ahead = scaling.undo(timeline[:, window:])
        summed = run.values[origins - 1, None] + ahead.cumsum(axis=1)
        return np.where(contents.differenced, summed, ahead)

    def _evaluate(self, series: Series, steps: int, period: int | None) -> dict[str, Any]:
        steps = whole_number("steps", steps, most=_MOST_STEPS)
        period = series.calendar.period if period is None else whole_number("period", period)
        history = max(2, period or 0)
        firsts = [max(history, self._rows_trained_on(series, run)) for run in series.runs]
        if all(first == len(run.values) for first, run in zip(firsts, series.runs, strict=True)):
            warnings.warn(
                f"Training saw all of {series.origin}, so its last fifth is a flattering test.",
                stacklevel=3,
            )
            firsts = [max(history, len(run.values) * 4 // 5) for run in series.runs]
        misses = []
        for first, run in zip(firsts, series.runs, strict=True):
            origins = np.arange(first, len(run.values) - steps + 1)
            origins = origins[run.is_observed[origins - 1].all(axis=1)]  # else it shows the future
            if len(origins := origins[:: len(origins) // _MOST_ORIGINS + 1]):
                guesses = forecasts.baselines(
                    run.values, origins, steps, period, self._contents.differenced
                )
                truth = np.where(run.is_observed, run.values, np.nan)[
                    origins[:, None] + np.arange(steps)
                ]
                guesses = {"": self._ahead(run, origins, steps), **guesses}
                misses.append({name: guess - truth for name, guess in guesses.items()})
        if not misses:
            raise ElmanError(
                f"{series.origin} is too short to test: that takes {history} rows of history, "
                f"and then {steps} that training did not see."
            )
        return {
            "steps": steps,
            "period": period,
            **forecasts.errors(misses, self._contents.columns),
        }

    def _rows_trained_on(self, series: Series, run: Run) -> int:
        seen = seen_in(self._contents, run)
        if series.time and seen.last_time is not None:
            return int(np.count_nonzero(run.times <= seen.last_time))
        count = len(seen.last_values)
        ends = np.flatnonzero((run.values == seen.last_values[-1]).all(axis=1)) + 1
        same = (n for n in ends if np.array_equal(run.values[n - count : n], seen.last_values))
        return int(next(same, 0))

    def _labelled(self, data: Any, reading: dict[str, Any]) -> tuple[Examples, dict[str, Any]]:
        contents, series = self._contents, self._read(data, reading)
        runs = [run for run in series.runs if len(run.values) > 1]
        if not runs:
            raise ElmanError(f"{series.origin} needs two rows or more.")
        rows = [
            seen_in(contents, r).scaling.apply(changes(r.values, contents.differenced))
            for r in runs
        ]
        names = [run.name for run in runs for _ in run.times[1:]]
        return unlabelled(contents, np.concatenate(rows), np.array(list(map(len, rows)))), {
            **({series.series: names} if series.series else {}),
            series.time or "step": [series.times.shown(t) for run in runs for t in run.times[1:]],
        }

    def _excerpt(self) -> Examples:
        excerpt = self._contents.excerpt
        return unlabelled(self._contents, excerpt, np.array([len(excerpt)]))


def read_series(data: object, options: Mapping[str, Any]) -> Series:
    own = {name: options.get(name) for name in SeriesOptions.__annotations__}
    rest = {name: value for name, value in options.items() if name not in own}
    for name in ("column", "spacing", "stress"):
        if rest.get(name) is not None:
            raise ElmanError(f"{name} is an option for words. Series have --columns and --time.")
    return Series(data, Reading.of(rest), cast(SeriesOptions, own))


def changes(values: Reals, differenced: tuple[bool, ...]) -> Reals:
    """What the network sees of each row but the first: a column's value, or its change."""
    return np.where(differenced, np.diff(values, axis=0), values[1:])


def seen_in(contents: SeriesContents, run: Run) -> Seen:
    """A model of one series serves a series of any name."""
    known = contents.series
    if len(known) > 1 and run.name not in known:
        raise ElmanError(
            f"Training had no series `{run.name}`, so its scale is not known. "
            f"{suggestion(run.name, known)}"
        )
    return known.get(run.name) or next(iter(known.values()))
