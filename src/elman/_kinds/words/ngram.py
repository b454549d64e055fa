"""The baseline: an n-gram model with interpolated, modified Kneser-Ney smoothing.

Chen and Goodman's method, with three discounts for each length of context. A word starts with one
boundary, so a context never reaches past it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._kinds.symbols.inventory import Encoded

_Numbers: TypeAlias = NDArray[np.int64]
_UNSEEN = -1


@dataclass(frozen=True)
class _Level:
    """The grams with one length of context. Their positions are the next level's contexts."""

    keys: _Numbers  # sorted: context × symbols + symbol
    kept: Reals  # for each gram, its discounted share of its context
    freed: Reals  # for each context, the share that goes to the level below

    def find(self, keys: _Numbers) -> _Numbers:
        places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[places] == keys, places, _UNSEEN)


class KneserNey:
    """The n-grams of some words. A word of weight 3 counts as three copies of it."""

    def __init__(self, words: Encoded, weights: Reals, symbols: int, order: int) -> None:
        self._symbols = symbols
        self.order = order
        words = words.subset(weights > 0)
        weights = weights[weights > 0]
        occurrences = np.repeat(weights, words.lengths)

        # For each level, the keys of its grams, and the gram at each prediction.
        grams: list[tuple[_Numbers, _Numbers]] = []
        contexts = np.zeros(len(occurrences), np.int64)
        while len(grams) < order and (live := contexts != _UNSEEN).any():
            found = np.full(len(contexts), _UNSEEN)
            keys, found[live] = np.unique(
                (contexts * symbols + words.stream[1:])[live], return_inverse=True
            )
            contexts = _longer_contexts(words, found, len(grams))
            grams.append((keys, found))

        self._levels = []
        for length, (keys, found) in enumerate(grams):
            # A gram counts once for each symbol that has come before it. One that has none,
            # because it is the longest or starts a word, counts each time that it occurs.
            longer = (
                grams[length + 1][1] if length + 1 < len(grams) else np.full_like(found, _UNSEEN)
            )
            is_longest = (found != _UNSEEN) & (longer == _UNSEEN)
            counts = np.zeros(len(keys))
            counts += np.bincount(found[is_longest], occurrences[is_longest], len(keys))
            extensions, where = np.unique(longer, return_index=True)
            counts += np.bincount(found[where[extensions != _UNSEEN]], None, len(keys))
            self._levels.append(
                self._level(keys, counts, len(grams[length - 1][0]) if length else 1)
            )

    def surprisal(self, words: Encoded) -> Reals:
        """The surprisal in nats of each symbol of the words' stream after the first."""
        return -np.log(self._chances(self._contexts(words), words.stream[1:]))

    def next_logits(self, prefixes: Encoded) -> Reals:
        """The log-probability of each symbol after each prefix, as [prefix, symbol]."""
        last = prefixes.starts + prefixes.lengths - 1
        contexts = (each[last, None] for each in self._contexts(prefixes))
        return np.log(self._chances(contexts, np.arange(self._symbols, dtype=np.int32)))

    def _level(self, keys: _Numbers, counts: Reals, context_count: int) -> _Level:
        contexts = keys // self._symbols
        taken = np.interp(counts, [0, 1, 2, 3], [0, *_discounts(counts)])
        totals = np.bincount(contexts, counts, context_count)
        freed = np.ones(context_count + 1)  # the last is for a context that was never seen
        np.divide(np.bincount(contexts, taken, context_count), totals, freed[:-1], where=totals > 0)
        return _Level(keys, np.append((counts - taken) / totals[contexts], 0), freed)

    def _contexts(self, words: Encoded) -> Iterator[_Numbers]:
        contexts = np.zeros(len(words.stream) - 1, np.int64)
        for length, level in enumerate(self._levels):
            yield contexts
            found = level.find(contexts * self._symbols + words.stream[1:])
            contexts = _longer_contexts(words, found, length)

    def _chances(self, contexts: Iterator[_Numbers], symbols: NDArray[np.int32]) -> Reals:
        chances = np.array(1 / self._symbols)
        for level, context in zip(self._levels, contexts, strict=True):
            found = level.find(context * self._symbols + symbols)
            chances = level.kept[found] + level.freed[context] * chances
        return chances


def _longer_contexts(words: Encoded, grams: _Numbers, length: int) -> _Numbers:
    """Each prediction's context of `length + 1` symbols is the gram at the prediction before.

    The stream ends with a boundary, so rolling it gives the first word the one that it starts with.
    """
    return np.where(words.depths >= length, np.roll(grams, 1), _UNSEEN)


def _discounts(counts: Reals) -> list[float]:
    """The discounts for counts of 1, 2, and 3 or more. With too few grams, half of each count."""
    n = [int(np.count_nonzero(np.rint(counts) == k)) for k in range(5)]
    if not all(n[1:4]):
        return [0.5, 1.0, 1.5]
    y = n[1] / (n[1] + 2 * n[2])
    estimates = {k: k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)}
    return [d if 0 < d < k else k / 2 for k, d in estimates.items()]
