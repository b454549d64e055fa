"""Correlations and proportions, with their 95% intervals."""

import math
from collections.abc import Callable

import numpy as np
from scipy import stats

from elman._common.arrays import Reals

_RESAMPLES = 2_000
_SPLITS = 200
_NUMBERS_AT_A_TIME = 2_000_000
_FEWEST_ITEMS = 3


def pearson(x: Reals, y: Reals, axis: int = -1) -> Reals:
    """It is NaN where either is constant."""
    return np.asarray((_unit(x, axis) * _unit(y, axis)).sum(axis).clip(-1, 1))


def _unit(values: Reals, axis: int) -> Reals:
    """Centred, and of length 1. SciPy warns of constants, and no thread can silence that safely."""
    ranges = np.ptp(values, axis, keepdims=True)
    centred = (values - values.mean(axis, keepdims=True)) / np.where(ranges > 0, ranges, np.nan)
    return np.asarray(centred / np.linalg.norm(centred, axis=axis, keepdims=True))


def spearman(x: Reals, y: Reals, axis: int = -1) -> Reals:
    return pearson(stats.rankdata(x, axis=axis), stats.rankdata(y, axis=axis), axis)


def bootstrapped(
    name: str, statistic: Callable[..., Reals], columns: tuple[Reals, ...], seed: int
) -> dict[str, float]:
    """A statistic of some items, and its percentile interval. A seed fixes the resamples."""
    count = len(columns[0])
    low = high = math.nan
    value = float(statistic(*columns, axis=-1)) if count >= _FEWEST_ITEMS else math.nan
    if not math.isnan(value):
        random = np.random.default_rng(seed)
        batch = max(1, _NUMBERS_AT_A_TIME // count)
        drawn: list[float] = []
        for done in range(0, _RESAMPLES, batch):
            items = random.integers(count, size=(min(batch, _RESAMPLES - done), count))
            drawn.extend(statistic(*(column[items] for column in columns), axis=-1))
        low, high = np.nanpercentile(drawn, [2.5, 97.5]).tolist()  # a resample may be constant
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def proportion(name: str, credits: Reals) -> dict[str, float]:
    """The mean of scores from 0 to 1, and Clopper and Pearson's interval."""
    won = float(credits.sum())
    lost = float((1 - credits).sum())
    return {
        name: won / len(credits) if len(credits) else math.nan,
        f"{name}_low": float(stats.beta.ppf(0.025, won, lost + 1)) if won else 0.0,
        f"{name}_high": float(stats.beta.ppf(0.975, won + 1, lost)) if lost else 1.0,
    }


def reliability(sums: Reals, counts: Reals, seed: int) -> float:
    """The share of the variance of the items' means that is not noise. Arrays are [rater, item].

    Spearman and Brown's formula gives it for the items that two random halves of the raters share.
    Items with few raters are seldom or never among those, so their further noise is added.
    """
    random = np.random.default_rng(seed)
    found = []
    times_shared = np.zeros(sums.shape[1])
    for _ in range(_SPLITS):
        halves = random.permutation(len(sums)) % 2 == np.arange(2)[:, None]
        shared = (halves @ counts).all(axis=0)
        if shared.sum() >= _FEWEST_ITEMS:
            between = float(spearman(*(halves @ sums)[:, shared] / (halves @ counts)[:, shared]))
            if not math.isnan(between):
                found.append(between)
                times_shared += shared
    if not found:
        return math.nan
    half = max(float(np.mean(found)), 0.0)
    means = sums.sum(axis=0) / counts.sum(axis=0)
    noise = (1 - 2 * half / (1 + half)) * np.cov(means, aweights=times_shared, bias=True)
    errors = _sampling_variances(sums, counts)
    noise += errors.mean() - np.average(errors, weights=times_shared)
    return float(np.clip(1 - noise / means.var(), 0, 1)) if means.var() else 0.0


def _sampling_variances(sums: Reals, counts: Reals) -> Reals:
    """Of each item's mean, from how far the raters of one item differ, pooled over the items."""
    own_means = np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)
    raters = np.count_nonzero(counts, axis=0)
    squares = np.nansum((own_means - np.nanmean(own_means, axis=0)) ** 2)
    return np.asarray(squares / (raters - 1).sum() / raters)
