"""How well scores agree with people's ratings."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals

_RESAMPLES = 2_000
_NUMBERS_AT_A_TIME = 2_000_000
_FEWEST_ITEMS = 3


def agreement(
    log_probs: Reals, lengths: NDArray[np.int64], ratings: Reals, seed: int
) -> dict[str, float]:
    """Each correlation with a 95% percentile interval, from resampling the items."""
    result: dict[str, float] = {"rated": len(ratings)}
    for suffix, scores in (("", log_probs), ("_per_symbol", log_probs / lengths)):
        for name, correlate in (("spearman", spearman), ("pearson", pearson)):
            value = low = high = math.nan
            if len(ratings) >= _FEWEST_ITEMS:
                value = float(correlate(scores, ratings))
            if not math.isnan(value):
                drawn = [correlate(scores[c], ratings[c]) for c in _resamples(len(ratings), seed)]
                low, high = np.nanpercentile(np.concatenate(drawn), [2.5, 97.5]).tolist()
            key = name + suffix
            result |= {key: value, f"{key}_low": low, f"{key}_high": high}
    return result


def pearson(x: Reals, y: Reals) -> Reals:
    """The correlation along the last axis. It is NaN where either is constant."""
    varies = (np.ptp(x, axis=-1) > 0) & (np.ptp(y, axis=-1) > 0)
    x, y = (each - each.mean(axis=-1, keepdims=True) for each in (x, y))
    scale = np.sqrt((x * x).sum(axis=-1) * (y * y).sum(axis=-1))
    return np.asarray((x * y).sum(axis=-1) / np.where(varies, scale, np.nan)).clip(-1, 1)


def spearman(x: Reals, y: Reals) -> Reals:
    from scipy.stats import rankdata

    return pearson(rankdata(x, axis=-1), rankdata(y, axis=-1))


def _resamples(count: int, seed: int) -> Iterator[NDArray[np.int64]]:
    """Bootstrap samples, the same for every measure and model so that intervals can be compared."""
    random, step = np.random.default_rng(seed), max(1, _NUMBERS_AT_A_TIME // count)
    for done in range(0, _RESAMPLES, step):
        yield random.integers(count, size=(min(step, _RESAMPLES - done), count))
