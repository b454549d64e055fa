"""Kneser-Ney against the textbook's recursion, and models of several parts."""

from collections import Counter, defaultdict

import numpy as np
import pytest

import elman
from support import lexicon

TRAINING, TEST = lexicon(460)[:400], lexicon(460)[400:]
SMALL = {"hidden": 12, "epochs": 3}


def textbook(words, order):
    """P(symbol | context), by Chen and Goodman's formulas over dictionaries."""
    counts = defaultdict(Counter)
    for word in words:
        padded = ("^", *word.split(), "#")
        for end in range(2, len(padded) + 1):
            gram = padded[max(0, end - order) : end]
            counts[len(gram)][gram] += 1
    for length in range(order, 1, -1):
        counts[length - 1].update(gram[1:] for gram in counts[length])

    def chance(gram):
        if not gram:
            return 1 / len(counts[1])
        level = counts[len(gram)]
        n = Counter(level.values())
        discounts = [0, 0.5, 1, 1.5]
        if n[1] and n[2] and n[3]:
            estimates = [
                k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k] for k in (1, 2, 3)
            ]
            discounts[1:] = [d if 0 < d < k else k / 2 for k, d in enumerate(estimates, 1)]
        seen = [count for other, count in level.items() if other[:-1] == gram[:-1]]
        if not seen:
            return chance(gram[1:])
        freed = sum(discounts[min(count, 3)] for count in seen)
        return (level[gram] - discounts[min(level[gram], 3)] + freed * chance(gram[1:])) / sum(seen)

    return lambda context, symbol: chance(("^", *context, symbol)[-order:])


def chances(model, words=TEST):
    return 2 ** -model.score(words, per_symbol=True)["surprisal"].to_numpy()


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_kneser_ney_equals_the_textbook(order):
    words, chance = [*TEST[:15], "i i i p"], textbook(TRAINING, order)
    expected = [
        chance(word.split()[:n], symbol)
        for word in words
        for n, symbol in enumerate([*word.split(), "#"])
    ]
    model = elman.train(TRAINING, network="kneser-ney", order=order)
    np.testing.assert_allclose(chances(model, words), expected, rtol=1e-12)
    assert model.predict("p i t")["probability"].sum() == pytest.approx(1)


def test_a_weight_counts_as_copies():
    counts = {word: 1 + n % 4 for n, word in enumerate(TRAINING)}
    copies = [word for word, count in counts.items() for _ in range(count)]
    np.testing.assert_allclose(
        chances(elman.train(counts, network="kneser-ney", order=3, weight="token")),
        chances(elman.train(copies, network="kneser-ney", order=3)),
    )


def test_the_order_is_chosen_to_see_the_harmony():
    model = elman.train(TRAINING, network="kneser-ney")
    assert model.settings["order"] >= 3
    agreeing, clashing = model.score(["p i t e", "p i t o"])["log_prob"]
    assert agreeing > clashing + 2
    assert not set(model.sample(20, new=True, seed=0)) & set(TRAINING)


def test_an_ensemble_averages_the_seeds_probabilities():
    ensemble = elman.train(TRAINING, ensemble=3, seed=4, **SMALL)
    singles = [elman.train(TRAINING, seed=seed, **SMALL) for seed in (4, 5, 6)]
    np.testing.assert_allclose(chances(ensemble), np.mean([chances(m) for m in singles], axis=0))
    np.testing.assert_array_equal(chances(ensemble.members[1]), chances(singles[1]))
    spread = np.std([m.score(TEST)["log_prob"] for m in singles], axis=0, ddof=1)
    np.testing.assert_allclose(ensemble.score(TEST)["log_prob_sd"], spread)
    assert ensemble.evaluate(TEST)["bits_per_symbol_by_member"] == pytest.approx(
        [m.evaluate(TEST)["bits_per_symbol"] for m in singles]
    )


def test_a_mixture_gives_each_part_its_share():
    mixed = elman.train(TRAINING, mix=0.25, order=3, **SMALL)
    network = elman.train(TRAINING, **SMALL)
    ngram = elman.train(TRAINING, network="kneser-ney", order=3)
    np.testing.assert_allclose(chances(mixed), 0.75 * chances(network) + 0.25 * chances(ngram))
    assert mixed.evaluate(TEST)["kneser_ney_bits_per_symbol"] == pytest.approx(
        ngram.evaluate(TEST)["bits_per_symbol"]
    )
    first = mixed.predict().set_index("symbol")["probability"]
    assert first[TEST[0][0]] == pytest.approx(chances(mixed)[0], rel=1e-5)


@pytest.mark.parametrize(
    "options",
    [{"network": "kneser-ney", "hidden": 3}, {"network": "kneser-ney", "mix": 0.5}, {"order": 3}],
)
def test_an_option_that_would_do_nothing_is_refused(options):
    with pytest.raises(elman.ElmanError, match=r"does nothing with|works only with"):
        elman.train(TRAINING, **options)
