"""Whatever a user gives is used, or named in a warning or an error."""

import warnings

import numpy as np
import pandas as pd
import pytest

import elman
from support import HEADER, WORDS, assert_same

MASKED = f"""{HEADER} input M[out unit, in unit] = 1.0; input start[batch, unit] = 0.0;
    param W[unit, feature]; param R[out unit, in unit];
    let s[-1, b, h] = start[b, h]; let Y[t, b, h] = s[t, b, h];
    let s[t in 0..time, b, h] =
        tanh(sum[i](W[h, i] * X[t, b, i]) + sum[k](M[h, k] * R[h, k] * s[t - 1, b, k]));"""
SMALL = {"hidden": 3, "epochs": 2}
TABLE = pd.DataFrame(
    {"phone": list("abdelmosu"), "vowel": list("+--+--+-+"), "place": list("xyxyzzzwv")}
    | {"nasal": list("-----+---")}
)


def test_an_inputs_array_is_used_and_kept(tmp_path):
    network = elman.Network(MASKED, weights={"M": np.eye(3)})
    model = elman.train(WORDS, network=network, epochs=2, layers=2)
    spelled_out = elman.Network(MASKED.replace("M[h, k] *", "(h == k) *"))
    expected = elman.train(WORDS, network=spelled_out, layers=2, **SMALL)
    assert_same(model.weights, expected.weights, 1e-6)
    model.save(tmp_path / "model")
    stored = elman.load(tmp_path / "model")
    np.testing.assert_array_equal(stored.network.weights["M"], np.eye(3))
    np.testing.assert_allclose(
        stored.score(WORDS)["log_prob"], expected.score(WORDS)["log_prob"], 1e-5
    )
    with pytest.raises(elman.ElmanError, match="cannot change its `network=`"):
        elman.train(WORDS, start_from=stored, network=elman.Network(MASKED, {"M": np.ones((3, 3))}))
    with pytest.raises(elman.ElmanError, match=r"`M` has shape \(3, 3\), and needs \(4, 4\)"):
        elman.train(WORDS, network=network, hidden=4)


def test_a_start_state_is_used_if_all_examples_share_it():
    shared = elman.Network(MASKED, {"start": np.full((2, 3), 0.5)})
    expected = elman.train(WORDS, network=elman.Network(MASKED), initial_context=0.5, **SMALL)
    assert_same(elman.train(WORDS, network=shared, **SMALL).weights, expected.weights)
    with pytest.warns(UserWarning, match="leaves out the network's array for `start`"):
        elman.train(WORDS, network=elman.Network(MASKED, {"start": np.eye(3)}), **SMALL)


def test_a_mixture_goes_on_as_one():
    first = elman.train(WORDS[:6], mix=0.4, order=2, **SMALL)
    later = elman.train(WORDS[6:], start_from=first, epochs=1)
    assert (later.settings["mix"], later.settings["order"]) == (0.4, 2)
    ngrams = elman.train(WORDS, network="kneser-ney", order=2).evaluate(["b a"])["bits_per_symbol"]
    assert later.evaluate(["b a"])["kneser_ney_bits_per_symbol"] == pytest.approx(ngrams)
    assert elman.train(WORDS, start_from=first, epochs=1, mix=0).settings["order"] is None


@pytest.mark.filterwarnings("ignore:The features cannot tell")
def test_a_model_goes_on_with_a_revised_table_of_features():
    first = elman.train(WORDS, features=TABLE, **SMALL)
    revised = pd.concat([TABLE, TABLE[1:2].assign(phone="c")])[["phone", "nasal", "place", "vowel"]]
    later = elman.train(["c a"], start_from=first, features=revised, epochs=0)
    assert later.score("c o")["log_prob"][0] == pytest.approx(later.score("b o")["log_prob"][0])
    assert_same(
        {"s": later.states("b o").iloc[:, 3:].values}, {"s": first.states("b o").iloc[:, 3:].values}
    )
    assert set(later.sample(50, new=True, length=4, seed=0)).isdisjoint(WORDS)
    with pytest.raises(elman.ElmanError, match=r"`features=`: .nasal"):
        elman.train(WORDS, start_from=first, features=TABLE.drop(columns="nasal"), epochs=0)


@pytest.mark.parametrize(
    ("option", "call"),
    [
        ("column", lambda m, path: elman.train(WORDS, column="word", network="kneser-ney")),
        ("sheet", lambda m, path: elman.train(path, sheet="A", network="kneser-ney")),
        ("column", lambda m, path: m.score(path, column="ipa")),
        ("delimiter", lambda m, path: m.score(pd.DataFrame({"word": WORDS}), delimiter="tab")),
        ("encoding", lambda m, path: m.states(WORDS, encoding="cp1252")),
        ("header", lambda m, path: m.sample(1, header=True)),
        ("encoding", lambda m, path: elman.train(["ab"], kind="text", encoding="cp1252", epochs=0)),
        (
            "stress",
            lambda m, path: elman.train(["ab"], kind="text", epochs=0).score("a", stress="drop"),
        ),
        ("sheet", lambda m, path: elman.train(np.arange(9.0), kind="series", sheet="A", epochs=0)),
    ],
)
def test_an_option_that_does_not_suit_its_source_is_refused(option, call, model, tmp_path):
    (path := tmp_path / "words.txt").write_text("\n".join(WORDS))
    with pytest.raises(elman.ElmanError, match=f"`{option}=` has no effect"):
        call(model, path)


def test_an_option_that_suits_one_of_two_sources_is_taken():
    with warnings.catch_warnings(action="error"):
        held_out = pd.DataFrame({"form": ["b a"], "note": ["x y"]})
        elman.train(WORDS, valid=held_out, column="form", network="kneser-ney")


def test_a_temperature_of_zero_takes_the_likeliest_symbol_each_time(model):
    word = ["b"]
    while (symbol := model.predict(word)["symbol"][0]) != "#":
        word.append(symbol)
    assert model.sample(2, prefix="b", temperature=0) == [" ".join(word)] * 2


def test_a_prefix_of_text_may_span_lines(torch):
    model = elman.train(["ab", "ba"], kind="text", **SMALL)
    for prefix in ("a\nb", "ab\n"):
        numbers = [0, *(model.symbols.index(c.replace("\n", "<eol>")) for c in prefix)]
        expected = model.to_torch()(torch.eye(3)[numbers, None])["prediction"][-1, 0].tolist()
        chances = model.predict(prefix).set_index("symbol")["probability"][model.symbols]
        assert chances.tolist() == pytest.approx(expected, rel=1e-5)
        (sample,) = model.sample(1, prefix=prefix, seed=0, min_log_prob=-50)
        assert sample.startswith(prefix)
        assert sample.count("\n") == 1


@pytest.mark.slow
def test_an_edit_of_the_longest_word_is_not_too_long(model):
    assert model.evaluate([["b", "a"] * 1000], negatives="edit")["nonwords"] > 1000
