"""What is held out of a lexicon, and that holding it out misleads nobody."""

import itertools
import warnings

import numpy as np
import pytest

import elman
from support import lexicon, run_elman

ONSETS = [" ".join(c) for n in (1, 2, 3) for c in itertools.product("ptksl", repeat=n)]
COUNTS = {onset: round(4000 / rank**1.2) + 1 for rank, onset in enumerate(ONSETS, 1)}
SMALL = {"hidden": 12, "epochs": 4}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("network", ["elman", "kneser-ney"])
def test_a_short_list_with_counts_keeps_every_word(network, seed):
    model = elman.train(COUNTS, weight="token", network=network, seed=seed)
    shares = np.array(list(COUNTS.values())) / sum(COUNTS.values())
    gaps = model.score(ONSETS[:10])["log_prob"] - np.log(shares[:10])
    assert np.abs(gaps).max() < 0.4
    assert model.settings["order"] in (None, 3, 4, 5)
    assert ONSETS[0] in model.held_out  # some of its tokens


def test_repeated_rows_are_tokens_too(capsys):
    elman.train([o for o in ONSETS for _ in range(COUNTS[o] // 9 + 1)], **SMALL, progress=True)
    assert "Every word stays in training" in capsys.readouterr().err


@pytest.mark.parametrize("size", [200, 1200])
def test_held_out_words_are_learned_in_the_end(size):
    words = lexicon(size)
    refitted, plain = (elman.train(words, hidden=40, refit=each) for each in (None, False))
    assert refitted.history == plain.history and refitted.held_out == plain.held_out
    assert len(plain.held_out) == plain.settings["held_out"] and {*plain.held_out} < {*words}
    better, worse = (m.score(plain.held_out)["bits_per_symbol"].mean() for m in (refitted, plain))
    assert better < worse
    with pytest.warns(UserWarning, match="in the training data"):
        refitted.evaluate(refitted.held_out)
    with warnings.catch_warnings(action="error"):
        measured = plain.evaluate(plain.held_out)["bits_per_symbol"]
    assert measured == pytest.approx(min(r["valid_loss"] for r in plain.history), rel=1e-4)


def test_ngrams_learn_from_the_same_words_as_a_network():
    words, ngrams = lexicon(200), {"network": "kneser-ney", "order": 3}
    held_out = elman.train(words, valid=0.2, **SMALL).held_out
    rest = [word for word in words if word not in held_out]
    for asked, learned in (({"valid": 0.2}, rest), ({}, words)):
        expected = elman.train(learned, valid=0, **ngrams).score(words)
        assert elman.train(words, **asked, **ngrams).score(words).equals(expected)


def test_frequent_words_of_a_long_list_are_never_held_out():
    words = lexicon(1100)
    counts = {word: 1000 if number < 50 else 1 for number, word in enumerate(words)}
    model = elman.train(counts, weight="token", network="kneser-ney", valid=0.5)
    assert len(model.held_out) == 550 and not set(model.held_out) & set(words[:50])


def test_the_command_lists_them_and_the_model_keeps_them(tmp_path):
    (tmp_path / "words.txt").write_text("\n".join(lexicon(150)))
    options = ["--hidden", 12, "--epochs", 1, "--ensemble", 2, "--held-out", "held.csv"]
    result = run_elman("train", "words.txt", "-o", "m", *options, cwd=tmp_path)
    assert "so that the held-out ones are learned too" in result.stderr
    model = elman.load(tmp_path / "m")
    first, second = (member.held_out for member in model.members)
    assert first != second and len(first) == 15
    assert set((tmp_path / "held.csv").read_text("utf-8-sig").splitlines()) == {
        "word",
        *first,
        *second,
    }


def test_a_file_of_held_out_words_is_never_learned():
    with pytest.raises(elman.ElmanError, match="Add its words to the data"):
        elman.train(lexicon(50), valid=lexicon(5, seed=9), refit=True)
