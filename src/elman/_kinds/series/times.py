"""A column of times, from its text and back."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from elman._common.errors import ElmanError, without_warnings
from elman._kinds.series import SeriesReadingOptions
from elman._tables.grid import Row
from elman._tables.headings import is_among, mentions
from elman._tables.numbers import any_number, as_number
from elman._tables.table import Table
from elman._tables.writing import Verbatim

DAY = 86_400 * 10**6  # in microseconds
YEAR = re.compile(r"(?<!\d)(1[5-9]|2[01])\d\d(?!\d)")
BY_ROWS = ' To take each row as a step, in the order of their times, give `calendar="rows"`.'

# pandas guesses a format only for a date that has a day, and for 2020-01.
_NUMBERED_MONTHS = ("%Y/%m", "%m/%Y", "%m.%Y", "%m-%Y", "%YM%m")
_MONTHS = (*_NUMBERED_MONTHS, "%b %Y", "%B %Y", "%b-%Y", "%b-%y", "%Y-%b", "%Y %b")
_MOST_GUESSES = 50
_THREE_PARTS = re.compile(r"\w+([-/., ]+\w+){2}")  # as a day, a month and a year are
_QUARTER = re.compile(r"(\d{4})[-\s/]?Q([1-4])|Q([1-4])[-\s/]?(\d{4})", re.IGNORECASE)
_SPAN = re.compile(r"(\d{4})([-/–])(\d\d|\d{4})")  # of two years, such as 2019-20
_PERIOD = re.compile(r"((?:1[5-9]|2[01])\d\d)(\.?)(\d\d?)")  # 2019.01 or 201901
_ISO = "ISO8601"
_OFFSET = re.compile(r"(?<=:\d\d)(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)$")


@dataclass(frozen=True)
class Times:
    """Plain numbers, or else microseconds since 1970.

    Times with a zone are counted in UTC, unless they are all at one hour of the local clock. Then
    they are counted by that clock, so that summer time does not make days uneven.
    """

    values: NDArray[Any]
    are_dates: bool = False
    # As for strftime, with %q for the quarter and %N or %n for the next year. None if not text.
    spelling: str | None = None
    zone: Any = None
    is_local: bool = False

    def shown(self, value: Any) -> Any:
        if not self.are_dates:
            return int(value) if float(value).is_integer() else round(float(value), 9)
        time = pd.Timestamp(int(value), unit="us", tz=None if self.is_local else self.zone)
        if self.is_local:
            time = time.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")
        if self.spelling is None:
            return time
        spelling = self.spelling.replace("%q", str(time.quarter))
        spelling = spelling.replace("%N", year := str(time.year + 1)).replace("%n", year[2:])
        return Verbatim(time.isoformat() if spelling == _ISO else time.strftime(spelling))

    def as_text(self) -> "Times":
        """The same times, to be shown as text: in their own spelling, or else in ISO's."""
        usual = _ISO if self.are_dates and (self.values % DAY).any() else "%Y-%m-%d"
        return replace(self, spelling=self.spelling or usual)


def read_times(
    table: Table, rows: Sequence[Row], columns: Sequence[int], options: SeriesReadingOptions
) -> Times:
    """The time that some columns give. Without any, the rows are counted."""
    spelling = options["date_format"]
    if not columns:
        if spelling:
            raise ElmanError(f"`date_format=` needs a column of {table.origin}. Give `time=`.")
        return Times(np.array([number - rows[0][0] + 1.0 for number, _ in rows]))

    def place(row: int) -> str:
        return f"{table.place(rows[row][0])}, {table.labels(columns)}"

    cells = [row[columns[0]] for _, row in rows]
    if columns[1:]:
        has_date = is_date(cells[0])
        marks = "Q" if is_among(table.headings[columns[1]], "quarter") else "-- ::"[2 * has_date :]
        cells = [_joined([row[n] for n in columns], marks) for _, row in rows]
        if spelling and has_date and not re.search("%[HI]", spelling):
            spelling += " %H:%M" + ":%S" * (cells[0].count(":") > 1)
    if all(isinstance(cell, date | pd.Period) for cell in cells):
        stamps = [cell.start_time if isinstance(cell, pd.Period) else cell for cell in cells]
        if len({str(getattr(stamp, "tzinfo", None)) for stamp in stamps}) == 1:
            return _of_dates(pd.DatetimeIndex(stamps), None)
    texts = [" ".join(str(cell).split()) for cell in cells]
    if spelling or not (times := _without_spelling(texts)):
        return _by_spelling(texts, place, spelling)
    if not times.are_dates and _are_serial(times.values, table.headings[columns[0]]):
        table.changes.note("read a spreadsheet's serial numbers as dates, starting", rows[0][0])
        return _of_dates(
            pd.to_datetime(times.values, unit="D", origin="1899-12-30").round("s"), None
        )
    if not times.are_dates and _periods(texts) and options["calendar"] != "rows":
        raise ElmanError(
            f"{place(0)}: `{texts[0]}` seems to be a year and a period, such as a week, and it is "
            f"not known how many a year has.{BY_ROWS}"
        )
    return times


def _joined(cells: Sequence[object], marks: str) -> str:
    """One text for a time in several columns, such as `2021-3-1 14:00`."""
    text, *parts = (re.sub(r"^[Qq]| 00:00:00$|\.0$", "", str(cell).strip()) for cell in cells)
    for mark, part in zip(marks.ljust(len(parts), ":"), parts, strict=False):
        text += mark + part.zfill(2 * (mark == ":"))
    return text + ":00" * (" " in text and ":" not in text)


def _by_spelling(texts: list[str], place: Callable[[int], str], spelling: str | None) -> Times:
    candidates = [spelling] if spelling else _likely_spellings(texts)
    readings = {each: _parsed(texts, each) for each in candidates}
    if not (spelling or any(dates.notna().all() for dates in readings.values())):
        readings[_ISO] = _parsed(texts, _ISO)
    if not (whole := {each: dates for each, dates in readings.items() if dates.notna().all()}):
        row = max(int(dates.isna().argmax()) for dates in readings.values())
        raise ElmanError(f"{place(row)}: `{texts[row][:40]}` {_why_unread(texts, row, spelling)}")
    (first, dates), *others = whole.items()
    for other, differing in others:
        if (rows := np.flatnonzero(dates != differing)).size:
            row = int(rows[0])
            raise ElmanError(
                f"{place(row)}: `{texts[row]}` may be {dates[row]:%d %B %Y} or "
                f'{differing[row]:%d %B %Y}. Give `date_format="{first}"` or '
                f'`date_format="{other}"`.'
            )
    return _of_texts(dates, texts, first)


def is_date(cell: object) -> bool:
    if isinstance(cell, date | pd.Period) or _QUARTER.fullmatch(text := str(cell).strip()):
        return True
    if not re.search(r"\d", text) or any_number(text) is not None:
        return False
    if _is_span(text):
        return True
    if not _THREE_PARTS.match(text):
        return any(_parsed([text], spelling).notna().all() for spelling in (_ISO, *_MONTHS))
    with without_warnings(__name__):  # about the order, or about a zone's name
        found = pd.to_datetime([text], format="mixed", errors="coerce")
    return bool(found.year[0] > 1)  # pandas takes a text with no year to be in the year 1


def _likely_spellings(texts: list[str]) -> list[str]:
    """The formats that fit the first text, whether its day or its month comes first."""
    # One text is not enough: `May` may be short or in full, and `1:00 PM` gets no guess.
    sample = texts[:_MOST_GUESSES] + texts[:: 1 + len(texts) // _MOST_GUESSES]
    with without_warnings(__name__):  # that a text has the other order
        guesses = [guess_datetime_format(text, order) for order in (True, False) for text in sample]
    return [
        each
        for each in dict.fromkeys([*filter(None, guesses), *_MONTHS])
        # Nobody writes year, day, month. Zones and parts of a second are left to ISO's rules.
        if not re.search("^%Y.?%d|%[zZf]", each) and _parsed(texts[:1], each).notna().all()
    ]


def _why_unread(texts: list[str], row: int, spelling: str | None) -> str:
    if row:
        remedy = ", or leave the last row out with `footer=1`" * (row == len(texts) - 1)
        return f"is not a time like those above it. Correct it{remedy}."
    formats = (
        "Give the format with `date_format=`: %d is the day, %m the month or %b its name, %Y the "
        "year or %y its last two digits, and %H:%M or %I:%M %p the clock."
    )
    if spelling:
        return f"does not fit the format {spelling}. {formats}"
    if is_date(texts[row]):
        return f"is a date whose format cannot be guessed. {formats}"
    return f'is not a time. {formats} If the oldest row is first, `time="none"` will do too.'


def _without_spelling(texts: list[str]) -> Times | None:
    """Quarters, spans of two years, dates that look like numbers, and plain numbers."""
    if all(quarters := [_QUARTER.fullmatch(text) for text in texts]):
        return _of_periods([(q[1] or q[4], int(q[2] or q[3])) for q in quarters if q], 3, "%YQ%q")
    if all(map(_is_span, texts)):
        spelling = "%Y" + texts[0][4] + ("%N" if texts[0][7:] else "%n")
        return _of_periods([(text[:4], 1) for text in texts], 12, spelling)
    if periods := _periods(texts):
        mark = "." * ("." in texts[0])
        most = max(period for _, period in periods)
        if most <= 12 and any(text[4 + len(mark) + 1 :] for text in texts):
            return _of_periods(periods, 1, f"%Y{mark}%m")
        if most == 4:
            return _of_periods(periods, 3, f"%Y{mark}%q")
    is_run_together = all(re.fullmatch(r"(1[6-9]|20)\d{6}", text) for text in texts)
    if is_run_together and (dates := _parsed(texts, "%Y%m%d")).notna().all():
        return _of_dates(dates, "%Y%m%d")
    if all(re.fullmatch(r"\d\d\.\d{4}", text) for text in texts):  # 01.2020 is a month
        return None
    readings = (np.array([as_number(text, mark) for text in texts], float) for mark in ".,")
    return next((Times(values) for values in readings if np.isfinite(values).all()), None)


def _is_span(text: str) -> bool:
    return bool((match := _SPAN.fullmatch(text)) and str(int(match[1]) + 1).endswith(match[3]))


def _periods(texts: list[str]) -> list[tuple[str, int]]:
    """Each text's year and its period from 1, unless they are years with a true fraction."""
    if len(found := [match for text in texts if (match := _PERIOD.fullmatch(text))]) < len(texts):
        return []
    width = 2 * any(match[3][0] == "0" for match in found)  # 2019.10 is then saved as 2019.1
    periods = [int(match[3].ljust(width, "0")) for match in found]
    are_counted = (width and max(periods) <= 12) or 1 in np.diff(np.unique(periods))
    if not (are_counted and 1 <= min(periods) <= max(periods) <= 53):
        return []
    return [(match[1], period) for match, period in zip(found, periods, strict=True)]


def _of_periods(periods: Sequence[tuple[str, int]], months: int, spelling: str) -> Times:
    starts = [f"{year}-{months * (period - 1) + 1}" for year, period in periods]
    return _of_dates(_parsed(starts, "%Y-%m"), spelling)


def _are_serial(values: NDArray[Any], heading: str) -> bool:
    """Whether numbers count the days since 1900, as a spreadsheet's dates do."""
    steps = np.diff(np.unique(values))
    are_months = len(steps) and steps.min() >= 28 and 0 < np.ptp(steps) <= 3
    is_dated = are_months or mentions(heading, "date datetime day week month")
    return bool(is_dated and values.min() > 20_000 and values.max() < 60_000)


def _parsed(texts: list[str], spelling: str) -> pd.DatetimeIndex:
    has_zone = (spelling == _ISO and re.search(r":.*[-+Z]", texts[0])) or "%z" in spelling
    try:
        return pd.to_datetime(texts, format=spelling, errors="coerce", utc=bool(has_zone))
    except (ValueError, re.error) as error:
        raise ElmanError(f"Cannot read dates as `{spelling}`: {error}") from None


def _of_texts(dates: pd.DatetimeIndex, texts: list[str], spelling: str) -> Times:
    if "%y" in spelling:
        dates = _in_one_century(dates)
    if dates.tz is None or not (offset := _OFFSET.search(texts[int(dates.argmax())])):
        return _of_dates(dates, spelling)
    # A file gives offsets and no zone, so later times keep the offset of the last.
    zone = pd.Timestamp(f"2000-01-01T00:00{offset[2]}").tz
    clock = _parsed(
        [_OFFSET.sub(r"\1", text) for text in texts], spelling.replace("%z", "").strip()
    )
    is_local = clock.notna().all() and len(set(clock.time)) == 1
    return _of_dates(clock.tz_localize(zone) if is_local else dates.tz_convert(zone), spelling)


def _in_one_century(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Years of two digits, as the shortest span that has them all. pandas puts 68 in 2068."""
    years = np.unique(dates.year)
    last = years[np.diff(years, append=years[0] + 100).argmax()]
    return pd.DatetimeIndex([each.replace(year=last - (last - each.year) % 100) for each in dates])


def _of_dates(dates: pd.DatetimeIndex, spelling: str | None) -> Times:
    if dates.tz is not None and spelling is None and (dates == dates.normalize()).all():
        dates = dates.tz_localize(None)  # whole days need no zone
    is_local = dates.tz is not None and len(set(dates.time)) == 1
    plain = dates.tz_localize(None) if is_local or dates.tz is None else dates.tz_convert(None)
    return Times(
        plain.to_numpy().astype("M8[us]").astype(np.int64), True, spelling, dates.tz, is_local
    )
