"""Which columns of a table hold the time, the series' names and the values.

A heading is only a hint. What counts is a column's shape: it has dates, or it counts steadily.
"""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from elman._common.arrays import Reals
from elman._common.checks import as_list
from elman._common.errors import ElmanError, warn
from elman._common.options import split_names
from elman._kinds.series import SeriesReadingOptions
from elman._kinds.series.times import YEAR, is_date
from elman._tables.headings import is_among
from elman._tables.numbers import any_number, are_years, is_missing, is_steady
from elman._tables.table import Table

_TIME = "time t date datetime timestamp ds day week month quarter year period step"
_PARTS = ("year yr", "quarter", "month mo", "day dy", "hour hr", "minute")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?( [AP]M)?")
_AROUND_A_YEAR = re.compile(r"^[A-Z]+(?=\d{4}$)| \[.*")  # X1990, and 1990 [YR1990]
_MOST_COLUMNS = 1_000
_JUDGED_ROWS = 2_000


class Layout:
    """`timing` has the columns that give the time, from its largest part to its smallest."""

    def __init__(self, table: Table, options: SeriesReadingOptions) -> None:
        self.table = table
        self.rows = list(table)
        if not (self.rows and any(map(table.is_numeric, table.used))):
            raise ElmanError(f"No column of numbers in {table.origin}.")
        time = options["time"]
        self._wanted = as_list(options["columns"] or [])
        if self._has_times_across(time):
            self._turn(options["series"])
            self.naming: int | None = 0
            time = "time"
        else:
            self.naming = None if options["series"] is None else table.find(options["series"])
        self._chosen = list(dict.fromkeys(map(table.find, self._wanted)))
        if time is None:
            self.timing = self._time_columns()
        else:
            is_list = isinstance(time, str) and time not in table.headings
            names = split_names(str(time)) if is_list else as_list(time)
            self.timing = [] if time == "none" else list(map(table.find, names))

    def cells(self, column: int) -> list[Any]:
        return [cells[column] for _, cells in self.rows]

    @cached_property
    def labels(self) -> list[int]:
        """The columns of text, any of which might name the series."""
        texts = (n for n in self.table.used if self.table.kinds[n] in ("text", "phones"))
        return [n for n in texts if not is_date(self.rows[0][1][n])]

    def value_columns(self) -> list[int]:
        """Unless they are named, the columns of numbers. A warning says why another is not."""
        table = self.table
        taken = {*self.timing, self.naming}
        if not (columns := self._chosen):
            row_names = [n for n in table.used[:1] if table.has_header and not table.headings[n]]
            free = [n for n in table.used if n not in {*taken, *row_names}]
            counters = list(filter(self._counts, free))
            columns = [n for n in free if table.is_numeric(n) and n not in counters]
            if not any(len(set(self.cells(n))) > 1 for n in columns):
                columns = sorted(columns + counters[-1:])  # the only thing to forecast is a line
            if flaws := [self._flaw(n) for n in free if n not in columns]:
                advice = "To choose the columns, give `columns=`."
                warn(f"{table.origin}: left out {'; '.join(flaws[:10])}. {advice}")
        if not 0 < len(columns) <= _MOST_COLUMNS or taken.intersection(columns):
            raise ElmanError(
                f"{table.origin} needs 1 to {_MOST_COLUMNS:,} columns of numbers, beside any that "
                "give the time or name the series. Name them with `columns=`."
            )
        return [table.find(table.name(n)) for n in columns]  # which refuses two of one name

    def _flaw(self, column: int) -> str:
        label = self.table.label(column)
        if self.table.is_numeric(column):
            return f"{label}, which counts steadily, as a time or an index does"
        if is_date(self.rows[0][1][column]) and not self.timing:
            return (
                f"{label}, which has dates. If its newest is first, that forecasts the past: give "
                '`calendar="rows"` in place of `time=`'
            )
        text = next((cell for cell in self.cells(column) if any_number(cell) is None), "")
        return f"{label}, which " + (f"holds text such as `{text!s:.20}`" if text else "is empty")

    def _time_columns(self) -> list[int]:
        table = self.table
        first = self.rows[0][1]
        free = [n for n in table.used if n not in (*self._chosen, self.naming)]
        dated = [n for n in free if is_date(first[n])]
        headed = {part: n for part in _PARTS for n in free if is_among(table.headings[n], part)}
        year, quarter, *finer = map(headed.get, _PARTS)
        if not dated and year is not None and (quarter, finer[0]) != (None, None):
            return [year, *([n for n in finer if n is not None] or [quarter or 0])]
        clocks = [n for n in free if _CLOCK.fullmatch(str(first[n]).strip())]
        clocks = clocks or [n for n in finer[2:] if n is not None]
        if len(dated) == 1 and clocks and len(set(self.cells(dated[0]))) < len(self.rows):
            return [*dated, *clocks[: 1 + table.is_numeric(clocks[0])]]
        if len(found := dated or self._without_dates(free)) > 1:
            raise ElmanError(
                f"Cannot tell which column of {table.origin} is time: {table.labels(found)}. "
                "Choose one with `time=`, or several with commas between them."
            )
        return found

    def _without_dates(self, free: list[int]) -> list[int]:
        """The columns that may be the time, where none has dates."""
        table = self.table
        numeric = list(filter(table.is_numeric, free))
        counters = list(filter(self._counts, numeric)) if numeric[1:] or self._chosen else []
        years = [n for n in counters if are_years(self._numbers(n))]
        falling = [n for n in counters if np.median(np.diff(pd.unique(self._numbers(n)))) < 0]
        if named := [n for n in free if is_among(table.headings[n], _TIME)]:
            return sorted({*named, *set(years).intersection(falling)})
        # Such as FY2020 or 2020-W05, for which a format is asked.
        worded = [n for n in self.labels if len(set(filter(YEAR.search, self._texts(n)))) > 2]
        if found := years or [n for n in worded if n in free] or {*counters} & {*numeric[:1]}:
            if (column := min(found)) in falling and column not in years:
                raise ElmanError(
                    f"{table.label(column)} of {table.origin} counts down. If the newest row is "
                    f'first, give `time="{table.name(column)}"`. If not, give `time="none"`.'
                )
            return [column]
        if not table.is_numeric(table.used[0]) and len(table.used) > max(12, len(self.rows)):
            raise self._either_way("none")
        return []

    def _counts(self, column: int) -> bool:
        """Whether a column counts steadily up or down, in the whole table or in each series."""
        if not self.table.is_numeric(column):
            return False
        values = self._numbers(column)
        signs = are_years(values) + is_steady(pd.unique(values))
        if signs != 1:
            return signs == 2  # years may be repeated, for series that have no names
        naming = self.labels[:1] if self.naming is None else [self.naming]
        rows = {tuple(map(str, cells)) for _, cells in self.rows[:_JUDGED_ROWS]}
        return len({tuple(row[n] for n in (column, *naming)) for row in rows}) == len(rows)

    def _texts(self, column: int) -> list[str]:
        return [str(cells[column]) for _, cells in self.rows[:_JUDGED_ROWS]]

    def _numbers(self, column: int) -> Reals:
        values = np.array(list(map(any_number, self._texts(column))), float)
        return np.extract(np.isfinite(values), values)

    @cached_property
    def _times_across(self) -> dict[int, str]:
        """The headings that are times, by column."""
        texts = {n: _AROUND_A_YEAR.sub("", self.table.headings[n]) for n in self.table.used}
        numbered = {n: text for n, text in texts.items() if text.isdecimal()}
        if is_steady(np.array(list(numbered.values()), float)):
            return numbered
        return {n: text for n, text in texts.items() if is_date(text)}

    def _has_times_across(self, time: object) -> bool:
        table = self.table
        if time is not None or any(str(name) in table.headings for name in self._wanted):
            return time == "columns" and time not in table.headings
        across = self._times_across
        if len(across) < 3 or not YEAR.search(next(iter(across.values()))):
            return False
        for column in (n for n in table.used if n not in across):
            if is_date(self.rows[0][1][column]) or is_among(table.headings[column], _TIME):
                raise self._either_way(table.name(column))
        return True

    def _either_way(self, time: str) -> ElmanError:
        return ElmanError(
            f"{self.table.origin} seems to have a series in each row. If so, give "
            f'`time="columns"`. If each row is a step, give `time="{time}"`.'
        )

    def _turn(self, series: object) -> None:
        """Gives each value a row, where the table has a row for each series."""
        table = self.table
        steps = [n for n in table.used[1:] if table.is_numeric(n) or table.kinds[n] == "empty"]
        times = self._times_across or {n: str(step) for step, n in enumerate(steps, 1)}
        others = [n for n in table.used if n not in times]
        is_named = series is not None and (series != "series" or series in table.headings)
        naming = [table.find(series)] if is_named else self._telling_apart(others)
        if unused := [n for n in others if n not in naming]:
            table.changes.note(f"left out {table.labels(unused)}", self.rows[0][0])
        table.changes.note("read the columns as times, and a series", self.rows[0][0])
        self.rows = [
            (number, [" ".join(str(cells[n]) for n in naming) or number, time, cells[column]])
            for number, cells in self.rows
            for column, time in times.items()
            if not is_missing(table.bare(cells[column]))
        ]
        table.headings = [table.name(naming[0]) if is_named else "series", "time", "value"]
        table.kinds = ["text", "text", "number"]

    def _telling_apart(self, columns: list[int]) -> list[int]:
        """The first of these that has another cell in every row, or else all that vary."""
        counts = {n: len(set(self.cells(n))) for n in columns if n in self.labels or n == 0}
        distinct = [n for n in counts if counts[n] == len(self.rows)]
        distinct.sort(key=self.table.is_numeric)
        return distinct[:1] or [n for n in counts if counts[n] > 1]
