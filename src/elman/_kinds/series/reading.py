"""Numeric series from a table: its time, its series and its gaps."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._common.errors import ElmanError, warn
from elman._common.options import refuse_idle
from elman._kinds.series import SeriesReadingOptions
from elman._kinds.series.calendar import OFF, Calendar
from elman._kinds.series.layout import Layout
from elman._kinds.series.times import DAY, Times, is_date
from elman._tables.grid import is_tabular
from elman._tables.options import TableOptions
from elman._tables.table import Table, as_label

_MOST_NAMED = 5
_MOST_ABSENT = 10  # times as many steps as there are rows
_BY_ROWS = ' To take each row as a step, in the order of their times, give `calendar="rows"`.'


@dataclass(frozen=True)
class Run:
    """One series, oldest first, with no step left out."""

    name: str
    values: Reals  # [step, column]
    times: NDArray[Any]
    is_observed: NDArray[np.bool_]  # False where a value was interpolated


class Series:
    def __init__(self, source: object, options: SeriesReadingOptions) -> None:
        table, time = Table(_as_table(source), options, of_numbers=True), options["time"]
        refuse_idle(TableOptions, options, table.options, table.origin)
        layout, naming_option = Layout(table), options["series"]
        if time == "columns" and time not in table.headings:
            layout, time, naming_option = layout.by_columns(options), "time", "series"
        self._layout, self._rows, self._table = layout, layout.rows, layout.table
        table, self.origin, timing = layout.table, table.origin, layout.time_columns(time)
        self.time = table.name(timing[0]) if len(timing) == 1 else "date" if timing else None
        self.times = layout.times(timing, options["date_format"])
        if isinstance(source, str | os.PathLike):
            self.times = self.times.as_text()
        if time == "none":
            self._warn_if_newest_first()
        naming = self._naming_column(naming_option, timing)
        self.series = None if naming is None else table.name(naming)
        numeric = layout.value_columns(options["columns"], {*timing, naming}, self.times)
        self.columns = list(map(table.name, numeric))
        values = np.column_stack([table.numbers(column, self._rows) for column in numeric])

        self._is_by_rows = options["calendar"] == "rows"
        groups = self._groups(naming)
        self.calendar = Calendar(1)  # where rows are steps
        if timing and not self._is_by_rows:
            self.calendar = Calendar.of(self.times, [self.times.values[g] for g in groups.values()])
        self._faults = [
            f"{table.label(column)} is missing on {table.unit} "
            + _some([self._rows[row][0] for row in np.flatnonzero(np.isnan(found))])
            for column, found in zip(numeric, values.T, strict=True)
            if np.isnan(found).any()
        ]
        self.runs = [self._run(name, rows, values[rows]) for name, rows in groups.items()]
        if self._faults and options["missing"] != "interpolate":
            raise ElmanError(
                f"{table.origin} has gaps: {'; '.join(self._faults[:20])}. Fill them, or give "
                '`missing="interpolate"`.'
                + _BY_ROWS
                * ("is absent" in self._faults[-1] and bool(timing))
            )
        self._unused = [n for n in table.used if n not in (*timing, naming, *numeric)]

    def following(self, run: Run, steps: int) -> Times:
        """The next times after a run. Without a calendar nobody knows them, so they are counted."""
        if self._is_by_rows:
            return Times(len(run.values) + np.arange(1.0, steps + 1))
        later = [self.calendar.after(run.times[-1], n + 1) for n in range(steps)]
        return replace(self.times, values=np.array(later))

    def axis(self, run: Run) -> NDArray[Any]:
        """A run's own times, of the same sort as those that `following` gives."""
        return 1.0 + np.arange(len(run.times)) if self._is_by_rows else run.times

    @property
    def next_name(self) -> str:
        """The heading of the times that `following` gives."""
        return "step" if self._is_by_rows or not self.time else self.time

    @property
    def summary(self) -> str:
        table, first = self._table, self.runs[0]
        span = " to ".join(str(self.times.shown(first.times[end])) for end in (0, -1))
        phrases = [
            f"Read {len(self._rows):,} rows of {', '.join(self.columns[:12])} from {self.origin}",
            f"time is `{self.time}`, {span}" if self.time else "each row is a step",
            *([f"`{self.series}` names {len(self.runs):,} series"] if self.series else []),
            *([f"left out {table.labels(self._unused)}"] if self._unused else []),
            *table.changes.phrases(),
            *(f"interpolated where {fault}" for fault in self._faults[:20]),
        ]
        return "; ".join(phrases) + "."

    def _warn_if_newest_first(self) -> None:
        layout = self._layout
        for column in (n for n in self._table.used if is_date(self._rows[0][1][n])):
            with suppress(ElmanError):
                times = layout.times([column], None).values
                if times[-1] < times[0]:
                    warn(
                        f"{self._table.label(column)} of {self.origin} runs backward, so "
                        f'`time="none"` forecasts the past. Leave that out.{_BY_ROWS}'
                    )

    def _naming_column(self, wanted: object, timing: list[int]) -> int | None:
        if wanted is not None:
            return self._layout.find(wanted)
        if len(np.unique(self.times.values)) == len(self._rows):
            return None
        texts = [n for n in self._table.used if n not in timing and not self._layout.is_numeric(n)]
        return texts[0] if len(texts) == 1 else None

    def _groups(self, naming: int | None) -> dict[str, NDArray[np.int64]]:
        """Each series' rows, oldest first."""
        listed = defaultdict(list)
        for row, (_, cells) in enumerate(self._rows):
            listed["" if naming is None else as_label(cells[naming])].append(row)
        groups = {}
        for name, rows in listed.items():
            times = self.times.values[rows]
            if (backward := np.flatnonzero(np.diff(times) < 0)).size:
                number = self._rows[rows[backward[0] + 1]][0]
                self._table.changes.note("sorted by time, which runs backward", number)
            in_file = np.array(rows[::-1] if times[0] > times[-1] else rows)
            groups[name] = in_file[np.argsort(self.times.values[in_file], kind="stable")]
            self._check_repeats(groups[name])
        return groups

    def _check_repeats(self, rows: NDArray[np.int64]) -> None:
        times = self.times.values[rows]
        if not (repeats := np.flatnonzero(np.diff(times) == 0)).size:
            return
        first, second = sorted(rows[repeats[0] : repeats[0] + 2])
        other = f"{self._table.unit} {self._rows[first][0]}"
        same = f"{self._layout.place(second)} has the same time as {other}."
        # The clock goes back an hour in the night, once a year.
        is_hourly = self.times.are_dates and np.ptp(times % DAY) and len(repeats) < len(rows) / 10
        if not (is_hourly and ((times[repeats] + DAY // 24) % DAY <= DAY // 6).all()):
            raise ElmanError(f"{same} If there are several series, give `series=`.")
        if not self._is_by_rows:
            raise ElmanError(f"{same} The clock may have gone back from summer time.{_BY_ROWS}")

    def _run(self, name: str, rows: NDArray[np.int64], values: Reals) -> Run:
        times, where = self.times.values[rows], f" from `{name}`" if self.series else ""
        steps = np.arange(len(rows)) if self._is_by_rows else self.calendar.steps(times)
        if (is_off := steps == OFF).any() or steps[-1] > _MOST_ABSENT * len(rows):
            at = is_off.argmax() if is_off.any() else 1 + np.diff(steps).argmax()
            raise ElmanError(
                f"{self._layout.place(rows[at])} is out of step with the other times: "
                f"{self.times.shown(times[at])} fits no calendar with them. Correct it.{_BY_ROWS}"
            )
        all_steps = np.arange(steps[-1] + 1)
        every = np.zeros(len(all_steps), times.dtype)
        filled = np.full((len(all_steps), values.shape[1]), np.nan)
        every[steps], filled[steps] = times, values
        if (absent := np.setdiff1d(all_steps, steps)).size:
            for step, before in zip(absent, np.searchsorted(steps, absent) - 1, strict=True):
                every[step] = self.calendar.after(times[before], int(step - steps[before]))
            shown = _some([self.times.shown(time) for time in every[absent]])
            self._faults.append(f"{'' if self.time else 'step '}{shown} is absent{where}")
        is_observed = ~np.isnan(filled)
        for label, column, known in zip(self.columns, filled.T, is_observed.T, strict=True):
            if not known.any():
                raise ElmanError(f"`{label}` has no value at all{where} in {self.origin}.")
            column[:] = np.interp(all_steps, all_steps[known], column[known])
        return Run(name, filled, every, is_observed)


def _as_table(source: Any) -> object:
    """The source as a table: an index of dates becomes a column, and bare numbers get headings."""
    if not isinstance(source, pd.DataFrame | pd.Series | dict) and is_tabular(source):
        return source
    try:
        frame = pd.DataFrame(source)
    except (TypeError, ValueError) as error:
        raise ElmanError(f"Series come as a path, a DataFrame or an array: {error}") from None
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = [f"value_{n + 1}" for n in frame] if frame.shape[1] > 1 else ["value"]
    is_dated = isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex)
    return frame.rename_axis(str(frame.index.name or "date")) if is_dated else frame


def _some(items: Sequence[object]) -> str:
    more = len(items) - _MOST_NAMED
    return ", ".join(map(str, items[:_MOST_NAMED])) + (f" and {more:,} more" if more > 0 else "")
