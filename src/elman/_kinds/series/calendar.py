"""The even steps that a series' times lie on: one of pandas' offsets, or a fixed distance."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas import offsets

from elman._kinds.series.times import DAY, Times

OFF = -1  # the step of a time that is not on the calendar

_SEASONS = {DAY // 96: 96, DAY // 48: 48, DAY // 24: 24, DAY: 7, 7 * DAY: 52}
_FINEST_ROUNDING = 0.15  # a last digit that is a larger share of a step is no mere rounding


@dataclass(frozen=True)
class Calendar:
    """`step` is an offset, or a distance in the units of the times. `period` counts a season."""

    step: Any
    period: int | None = None
    rounding: float = 0.0  # of numbers that were printed with few digits, such as 1990.083

    @staticmethod
    def of(times: Times, runs: Sequence[NDArray[Any]]) -> "Calendar":
        """The first calendar that fits every run, or else the one that misses the fewest times."""
        distance = _commonest(np.concatenate([np.diff(run) for run in runs]))
        if not times.are_dates:
            digits = next((n for n in range(9) if (times.values.round(n) == times.values).all()), 9)
            is_rounded = digits and 10.0**-digits < _FINEST_ROUNDING * distance
            return Calendar(distance, rounding=10.0**-digits if is_rounded else 1e-6 * distance)
        candidates = [*_by_the_date(runs), Calendar(int(distance), _SEASONS.get(int(distance)))]
        misses: dict[Calendar, int] = {}
        for each in candidates:
            misses[each] = sum(int(np.sum(each.steps(run) == OFF)) for run in runs)
            if not misses[each]:
                break
        return min(misses, key=misses.__getitem__)

    def steps(self, run: NDArray[Any]) -> NDArray[np.int64]:
        """How many steps each time lies after the first, or OFF."""
        if isinstance(self.step, offsets.BaseOffset):
            dates = _dates(run)
            try:
                return pd.date_range(dates[0], dates[-1], freq=self.step).get_indexer(dates)
            except (ValueError, OverflowError):  # a mistyped year has made the step absurd
                return np.full(len(run), OFF)
        distances = np.diff(run, prepend=run[0])  # one by one, so that rounding does not add up
        whole = np.rint(distances / self.step).astype(np.int64)
        is_off = np.abs(distances - whole * self.step) > 1.001 * self.rounding * (1 + whole)
        return np.where(is_off, OFF, whole.cumsum())

    def after(self, time: Any, steps: int) -> Any:
        if not isinstance(self.step, offsets.BaseOffset):
            return time + steps * self.step
        later = pd.Timestamp(int(time), unit="us") + steps * self.step
        return later.to_datetime64().astype("M8[us]").view("i8")


def _by_the_date(runs: Sequence[NDArray[np.int64]]) -> Iterator[Calendar]:
    """The calendars of months and of weekdays that such times might follow."""
    times = np.unique(np.concatenate(runs))
    dates, distances = _dates(times), np.concatenate([np.diff(run) for run in runs])
    if np.ptp(times % DAY) or not len(distances):
        return
    if np.median(distances) > 28 * DAY or distances.min() >= 28 * DAY:
        months = int(_commonest(np.rint(distances / (30.44 * DAY))))
        period = 12 // months if months in (1, 2, 3, 4, 6) else None
        week, weekday = (dates[0].day - 1) // 7, cast(Any, dates[0].weekday())
        steps = [offsets.MonthEnd(months), pd.DateOffset(months=months, day=dates.day.max())]
        if (distances % (7 * DAY)).any() or np.ptp(distances):  # else it is every few weeks
            steps += [offsets.BMonthEnd(months), offsets.BMonthBegin(months)]
            steps += [offsets.WeekOfMonth(months, week=min(week, 3), weekday=weekday)]
            steps += [offsets.LastWeekOfMonth(months, weekday=weekday)]
        yield from (Calendar(step, period) for step in steps)
    elif 13 * DAY <= np.median(distances) <= 17 * DAY and np.ptp(distances):
        yield from (Calendar(s, 24) for s in (offsets.SemiMonthBegin(), offsets.SemiMonthEnd()))
    elif DAY in distances and (dates.day_of_week < 5).all() and np.ptp(times) > 9 * DAY:
        yield Calendar(offsets.BDay(), 5)


def _commonest(distances: NDArray[Any]) -> float:
    counts = Counter(float(f"{d:.12g}") for d in distances.tolist() if d)
    return min(counts, key=lambda d: (-counts[d], d), default=1)


def _dates(times: NDArray[np.int64]) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(times.astype("M8[us]"))
