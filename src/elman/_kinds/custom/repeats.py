"""Telling when `Trainer.step` is given the same batch again, as in descent on all the data."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

_Made = TypeVar("_Made")


class Repeats(Generic[_Made]):
    """Keeps what was made of the last arrays. They are copied only once they have come twice."""

    def __init__(self) -> None:
        self._identities: dict[object, int] = {}
        self._kept: tuple[dict[object, NDArray[Any]], _Made] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Repeats, ()  # a copy starts afresh

    def get(self, arrays: object, lengths: object, make: Callable[[], _Made]) -> _Made:
        """What `make` gave last time if not a bit of the arrays has changed, or else gives now."""
        given = {**arrays, None: lengths} if isinstance(arrays, Mapping) else {None: arrays}
        given = given if all(map(_is_plain, given.values())) else {}
        identities = {name: id(value) for name, value in given.items()}
        is_again = bool(given) and identities == self._identities
        now = {name: np.asarray(value) for name, value in given.items() if value is not None}
        if is_again and self._kept and _are_same(now, self._kept[0]):
            return self._kept[1]
        self._identities, self._kept = identities, None
        made = make()
        if is_again:
            self._kept = {name: array.copy() for name, array in now.items()}, made
        return made


def _is_plain(value: object) -> bool:
    is_array = type(value) is np.ndarray and value.dtype.kind in "biuf" and value.itemsize <= 8
    return is_array or value is None or isinstance(value, float | int)


def _are_same(now: Mapping[object, NDArray[Any]], before: Mapping[object, NDArray[Any]]) -> bool:
    def bits(array: NDArray[Any]) -> NDArray[Any]:
        return array.view(f"u{array.itemsize}")  # since padding may hold NaN

    return now.keys() == before.keys() and all(
        now[name].dtype == old.dtype and np.array_equal(bits(now[name]), bits(old))
        for name, old in before.items()
    )
