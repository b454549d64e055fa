"""What stands for a missing value. Within elman that is NaN, however it was given."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

SMALLEST_CODE = 98  # in size, of those that `sure_code` and `padding_code` find

_NINES = re.compile(r"-?(9{2,}[78]?(\.9*)?|98)")
_IGNORE_INDEX = -100  # the label that PyTorch's losses leave out
_MOST_CODES = 4  # at either end. Surveys tell "refused" from "does not know"
_LONGEST_SCALE = 10
_MANY_RATINGS = 30  # among which no point of a scale stays unused by chance


def with_nan(values: Any) -> NDArray[Any]:
    """A caller's values as an array, with NaN for each that is masked, None or pandas' NA.

    The others stay what they are. So labels or whole numbers with a gap have the dtype object.
    """
    if isinstance(values, list | tuple) and not _are_alike_scalars(values):
        return joined([with_nan(item)[None] for item in values])
    if isinstance(values, np.ma.MaskedArray):
        return _marked(np.asarray(values), np.ma.getmaskarray(values))
    array = np.asarray(values)
    if hasattr(values, "isna") and (is_na := np.asarray(values.isna())).any():
        # NumPy would turn pandas' whole numbers and categories into floats.
        is_plain = getattr(values, "dtype", None) is array.dtype
        return _marked(array if is_plain else np.asarray(values.astype(object)), is_na)
    return _marked(array, is_missing(array)) if array.dtype == object else array


def joined(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """The arrays end to end. NaN in one does not turn the others into floats, or itself to text."""
    is_mixed = len({array.dtype.kind for array in arrays}) > 1
    has_gap = is_mixed and any(is_missing(array).any() for array in arrays)
    return np.concatenate(arrays, dtype=object if has_gap else None)


def is_missing(array: NDArray[Any]) -> NDArray[np.bool_]:
    """Where an array of any dtype has no value."""
    if array.dtype == object:
        return np.array(list(map(is_no_value, array.flat)), bool).reshape(array.shape)
    return np.isnan(array) if array.dtype.kind == "f" else np.zeros(array.shape, bool)


def is_no_value(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    # By name, since pandas is slow to import.
    return value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType")


def _are_alike_scalars(values: Sequence[object]) -> bool:
    return len(set(map(type, values))) <= 1 and all(map(np.isscalar, values[:1]))


def _marked(array: NDArray[Any], where: NDArray[np.bool_]) -> NDArray[Any]:
    if not where.any():
        return array
    marked = array.astype(array.dtype if array.dtype.kind in "fc" else object)
    marked[where] = np.nan
    return marked


def sure_code(values: NDArray[np.float64]) -> str | None:
    """A code such as -999 that no measurement would be: a run of nines, far from the rest."""
    ends = np.nanmin(values), np.nanmax(values)
    if not any(_NINES.fullmatch(f"{end:.12g}") for end in ends):
        return None
    codes = likely_codes(values)
    rest = values[~np.isin(values, list(map(float, codes)))]
    for code in filter(_NINES.fullmatch, codes):
        # 999 is a pressure beside 1010 and 1012, and 99 may be a percentage.
        is_apart = np.nanmin(np.abs(rest - float(code))) > np.nanmax(np.abs(rest))
        if is_apart and not 0 < float(code) < 100:
            return code
    return None


def padding_code(values: NDArray[np.float64], are_labels: bool) -> str | None:
    """A code for a missing target. Few classes or small numbers make even -100 or 99 a sure one."""
    distinct = np.unique(values[~np.isnan(values)])
    for end, rest in (distinct[0], distinct[1:]), (distinct[-1], distinct[:-1]):
        if rest.size and (end == _IGNORE_INDEX or _NINES.fullmatch(f"{end:.12g}")):
            recurs = np.sum(values == end) > 1
            is_apart = np.abs(rest).max() <= _LONGEST_SCALE and (are_labels or recurs)
            if is_apart or (are_labels and end < 0 <= rest[0]):
                return f"{end:.12g}"
    return sure_code(values)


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
