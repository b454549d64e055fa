"""Digests by which a model knows data that it has learned, without holding that data.

All arithmetic here is on 64-bit words, and wraps round.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import spans
from elman._training.dataset import Dataset

Digests: TypeAlias = NDArray[np.uint64]

_BASE = 0x9E3779B97F4A7C15  # of the polynomials. It is odd, so that it has an inverse
_MOST_BLOCKS = 256
_SHORTEST_BLOCK = 16
_COST_OF_A_MISS = 4  # so data is still known where up to a fifth of its blocks have been edited


def row_digests(arrays: Iterable[NDArray[Any]]) -> Digests:
    """One for each row of some arrays that have equally many."""
    digests = np.zeros(1, np.uint64)
    for array in arrays:
        words = np.ascontiguousarray(array).view(f"u{array.itemsize}").reshape(len(array), -1)
        words = words.astype(np.uint64)
        # A round number's low bits are all zero, and a product would lose its high ones.
        words ^= words >> np.uint64(31)
        digests = _mixed(digests + words @ _powers(words.shape[1]))
    return digests


def value_digests(rows: NDArray[Any]) -> Digests:
    """One for each row of reals, which is the same whichever precision they come in."""
    with np.errstate(over="ignore"):
        return row_digests([rows.astype(np.float32)])


def sequence_digests(dataset: Dataset) -> Digests:
    """One for each sequence, whatever its padding and its place among the others."""
    # Members of a population often have the very same sequences.
    _, firsts, copies = np.unique(
        dataset.starts * (dataset.lengths.max() + 1) + dataset.lengths, True, True
    )
    distinct = dataset.take(firsts)
    terms = _powers(int(distinct.lengths.max()))[spans(0 * distinct.starts, distinct.lengths)]
    if dataset.rows:
        terms *= row_digests(dataset.rows[name] for name in sorted(dataset.rows))[distinct.places]
    totals = np.append(np.uint64(0), np.cumsum(terms))
    ends = np.cumsum(distinct.lengths)
    digests = (totals[ends] - totals[ends - distinct.lengths])[copies]
    # An input that all sequences share, as a default is, tells none apart.
    inputs = (rows for _, rows in sorted(dataset.per_sequence.items()))
    given = (rows for rows in inputs if rows.strides[0] and (rows != rows[0]).any())
    return row_digests([digests, *given])


class Extent(NamedTuple):
    """How far into some steps a model's training reached."""

    learned: int
    given: int  # these include any that were held out


@dataclass(frozen=True, eq=False)
class Stretch:
    """A run of steps that training was given, as the digests of some windows on it.

    In counts or in sparse data any one window also occurs by chance. So it is found in other data
    where two windows that each occur just once agree, or else by a vote of them all.
    """

    name: str
    windows: Digests  # [window, 3]: its start, its length and its digest
    learned: int
    given: int
    is_whole: bool = True  # False if only the end of the run is known

    @staticmethod
    def of(steps: NDArray[Any], learned: int, shortest: int, name: str = "") -> "Stretch":
        """`steps` has a whole number for each step. No window is shorter than `shortest`."""
        total = len(steps)
        block = max(shortest, _SHORTEST_BLOCK, -(-total // _MOST_BLOCKS))
        windows = {(start, block) for start in range(0, total - block + 1, block)}
        # New data often starts with the last few steps of the old.
        ends = (
            min(total, shortest << doubling)
            for doubling in range((block // shortest).bit_length() + 1)
        )
        windows |= {(total - length, length) for length in ends}
        powers = _powers(max(length for _, length in windows))
        digests = [
            (start, length, int(steps[start : start + length].astype(np.uint64) @ powers[:length]))
            for start, length in sorted(windows)
        ]
        return Stretch(name, np.array(digests, np.uint64), learned, total)

    def extent_in(self, steps: NDArray[Any], by_vote: bool) -> Extent:
        count = len(steps)
        totals = np.append(np.uint64(0), np.cumsum(steps.astype(np.uint64) * _powers(count)))
        inverses = _powers(count, pow(_BASE, -1, 2**64)) * np.uint64(_BASE)
        found = []
        for length in np.unique(self.windows[self.windows[:, 1] <= count, 1]).tolist():
            digests = (totals[length:] - totals[:-length]) * inverses[: count - length + 1]
            for start, _, digest in self.windows[self.windows[:, 1] == length]:
                found.append((int(start), length, np.flatnonzero(digests == digest)))
        # A shift is the place among `steps` of the stretch's first step. An edit changes it.
        starts = defaultdict(list)
        for start, length, places in found:
            if len(places) == 1 and length >= _SHORTEST_BLOCK:
                starts[int(places[0]) - start].append((start, start + length))
        # Windows that overlap are no second witness.
        shifts = [s for s, seen in starts.items() if max(seen)[0] >= min(end for _, end in seen)]
        # The part that comes last in the stretch says where it ends.
        shifts = sorted(shifts, key=lambda shift: max(starts[shift]))[-1:]
        if by_vote:
            shifts += self._elected(found, count)
        if not shifts:
            return Extent(0, 0)
        return Extent(
            *(min(max(max(shifts) + end, 0), count) for end in (self.learned, self.given))
        )

    def _elected(self, found: Sequence[tuple[int, int, Any]], count: int) -> list[int]:
        """The shift, if any, at which most of the windows that fit in `count` steps are found."""
        shifts = np.unique(np.concatenate([[0], *(places - start for start, _, places in found)]))
        votes = np.zeros(len(shifts), np.int64)
        for start, length, places in found:
            fits = (shifts + start >= 0) & (shifts + start + length <= count)
            votes -= fits * (_COST_OF_A_MISS * length)
            votes[np.searchsorted(shifts, places - start)] += (1 + _COST_OF_A_MISS) * length
        # Data that repeats itself fits at several shifts. It most likely starts as the old did.
        best = shifts[votes == votes.max()][0 if self.is_whole else -1]
        return [int(best)] if votes.max() > 0 else []


def extent_in(stretches: Sequence[Stretch], steps: NDArray[Any], by_vote: bool = True) -> Extent:
    """How far any of the stretches reaches. Without `by_vote`, data that repeats itself is new."""
    extents = [Extent(0, 0), *(stretch.extent_in(steps, by_vote) for stretch in stretches)]
    return Extent(max(each.learned for each in extents), max(each.given for each in extents))


def _powers(count: int, base: int = _BASE) -> Digests:
    """From the first power up."""
    return np.cumprod(np.full(count, base, np.uint64), dtype=np.uint64)


def _mixed(words: Digests) -> Digests:
    words = (words ^ (words >> np.uint64(32))) * np.uint64(_BASE)
    return words ^ (words >> np.uint64(29))
