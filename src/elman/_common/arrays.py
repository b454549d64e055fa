"""Small things about NumPy arrays that every room needs."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._common.missing import with_nan

Reals: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Weights: TypeAlias = Mapping[str, NDArray[Any]]

_LARGEST = 1e100  # so that a variance cannot overflow


def finite_array(what: str, values: object, allow_nan: bool = False) -> Reals:
    """`values` as float64, or an error that gives the place of the first one that is no number."""
    try:
        if np.iscomplexobj(array := with_nan(values)) or array.dtype.kind in "SUMm":
            raise TypeError(f"it has the dtype {array.dtype}")
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ElmanError(f"{what} is not an array of real numbers: {error}.") from None
    if -_LARGEST < array.min(initial=0) <= array.max(initial=0) < _LARGEST:
        return array
    is_wrong = np.abs(array) >= _LARGEST if allow_nan else ~(np.abs(array) < _LARGEST)
    if is_wrong.any():
        place = np.argwhere(np.atleast_1d(is_wrong))[0].tolist()
        value = np.atleast_1d(array)[tuple(place)]
        meaning = ": a value is missing there" if np.isnan(value) else ""
        raise ElmanError(f"{what} has {value} at {place}{meaning}.")
    return array


def spans(starts: Integers, lengths: Integers) -> Integers:
    """Every position from each start for its length, one span after another."""
    shift = starts - (np.cumsum(lengths) - lengths)
    return np.asarray(np.arange(lengths.sum()) + np.repeat(shift, lengths))


def log_mean_exp(log_probs: Sequence[Reals] | Reals) -> Reals:
    """An ensemble's log-probabilities, from those of each network along the first axis."""
    with np.errstate(invalid="ignore"):  # a network that overflows gives NaN
        return np.asarray(np.logaddexp.reduce(log_probs) - np.log(len(log_probs)))
