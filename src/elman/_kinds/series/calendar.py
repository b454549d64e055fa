"""A column of times: what each one is, the step between them, and how they go on."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._tables.numbers import number
from elman._tables.writing import DateText

_QUARTERS = "%YQ%q"
_DAYS = [
    *(mark.join(order) for mark in "/.-" for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))),
    *(mark.join(order) for mark in "/.-" for order in (("%d", "%m", "%y"), ("%m", "%d", "%y"))),
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y"),
    *("%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
]
_CLOCKS = ("", " %H:%M", " %H:%M:%S", "T%H:%M", "T%H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_MONTHS = ("%Y-%m", "%Y/%m", "%m/%Y", "%m.%Y", "%m-%Y", "%YM%m", "%b %Y", "%B %Y", "%b-%Y", "%b-%y")
_SPELLINGS = [*(day + clock for day in _DAYS for clock in _CLOCKS), *_MONTHS, "%Y-%b", "%Y %b"]
_DIGITS = {6: "%Y%m", 8: "%Y%m%d"}
_QUARTER = re.compile(r"(\d{4})[-\s/]?Q([1-4])|Q([1-4])[-\s/]?(\d{4})", re.IGNORECASE)
_ISO = "ISO8601"
_DAY = 86_400 * 10**6  # in microseconds
_PERIODS = {_DAY // 96: 96, _DAY // 48: 48, _DAY // 24: 24, _DAY: 7, 7 * _DAY: 52}


@dataclass(frozen=True)
class Times:
    """A column of times: plain numbers, or else microseconds since 1970."""

    values: NDArray[Any]
    are_dates: bool = False
    spelling: str | None = None  # as strftime has it; None where the cells were not text
    zone: Any = None

    def shown(self, value: Any) -> Any:
        if not self.are_dates:
            return int(value) if float(value).is_integer() else round(float(value), 9)
        time = pd.Timestamp(int(value), unit="us", tz=self.zone)
        if self.spelling is None:
            return time
        spelling = self.spelling.replace("%q", str(time.quarter))
        return DateText(time.isoformat() if spelling == _ISO else time.strftime(spelling))

    def as_text(self) -> "Times":
        """The same times, to be shown as text: in their own spelling, or else in ISO's."""
        usual = _ISO if self.are_dates and (self.values % _DAY).any() else "%Y-%m-%d"
        return replace(self, spelling=self.spelling or usual)


@dataclass(frozen=True)
class Calendar:
    """The spacing of a series: its times lie a whole number of steps apart, in `unit`."""

    unit: str  # "number", "microsecond", "weekday", "month" or "month end"
    step: float

    @staticmethod
    def of(times: Times, runs: Sequence[NDArray[Any]]) -> "Calendar":
        """Each run is one series' times, in order. The commonest distance is the step."""
        unit = _date_unit(np.concatenate(runs)) if times.are_dates else "number"
        distances = np.concatenate([np.diff(Calendar(unit, 1)._counted(run)) for run in runs])
        counts = Counter(float(f"{d:.12g}") for d in distances.tolist())
        return Calendar(unit, min(counts, key=lambda d: (-counts[d], d), default=1))

    @property
    def period(self) -> int | None:
        """The steps in the most usual season."""
        if self.unit.startswith("month"):
            return 12 // int(self.step) if self.step in (1, 2, 3, 4, 6) else None
        if self.unit == "weekday":
            return 5
        return _PERIODS.get(int(self.step)) if self.unit == "microsecond" else None

    def steps(self, run: NDArray[Any]) -> NDArray[np.float64]:
        """How many steps each time lies after the first."""
        counted = self._counted(run)
        return np.asarray((counted - counted[0]) / self.step)

    def after(self, time: Any, steps: int) -> Any:
        if self.unit == "number":
            return time + steps * self.step
        if self.unit == "microsecond":
            return int(time) + steps * int(self.step)
        count = steps * int(self.step)
        offset = {
            "weekday": pd.offsets.BDay(count),
            "month": pd.DateOffset(months=count),
            "month end": pd.offsets.MonthEnd(count),
        }[self.unit]
        later = pd.Timestamp(int(time), unit="us") + offset
        return later.to_datetime64().astype("M8[us]").view("i8")

    def _counted(self, run: NDArray[Any]) -> NDArray[Any]:
        if self.unit in ("number", "microsecond"):
            return run
        dates = run.astype("M8[us]")
        if self.unit == "weekday":
            return np.busday_count(np.datetime64(0, "D"), dates.astype("M8[D]"))
        return dates.astype("M8[M]").astype(np.int64)


def read_times(cells: Sequence[Any], place: Callable[[int], str], spelling: str | None) -> Times:
    if all(isinstance(cell, date | pd.Period) for cell in cells):
        stamps = [cell.start_time if isinstance(cell, pd.Period) else cell for cell in cells]
        return _of_dates(pd.DatetimeIndex(stamps), None)
    texts = [" ".join(str(cell).split()) for cell in cells]
    if spelling is None and (found := _without_spelling(cells, texts)):
        return found
    readings = {
        each: _parsed(texts, each)
        for each in ([spelling] if spelling else _SPELLINGS)
        if spelling or _parsed(texts[:1], each).notna().all()
    }
    whole = {each: dates for each, dates in readings.items() if dates.notna().all()}
    if not whole and not spelling and (dates := _parsed(texts, _ISO)).notna().all():
        return _of_dates(dates, _ISO)
    if not whole:
        row = max((int(dates.isna().argmax()) for dates in readings.values()), default=0)
        raise ElmanError(
            f"{place(row)}: `{texts[row][:40]}` is not a time{' like those above it' * bool(row)}. "
            'Correct it, or spell the dates out, as in `date_format="%d/%m/%Y"`.'
        )
    (first, dates), *others = whole.items()
    for other, differing in others:
        if (rows := np.flatnonzero(dates != differing)).size:
            row = int(rows[0])
            raise ElmanError(
                f"{place(row)}: `{texts[row]}` may be {dates[row]:%d %B %Y} or "
                f'{differing[row]:%d %B %Y}. Give `date_format="{first}"` or '
                f'`date_format="{other}"`.'
            )
    return _of_dates(dates, first)


def is_date(cell: object) -> bool:
    if isinstance(cell, date | pd.Period) or _QUARTER.fullmatch(text := str(cell).strip()):
        return True
    if not re.search(r"\d", text) or any(number(text, mark) is not None for mark in ".,"):
        return False
    return any(_parsed([text], spelling).notna().all() for spelling in (_ISO, *_SPELLINGS))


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
        values = np.array([number(cell, mark) for cell in cells], float)
        if np.isfinite(values).all():
            return Times(values)
    return None


def _parsed(texts: list[str], spelling: str) -> pd.DatetimeIndex:
    has_zone = (spelling == _ISO and re.search(r":.*[-+Z]", texts[0])) or "%z" in spelling
    try:
        return pd.to_datetime(texts, format=spelling, errors="coerce", utc=bool(has_zone))
    except (ValueError, re.error) as error:
        raise ElmanError(f"Cannot read dates as `{spelling}`: {error}") from None


def _of_dates(dates: pd.DatetimeIndex, spelling: str | None) -> Times:
    if dates.tz is not None and (dates == dates.normalize()).all():
        dates = dates.tz_localize(None)  # whole days, which summer time would make uneven
    plain = dates if dates.tz is None else dates.tz_convert(None)
    return Times(plain.to_numpy().astype("M8[us]").astype(np.int64), True, spelling, dates.tz)


def _date_unit(times: NDArray[np.int64]) -> str:
    dates = pd.DatetimeIndex(times.astype("M8[us]"))
    if np.ptp(times % _DAY):
        return "microsecond"
    if dates.is_month_end.all():
        return "month end"
    if dates.day.nunique() == 1:
        return "month"
    is_daily = _DAY in np.diff(np.unique(times))
    skips_weekends = (dates.day_of_week < 5).all() and np.ptp(times) > 9 * _DAY
    return "weekday" if is_daily and skips_weekends else "microsecond"
