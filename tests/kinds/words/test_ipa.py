"""`features="ipa"`, and what counts as a vowel."""

import numpy as np
import pytest

import elman
from elman._tables.segments import is_vowel

panphon = pytest.importorskip("panphon")
WORDS = ["g a tʃ", "d͡ʒ aɪ p", "m ɚ n̩", "p a m"]


def features(model, phone):
    row = model.trained.task.design.features[model.symbols.index(phone)]
    return {name for name, value in zip(model.settings["features"], row, strict=True) if value}


def test_phones_are_found_however_they_are_typed(tmp_path):
    elman.train(WORDS, features="ipa", hidden=12, epochs=1).save(tmp_path / "m")
    model = elman.load(tmp_path / "m")
    assert {"+voi", "+hi", "-son"} <= features(model, "g")
    assert "+delrel" in features(model, "tʃ") & features(model, "d͡ʒ")
    assert {"+lo", "+hi", "+syl"} <= features(model, "aɪ")
    assert model._vowels == ["a", "aɪ", "n̩", "ɚ"]
    typed, known = (model.score([w])["log_prob"][0] for w in ("ɡ a t͡ʃ dʒ", "g a tʃ d͡ʒ"))
    assert typed == known and np.isfinite(known)


def test_arpabet_has_features_too():
    model = elman.train(["CH EY N", "B ER D"], features="ipa", hidden=12, epochs=1)
    assert "+nas" in features(model, "N") and model._vowels == ["ER", "EY"]


@pytest.mark.parametrize(("word", "named"), [("p £ Q", "`Q`.*`£`"), ("ˈp a", 'stress="drop"')])
def test_unknown_phones_are_named(word, named):
    with pytest.raises(elman.ElmanError, match=f"PanPhon does not know.*{named}"):
        elman.train([word], features="ipa")


def test_vowels_are_what_panphon_calls_syllabic():
    segments = panphon.FeatureTable().seg_dict
    assert len(segments) > 5000
    wrong = [phone for phone, values in segments.items() if is_vowel(phone) != (values["syl"] > 0)]
    assert wrong == []
