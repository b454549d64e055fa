"""Intervals against SciPy, and the noise ceiling against a model that is known to be perfect."""

import numpy as np
import pytest
from scipy import stats

from elman._kinds.symbols.statistics import bootstrapped, pearson, reliability

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("count", [30, 1_500])
def test_an_interval_is_scipys(count):
    x, noise = np.random.default_rng(0).normal(size=(2, count))
    expected = stats.bootstrap(
        (x, x + noise),
        lambda x, y, axis: stats.pearsonr(x, y, axis=axis).statistic,
        paired=True,
        method="percentile",
        n_resamples=2_000,
        rng=3,
    ).confidence_interval
    found = bootstrapped("r", pearson, (x, x + noise), seed=3)
    assert (found["r_low"], found["r_high"]) == pytest.approx(tuple(expected))


def test_constants_need_no_filter_for_warnings(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr("warnings.catch_warnings")  # it is not safe in threads
        found = bootstrapped("r", pearson, (np.array([0.1, 0.2, 0.3]), np.arange(3.0)), 0)
        undefined = pearson(np.full(3, 0.1), np.arange(3.0))
    assert list(found.values()) == pytest.approx([1, 1, 1]) and np.isnan(undefined)


@pytest.mark.parametrize(
    "raters_by_item",
    [[30] * 30 + [1] * 570, [30] * 100 + [2] * 300, [1, 2, 3, 10] * 150, [5] * 300, [30] * 300],
    ids=["ones", "twos", "mixed", "fives", "all"],
)
@pytest.mark.parametrize("leniency", [0, 1])
def test_the_ceiling_is_what_a_perfect_model_reaches(raters_by_item, leniency):
    gaps = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        counts = np.column_stack([random.permutation(30) < n for n in raters_by_item]) * 1.0
        truth = random.normal(size=len(raters_by_item))
        noise = random.normal(0, 1.5, counts.shape) + leniency * random.normal(size=(30, 1))
        sums = counts * (truth + noise)
        reached = stats.spearmanr(truth, sums.sum(axis=0) / counts.sum(axis=0)).statistic
        gaps.append(reliability(sums, counts, seed) ** 0.5 - reached)
    assert np.mean(gaps) == pytest.approx(0, abs=0.05)


def test_two_raters_of_all_items_get_spearman_and_browns_formula():
    random = np.random.default_rng(0)
    ratings = random.normal(size=40) + random.normal(size=(2, 40)) + [[0], [5]]
    half = stats.spearmanr(*ratings).statistic
    assert reliability(ratings, np.ones((2, 40)), 0) == pytest.approx(2 * half / (1 + half))
