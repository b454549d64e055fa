"""Phones as vectors of features."""

import io
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import elman
from support import lexicon

TABLE = """phone,syllabic,back,high,nasal,place
p,-,0,0,-,labial
t,-,0,0,-,coronal
k,-,0,0,-,dorsal
m,-,0,0,+,labial
n,-,0,0,+,coronal
ŋ,-,0,0,+,dorsal
i,+,-,+,-,
e,+,-,-,-,
u,+,+,+,-,
o,+,+,-,-,
"""
FEATURES = pd.read_csv(io.StringIO(TABLE))


@pytest.fixture(scope="module")
def model():
    return elman.train(lexicon(300), features=FEATURES, hidden=16, epochs=20)


def test_scores_equal_the_formula(model):
    weights, vectors = model.weights, model.trained.task.design.features
    numbers, state, total = [model.symbols.index(s) for s in "#ŋite#"], np.zeros(16), 0
    for seen, following in pairwise(numbers):
        state = np.tanh(weights["W"] @ vectors[seen] + weights["R"] @ state + weights["bias"])
        logits = vectors @ (weights["readout.weight"] @ state + weights["readout.bias"])
        total += logits[following] - np.logaddexp.reduce(logits)
    assert model.score("ŋ i t e")["log_prob"][0] == pytest.approx(total, rel=1e-5)
    names = model.settings["features"]
    held = {name for name, value in zip(names, vectors[numbers[1]], strict=True) if value}
    assert held == {"phone", "-syllabic", "+nasal", "place=dorsal"}


def test_a_phone_absent_from_training_behaves_like_its_class(model):
    onset, nucleus = model.score(["ŋ i t e", "t ŋ t e"])["log_prob"]
    assert onset > nucleus + 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("k,-", "g,-"), "no row for 1 .*`k`"),
        (TABLE + "p,+,0,0,-,labial\n", "line 12 gives `p` other features"),
        (FEATURES.set_index("phone").T.to_csv(), "Turn it"),
    ],
    ids=["missing", "twice", "turned"],
)
def test_a_table_that_does_not_fit_is_refused(tmp_path, text, message):
    (path := tmp_path / "features.csv").write_text(text, "utf-8")
    with pytest.raises(elman.ElmanError, match=message):
        elman.train(lexicon(40), features=path)


def test_phones_that_cannot_differ_are_named():
    with pytest.warns(UserWarning, match="e = i"):
        elman.train(lexicon(40), features=FEATURES.drop(columns="high"), hidden=4, epochs=1)


def test_a_category_is_one_however_it_is_typed():
    table = {"phone": list("ptdba"), "place": ["labial", "coronal", "Coronal", "labial.", "low"]}
    table["voice"] = list("--+++")
    model = elman.train(["p a t", "b a d"], features=pd.DataFrame(table), hidden=2, epochs=0)
    assert sum(name.startswith("place=") for name in model.settings["features"]) == 3
