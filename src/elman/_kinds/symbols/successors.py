"""What follows each left context in the lexicon, and how near a model comes to that."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from elman._kinds.symbols.inventory import Encoded, Word

_NUMBERS_AT_A_TIME = 1_000_000


def successors(
    words: Encoded, weights: NDArray[np.float64], prefix: Word, symbols: int
) -> NDArray[np.float64]:
    """For each symbol, the weight of the words in which it follows `prefix`."""
    chosen = np.flatnonzero(words.lengths > len(prefix))
    for depth, symbol in enumerate(prefix, 1):
        chosen = chosen[words.stream[words.starts[chosen] + depth] == symbol]
    following = words.stream[words.starts[chosen] + len(prefix) + 1]
    return np.bincount(following, weights[chosen], symbols).astype(np.float64)


def distance(
    words: Encoded,
    weights: NDArray[np.float64],
    symbols: int,
    log_chances: Callable[[Encoded], NDArray[np.float64]],
) -> dict[str, float]:
    """Means over all of the lexicon's left contexts, each counted as often as it occurs."""
    words = words.subset(weights > 0)
    weights = weights[weights > 0]
    contexts = np.zeros(len(words), np.int64)  # equal for words that have begun alike
    alive = np.arange(len(words))
    depth = 0
    count = 0
    sums = np.zeros(2)
    while len(alive):
        following = words.stream[words.starts[alive] + depth + 1]
        _, firsts, contexts = np.unique(contexts, return_index=True, return_inverse=True)
        step = max(1, _NUMBERS_AT_A_TIME // symbols)
        for first in range(0, len(firsts), step):
            examples = alive[firsts[first : first + step]]
            here = (first <= contexts) & (contexts < first + step)
            counts = np.zeros((len(examples), symbols))
            np.add.at(counts, (contexts[here] - first, following[here]), weights[alive[here]])
            predicted = np.exp(log_chances(words.take(examples, np.full(len(examples), depth + 1))))
            sums += _compare(predicted, counts) @ counts.sum(axis=1)
        count += len(firsts)
        depth += 1
        goes_on = words.lengths[alive] > depth
        alive = alive[goes_on]
        contexts = (contexts * symbols + following)[goes_on]
    euclidean, cosine = (sums / (weights @ words.lengths)).tolist()
    return {"contexts": count, "successor_distance": euclidean, "successor_cosine": cosine}


def _compare(predicted: NDArray[np.float64], counts: NDArray[np.float64]) -> NDArray[np.float64]:
    found = counts / counts.sum(axis=1, keepdims=True)
    sizes = np.linalg.norm(predicted, axis=1) * np.linalg.norm(found, axis=1)
    return np.stack([np.linalg.norm(predicted - found, axis=1), (predicted * found).sum(1) / sizes])
