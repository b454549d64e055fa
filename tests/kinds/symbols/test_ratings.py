"""Ratings with a row for each trial, rival predictors and forced choice, against SciPy."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import elman
from support import advice, lexicon, run_elman

pytestmark = pytest.mark.filterwarnings("ignore:.*in the training data")
ITEMS = lexicon(40, seed=5)


@pytest.fixture(scope="module")
def ngrams():
    return elman.train(lexicon(400), network="kneser-ney", order=3)


@pytest.fixture(scope="module")
def trials(ngrams):
    """Each rater has a scale of their own, and skips some items."""
    random, truth = np.random.default_rng(0), stats.zscore(ngrams.score(ITEMS)["log_prob"])
    penalty = -truth + random.normal(0, 1, len(truth))
    rows = [
        (f"s{rater}", word, "ab"[n % 2], penalty[n], (rater + 1) * (truth[n] + random.normal(0, 2)))
        for rater in range(12)
        for n, word in enumerate(ITEMS)
        if random.random() < 0.9
    ]
    return pd.DataFrame(rows, columns=["who", "word", "kind", "penalty", "rating"])


def correlation(model, means):
    return stats.spearmanr(model.score(means.index)["log_prob"], means).statistic


def test_trials_are_averaged(ngrams, trials):
    assert ngrams.evaluate(trials, ratings="rating", average=False)["rated"] == len(trials)
    with pytest.raises(elman.ElmanError, match="must be averaged"):
        ngrams.evaluate(trials, ratings="rating", average=False, participant="who")
    means = trials.groupby("word")["rating"].mean()
    for how in ({}, {"average": True}, {"participant": "who"}):
        found = ngrams.evaluate(trials, ratings="rating", by="kind", **how)
        assert (found["rated"], found["trials"]) == (40, len(trials))
        assert found["spearman"] == pytest.approx(correlation(ngrams, means))
        assert found["groups"]["a"]["spearman"] == pytest.approx(
            correlation(ngrams, means[ITEMS[::2]])
        )
        assert {i["word"]: i["rating"] for i in found["items"]} == pytest.approx(means.to_dict())


def test_homophones_are_items_of_their_own(ngrams):
    dictionary = dict(zip("abcd", [ITEMS[0], *ITEMS[:3]], strict=True))
    found = ngrams.evaluate(list("abcdA"), ratings=[1, 2, 3, 4, 5], dictionary=dictionary)
    assert [item["rating"] for item in found["items"]] == [3, 2, 3, 4]


def with_gap(values, gap):
    """The values, of which the first is missing."""
    if gap is np.ma.masked:
        return np.ma.array(values, mask=np.arange(len(values)) == 0)
    return [gap, *values[1:]]


@pytest.mark.parametrize("gap", [None, np.nan, np.float32("nan"), pd.NA, np.ma.masked])
@pytest.mark.parametrize("in_a_table", [False, True])
def test_a_missing_value_has_many_spellings(ngrams, trials, gap, in_a_table):
    def evaluate(rating, who):
        if in_a_table:
            table = trials[["word"]].assign(rating=rating, who=who)
            return ngrams.evaluate(table, ratings="rating", participant="who")
        return ngrams.evaluate(list(trials["word"]), ratings=rating, participant=who)

    rating, who = list(trials["rating"]), list(trials["who"])
    found = evaluate(with_gap(rating, gap), with_gap(who, gap))
    assert found["trials"] == len(trials) - 1
    assert found["spearman"] == pytest.approx(
        correlation(ngrams, trials[1:].groupby("word")["rating"].mean())
    )
    with pytest.raises(elman.ElmanError, match=f"`{trials['word'][0]}`.*but no participant"):
        evaluate(rating, with_gap(who, gap))


def test_the_advice_on_a_code_works_for_an_array(ngrams):
    ratings = np.r_[77, 1 + np.arange(len(ITEMS) - 1) % 7]
    with pytest.raises(elman.ElmanError, match="77 lies far") as refusal:
        ngrams.evaluate(ITEMS, ratings=ratings)
    missing, real = (ngrams.evaluate(ITEMS, ratings=ratings, **o) for o in advice(refusal.value))
    assert missing["pearson"] == ngrams.evaluate(ITEMS[1:], ratings=ratings[1:])["pearson"]
    assert real["rated"] == len(ITEMS)
    with pytest.raises(elman.ElmanError, match="`na_values=` has no effect"):
        ngrams.evaluate(ITEMS, na_values="77")


def test_a_rival_is_compared_on_the_items_that_both_score(ngrams, trials):
    holed = trials.assign(penalty=trials["penalty"].mask(trials["word"].isin(ITEMS[:9])))
    with pytest.warns(UserWarning, match="Left out 9 of the items"):
        found = ngrams.evaluate(holed, ratings="rating", against="-penalty")
    means = trials.groupby("word")["rating"].mean()[ITEMS[9:]]
    assert found["rated"] == found["against"][0]["rated"] == 31
    assert found["spearman"] == pytest.approx(correlation(ngrams, means))


def test_z_scores_and_the_ceiling(ngrams, trials):
    scores = trials.groupby("who")["rating"].transform(lambda own: (own - own.mean()) / own.std())
    found = ngrams.evaluate(trials, ratings="rating", participant="who", z_score=True)
    means = scores.groupby(trials["word"]).mean()
    assert found["spearman"] == pytest.approx(correlation(ngrams, means))
    # The signal has a variance of 1, and the mean of about 10.8 ratings a noise of 4 / 10.8.
    assert found["ceiling"] == pytest.approx((1 / (1 + 4 / 10.8)) ** 0.5, abs=0.07)
    with pytest.raises(elman.ElmanError, match="`z_score=` needs `participant=`"):
        ngrams.evaluate(trials, ratings="rating", z_score=True)
    with pytest.raises(elman.ElmanError, match="`average=` needs `ratings=`"):
        ngrams.evaluate(trials, average=True)


def test_differences_are_paired(ngrams, trials):
    options = {"ratings": "rating", "average": True}
    found = ngrams.evaluate(trials, against=["-penalty", {"twin": ngrams}], **options)
    grammar, twin = found["against"]
    items = trials.groupby("word")[["penalty", "rating"]].mean()
    assert grammar["spearman"] == pytest.approx(-items.corr("spearman").iloc[0, 1])
    assert grammar["difference"] == pytest.approx(found["spearman"] - grammar["spearman"])
    assert grammar["difference_low"] < grammar["difference"] < grammar["difference_high"]
    assert twin["difference_low"] == twin["difference_high"] == 0
    with pytest.warns(UserWarning, match="put a minus before its name"):
        (raw,) = ngrams.evaluate(trials, against="penalty", **options)["against"]
    assert raw["spearman"] == pytest.approx(-grammar["spearman"])


@pytest.mark.slow
def test_the_command_compares_the_first_model_with_the_others(ngrams, trials, tmp_path):
    ngrams.save(tmp_path / "three")
    elman.train(lexicon(400), network="kneser-ney", order=1).save(tmp_path / "one")
    trials.to_csv(tmp_path / "trials.csv", index=False)
    options = ["--ratings", "rating", "--participant", "who", "--plot", "p.svg", "--json"]
    result = run_elman("eval", "three", "one", "trials.csv", *options, cwd=tmp_path)
    first, second = json.loads(result.stdout)["models"]
    (rival,) = first["against"]
    assert (rival["name"], rival["spearman"]) == ("one", pytest.approx(second["spearman"]))
    assert "The items" in (tmp_path / "p.svg").read_text()


def test_pairs(ngrams, tmp_path):
    harmonic, mixed = "p i t e k i", "p i t u k i"
    rows = [(harmonic, mixed, "right")] * 6 + [(mixed, harmonic, "wrong")] * 2
    rows += [(mixed, mixed, "tie")] * 2 + [(harmonic, "z", "right")]
    table = pd.DataFrame(rows, columns=["good", "bad", "kind"])
    with pytest.warns(UserWarning, match="unknown symbol"):
        found = ngrams.evaluate(table, pairs="good,bad", by="kind")
    assert [found[key] for key in ("pairs", "accuracy", "ties", "unscorable")] == [10, 0.7, 2, 1]
    expected = stats.binomtest(7, 10).proportion_ci()
    assert (found["accuracy_low"], found["accuracy_high"]) == pytest.approx(tuple(expected))
    assert [group["accuracy"] for group in found["groups"].values()] == [1, 0.5, 0]
    elman.plot_evaluation({"trigram": found}, tmp_path / "pairs.png")
    three = table[:10].assign(other=mixed)
    assert ngrams.evaluate(three, pairs=["good", "bad", "other"])["accuracy"] == pytest.approx(
        2 / 3
    )
    with pytest.raises(elman.ElmanError, match="different columns"):
        ngrams.evaluate(table, pairs="good,1")


@pytest.mark.slow
def test_pairs_of_sentences(tmp_path):
    lines = ["the dog runs", "the dogs run"] * 100
    elman.train(lines, kind="text", tokens="words", hidden=12, epochs=30).save(tmp_path / "m")
    table = "good,bad\nthe dog runs,the dog run\nthe dogs run,the dogs runs\n"
    result = run_elman("eval", tmp_path / "m", "-", "--pairs", "good,bad", "--json", input=table)
    assert json.loads(result.stdout)["accuracy"] == 1
