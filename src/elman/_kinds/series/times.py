"""A column of times, from its text and back."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from elman._common.errors import ElmanError
from elman._tables.numbers import as_number
from elman._tables.writing import Verbatim

_QUARTERS = "%YQ%q"
# pandas guesses a format only for a date that has a day, and for 2020-01.
_NUMBERED_MONTHS = ("%Y/%m", "%m/%Y", "%m.%Y", "%m-%Y", "%YM%m")
_MONTHS = (*_NUMBERED_MONTHS, "%b %Y", "%B %Y", "%b-%Y", "%b-%y", "%Y-%b", "%Y %b")
_MOST_GUESSES = 50
_THREE_PARTS = re.compile(r"\w+([-/., ]+\w+){2}")  # as a day, a month and a year are
_DIGITS = {6: "%Y%m", 8: "%Y%m%d"}
_QUARTER = re.compile(r"(\d{4})[-\s/]?Q([1-4])|Q([1-4])[-\s/]?(\d{4})", re.IGNORECASE)
_ISO = "ISO8601"
_OFFSET = re.compile(r"(?<=:\d\d)(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)$")
DAY = 86_400 * 10**6  # in microseconds


@dataclass(frozen=True)
class Times:
    """Plain numbers, or else microseconds since 1970.

    Times with a zone are counted in UTC, unless they are all at one hour of the local clock. Then
    they are counted by that clock, so that summer time does not make days uneven.
    """

    values: NDArray[Any]
    are_dates: bool = False
    spelling: str | None = None  # as strftime has it; None where the cells were not text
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
        return Verbatim(time.isoformat() if spelling == _ISO else time.strftime(spelling))

    def as_text(self) -> "Times":
        """The same times, to be shown as text: in their own spelling, or else in ISO's."""
        usual = _ISO if self.are_dates and (self.values % DAY).any() else "%Y-%m-%d"
        return replace(self, spelling=self.spelling or usual)


def read_times(cells: Sequence[Any], place: Callable[[int], str], spelling: str | None) -> Times:
    if all(isinstance(cell, date | pd.Period) for cell in cells):
        stamps = [cell.start_time if isinstance(cell, pd.Period) else cell for cell in cells]
        return _of_dates(pd.DatetimeIndex(stamps), None)
    texts = [" ".join(str(cell).split()) for cell in cells]
    if spelling is None and (found := _without_spelling(cells, texts)):
        return found
    candidates = [spelling] if spelling else _likely_spellings(texts)
    readings = {each: _parsed(texts, each) for each in candidates}
    whole = {each: dates for each, dates in readings.items() if dates.notna().all()}
    if not whole and not spelling:
        readings[_ISO] = _parsed(texts, _ISO)
        if readings[_ISO].notna().all():
            return _of_texts(readings[_ISO], texts, _ISO)
    if not whole:
        row = max(int(dates.isna().argmax()) for dates in readings.values())
        raise ElmanError(f"{place(row)}: {_why_unread(texts, row, spelling)}")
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
    if not re.search(r"\d", text) or any(as_number(text, mark) is not None for mark in ".,"):
        return False
    if not _THREE_PARTS.match(text):
        return any(_parsed([text], spelling).notna().all() for spelling in (_ISO, *_MONTHS))
    with warnings.catch_warnings(action="ignore"):  # about the order, or about a zone's name
        found = pd.to_datetime([text], format="mixed", errors="coerce")
    return bool(found.year[0] > 1)  # pandas takes a text with no year to be in the year 1


def _likely_spellings(texts: list[str]) -> list[str]:
    """The formats that fit the first text, whether its day or its month comes first."""
    # One text is not enough: `May` may be short or in full, and `1:00 PM` gets no guess.
    sample = texts[:_MOST_GUESSES] + texts[:: 1 + len(texts) // _MOST_GUESSES]
    with warnings.catch_warnings(action="ignore"):  # that a text has the other order
        guesses = [guess_datetime_format(text, order) for order in (True, False) for text in sample]
    return [
        each
        for each in dict.fromkeys([*filter(None, guesses), *_MONTHS])
        # Nobody writes year, day, month. Zones and parts of a second are left to ISO's rules.
        if not re.search("^%Y.?%d|%[zZf]", each) and _parsed(texts[:1], each).notna().all()
    ]


def _why_unread(texts: list[str], row: int, spelling: str | None) -> str:
    shown = f"`{texts[row][:40]}`"
    if row and row == len(texts) - 1:
        return (
            f"{shown} is not a time like those above it. Correct it, or leave the last row out "
            "with `footer=1`."
        )
    if row:
        cause = "is not a time like those above it. Correct it, or give"
    elif spelling:
        cause = f"does not fit the format {spelling}. Correct it, or give"
    elif is_date(texts[row]):
        cause = "is a date whose format cannot be guessed. Give"
    else:
        cause = "is not a time. Correct it, or give"
    return (
        f"{shown} {cause} the format with `date_format=`: %d is the day, %m the month or %b its "
        "name, %Y the year or %y its last two digits, and %H:%M or %I:%M %p the clock."
    )


def _without_spelling(cells: Sequence[Any], texts: list[str]) -> Times | None:
    """Quarters, dates run together as digits, and plain numbers."""
    if all(quarters := [_QUARTER.fullmatch(text) for text in texts]):
        months = [f"{q[1] or q[4]}-{3 * int(q[2] or q[3]) - 2}" for q in quarters if q]
        return _of_dates(_parsed(months, "%Y-%m"), _QUARTERS)
    spelling = _DIGITS.get(len(texts[0]))
    is_run_together = all(re.fullmatch(r"(1[6-9]|20)\d+", text) for text in texts)
    if spelling and is_run_together and (dates := _parsed(texts, spelling)).notna().all():
        return _of_dates(dates, spelling)
    if all(re.fullmatch(r"\d\d\.\d{4}", text) for text in texts):  # 01.2020 is a month
        return None
    for mark in ".,":
        values = np.array([as_number(cell, mark) for cell in cells], float)
        if np.isfinite(values).all():
            return Times(values)
    return None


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
