"""Ratings with a row for each trial, rival predictors and forced choice, against SciPy."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import elman
from support import lexicon, run_elman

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
    with pytest.warns(UserWarning, match="give `average=True`"):
        assert ngrams.evaluate(trials, ratings="rating")["rated"] == len(trials)
    means = trials.groupby("word")["rating"].mean()
    for how in ({"average": True}, {"participant": "who"}):
        found = ngrams.evaluate(trials, ratings="rating", by="kind", **how)
        assert (found["rated"], found["trials"]) == (40, len(trials))
        assert found["spearman"] == pytest.approx(correlation(ngrams, means))
        assert found["groups"]["a"]["spearman"] == pytest.approx(
            correlation(ngrams, means[ITEMS[::2]])
        )
        assert {i["word"]: i["rating"] for i in found["items"]} == pytest.approx(means.to_dict())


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


def test_pairs_of_sentences(tmp_path):
    lines = ["the dog runs", "the dogs run"] * 100
    elman.train(lines, kind="text", tokens="words", hidden=12, epochs=30).save(tmp_path / "m")
    table = "good,bad\nthe dog runs,the dog run\nthe dogs run,the dogs runs\n"
    result = run_elman("eval", tmp_path / "m", "-", "--pairs", "good,bad", "--json", input=table)
    assert json.loads(result.stdout)["accuracy"] == 1
