"""Where a model errs: by position, by part of a monosyllable, and by the frequency of the word."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers, Reals
from elman._common.errors import ElmanError
from elman._kinds.symbols.inventory import END, Encoded
from elman._kinds.symbols.scoring import Scorer, Scores

PARTS = ("onset", "nucleus", "coda", "end")

_NO_GROUP = -(10**6)
_NEVER = _NO_GROUP + 1  # the band of a frequency of 0. The others are powers of ten


class Breakdown:
    """Adds up the surprisal and the errors of the predictions in each group, a part at a time.

    An error is a prediction whose likeliest symbol is not the one that came. `classes` says which
    symbols are vowels and consonants. `frequencies` has one for each word of all the parts.
    """

    def __init__(
        self,
        scorer: Scorer,
        classes: Mapping[str, str],
        frequencies: Reals | None = None,
        threshold: float | None = None,
    ) -> None:
        if frequencies is not None and (frequencies < 0).any():
            raise ElmanError(f"`frequency=` has the negative number {np.nanmin(frequencies):g}.")
        self._mixture = scorer.mixture
        self._classes = np.array([classes.get(symbol, "") for symbol in scorer.inventory.symbols])
        self._frequencies = frequencies
        self._threshold = threshold
        self._done = 0
        # For each table and group: words, symbols, nats, errors and words rejected.
        self._sums: dict[str, dict[int, Reals]] = defaultdict(dict)

    def watching(self, scores: Iterable[Scores]) -> Iterator[Scores]:
        for part in scores:
            self._add(part)
            yield part

    def of(self, scores: Iterable[Scores]) -> dict[str, list[dict[str, Any]]]:
        for part in scores:
            self._add(part)
        return self.tables()

    def _add(self, part: Scores) -> None:
        is_scored = ~np.isnan(part.log_probs())
        words = part.encoded.subset(is_scored)
        places = np.repeat(is_scored, part.encoded.lengths)
        groups = {"position": words.depths + 1, "syllable_part": self._syllable_parts(words)}
        if self._frequencies is not None:
            frequencies = self._frequencies[self._done :][: len(is_scored)]
            groups["frequency"] = np.repeat(_bands(frequencies[is_scored]), words.lengths)
        self._done += len(is_scored)

        nats = part.surprisal["model"][places]
        is_error = self._mixture.likeliest(words) != words.stream[1:]
        is_rejected = np.exp(-nats) < (self._threshold or 0)
        owners = np.repeat(np.arange(len(words)), words.lengths)
        for table, labels in groups.items():
            counted = part.is_counted[places] & (labels != _NO_GROUP)
            for label in np.unique(labels[counted]).tolist():
                own = np.flatnonzero(counted & (labels == label))
                sums = [len(np.unique(owners[own])), len(own), nats[own].sum(), is_error[own].sum()]
                sums.append(len(np.unique(owners[own[is_rejected[own]]])))
                self._sums[table][label] = self._sums[table].get(label, 0) + np.array(sums, float)

    def tables(self) -> dict[str, list[dict[str, Any]]]:
        """Such as `by_position`, with a row for each group that has any predictions."""
        return {
            f"by_{table}": [
                {table: _shown(table, label), **self._row(*sums[label].tolist())}
                for label in sorted(sums)
            ]
            for table, sums in self._sums.items()
        }

    def _row(
        self, words: float, symbols: float, nats: float, errors: float, rejected: float
    ) -> dict[str, float]:
        return {
            "words": int(words),
            "symbols": int(symbols),
            "bits_per_symbol": nats / symbols / math.log(2),
            "error_rate": errors / symbols,
            **({} if self._threshold is None else {"words_rejected": rejected / words}),
        }

    def _syllable_parts(self, words: Encoded) -> Integers:
        """For each prediction in a word of one vowel, its place among `PARTS`."""
        coming = words.stream[1:]
        is_vowel = self._classes[coming] == "vowel"
        so_far = np.append(0, np.cumsum(is_vowel))
        before = so_far[:-1] - np.repeat(so_far[words.starts], words.lengths)
        vowels = so_far[words.starts + words.lengths] - so_far[words.starts]
        is_consonant = self._classes[coming] == "consonant"  # a stress mark is neither
        kinds = [is_consonant & (before == 0), is_vowel, is_consonant, coming == END]
        parts = np.select(kinds, range(len(PARTS)), _NO_GROUP)
        return np.where(np.repeat(vowels == 1, words.lengths), parts, _NO_GROUP)


def _bands(frequencies: Reals) -> NDArray[np.int64]:
    powers = np.floor(np.log10(np.where(frequencies > 0, frequencies, 1))).astype(np.int64)
    return np.select([frequencies > 0, frequencies == 0], [powers, _NEVER], _NO_GROUP)


def _shown(table: str, label: int) -> float | str:
    """A band of frequencies is known by its least."""
    if table == "frequency":
        return 0 if label == _NEVER else 10**label
    return PARTS[label] if table == "syllable_part" else label
