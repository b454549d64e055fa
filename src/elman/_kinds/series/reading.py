"""Numeric series from a table: its time, its series and its gaps."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._common.checks import as_list
from elman._common.errors import ElmanError
from elman._common.options import warn_unused
from elman._kinds.series import SeriesReadingOptions
from elman._kinds.series.calendar import Calendar, Times, is_date, read_times
from elman._tables.grid import is_tabular
from elman._tables.headings import is_among
from elman._tables.options import TableOptions
from elman._tables.table import Table

_TIME = "time t date datetime timestamp ds day week month quarter year period step"
_MOST_NAMED = 5
_MOST_ABSENT = 10  # times as many steps as there are rows
_MOST_COLUMNS = 1_000


@dataclass(frozen=True)
class Run:
    """One series, oldest first, with no step left out."""

    name: str
    values: Reals  # [step, column]
    times: NDArray[Any]
    is_observed: NDArray[np.bool_]  # False where a value was interpolated


class Series:
    def __init__(self, source: object, options: SeriesReadingOptions) -> None:
        self._table = table = Table(_as_table(source), options)
        self.origin, self._rows = table.origin, list(table)
        warn_unused(TableOptions, options, table.options, table.origin)
        if not any(kind in ("number", "index") for kind in table.kinds):
            raise ElmanError(f"No column of numbers in {table.origin}.")
        timing = self._time_columns(options["time"])
        self.time = self._table.name(timing[0]) if len(timing) == 1 else "date" if timing else None
        self.times = self._times(timing, options["date_format"])
        if isinstance(source, str | os.PathLike):
            self.times = self.times.as_text()
        naming = self._naming_column(options["series"], timing)
        self.series = None if naming is None else self._table.name(naming)
        numeric = self._value_columns(options["columns"], {*timing, naming})
        self.columns = list(map(self._table.name, numeric))
        values = np.column_stack([table.numbers(column, self._rows) for column in numeric])

        groups = self._groups(naming)
        self.calendar = Calendar.of(self.times, [self.times.values[g] for g in groups.values()])
        if not timing:  # rows are steps, so a blank line is a gap
            self.calendar = Calendar("number", 1)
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
            )
        self._unused = [n for n in table.used if n not in (*timing, naming, *numeric)]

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

    def _find(self, wanted: object) -> int:
        """A column by its heading or number, or by the name that it was given for want of one."""
        unheaded = {self._table.name(n): n for n in self._table.used if not self._table.headings[n]}
        return unheaded[str(wanted)] if str(wanted) in unheaded else self._table.find(wanted)

    def _cells(self, column: int) -> list[Any]:
        return [cells[column] for _, cells in self._rows]

    def _time_columns(self, wanted: object) -> list[int]:
        """The columns that give the time: one, none, or a year's and a month's or quarter's."""
        table = self._table
        if wanted is not None:
            return [] if wanted == "none" else [self._find(wanted)]
        dated = [n for n in table.used if is_date(self._rows[0][1][n])]
        named = [n for n in table.used if is_among(table.headings[n], _TIME)]
        headings = {table.headings[n].lower(): n for n in named}
        if not dated and set(headings) in ({"year", "month"}, {"year", "quarter"}):
            return [headings.pop("year"), *headings.values()]
        counting = [n for n in table.used[:1] if table.kinds[n] == "index" and table.used[1:]]
        found = dated or named or counting
        if len(found) > 1:
            raise ElmanError(
                f"Cannot tell which column of {self.origin} is time: {table.labels(found)}. "
                "Choose one with `time=`."
            )
        return found

    def _times(self, columns: list[int], spelling: str | None) -> Times:
        if not columns:
            if spelling:
                raise ElmanError(
                    f"`date_format=` needs a column of {self.origin}. Name it with `time=`."
                )
            return Times(np.array([number - self._rows[0][0] + 1.0 for number, _ in self._rows]))
        cells = self._cells(columns[0])
        if columns[1:]:
            mark = "Q" if self._table.headings[columns[1]].lower() == "quarter" else "-"
            whole = [
                [str(c).removesuffix(".0").lstrip("Qq") for c in self._cells(n)] for n in columns
            ]
            cells = [f"{year}{mark}{part}" for year, part in zip(*whole, strict=True)]
        label = self._table.label(columns[0])
        return read_times(cells, lambda row: f"{self._place(row)}, {label}", spelling)

    def _place(self, row: int) -> str:
        return self._table.place(self._rows[row][0])

    def _naming_column(self, wanted: object, timing: list[int]) -> int | None:
        if wanted is not None:
            return self._find(wanted)
        if len(np.unique(self.times.values)) == len(self._rows):
            return None
        texts = [n for n in self._table.used if n not in timing and not self._is_numeric(n)]
        return texts[0] if len(texts) == 1 else None

    def _is_numeric(self, column: int) -> bool:
        return self._table.kinds[column] in ("number", "index")

    def _value_columns(self, wanted: Any, taken: set[int | None]) -> list[int]:
        table = self._table
        if wanted:
            columns = list(dict.fromkeys(map(self._find, as_list(wanted))))
        else:
            row_names = [n for n in table.used[:1] if table.has_header and not table.headings[n]]
            columns = [
                n for n in table.used if n not in {*taken, *row_names} and self._is_numeric(n)
            ]
        if not 0 < len(columns) <= _MOST_COLUMNS or taken.intersection(columns):
            raise ElmanError(
                f"{self.origin} needs 1 to {_MOST_COLUMNS:,} columns of numbers, beside any that "
                "give the time or name the series. Name them with `columns=`."
            )
        for column in columns:
            self._find(self._table.name(column))  # two of one name could not be told apart later
        return columns

    def _groups(self, naming: int | None) -> dict[str, NDArray[np.int64]]:
        """Each series' rows, oldest first."""
        listed = defaultdict(list)
        for row, (_, cells) in enumerate(self._rows):
            listed["" if naming is None else str(cells[naming]).strip()].append(row)
        groups = {}
        for name, rows in listed.items():
            times = self.times.values[rows]
            groups[name] = order = np.array(rows)[np.argsort(times, kind="stable")]
            if (order != rows).any():
                self._table.changes.note(
                    "sorted by time, which runs backward", self._backward(rows)
                )
            if (repeats := np.flatnonzero(np.diff(np.sort(times)) == 0)).size:
                first, second = order[repeats[0] : repeats[0] + 2]
                raise ElmanError(
                    f"{self._place(second)} has the same time as {self._table.unit} "
                    f"{self._rows[first][0]}. If there are several series, give `series=`."
                )
        return groups

    def _backward(self, rows: list[int]) -> int:
        return self._rows[rows[int(np.argmax(np.diff(self.times.values[rows]) < 0)) + 1]][0]

    def _run(self, name: str, rows: NDArray[np.int64], values: Reals) -> Run:
        times, where = self.times.values[rows], f" from `{name}`" if self.series else ""
        # Distances are rounded one by one, so that times such as 1990.083 do not drift.
        distances = np.diff(self.calendar.steps(times))
        whole = np.rint(distances).astype(np.int64)
        is_uneven = (np.abs(distances - whole) > 0.15) | (whole < 1)
        if is_uneven.any() or whole.sum() > _MOST_ABSENT * len(rows):
            row = rows[1 + (is_uneven if is_uneven.any() else whole).argmax()]
            raise ElmanError(
                f"{self._place(row)} is out of step with the other times. A series needs even "
                'steps: correct it, or give `time="none"` to take each row as a step.'
            )
        steps = np.append(0, np.cumsum(whole))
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
