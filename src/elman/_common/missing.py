"""What stands for a missing value. Within elman that is NaN, however it was given."""

import re

import numpy as np
from numpy.typing import NDArray

_NINES = re.compile(r"-?(9{2,}[78]?(\.9*)?|98)")
_MOST_CODES = 4  # at either end. Surveys tell "refused" from "does not know"
_LONGEST_SCALE = 10
_MANY_RATINGS = 30  # among which no point of a scale stays unused by chance


def likely_codes(values: NDArray[np.float64], are_ratings: bool = False) -> list[str]:
    """The numbers that stand apart from the rest as codes for a missing value do, such as -99.

    Several ends are tried at once, so that one code cannot hide another.
    """
    distinct = np.unique(values[~np.isnan(values)])
    is_code = _is_off_the_scale if are_ratings else _is_no_measurement
    codes: list[float] = []
    for low, high in np.ndindex(_MOST_CODES + 1, _MOST_CODES + 1):
        rest = distinct[low : max(len(distinct) - high, 0)]
        ends = [*distinct[:low], *distinct[low + len(rest) :]]
        if len(rest) > 1 and len(ends) > len(codes) and all(is_code(e, rest, values) for e in ends):
            codes = ends
    return [f"{code:.12g}" for code in codes]


def _is_no_measurement(
    value: float, rest: NDArray[np.float64], values: NDArray[np.float64]
) -> bool:
    """A measurement may be a true outlier, so a code must look like one, or else recur."""
    if np.abs(rest - value).min() <= np.ptp(rest):
        return False
    recurs_below_zero = value < 0 <= rest[0] and len(rest) > 2 and np.sum(values == value) > 1
    return bool(_NINES.fullmatch(f"{value:.12g}") or (recurs_below_zero and not value % 1))


def _is_off_the_scale(value: float, rest: NDArray[np.float64], values: NDArray[np.float64]) -> bool:
    if _is_no_measurement(value, rest, values):
        return True
    ratings = np.isin(values, rest).sum()
    if value % 1 or 2 * ratings <= np.sum(~np.isnan(values)):
        return False
    gap = np.abs(rest - value).min()
    is_far = gap > np.ptp(rest)
    if value < 0 <= rest[0]:  # a scale around zero seldom goes past 5
        return bool(is_far or (rest[-1] > 5 and (value >= -9 or _NINES.fullmatch(f"{value:g}"))))
    if value in (8, 9):
        is_whole_scale = rest[0] in (0, 1) and (np.diff(rest) == 1).all()
        return bool(is_whole_scale and gap > 1 and (is_far or ratings >= _MANY_RATINGS))
    return bool(is_far and np.abs(rest).max() <= _LONGEST_SCALE < abs(value))
