"""Numeric series from a table: its time, its series and its gaps."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from elman._common.arrays import Integers, Reals
from elman._common.errors import ElmanError
from elman._common.options import refuse_idle
from elman._kinds.series import SeriesReadingOptions
from elman._kinds.series.calendar import OFF, Calendar
from elman._kinds.series.layout import Layout
from elman._kinds.series.times import BY_ROWS, DAY, Times, is_date, read_times
from elman._tables.grid import is_tabular
from elman._tables.numbers import are_years
from elman._tables.options import TableOptions
from elman._tables.table import Table, as_label

_MOST_NAMED = 5
_MOST_ABSENT = 10  # times as many steps as there are rows
_UNSPOKEN = re.compile(r"[\s._,'’\u0300-\u036f]|\b-\b")  # of a name


@dataclass(frozen=True)
class Run:
    """One series, oldest first, with no step left out."""

    name: str
    values: Reals  # [step, column]
    times: NDArray[Any]
    is_observed: NDArray[np.bool_]  # False where a value was interpolated


class Series:
    def __init__(self, source: object, options: SeriesReadingOptions) -> None:
        self._table = table = Table(_as_table(source), options, of_numbers=True)
        refuse_idle(TableOptions, options, table.options, table.origin)
        layout = Layout(table, options)
        timing = layout.timing
        self._rows = layout.rows
        self._is_by_rows = options["calendar"] == "rows"
        self.origin = table.origin
        self.time = table.name(timing[0]) if len(timing) == 1 else "date" if timing else None
        self.times = read_times(table, self._rows, timing, options)
        if isinstance(source, str | os.PathLike):
            self.times = self.times.as_text()
        if layout.naming is None:
            layout.naming = self._naming_column(layout)
        self.series = None if layout.naming is None else table.name(layout.naming)
        numeric = layout.value_columns()
        self.columns = list(map(table.name, numeric))
        self._unused = [n for n in table.used if n not in (*timing, layout.naming, *numeric)]
        values = np.column_stack([table.numbers(column, self._rows) for column in numeric])

        groups = {name: self._in_order(rows, values) for name, rows in self._groups(layout).items()}
        self._count = sum(map(len, groups.values()))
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
            otherwise = BY_ROWS if timing and "is absent" in self._faults[-1] else ""
            raise ElmanError(
                f"{table.origin} has gaps: {'; '.join(self._faults[:20])}. Fill them, or give "
                f'`missing="interpolate"`.{otherwise}'
            )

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
            f"Read {self._count:,} rows of {', '.join(self.columns[:12])} from {self.origin}",
            f"time is `{self.time}`, {span}" if self.time else "each row is a step",
            *([f"`{self.series}` names {len(self.runs):,} series"] if self.series else []),
            *([f"left out {table.labels(self._unused)}"] if self._unused else []),
            *table.changes.phrases(),
            *(f"interpolated where {fault}" for fault in self._faults[:20]),
        ]
        return "; ".join(phrases) + "."

    def _place(self, row: int) -> str:
        return self._table.place(self._rows[row][0])

    def _naming_column(self, layout: Layout) -> int | None:
        """The column of text that best tells apart the rows of one time, if times repeat."""
        times = self.times.values.tolist()
        pairs = {n: len(set(zip(times, layout.cells(n), strict=True))) for n in layout.labels}
        best = max(pairs, key=pairs.__getitem__, default=None)
        return best if best is not None and pairs[best] > len(set(times)) else None

    def _groups(self, layout: Layout) -> dict[str, list[int]]:
        """Each series' rows. Two spellings of a name are one series, unless they share a time."""
        groups = defaultdict(list)
        for row, (_, cells) in enumerate(self._rows):
            groups["" if layout.naming is None else as_label(cells[layout.naming])].append(row)
        times = self.times.values
        spellings: dict[str, str] = {}
        for name in list(groups) if self.time else ():
            first = spellings.setdefault(_UNSPOKEN.sub("", normalize("NFD", name)).casefold(), name)
            if not np.intersect1d(times[groups[first]], times[groups[name]]).size:
                warning = f"`{name}` is read as `{first}`. If it is another series, rename it."
                number = self._rows[groups[name][0]][0]
                self._table.changes.note(f"read `{name}` as `{first}`", number, warning)
                groups[first] = sorted(groups[first] + groups.pop(name))
        return groups

    def _in_order(self, listed: list[int], values: Reals) -> Integers:
        """A series' rows, oldest first, and without any that only repeats another."""
        changes = self._table.changes
        times = self.times.values
        if (backward := np.flatnonzero(np.diff(times[listed]) < 0)).size:
            changes.note(
                "sorted by time, which runs backward", self._rows[listed[backward[0] + 1]][0]
            )
        rows = np.array(listed[::-1] if times[listed[0]] > times[listed[-1]] else listed)
        rows = rows[np.argsort(times[rows], kind="stable")]
        if np.diff(times[rows]).all():
            return rows
        is_copy = pd.DataFrame(values[rows]).assign(time=times[rows]).duplicated().to_numpy()
        for row in rows[is_copy]:
            changes.note("dropped a repeated row", self._rows[row][0])
        self._check_repeats(rows[~is_copy])
        return np.asarray(rows[~is_copy])

    def _check_repeats(self, rows: Integers) -> None:
        times = self.times.values[rows]
        if not (repeats := np.flatnonzero(np.diff(times) == 0)).size:
            return
        first, second = sorted(rows[repeats[0] : repeats[0] + 2])
        same = (
            f"{self._place(second)} has the same time as {self._table.unit} {self._rows[first][0]}."
        )
        # The clock goes back an hour in the night, once a year.
        is_hourly = self.times.are_dates and np.ptp(times % DAY) and len(repeats) < len(rows) / 10
        if not (is_hourly and ((times[repeats] + DAY // 24) % DAY <= DAY // 6).all()):
            raise ElmanError(
                f"{same} Correct it. If there are several series, give `series=`. If the time is "
                "in several columns, name them all in `time=`."
            )
        if not self._is_by_rows:
            raise ElmanError(f"{same} The clock may have gone back from summer time.{BY_ROWS}")

    def _run(self, name: str, rows: Integers, values: Reals) -> Run:
        times, where = self.times.values[rows], f" from `{name}`" if self.series else ""
        steps = np.arange(len(rows)) if self._is_by_rows else self.calendar.steps(times)
        if (is_off := steps == OFF).any() or steps[-1] > _MOST_ABSENT * len(rows):
            at = is_off.argmax() if is_off.any() else 1 + np.diff(steps).argmax()
            raise ElmanError(
                f"{self._place(rows[at])} is out of step with the other times: "
                f"{self.times.shown(times[at])} fits no calendar with them. Correct it.{BY_ROWS}"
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
    levels = [frame.index.get_level_values(n) for n in range(frame.index.nlevels) if len(frame)]
    return frame.rename_axis([_heading_for(level) for level in levels]) if levels else frame


def _heading_for(index: "pd.Index[Any]") -> object:
    """None for an index that only numbers the rows. It is not read."""
    if index.name is not None or is_date(index[0]):
        return "date" if index.name is None else index.name
    is_falling = index.dtype.kind in "iu" and index.is_monotonic_decreasing
    return "year" if is_falling and are_years(index.to_numpy(float)) else None


def _some(items: Sequence[object]) -> str:
    more = len(items) - _MOST_NAMED
    return ", ".join(map(str, items[:_MOST_NAMED])) + (f" and {more:,} more" if more > 0 else "")
