"""Arrays of members that run side by side: they have a last axis with a position for each lane.

A lone network has one lane, and its arrays have no such axis. The last member fills spare lanes.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Item = TypeVar("_Item")


def padded(members: Sequence[_Item], lanes: int) -> list[_Item]:
    return [*members, *[members[-1]] * (lanes - len(members))]


def abreast(members: Sequence[ArrayLike], lanes: int) -> NDArray[Any]:
    if lanes == 1:
        return np.asarray(members[0])
    return np.moveaxis(np.array(padded(members, lanes)), 0, -1)


def all_abreast(members: Sequence[Mapping[str, ArrayLike]], lanes: int) -> dict[str, NDArray[Any]]:
    return {name: abreast([each[name] for each in members], lanes) for name in members[0]}


def interleaved(lanes: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """The first row of each lane's array, then the second of each, and so on."""
    return np.array(lanes).swapaxes(0, 1).reshape(-1, *lanes[0].shape[1:])


def by_member(array: NDArray[Any], lanes: int) -> NDArray[Any]:
    """A view that has the lanes as its first axis."""
    return array[None] if lanes == 1 else np.moveaxis(array, -1, 0)
