"""What follows each left context in the lexicon, and how near a model comes to that."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._kinds.symbols.acceptance import most_alike
from elman._kinds.symbols.inventory import Encoded, Word

_NUMBERS_AT_A_TIME = 1_000_000
_THRESHOLDS = np.logspace(-6, 0, 121)
_COLUMNS = ("threshold", "attested_rejected", "unattested_accepted")


def successors(
    words: Encoded, weights: NDArray[np.float64], prefix: Word, symbols: int
) -> NDArray[np.float64]:
    """For each symbol, the weight of the words in which it follows `prefix`."""
    chosen = np.flatnonzero(words.lengths > len(prefix))
    for depth, symbol in enumerate(prefix, 1):
        chosen = chosen[words.stream[words.starts[chosen] + depth] == symbol]
    following = words.stream[words.starts[chosen] + len(prefix) + 1]
    return np.bincount(following, weights[chosen], symbols).astype(np.float64)


def against_lexicon(
    words: Encoded,
    weights: NDArray[np.float64],
    symbols: int,
    log_chances: Callable[[Encoded], NDArray[np.float64]],
    every: int = 1,
) -> dict[str, Any]:
    """Measures over the lexicon's left contexts, or over one in `every` so many.

    In the means each context counts as often as it occurs, and in the curve once.
    """
    contexts = 0
    sums = np.zeros(2)
    occurrences = 0.0
    # For attested successors and for the others: how many reach just so many of the thresholds.
    reached = np.zeros((2, len(_THRESHOLDS) + 1), np.int64)
    for prefixes, counts in _contexts(
        words.subset(weights > 0), weights[weights > 0], symbols, every
    ):
        predicted = np.exp(log_chances(prefixes))
        sums += _compare(predicted, counts) @ counts.sum(axis=1)
        occurrences += counts.sum()
        contexts += len(prefixes)
        levels = np.searchsorted(_THRESHOLDS, predicted, "right")
        for row, chosen in zip(reached, (counts > 0, counts == 0), strict=True):
            row += np.bincount(levels[chosen], minlength=len(row))
    euclidean, cosine = (sums / occurrences).tolist()
    rejected, others_rejected = (reached.cumsum(axis=1) / reached.sum(axis=1, keepdims=True))[
        :, :-1
    ]
    accepted = 1 - others_rejected
    best = most_alike(rejected, accepted)
    curve = zip(_THRESHOLDS.tolist(), rejected.tolist(), accepted.tolist(), strict=True)
    return {
        "contexts": contexts,
        "successor_distance": euclidean,
        "successor_cosine": cosine,
        "successor_threshold": float(_THRESHOLDS[best]),
        "successor_error_rate": float(rejected[best] + accepted[best]) / 2,
        "successor_curve": [dict(zip(_COLUMNS, row, strict=True)) for row in curve],
    }


def _contexts(
    words: Encoded, weights: NDArray[np.float64], symbols: int, every: int
) -> Iterator[tuple[Encoded, NDArray[np.float64]]]:
    """Some distinct beginnings of words at a time, each with the weight of each successor."""
    contexts = np.zeros(len(words), np.int64)  # equal for words that have begun alike
    alive = np.arange(len(words))
    depth = 0
    step = max(1, _NUMBERS_AT_A_TIME // symbols) * every
    while len(alive):
        following = words.stream[words.starts[alive] + depth + 1]
        _, firsts, contexts = np.unique(contexts, return_index=True, return_inverse=True)
        for first in range(0, len(firsts), step):
            examples = alive[firsts[first : first + step : every]]
            here = (first <= contexts) & (contexts < first + step) & (contexts % every == 0)
            counts = np.zeros((len(examples), symbols))
            rows = (contexts[here] - first) // every
            np.add.at(counts, (rows, following[here]), weights[alive[here]])
            yield words.take(examples, np.full(len(examples), depth + 1)), counts
        depth += 1
        goes_on = words.lengths[alive] > depth
        alive = alive[goes_on]
        contexts = (contexts * symbols + following)[goes_on]


def _compare(predicted: NDArray[np.float64], counts: NDArray[np.float64]) -> NDArray[np.float64]:
    found = counts / counts.sum(axis=1, keepdims=True)
    sizes = np.linalg.norm(predicted, axis=1) * np.linalg.norm(found, axis=1)
    return np.stack([np.linalg.norm(predicted - found, axis=1), (predicted * found).sum(1) / sizes])
