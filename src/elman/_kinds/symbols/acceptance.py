"""Telling words from non-words: a word is accepted if its least likely symbol is likely enough."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._kinds.symbols.inventory import MAX_WORD_LENGTH, Word

TIE = 1e-6  # the relative gap that rounding may leave between equal log-probabilities

_CURVE_POINTS = 200
_FEWEST_NONWORDS = 4_000
_TRIES = 20


@dataclass(frozen=True)
class Items:
    weakest: NDArray[np.float64]  # the probability of each one's least likely symbol or end
    lengths: NDArray[np.int64]  # without the end
    means: NDArray[np.float64]  # the log-probability for each symbol, with the end


def acceptance(words: Items, nonwords: Items) -> dict[str, Any]:
    """The errors at each threshold, and at the best: where the two are most nearly equal."""
    thresholds = np.unique(np.concatenate([words.weakest, nonwords.weakest]))
    rejected = np.searchsorted(np.sort(words.weakest), thresholds) / len(words.weakest)
    accepted = 1 - np.searchsorted(np.sort(nonwords.weakest), thresholds) / len(nonwords.weakest)
    best = most_alike(rejected, accepted)
    shown = np.unique([*np.linspace(0, len(thresholds) - 1, _CURVE_POINTS).astype(int), best])

    def at(point: int) -> dict[str, float]:
        return {
            "threshold": float(thresholds[point]),
            "words_rejected": float(rejected[point]),
            "nonwords_accepted": float(accepted[point]),
        }

    def of_length(length: int) -> dict[str, float | None]:
        real, made = (each.weakest[each.lengths == length] for each in (words, nonwords))
        return {
            "length": length,
            "words": len(real),
            "words_rejected": float(np.mean(real < thresholds[best])) if len(real) else None,
            "nonwords": len(made),
            "nonwords_accepted": float(np.mean(made >= thresholds[best])) if len(made) else None,
        }

    return {
        "nonwords": len(nonwords.weakest),
        "auc": _area_under_curve(words.means, nonwords.means),
        **at(best),
        "equal_error_rate": float(rejected[best] + accepted[best]) / 2,
        "error_curve": [at(point) for point in shown],
        "errors_by_length": [
            of_length(n) for n in np.union1d(words.lengths, nonwords.lengths).tolist()
        ],
    }


def most_alike(rejected: NDArray[np.float64], accepted: NDArray[np.float64]) -> int:
    """The place at which two kinds of error are most nearly equal and, among those, least."""
    return int(np.lexsort((rejected + accepted, np.abs(rejected - accepted)))[0])


def _area_under_curve(ours: NDArray[np.float64], theirs: NDArray[np.float64]) -> float:
    """How often one of ours is above one of theirs. A tie counts a half."""
    ordered = np.sort(theirs)
    margin = TIE * np.abs(ours)
    below = np.searchsorted(ordered, ours - margin)
    not_above = np.searchsorted(ordered, ours + margin, "right")
    return float(np.mean(below + not_above) / 2 / len(theirs))


def make_nonwords(
    rule: str, words: Sequence[Word], symbols: Sequence[int], real: Container[Word], seed: int
) -> list[Word]:
    """Equally many non-words from each word: `random` ones of its length, or one `edit` away."""
    random = np.random.default_rng(seed)

    def drawn(count: int) -> Word:
        return tuple(symbols[n] for n in random.integers(len(symbols), size=count))

    def edited(word: Word) -> Word:
        added, removed = ((1, 1), (1, 0), (0, 1))[random.integers(3)]
        place = int(random.integers(len(word) + 1 - removed))
        return word[:place] + drawn(added) + word[place + removed :]

    nonwords = []
    for word in list(words) * -(-_FEWEST_NONWORDS // len(words)):
        tries = (edited(word) if rule == "edit" else drawn(len(word)) for _ in range(_TRIES))
        legal = (each for each in tries if 0 < len(each) <= MAX_WORD_LENGTH)
        if made := next((each for each in legal if each not in real), None):
            nonwords.append(made)
    if not nonwords:
        raise ElmanError(f"Every `{rule}` non-word that was tried is a real word. Give a file.")
    return nonwords
