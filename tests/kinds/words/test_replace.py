"""`replace=` changes whole symbols, where spaces tell what those are."""

import numpy as np
import pytest

import elman
from support import FORMATS, advice, run_elman


def counted(words, **options):
    return elman.train(words, network="kneser-ney", order=2, **options)


def learned(model):
    return list(map(model.inventory.spell, model.training_words))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("words", "options", "expected"),
    [
        (["AW", "K AW", "W IY"], {"replace": "W=V"}, ["AW", "K AW", "V IY"]),
        (["AW", "W"], {"replace": "W=V", "spacing": "spaced"}, ["AW", "V"]),
        (["ee", "k ae e"], {"replace": "e="}, ["ee", "k ae"]),
        ([["AW"], ["W", "IY"]], {"replace": "W=V"}, ["AW", "V IY"]),
        (["K_AW", "W_IY"], {"replace": "W=V", "separator": "_"}, ["K AW", "V IY"]),
        (["/e ae/", "# e ae #"], {"replace": "e=i"}, ["i ae", "i ae"]),
        (["a b", "b"], {"replace": "a=b b=a"}, ["b a", "a"]),
        (["k #", "# t"], {"replace": "#=ɑ"}, ["k ɑ", "ɑ t"]),
        (["AH0 AY1", "AH1"], {"replace": "AH0=AX AY=I", "stress": "drop"}, ["AX I", "AH"]),
        (
            ["awe", "we"],
            {"replace": "W=V", "dictionary": {"awe": "AW", "we": "W IY"}},
            ["AW", "V IY"],
        ),
        (["kaesi", "te"], {"replace": "e="}, ["kasi", "t"]),
    ],
)
def test_training_and_scoring_replace_alike(words, options, expected):
    model = counted(words, **options)
    assert learned(model) == expected
    scores = model.score(words, dictionary=options.get("dictionary"))
    assert scores.get("phones", scores["word"]).tolist() == expected


def test_a_word_without_spaces_keeps_the_models_symbols():
    model = counted(["K AW", "W IY"], replace="W=V", valid=["AW"])
    assert model.held_out == ["AW"]
    assert model.score("KAWWIY", per_symbol=True)["symbol"].tolist() == ["K", "AW", "V", "IY", "#"]
    assert model.predict("AW").equals(model.predict(["AW"]))


def test_emptied_words_are_counted_and_keep_their_rows(tmp_path):
    (tmp_path / "w.txt").write_text("k ae s i\ne\nk a s i\ne e\n")
    line = "train w.txt --replace e= --network kneser-ney -o m"
    notes = run_elman(*line.split(), cwd=tmp_path).stderr
    assert "2 words that were emptied" in notes and "line 2 (`e`)" in notes
    with pytest.warns(UserWarning, match="line 2: nothing is left of `e`"):
        scores = elman.load(tmp_path / "m").score(tmp_path / "w.txt")
    assert scores["word"].tolist() == ["k ae s i", "e", "k a s i", "e e"]
    assert np.isnan(scores["log_prob"]).tolist() == [False, True, False, True]


def test_a_mark_that_is_only_inside_symbols_gets_advice():
    words = ["k aː", "t oː"]
    with pytest.warns(UserWarning, match="only whole symbols") as caught:
        counted(words, replace="ː=")
    assert learned(counted(words, **advice(caught[0].message)[0])) == ["k a", "t o"]


def test_an_earlier_model_keeps_its_rule(tmp_path):
    old = elman.load(FORMATS / "2" / "replaced.safetensors")
    old.save(tmp_path / "again")
    further = elman.train(["k ae # k"], start_from=old, epochs=1)
    for model in (old, elman.load(tmp_path / "again"), further):
        assert model.score("k ae s i")["word"][0] == "k a s i"
