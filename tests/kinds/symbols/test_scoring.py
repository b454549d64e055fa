"""Scoring, predicting and sampling."""

import math
import pickle
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import elman
from support import WORDS


def log_prob_in_numpy(model, word):
    w, numbers = model.weights, [model.symbols.index(symbol) for symbol in word.split()]
    state, total = np.zeros(len(w["bias"])), 0.0
    for seen, wanted in zip([0, *numbers], [*numbers, 0], strict=True):
        state = np.tanh(w["W"][:, seen] + w["R"] @ state + w["bias"])
        logits = w["readout.weight"] @ state + w["readout.bias"]
        total += logits[wanted] - np.log(np.exp(logits).sum())
    return total


def test_scores_equal_a_plain_loop(model):
    words = [*WORDS, "a", "b a " * 20 + "s"]
    table = model.score(words)
    assert list(table) == ["word", "log_prob", "bits_per_symbol"]
    assert table["word"].tolist() == words
    assert table["log_prob"].tolist() == pytest.approx(
        [log_prob_in_numpy(model, w) for w in words], rel=1e-5
    )


def test_a_uniform_model_has_the_perplexity_of_its_inventory(model):
    zeros = {name: np.zeros_like(w) for name, w in model.weights.items()}
    member = replace(model.trained.members[0], weights=zeros)
    uniform = model._changed(replace(model.trained, members=(member,)))
    expected = {
        "words": 2,
        "symbols": 7,
        "bits_per_symbol": math.log2(10),
        "word_mean_bits_per_symbol": math.log2(10),
        "perplexity": 10,
        "in_training": 0,
        "unscorable": 0,
    }
    assert uniform.evaluate(["a", "b o l o"]) == pytest.approx(expected)


def test_a_score_does_not_depend_on_neighbours(model):
    beside = model.score(["b o " * 20, "b o", *WORDS * 3000])["log_prob"]
    assert beside[1] == model.score(["b o"])["log_prob"][0]
    assert beside.iloc[-1] == beside[9]


def test_a_string_is_one_word_however_it_is_spelled(model, tmp_path):
    expected = model.score(["b o l a"])["log_prob"].tolist()
    (path := tmp_path / "one.txt").write_text("b o l a")
    for words in ("b o l a", "bola", "# b o l a #", [["b", "o", "l", "a"]], path, str(path)):
        assert model.score(words)["log_prob"].tolist() == expected


def test_unspaced_words_take_the_longest_known_symbol():
    model = elman.train(["tʃ a", "t a ʃ"], hidden=12, epochs=1)
    assert model.score("tʃa", per_symbol=True)["symbol"].tolist() == ["tʃ", "a", "#"]
    assert model.score("t ʃ a", per_symbol=True)["symbol"].tolist() == ["t", "ʃ", "a", "#"]


def test_unknown_symbols_are_named_and_the_rest_scored(model):
    words = ["b o", "b \u043e", "B o", "", "l a"]
    with pytest.warns(
        UserWarning, match=r"(?s)3 of 5.*item 2.*U\+043E CYRILLIC.*item 3.*`B`.*empty"
    ):
        assert model.score(words)["log_prob"].isna().tolist() == [False, True, True, True, False]
    with pytest.warns(UserWarning, match="cannot be scored"):
        assert model.evaluate(words) == {**model.evaluate(["b o", "l a"]), "unscorable": 3}
    with pytest.warns(UserWarning, match="`x`"), pytest.raises(elman.ElmanError, match="None of"):
        model.evaluate("x")


def test_surprisal_and_prediction_agree_with_the_score(model):
    rows = model.score("b o l", per_symbol=True)
    assert rows["position"].tolist() == [1, 2, 3, 4]
    assert -rows["surprisal"].sum() * math.log(2) == pytest.approx(
        model.score("b o l")["log_prob"][0]
    )
    for prefix, symbol, bits in zip(
        ["", "b", "b o", "b o l"], rows["symbol"], rows["surprisal"], strict=True
    ):
        chances = model.predict(prefix).set_index("symbol")["probability"]
        assert chances.is_monotonic_decreasing
        assert (chances.sum(), chances[symbol]) == pytest.approx((1, 2**-bits), rel=1e-5)


def test_samples_follow_the_models_probabilities(model):
    counts = Counter(model.sample(20_000, seed=0))
    words = [word for word, _ in counts.most_common(8)]
    not_empty = 1 - model.predict().set_index("symbol")["probability"]["#"]
    expected = 20_000 * np.exp(model.score(words)["log_prob"]) / not_empty
    assert (np.abs([counts[word] for word in words] - expected) < 4 * np.sqrt(expected)).all()
    assert "" not in counts


def test_sampling_options(model):
    assert model.sample(30, seed=1) == model.sample(30, seed=1) != model.sample(30, seed=2)
    assert all(word.startswith("d e") for word in model.sample(30, prefix="d e", seed=0))
    assert len(set(model.sample(30, temperature=1e-6, seed=0))) == 1
    new = model.sample(200, new=True, seed=0)
    assert len(set(new) - set(WORDS)) == len(new) == 200
    with pytest.warns(UserWarning, match="cut off at 2"):
        assert max(len(word.split()) for word in model.sample(30, max_length=2, seed=0)) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": -1}, "`n=` must"),
        ({"temperature": -1}, "temperature"),
        ({"prefix": "b x"}, "unknown symbol `x`"),
        ({"n": 10, "new": True, "max_length": 1}, "only 9 new words"),
    ],
)
def test_bad_sampling_options_are_named(model, options, message):
    with pytest.raises(elman.ElmanError, match=message):
        model.sample(**options)


def test_a_used_model_can_be_pickled(model):
    assert pickle.loads(pickle.dumps(model)).evaluate(WORDS) == model.evaluate(WORDS)
