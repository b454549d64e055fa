"""A model that sees only some symbols, and one that knows phones which it never heard."""

import numpy as np
import pandas as pd
import pytest

import elman
from elman import ElmanError
from support import lexicon

pytestmark = pytest.mark.filterwarnings("ignore:.*in the training data")

WORDS = lexicon(200)
VOWELS = "i e u o"
TRIGRAM = {"network": "kneser-ney", "order": 3, "valid": 0}


def vowels_of(words):
    return [" ".join(s for s in word.split() if s in VOWELS) for word in words]


@pytest.mark.parametrize("options", [TRIGRAM, {"hidden": 4, "epochs": 2}], ids=str)
def test_a_tier_is_as_if_the_other_symbols_had_been_deleted(options, tmp_path):
    elman.train(WORDS, tier=VOWELS, **options).save(tmp_path / "m")
    model, plain = elman.load(tmp_path / "m"), elman.train(vowels_of(WORDS), **options)
    tests = ["p i t e", "k u m n t i", "t o t o t o t e"]
    assert model.symbols == ["#", "e", "i", "o", "u"]
    scores = model.score(tests)
    assert scores["word"].tolist() == tests
    np.testing.assert_allclose(scores["log_prob"], plain.score(vowels_of(tests))["log_prob"])
    pd.testing.assert_frame_equal(model.predict("p i k"), plain.predict("i"))


def test_a_word_is_cut_before_the_tier_is_taken():
    model = elman.train(["ts a s", "s a ts a"], tier="s a", **TRIGRAM)
    assert model.score("tsas", per_symbol=True)["symbol"].tolist() == ["a", "s", "#"]


def test_words_that_are_alike_on_the_tier_are_still_distinct_types():
    model = elman.train(["pa", "ta", "ta", "ki"], tier="ai", weight="type", **TRIGRAM)
    assert model.predict().set_index("symbol")["lexicon_count"].to_dict() == {
        "a": 2,
        "i": 1,
        "#": 0,
    }


def test_what_the_tier_cannot_use_is_named():
    with pytest.warns(UserWarning) as caught:
        model = elman.train([*WORDS, "p t"], tier=f"{VOWELS} y", **TRIGRAM)
        scores = model.score(["p t", "p i t y", "p i t ɛ", "p i", "ʃ i"])["log_prob"]
    assert scores[:2].isna().all() and scores[2] == scores[3]
    said = " ".join(str(each.message) for each in caught)
    for part in (
        "Left out 1 of",
        "No training word has `y`",
        "no symbol of the tier",
        "`ɛ`",
        "`ʃ`",
    ):
        assert part in said
    with pytest.raises(ElmanError, match="has a symbol of `tier=`"):
        elman.train(WORDS, tier="A I", **TRIGRAM)
    with pytest.raises(ElmanError, match="`vowels` is none"):
        elman.train(WORDS, tier="vowels", **TRIGRAM)


def test_going_on_keeps_the_tier():
    model = elman.train(WORDS, tier=VOWELS, hidden=4, epochs=1, valid=0)
    further = elman.train(["s i s e"], start_from=model, epochs=1)
    assert further.settings["tier"] == "e i o u" and further.score("s i")["log_prob"].notna().all()
    with pytest.raises(ElmanError, match="cannot change its `tier=`"):
        elman.train(WORDS, start_from=model, tier="none")


@pytest.mark.parametrize("tier", [None, f"{VOWELS} ɛ ɔ"])
def test_a_network_with_features_carries_harmony_over_to_unheard_vowels(tier):
    model = elman.train(WORDS, features="ipa", inventory="ɛ ɔ", tier=tier, hidden=16, epochs=30)
    assert {"ɛ", "ɔ"} < set(model.symbols) and ("p" in model.symbols) == (tier is None)
    pairs = {"good": ["p i t ɛ", "k u m ɔ", "p ɔ t u"], "bad": ["p i t ɔ", "k u m ɛ", "p ɔ t i"]}
    assert model.evaluate(pd.DataFrame(pairs), pairs="good,bad")["accuracy"] == 1


def test_ngrams_cannot_tell_unheard_phones_apart():
    model = elman.train(WORDS, inventory="ɛ ɔ", **TRIGRAM)
    one, other = model.score(["p i t ɛ", "p i t ɔ"])["log_prob"]
    assert one == other and model.predict("p")["probability"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs `features=`"),
        ({"features": "ipa", "tier": VOWELS}, "not on the tier"),
        ({"features": pd.DataFrame({"phone": [*"ptkmnieuo"], "high": [*"-----+-+-"]})}, "`ɛ`"),
    ],
)
def test_a_phone_that_the_model_cannot_know_is_refused(options, message):
    with pytest.raises(ElmanError, match=message):
        elman.train(WORDS, inventory="ɛ", epochs=1, **options)


def test_the_notes_speak_of_no_epochs_for_ngrams_and_of_no_file_for_panphon(capsys):
    for options in ({}, {"tier": "i"}):
        elman.train(lexicon(2000), network="kneser-ney", order=2, progress=True, **options)
    elman.train(WORDS, features="ipa", inventory="ɛ", epochs=0, progress=True)
    notes = capsys.readouterr().err
    assert "to measure the model" in notes and "to hold any out." in notes
    assert "PanPhon has features for all 10 phones" in notes
