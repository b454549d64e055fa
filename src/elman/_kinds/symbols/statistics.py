"""Correlations and proportions, with their 95% intervals."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from elman._common.arrays import Reals

_RESAMPLES = 2_000
_SPLITS = 200
_NUMBERS_AT_A_TIME = 2_000_000
_FEWEST_ITEMS = 3


def pearson(x: Reals, y: Reals, axis: int = -1) -> Reals:
    """It is NaN where either is constant."""
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(stats.pearsonr(x, y, axis=axis).statistic)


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
        options: dict[str, Any] = {"paired": True, "method": "percentile", "rng": seed}
        options |= {"n_resamples": _RESAMPLES, "batch": max(1, _NUMBERS_AT_A_TIME // count)}
        with warnings.catch_warnings(action="ignore"):  # a few resamples may be constant
            drawn = stats.bootstrap(columns, statistic, **options).bootstrap_distribution
        low, high = np.nanpercentile(drawn, [2.5, 97.5]).tolist()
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
    """Of the items' means, by Spearman and Brown's formula over random halves of the raters.

    Both arrays are [rater, item].
    """
    random = np.random.default_rng(seed)
    found = []
    for _ in range(_SPLITS):
        halves = random.permutation(len(sums)) % 2 == np.arange(2)[:, None]
        shared = (halves @ counts).all(axis=0)
        if shared.sum() >= _FEWEST_ITEMS:
            found.append(
                float(spearman(*(halves @ sums)[:, shared] / (halves @ counts)[:, shared]))
            )
    if not (found := [value for value in found if not math.isnan(value)]):
        return math.nan
    half = max(float(np.mean(found)), 0.0)
    return 2 * half / (1 + half)
