"""Laying a group's data out once, so that native code can load a step for many members at once."""

from dataclasses import replace

import numpy as np

from elman._common.arrays import Integers
from elman._training.dataset import Dataset, MemberData
from elman._training.lanes import Group

_FEWEST_USES = 3  # which repay the copy
_MOST_BYTES = 2**28  # of all the copies


class SideBySide:
    """Each group's sequences as one batch, which is the same from one update to the next."""

    def __init__(self, data: MemberData) -> None:
        self._data = data
        self._uses: dict[bytes, int] = {}
        self._datasets: dict[bytes, Dataset] = {}
        self._bytes = 0

    def longest_first(self, group: Group) -> Integers:
        """[member, place]. Sequences of like length then meet in the lanes, and few lanes idle."""
        width = self._data.sizes[group.members].max()
        return np.argsort(-self._data.lengths[group.members, :width], axis=1, kind="stable")

    def dataset(self, group: Group, places: Integers, uses: int) -> Dataset:
        """The sequences at these `places`, which for one group must always be the same."""
        key = group.members.tobytes()
        if key in self._datasets:
            return self._datasets[key]
        numbers = self._data.numbers[group.by_lane[:, None], places[group.rows]]
        dataset = self._data.in_lanes(group, numbers)
        self._uses[key] = self._uses.get(key, 0) + uses
        if self._uses[key] >= _FEWEST_USES:
            self._datasets[key] = dataset = self._interleaved(dataset, group.lanes)
        return dataset

    def _interleaved(self, dataset: Dataset, lanes: int) -> Dataset:
        """A copy in which each step's lanes are neighbours, unless they share their rows."""
        starts, lengths = (each.reshape(-1, lanes) for each in (dataset.starts, dataset.lengths))
        sizes = lanes * lengths.max(axis=1).clip(1)  # of each example's rows
        needed = int(sizes.sum()) * sum(rows[:1].nbytes for rows in dataset.rows.values())
        if not np.ptp(starts, axis=1).any() or self._bytes + needed > _MOST_BYTES:
            return dataset
        self._bytes += needed
        firsts = np.add.outer(np.cumsum(sizes) - sizes, np.arange(lanes)).ravel()
        copy = replace(dataset, starts=firsts, stride=lanes)
        sources = np.zeros(sizes.sum(), np.int64)  # any row will do for the padding
        sources[copy.places] = dataset.places
        return replace(copy, rows={n: rows.take(sources, 0) for n, rows in dataset.rows.items()})
