"""Ratings, acceptance, successors and stimuli."""

import json
from collections import Counter, defaultdict
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import elman
from support import lexicon, run_elman

TRAINING, TEST = lexicon(380)[:300], lexicon(380)[300:]
CLASHING = [word[:-1] + "ieuo"[("ieuo".index(word[-1]) + 2) % 4] for word in TEST]


@pytest.fixture(scope="module")
def model():
    return elman.train(TRAINING, network="kneser-ney", order=3)


@pytest.fixture(scope="module")
def rated(model):
    words = TEST + CLASHING
    noise = np.random.default_rng(0).normal(size=len(words))
    ratings = (model.score(words)["log_prob"] / 4 + noise).round()  # with many ties
    return pd.DataFrame({"word": words, "rating": ratings, "kind": ["$a$"] * 80 + ["<b>"] * 80})


def test_correlations_equal_scipys(model, rated):
    result, scores = model.evaluate(rated, ratings="rating", by="kind"), model.score(rated)
    for found, part in ((result, scores), (result["groups"]["<b>"], scores[80:])):
        for name, measure in (
            ("spearman", scipy.stats.spearmanr),
            ("pearson", scipy.stats.pearsonr),
        ):
            assert found[name] == pytest.approx(measure(part["log_prob"], part["rating"])[0])
            assert found[f"{name}_per_symbol"] == pytest.approx(
                measure(-part["bits_per_symbol"], part["rating"])[0]
            )
    fisher = scipy.stats.pearsonr(scores["log_prob"], scores["rating"]).confidence_interval()
    assert (result["pearson_low"], result["pearson_high"]) == pytest.approx(fisher, abs=0.04)


def test_missing_ratings_are_left_out(model, rated):
    holed = rated.assign(rating=rated["rating"].where(rated.index >= 5))
    result = model.evaluate(holed, ratings="rating")
    assert result["rated"] == 155
    assert result["spearman"] == model.evaluate(rated[5:], ratings="rating")["spearman"]
    with pytest.raises(elman.ElmanError, match="vary"):
        model.evaluate(TEST, ratings=[1] * len(TEST))


def test_training_words_among_the_items_are_named(model):
    with pytest.warns(UserWarning, match=f"2 of the 82 .* training data, such as `{TRAINING[0]}`"):
        assert model.evaluate(TRAINING[:2] + TEST)["in_training"] == 2


def test_the_threshold_evens_the_two_errors(model):
    def weakest(words):
        return np.array([2 ** -model.score(w, per_symbol=True)["surprisal"].max() for w in words])

    nonwords = CLASHING[:60] + lexicon(400)[380:]  # the last are as good as words
    result, real, made = model.evaluate(TEST, negatives=nonwords), weakest(TEST), weakest(nonwords)
    threshold = result["threshold"] * (1 - 1e-12)
    assert result["words_rejected"] == np.mean(real < threshold)
    assert result["nonwords_accepted"] == pytest.approx(np.mean(made >= threshold))
    gap = min(abs(np.mean(real < t) - np.mean(made >= t)) for t in [*real, *made])
    assert abs(result["words_rejected"] - result["nonwords_accepted"]) == pytest.approx(gap)
    rejected = sum(
        row["words"] * (row["words_rejected"] or 0) for row in result["errors_by_length"]
    )
    assert rejected == pytest.approx(np.sum(real < threshold))


def test_near_misses_are_harder_than_random_strings(model):
    random, edit = (model.evaluate(TEST, negatives=rule) for rule in ("random", "edit"))
    assert random["equal_error_rate"] < edit["equal_error_rate"] < 0.3
    assert edit == model.evaluate(TEST, negatives="edit")


def test_the_distance_to_the_lexicons_successors():
    words = TRAINING[:30]
    model, following = elman.train(words, network="kneser-ney", order=2), defaultdict(Counter)
    for symbols in (word.split() for word in words):
        for n, symbol in enumerate([*symbols, "#"]):
            following[" ".join(symbols[:n])][symbol] += 1
    distances = []
    for context, counts in following.items():
        table = model.predict(context)
        assert table["lexicon_count"].tolist() == [counts[s] for s in table["symbol"]]
        distances += [
            np.linalg.norm(table["probability"] - table["lexicon_share"])
        ] * counts.total()
    result = model.evaluate(words[0][:4] + "p e p e p e p e", successors=True)
    assert result["contexts"] == len(following)
    assert result["successor_distance"] == pytest.approx(np.mean(distances))


def test_stimuli_meet_every_condition(model):
    wanted = {"new": True, "length": (4, 6), "min_log_prob": -12, "max_log_prob": -7, "seed": 0}
    first = model.sample(15, prefix="p", **wanted)
    second = model.sample(15, prefix="p", exclude=first, **wanted)
    assert len(set(first + second) - set(TRAINING)) == 30
    assert all(word[0] == "p" and 4 <= len(word.split()) <= 6 for word in first + second)
    assert model.score(first + second)["log_prob"].between(-12, -7).all()
    with pytest.raises(elman.ElmanError, match="draws"):
        model.sample(1, min_log_prob=-0.01)


@pytest.mark.slow
def test_models_side_by_side(model, rated, tmp_path):
    model.save(tmp_path / "three")
    elman.train(TRAINING, network="kneser-ney", order=1).save(tmp_path / "one")
    rated.to_csv(tmp_path / "rated.csv")
    line = "eval one three rated.csv --ratings rating --by kind --negatives edit"
    result = run_elman(*line.split(), "--plot", "p.svg", "-o", "t.xlsx", "--json", cwd=tmp_path)
    one, three = json.loads(result.stdout)["models"]
    assert (
        one["spearman"] < three["spearman"] == model.evaluate(rated, ratings="rating")["spearman"]
    )
    table = pd.read_excel(tmp_path / "t.xlsx")
    assert table["group"].tolist() == ["(all)", "$a$", "<b>"] * 2
    assert table["spearman"][3] == pytest.approx(three["spearman"])
    assert ElementTree.parse(tmp_path / "p.svg").getroot().tag.endswith("svg")
