"""What a lexicon says of a word without any model: its neighbours, and positional frequencies."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from elman._common.arrays import Integers, Reals
from elman._common.processes import cores
from elman._kinds.symbols.inventory import END, UNKNOWN, Encoded, Word

_NEAREST = 20
_DISTANCES_AT_A_TIME = 10_000_000


class Covariates:
    """`weights` are those of the lexicon's words. With None, each distinct word counts once."""

    def __init__(self, lexicon: Encoded, weights: Reals | None, symbols: int) -> None:
        distinct = list(dict.fromkeys(lexicon))
        self._strings = _as_strings(distinct)
        self._base = symbols + 1
        self._counted = Encoded.of(distinct) if weights is None else lexicon
        self._weights = np.ones(len(distinct)) if weights is None else weights

    def __call__(self, words: Encoded) -> dict[str, list[Any]]:
        """The columns of `score --covariates`. An empty word has no values."""
        strings = _as_strings(words)
        measures: list[tuple[bool, int, float]] = []
        step = max(1, _DISTANCES_AT_A_TIME // len(self._strings))
        for first in range(0, len(strings), step):
            measures += map(
                _neighbourhood, _distances(strings[first : first + step], self._strings)
            )
        is_word, neighbours, nearest = zip(*measures, strict=True)
        columns = {
            "length": (words.lengths - 1).tolist(),
            "is_word": is_word,
            "neighbours": neighbours,
            "pld20": nearest,
            "positional": self._positional(words, 1).tolist(),
            "biphone": self._positional(words, 2).tolist(),
        }
        return {
            name: [value if string else None for value, string in zip(values, strings, strict=True)]
            for name, values in columns.items()
        }

    def neighbours(self, words: Sequence[Word]) -> Integers:
        """How many of the lexicon's words are one edit from each of these, of one length."""
        near = (self._by_length.get(len(words[0]) + n, []) for n in (-1, 0, 1))
        candidates = [string for strings in near for string in strings]
        distances = _distances(_as_strings(words), candidates, score_cutoff=1)
        return np.asarray(np.count_nonzero(distances == 1, axis=1))

    @cached_property
    def _by_length(self) -> dict[int, list[str]]:
        found: dict[int, list[str]] = {}
        for string in self._strings:
            found.setdefault(len(string), []).append(string)
        return found

    def _positional(self, words: Encoded, size: int) -> Reals:
        """Vitevitch and Luce's sum over positions, of each gram's share of the grams there."""
        lexicon = self._counted
        keys, is_whole = self._grams(lexicon, size)
        weights = self._weights.repeat(lexicon.lengths) * is_whole
        totals = np.bincount(lexicon.depths, weights)[lexicon.depths]
        known, gram_of = np.unique(keys, return_inverse=True)
        shares = np.bincount(gram_of, weights / np.where(totals, totals, 1))
        wanted, _ = self._grams(words, size)
        places = np.searchsorted(known, wanted).clip(max=len(known) - 1)
        return np.add.reduceat(shares[places] * (known[places] == wanted), words.starts)

    def _grams(self, words: Encoded, size: int) -> tuple[Integers, NDArray[np.bool_]]:
        """A key for each position with its gram, and whether that gram is free of boundaries."""
        keys = words.depths
        is_whole = np.ones(len(keys), bool)
        for offset in range(size):
            symbols = np.roll(words.stream[1:], -offset)
            keys = keys * self._base + symbols - UNKNOWN
            is_whole &= symbols != END
        return keys, is_whole


def log_frequencies(counts: Reals) -> Reals:
    """Vitevitch and Luce's weights. If the least frequency is under 1, it is taken as the unit."""
    is_counted = counts > 0
    logs = np.log(np.maximum(counts / min(1, counts[is_counted].min()), 1))
    return logs if logs.any() else is_counted.astype(np.float64)


def _as_strings(words: Iterable[Word]) -> list[str]:
    """A character for each symbol, which is the form that RapidFuzz is fastest on."""
    return ["".join(chr(number - UNKNOWN) for number in word) for word in words]


def _distances(words: list[str], lexicon: list[str], **options: Any) -> NDArray[Any]:
    return cdist(
        words, lexicon, scorer=Levenshtein.distance, dtype=np.int16, workers=cores(), **options
    )


def _neighbourhood(distances: NDArray[Any]) -> tuple[bool, int, float]:
    """Whether a word is in the lexicon, its neighbours, and its mean distance to the nearest."""
    counts = np.bincount(distances, minlength=2)
    taken = np.diff(np.minimum(np.cumsum(counts[1:]), _NEAREST), prepend=0)
    mean = taken @ np.arange(1, len(counts)) / taken.sum() if taken.any() else np.nan
    return bool(counts[0]), int(counts[1]), float(mean)
