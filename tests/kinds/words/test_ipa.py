"""`features="ipa"`, and what counts as a vowel."""

import unicodedata

import numpy as np
import pytest

import elman
from elman._kinds.words.ipa import ipa_features
from elman._tables.segments import is_vowel
from support import run_elman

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


def test_each_of_panphons_segments_gets_its_own_features():
    table = panphon.FeatureTable()
    phones = [unicodedata.normalize("NFC", phone) for phone in table.seg_dict]
    header, *rows = (
        line.split("\t") for line in ipa_features(phones).content.decode().splitlines()
    )
    assert header[1:] == table.names and len(rows) > 5000
    wrong = [phone for phone, *signs in rows if signs != table.fts(phone).strings()]
    assert wrong == []
    model = elman.train(["t̪͡s̪ a", "t a"], features="ipa", hidden=4, epochs=1)
    assert "+delrel" in features(model, "t̪͡s̪")


def test_the_locale_does_not_matter(tmp_path):
    (tmp_path / "words.txt").write_text("\n".join(WORDS), "utf-8")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    line = "train words.txt --features ipa --hidden 12 --epochs 1 -o m"
    assert run_elman(*line.split(), env=ascii_only, cwd=tmp_path).returncode == 0
