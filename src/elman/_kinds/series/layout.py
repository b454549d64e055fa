"""Which rows and columns of a table hold what: the time, the series' names and the values."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from elman._common.checks import as_list
from elman._common.errors import ElmanError, warn
from elman._common.options import split_names
from elman._kinds.series import SeriesReadingOptions
from elman._kinds.series.times import Times, is_date, read_times
from elman._tables.headings import is_among
from elman._tables.numbers import as_number, is_missing
from elman._tables.table import Table

_TIME = "time t date datetime timestamp ds day week month quarter year period step"
# Each part of a time, with its headings and what is written before it.
_PARTS = {
    "year yr": "",
    "quarter": "Q",
    "month mo": "-",
    "day dy": "-",
    "hour hr": " ",
    "minute": ":",
}
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?( [AP]M)?")
_MOST_COLUMNS = 1_000


class Layout:
    def __init__(self, table: Table) -> None:
        self.table, self.rows = table, list(table)
        while self.rows and self._is_text(self.rows[0][1]) and len(self.rows) > 3:
            number, cells = self.rows.pop(0)
            if not any(cells[1:]):  # as yfinance names the column of dates
                table.headings[0] = str(cells[0])
            warning = f"`{cells[0]!s:.40}` is skipped, as a further row of headings."
            warning += " To name the columns otherwise, give `skip=` and `header=`."
            table.changes.note("skipped further headings", number, warning)
        while self.rows and self._is_text(self.rows[-1][1]) and table.reading["footer"] is None:
            number, cells = self.rows.pop()
            warning = (
                f"`{cells[0]!s:.40}` is skipped as a closing note. To keep it, give `footer=0`."
            )
            table.changes.note("skipped a closing note", number, warning)
        if not (self.rows and any(map(self.is_numeric, table.used))):
            raise ElmanError(f"No column of numbers in {table.origin}.")

    def place(self, row: int) -> str:
        return self.table.place(self.rows[row][0])

    def cells(self, column: int) -> list[Any]:
        return [cells[column] for _, cells in self.rows]

    def is_numeric(self, column: int) -> bool:
        return self.table.kinds[column] in ("number", "index")

    def find(self, wanted: object) -> int:
        """A column by its heading or number, or by the name that it was given for want of one."""
        unheaded = {self.table.name(n): n for n in self.table.used if not self.table.headings[n]}
        return unheaded[str(wanted)] if str(wanted) in unheaded else self.table.find(wanted)

    def time_columns(self, wanted: object) -> list[int]:
        """The columns that give the time, from the largest part to the smallest."""
        table, first = self.table, self.rows[0][1]
        if wanted is not None:
            is_list = wanted not in table.headings and isinstance(wanted, str)
            names = split_names(str(wanted)) if is_list else as_list(wanted)
            return [] if wanted == "none" else list(map(self.find, names))
        dated = [n for n in table.used if is_date(first[n])]
        headed = {
            part: n for part in _PARTS for n in table.used if is_among(table.headings[n], part)
        }
        year, quarter, *finer = (headed.get(part) for part in _PARTS)
        if not dated and year is not None and (quarter, finer[0]) != (None, None):
            return [year, *([n for n in finer if n is not None] or [quarter or 0])]
        clocks = [n for n in table.used if _CLOCK.fullmatch(str(first[n]).strip())]
        clocks = clocks or [n for n in finer[2:] if n is not None]
        if len(dated) == 1 and clocks and len(set(self.cells(dated[0]))) < len(self.rows):
            return [*dated, *clocks[: 1 + self.is_numeric(clocks[0])]]
        named = [n for n in table.used if is_among(table.headings[n], _TIME)]
        counting = [n for n in table.used[:1] if table.kinds[n] == "index" and table.used[1:]]
        if len(found := dated or named or counting) > 1:
            raise ElmanError(
                f"Cannot tell which column of {table.origin} is time: {table.labels(found)}. "
                "Choose one with `time=`, or several with commas between them."
            )
        if (
            not found
            and not self.is_numeric(table.used[0])
            and len(table.used) > max(12, len(self.rows))
        ):
            raise ElmanError(
                f"{table.origin} seems to have a series in each row. If so, give "
                '`time="columns"`. If each row is a step, give `time="none"`.'
            )
        return found

    def times(self, columns: Sequence[int], spelling: str | None) -> Times:
        if not columns:
            if spelling:
                origin = self.table.origin
                raise ElmanError(
                    f"`date_format=` needs a column of {origin}. Name it with `time=`."
                )
            return Times(np.array([number - self.rows[0][0] + 1.0 for number, _ in self.rows]))
        cells, label = self.cells(columns[0]), self.table.labels(columns)
        if columns[1:]:
            cells = [self._joined([row[n] for n in columns], columns) for _, row in self.rows]
            if (
                spelling
                and is_date(self.rows[0][1][columns[0]])
                and not re.search("%[HI]", spelling)
            ):
                spelling += " %H:%M" + ":%S" * (cells[0].count(":") > 1)
        return read_times(cells, lambda row: f"{self.place(row)}, {label}", spelling)

    def value_columns(self, wanted: Any, taken: set[int | None], times: Times) -> list[int]:
        """Unless they are named, the columns of numbers. A warning says why another is not."""
        table = self.table
        if wanted:
            columns = list(dict.fromkeys(map(self.find, as_list(wanted))))
        else:
            row_names = [n for n in table.used[:1] if table.has_header and not table.headings[n]]
            flaws = {n: self._flaw(n, times) for n in table.used if n not in {*taken, *row_names}}
            columns = [n for n, flaw in flaws.items() if not flaw]
            if left_out := [f"{table.label(n)}, which {flaw}" for n, flaw in flaws.items() if flaw]:
                warn(
                    f"{table.origin}: left out {'; '.join(left_out[:10])}. "
                    "To choose the columns, give `columns=`."
                )
        if not 0 < len(columns) <= _MOST_COLUMNS or taken.intersection(columns):
            raise ElmanError(
                f"{table.origin} needs 1 to {_MOST_COLUMNS:,} columns of numbers, beside any that "
                "give the time or name the series. Name them with `columns=`."
            )
        for column in columns:
            self.find(table.name(column))  # two of one name could not be told apart later
        return columns

    def by_columns(self, options: SeriesReadingOptions) -> "Layout":
        """The same values with a row for each, where this table has a row for each series."""
        naming, *steps = self.table.used
        headings = [self.table.headings[n] for n in steps]
        is_timed = all(is_date(text) or text.isdecimal() for text in headings)
        values = np.column_stack([self.table.numbers(n, self.rows) for n in steps])
        rows = [
            (cells[naming], headings[step] if is_timed else step + 1, own[step])
            for (_, cells), own in zip(self.rows, values, strict=True)
            for known in [np.flatnonzero(~np.isnan(own))]
            for step in range(known.min(initial=len(own)), known.max(initial=-1) + 1)
        ]
        long = Table(
            pd.DataFrame(rows, columns=["series", "time", "value"]), options | {"where": None}
        )
        long.origin = self.table.origin
        return Layout(long)

    def _joined(self, cells: list[Any], columns: Sequence[int]) -> str:
        """One text for a time in several columns, such as `2021-3-1 14:00`."""
        first, *later = (str(cell).strip().removesuffix(" 00:00:00") for cell in cells)
        marks = list(" :" if is_date(cells[0]) else "-- :")
        if is_among(self.table.headings[columns[1]], "quarter"):
            marks, later = ["Q"], [later[0].lstrip("Qq")]
        text = first.removesuffix(".0")
        for mark, part in zip(marks + [":"] * len(later), later, strict=False):
            text += mark + part.removesuffix(".0").zfill(2 * (mark == ":"))
        return text + ":00" * (marks[len(later) - 1 :][:1] == [" "] and ":" not in later[-1])

    def _flaw(self, column: int, times: Times) -> str:
        """Why a column holds no values to forecast, or ""."""
        cells = self.cells(column)
        if not self.is_numeric(column):
            texts = (c for c in cells if as_number(c, ".") is None and as_number(c, ",") is None)
            return f"holds text such as `{text!s:.20}`" if (text := next(texts, "")) else "is empty"
        if times.are_dates and abs((as_number(cells[0], ".") or 0) - 2000) < 500:
            years = 1970 + times.values / (365.2425 * 86_400e6)
            values = np.array([as_number(cell, ".") for cell in cells], float)
            if (np.abs(values - years) < 0.2).all() and (values % 1).any():
                return "is the time again, in years"
        return ""

    @staticmethod
    def _is_text(cells: Sequence[object]) -> bool:
        """Whether a row has words in it, and neither a number nor a date."""
        filled = [cell for cell in cells if not is_missing(cell)]
        is_data = (is_date(c) or any(as_number(c, m) is not None for m in ".,") for c in filled)
        return any(re.search(r"[^\W\d]", str(cell)) for cell in filled) and not any(is_data)
