"""A model that continues numeric series."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd

from elman._common.archive import Arrays, Header, Part, expect
from elman._common.arrays import Integers, Reals
from elman._common.checks import as_list, as_path, whole_number
from elman._common.errors import ElmanError, log, suggestion, warn
from elman._common.options import IdleOptionError, checked
from elman._kinds.base.dynamics import held_vector
from elman._kinds.base.fingerprints import Extent, Stretch, extent_in, value_digests
from elman._kinds.base.numeric import NumericModel, Scaling
from elman._kinds.base.trained import Trained
from elman._kinds.series import MAX_WINDOW, RememberedOptions, SeriesReadingOptions, measures
from elman._kinds.series.reading import Run, Series
from elman._tables.table import as_label
from elman._tables.writing import DATES, Verbatim
from elman._training.dataset import Dataset

_MOST_STEPS = 10_000
_MOST_ORIGINS = 500  # for each series, evenly spread


@dataclass(frozen=True)
class Seen:
    """What training kept of one series."""

    scaling: Scaling
    constant: tuple[bool, ...]  # for each column. The network has learned nothing of such a one
    # The last time that training was given, and the last that it learned. None with no times.
    last_time: float | None
    learned_time: float | None


@dataclass(frozen=True)
class Coding:
    """How a table's rows become what the network reads."""

    reading: Mapping[str, Any]  # the options that training's file needed
    columns: tuple[str, ...]
    differenced: tuple[bool, ...]  # for each column, whether the network sees its changes
    series: Mapping[str, Seen]
    window: int

    def seen(self, run: Run) -> Seen:
        """What is known of a series. A model of just one serves a series of any name."""
        if len(self.series) > 1 and run.name not in self.series:
            raise ElmanError(
                f"Training had no series `{run.name}`, so its scale is not known. "
                f"{suggestion(run.name, self.series)}"
            )
        return self.series.get(run.name) or next(iter(self.series.values()))

    def rows(self, run: Run) -> Reals:
        return self._scaled(run, changes(run.values, self.differenced))

    def recent(self, run: Run, origins: Integers) -> Reals:
        """The window of rows before each origin, as [origin, step, column]."""
        places = (origins[:, None] + np.arange(-self.window - 1, 0)).clip(0)
        return self._scaled(run, changes(run.values[places.T], self.differenced).swapaxes(0, 1))

    def values(self, run: Run, origins: Integers, rows: Reals) -> Reals:
        """The values that the rows after each origin stand for."""
        seen = self.seen(run)
        latest = run.values[origins - 1, None]
        ahead = seen.scaling.undo(rows)
        ahead = np.where(self.differenced, latest + ahead.cumsum(axis=1), ahead)
        return np.where(seen.constant, latest, ahead)

    def _scaled(self, run: Run, rows: Reals) -> Reals:
        seen = self.seen(run)
        return np.where(seen.constant, 0, seen.scaling.apply(rows))


class SeriesModel(NumericModel):
    """A model that continues numeric series.

    Get one from `elman.train` with `kind="series"`, or from `elman.load`.

    >>> wave = np.sin(np.arange(80) / 3)
    >>> model = elman.train(wave, kind="series", epochs=1)
    >>> model.held_out, len(model.forecast(wave))
    ([12], 1)
    """

    kind = "series"

    def __init__(self, trained: Trained, coding: Coding) -> None:
        super().__init__(trained)
        self._coding = coding
        self._shown_series: Series | None = None

    def forecast(
        self,
        data: Any,
        steps: int = 1,
        *,
        plot: str | os.PathLike[str] | None = None,
        **reading: Unpack[SeriesReadingOptions],
    ) -> pd.DataFrame:
        """Continues each series, by feeding each prediction back in.

        Args:
            data: The series up to the present, with training's columns: a DataFrame, a path, or
                an array as [step] or [step, column].
            steps: How many rows to add.
            plot: A file in which to draw the series and their continuation: .svg, .pdf or .png.
            reading: Overrides how `data` is read, as `time`, `date_format` and `missing` do.

        Returns:
            `steps` rows for each series: its name if a column gives one, the next times, and the
            values in the data's units.

        >>> wave = np.sin(np.arange(80) / 3)
        >>> elman.train(wave, kind="series", epochs=1).forecast(wave, steps=3).shape
        (3, 2)
        """
        series = self._read(data, reading)
        columns = self._forecast(series, steps)
        if plot is not None:
            from elman._kinds.series.plot import save_continued  # Matplotlib is slow to load

            save_continued(series, columns, as_path("A figure", plot))
        table = pd.DataFrame(columns)
        table.attrs["read"] = series.summary
        table.attrs[DATES] = [name for name in columns if isinstance(columns[name][0], Verbatim)]
        return table

    def evaluate(
        self,
        data: Any,
        *,
        steps: int = 1,
        period: int | None = None,
        beside: "SeriesModel | Sequence[SeriesModel]" = (),
        **reading: Unpack[SeriesReadingOptions],
    ) -> dict[str, Any]:
        """The errors of forecasts from each time after training's last, beside three baselines'.

        If `data` has no such time, they are from the steps that training held out.

        Args:
            data: The series, with enough history before the part that is new.
            steps: How far ahead each forecast goes.
            period: The length of a season, in steps. By default the calendar gives it.
            beside: Other models, beside whose errors these are to stand. The forecasts are then
                from the times that are new to all of them.
            reading: Overrides how `data` is read, as for `forecast`.

        Returns:
            `origins`, `rmse`, `mae` and the baselines' errors, also `by_column` and `by_step`.
            `in_training` counts the origins if they had to be taken from what training learned.

        >>> wave = np.sin(np.arange(100) / 3)
        >>> elman.train(wave[:80], kind="series", epochs=1).evaluate(wave)["origins"]
        20
        """
        series = self._read(data, reading)
        steps = whole_number("steps", steps, most=_MOST_STEPS)
        period = series.calendar.period if period is None else whole_number("period", period)
        extents = self._extents(series, as_list(beside))
        lengths = [len(run.values) for run in series.runs]
        is_learned = False
        if (given := [extent.given for extent in extents]) != lengths:
            result = self.errors(series, given, steps, period)
        elif result := self.errors(series, [extent.learned for extent in extents], steps, period):
            warn(
                f"Training saw all of {series.origin}, so the test is on the steps that it held "
                "out, which chose its epoch."
            )
        else:
            warn(f"Training saw all of {series.origin}, so its last fifth is a flattering test.")
            is_learned = True
            result = self.errors(series, [length * 4 // 5 for length in lengths], steps, period)
        if not result:
            raise ElmanError(
                f"{series.origin} is too short to test: that takes {max(2, period or 0)} rows of "
                f"history, and then {steps} that training did not see."
            )
        learned = self.trained.record.in_training(result["origins"] if is_learned else 0)
        return {**result, "in_training": learned}

    @property
    def held_out(self) -> list[int]:
        """For each series, how many of its latest steps were held out."""
        return list(self.trained.record.splits[0].held_out.tolist())

    # What elman's other packages use.

    @property
    def headline(self) -> tuple[str, ...]:
        columns = self._coding.columns
        return ("rmse",) if len(columns) == 1 else tuple(f"rmse_{name}" for name in columns)

    def errors(
        self, series: Series, firsts: Sequence[int], steps: int, period: int | None
    ) -> dict[str, Any]:
        """What `evaluate` gives, from these rows of each series on. Empty if there are too few."""
        history = max(2, period or 0)
        pairs = zip(series.runs, firsts, strict=True)
        found = (self._misses(run, max(history, first), steps, period) for run, first in pairs)
        if not (misses := list(filter(None, found))):
            return {}
        return {"steps": steps, "period": period, **measures.errors(misses, self._coding.columns)}

    def extent_in(self, series: Series, run: Run) -> Extent:
        """How many of a run's first rows training has learned, and was given."""
        seen = self._coding.seen(run)
        name = run.name if len(self._coding.series) > 1 else next(iter(self._coding.series))
        stretches = self._stretches[name] + self._stretches[None]
        # Dates are whole microseconds, and cannot be compared with times that were plain numbers.
        sort = int if series.times.are_dates else float
        is_timed = bool(series.time) and isinstance(seen.last_time, sort)
        by_values = extent_in(stretches, value_digests(run.values), by_vote=not is_timed)
        if not is_timed:
            return by_values
        by_times = (
            int(np.count_nonzero(run.times <= t)) for t in (seen.learned_time, seen.last_time)
        )
        return Extent(*map(max, by_values, by_times))

    def _extents(self, series: Series, others: Sequence[object]) -> list[Extent]:
        """For each run, how far the training of this model or of any of the others reached."""
        extents = [self.extent_in(series, run) for run in series.runs]
        for other in others:
            if not isinstance(other, SeriesModel):
                raise ElmanError("`beside=` takes other models of series, and nothing else.")
            theirs = (other.extent_in(series, run) for run in series.runs)
            extents = [Extent(*map(max, *pair)) for pair in zip(extents, theirs, strict=True)]
        return extents

    @cached_property
    def _stretches(self) -> Mapping[str | None, list[Stretch]]:
        """By series. Under None are those of series that it no longer has, which may be any."""
        by_name: dict[str | None, list[Stretch]] = defaultdict(list)
        for stretch in self.trained.record.stretches:
            by_name[stretch.name if stretch.name in self._coding.series else None].append(stretch)
        return by_name

    def _read(self, data: object, given: Mapping[str, Any]) -> Series:
        overrides = {name: value for name, value in given.items() if value is not None}
        if "columns" in overrides and as_list(overrides["columns"]) != list(self._coding.columns):
            raise IdleOptionError("columns", "a model, which reads its own columns")
        options = {**self._coding.reading, **overrides, "columns": self._coding.columns}
        series = Series(data, checked(SeriesReadingOptions, options))
        log.info(series.summary)
        return series

    def _forecast(self, series: Series, steps: int) -> dict[str, list[Any]]:
        steps = whole_number("steps", steps, most=_MOST_STEPS)
        runs = series.runs
        ahead = np.concatenate(self._ahead([(r, np.array([len(r.values)])) for r in runs], steps))
        later = (series.following(run, steps) for run in runs)
        names = [run.name for run in runs for _ in range(steps)]
        return {
            **({series.series: names} if series.series else {}),
            series.next_name: [times.shown(time) for times in later for time in times.values],
            **dict(zip(self._coding.columns, ahead.T.tolist(), strict=True)),
        }

    def _ahead(self, origins: Sequence[tuple[Run, Integers]], steps: int) -> Reals:
        """Forecasts as [origin, step, column]. An origin is how many rows of its run are known."""
        coding = self._coding
        window = coding.window
        known = np.concatenate([run_origins for _, run_origins in origins])
        if known.min() < 2:
            raise ElmanError("A forecast needs two rows or more of each series to go on from.")
        recent = np.concatenate([coding.recent(run, run_origins) for run, run_origins in origins])
        timeline = np.pad(recent, [(0, 0), (0, steps), (0, 0)])
        for step in range(steps):
            lengths = np.minimum(known - 1 + step, window)
            is_known = np.arange(window) >= window - lengths[:, None]
            dataset = self._unlabelled(timeline[:, step : step + window][is_known], lengths)
            timeline[:, window + step] = self._mean_prediction(dataset)[np.cumsum(lengths) - 1]
        by_run = np.split(
            timeline[:, window:],
            np.cumsum([len(run_origins) for _, run_origins in origins[:-1]], dtype=int),
        )
        return np.concatenate(
            [coding.values(*each, rows) for each, rows in zip(origins, by_run, strict=True)]
        )

    def _misses(self, run: Run, first: int, steps: int, period: int | None) -> dict[str, Reals]:
        """What each forecaster is off by, from each origin since `first`. Ours has no name."""
        origins = np.arange(first, len(run.values) - steps + 1)
        origins = origins[run.is_observed[origins - 1].all(axis=1)]  # else it shows the future
        if not len(origins := origins[:: len(origins) // _MOST_ORIGINS + 1]):
            return {}
        guesses = measures.baselines(run.values, origins, steps, period, self._coding.differenced)
        truth = np.where(run.is_observed, run.values, np.nan)[origins[:, None] + np.arange(steps)]
        guesses = {"": self._ahead([(run, origins)], steps), **guesses}
        return {name: guess - truth for name, guess in guesses.items()}

    def _labelled(self, data: Any, reading: Mapping[str, Any]) -> tuple[Dataset, dict[str, Any]]:
        return self._steps_of(self._read(data, reading))

    def _show(self, data: Any, reading: Mapping[str, Any]) -> None:
        self._shown_series = self._read(data, reading)
        self._shown = self._first(self._steps_of(self._shown_series)[0])

    def _steps_of(self, series: Series) -> tuple[Dataset, dict[str, Any]]:
        runs = [run for run in series.runs if len(run.values) > 1]
        if not runs:
            raise ElmanError(f"{series.origin} needs two rows or more.")
        rows = list(map(self._coding.rows, runs))
        names = [run.name for run in runs for _ in run.times[1:]]
        return self._unlabelled(np.concatenate(rows), np.array(list(map(len, rows)))), {
            **({series.series: names} if series.series else {}),
            series.time or "step": [series.times.shown(t) for run in runs for t in run.times[1:]],
        }

    def _held_input(self, held: Any, data: Any) -> Reals:
        coding = self._coding
        row = held_vector(held, len(coding.columns))
        if held is None:
            return row
        runs = [] if data is None else self._read(data, {}).runs
        seen = list(map(coding.seen, runs) if len(coding.series) > 1 else coding.series.values())
        if len(seen) != 1:
            raise ElmanError("Each series has its own scale, so `held=` needs `data=` of just one.")
        return seen[0].scaling.apply(row)

    def _export_details(self) -> tuple[dict[str, Reals], dict[str, Any]]:
        coding = self._coding
        scaling = {
            name: {
                "centre": seen.scaling.centre.tolist(),
                "spread": seen.scaling.spread.tolist(),
                "constant": seen.constant,
            }
            for name, seen in coding.series.items()
        }
        layout = {"columns": coding.columns, "differenced": coding.differenced}
        usage = (
            "X is (row - centre) / spread, with the change from the row before in a column that is "
            "differenced, and 0 in one that is constant. The prediction is the next row, likewise."
        )
        return {}, {"usage": usage, **layout, "scaling": scaling}

    def _pack(self) -> Part:
        coding = self._coding
        series = coding.series
        return {
            "columns": coding.columns,
            "differenced": coding.differenced,
            "series": [
                {"name": name, "last_time": s.last_time, "learned_time": s.learned_time}
                for name, s in series.items()
            ],
            "window": coding.window,
            "reading": coding.reading,
        }, {
            "scaling": np.array([seen.scaling.stacked for seen in series.values()]),
            "constant": np.array([seen.constant for seen in series.values()]),
        }

    @classmethod
    def _unpack(cls, trained: Trained, header: Header, arrays: Arrays) -> Self:
        columns = tuple(expect("columns", header["columns"], [str]))
        differenced = tuple(expect("differenced", header["differenced"], [bool]))
        time = int | float | None
        expect("series", header["series"], [{"name": str, "last_time": time, "learned_time": time}])
        reading = checked(RememberedOptions, header["reading"])
        expect(
            "reading",
            reading,
            {"time": str | int | None, "series": str | int | None, "date_format": str | None},
        )
        if not (width := trained.require_task().spec.inputs) == len(columns) == len(differenced):
            raise ValueError("its network does not fit its columns")
        constant = arrays.get("constant", np.zeros((len(header["series"]), width), bool))
        kept = zip(header["series"], arrays["scaling"], constant.reshape(-1, width), strict=True)
        series = {
            as_label(record["name"]): Seen(
                Scaling.unstack(scaling, width),
                tuple(map(bool, is_constant)),
                record["last_time"],
                record["learned_time"],
            )
            for record, scaling, is_constant in kept
        }
        if not series:
            raise ValueError("it has no series")
        window = whole_number("Its window", header["window"], least=2, most=MAX_WINDOW)
        coding = Coding(dict(header["reading"]), columns, differenced, series, window)
        return cls(trained, coding)


def changes(values: Reals, differenced: tuple[bool, ...]) -> Reals:
    """What the network sees of each row but the first: a column's value, or its change."""
    return np.where(differenced, np.diff(values, axis=0), values[1:])
