"""Tokens that a model of text reads as `<unk>`."""

import warnings

import pytest

import elman

SMALL = {"kind": "text", "hidden": 4, "epochs": 1}


@pytest.fixture(scope="module")
def of_words():
    return elman.train(["the cat sat", "the <unk> sat"] * 5, tokens="words", **SMALL)


@pytest.mark.parametrize("method", ["score", "evaluate", "states"])
def test_they_are_counted_and_named_with_their_lines(of_words, method, tmp_path):
    (path := tmp_path / "test.txt").write_text("the cat\nthe zebra sat\n\nquasar zebra\n")
    named = r"(?s)3 tokens were read as `<unk>`.*line 2: `zebra`.*line 4: `quasar`"
    with pytest.warns(UserWarning, match=named):
        getattr(of_words, method)(path)


def test_so_are_those_of_a_prefix_and_rare_characters(of_words):
    with pytest.warns(UserWarning, match=r"(?s)1 token was read.*`zebra`"):
        of_words.predict("the zebra")
    of_characters = elman.train(["aabbc"] * 5, vocabulary=2, **SMALL)
    with pytest.warns(UserWarning, match=r"(?s)2 tokens were read.*item 2: `c`"):
        of_characters.score(["ab", "cac"])


def test_a_literal_unk_is_that_token(of_words):
    assert sorted(of_words.symbols) == ["<eol>", "<unk>", "cat", "sat", "the"]
    assert of_words.frequencies[of_words.symbols.index("<unk>")] == 5
    with warnings.catch_warnings(action="error"):
        literal = of_words.score(["the <unk> sat"])["log_prob"][0]
    with pytest.warns(UserWarning, match="1 token was"):
        assert of_words.score(["the zebra sat", "<unk>"])["log_prob"][0] == pytest.approx(literal)
