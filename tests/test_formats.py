"""What a released version stored still opens, whole. The answers are that version's own."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import elman
from support import FORMATS


def log_prob(word):
    return lambda model: model.score(word)["log_prob"][0]


def first_chance(sequence):
    return lambda model: model.predict([sequence], probabilities=True)[0, 0]


def forecast(column, values):
    return lambda model: model.forecast({"year": [1, 2, 3], column: values})[column][0]


# For each file: a question, its answer, and the length of the model's history.
MODELS = {
    "1/words": (log_prob("k iː k"), -6.288444, 4),
    "1/mixture": (log_prob("k iː k"), -5.980502, 8),
    "1/kneser-ney": (log_prob("k iː k"), -4.779118, 0),
    "1/text": (log_prob("a dog"), -5.099897, 4),
    "1/vectors": (first_chance([3.0, 9]), 0.5286356, 4),
    "1/series": (forecast("x", [1, 2, 4]), 6.431578, 4),
    "2/continued": (log_prob("p i t e"), -10.898057, 1),
    "2/fold": (log_prob("p i t e"), -11.015514, 2),
    "2/kneser-ney": (log_prob("p i t e"), -6.689610, 0),
    "2/lesioned": (log_prob("p i t e"), -11.025876, 2),
    "2/masked-and-lesioned": (log_prob("b o l a"), -11.56593, 4),
    "2/mixed-ensemble": (log_prob("p i t e"), -9.757056, 4),
    "2/refitted": (log_prob("p i t e"), -10.981689, 2),
    "2/replaced": (log_prob("k ae s i"), -8.678957, 2),
    "2/tokens": (log_prob("p i t e"), -11.032705, 2),
    "2/text": (log_prob("the cat"), -18.030576, 2),
    "2/vectors": (first_chance([[0.1, 0.2]]), 0.5096228, 2),
    "2/series": (forecast("wave", [0, 0.5, 1]), 0.2272150, 2),
    "2/population": (lambda model: model.run({"X": [[[1.0, 2]]]})["Y"][1, 0, 0], 1.44, 6),
    "3/words": (log_prob("p i t e"), -11.224161, 4),
    "3/text": (log_prob("the cat"), -20.031145, 2),
    "3/vectors": (first_chance([[0.1, 0.2]]), 0.4781219, 2),
    "3/series": (forecast("wave", [0, 0.5, 1]), 0.2312853, 2),
    "3/mapping": (lambda m: m.score("da", "d a d", tags="A")["log_prob"][0], -5.204667, 2),
    "3/parts": (lambda m: m.evaluate({"X": [[[1.0, 2]]], "y": [[0.5]]})["loss"], 2.007999, 2),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_opens_and_can_be_saved_again(name, tmp_path):
    question, answer, epochs = MODELS[name]
    model = elman.load(FORMATS / f"{name}.safetensors")
    model.save(tmp_path / "again")
    again = elman.load(tmp_path / "again")
    assert (again.settings, again.history) == (model.settings, model.history)
    for each in (model, again):
        assert question(each) == pytest.approx(answer, rel=1e-5)
        assert len(each.history) == epochs


def test_a_trainers_model_opens_with_its_inputs():
    model = elman.load(FORMATS / "2" / "custom.safetensors")
    w, e = model.weights["w"], model.weights["E"]
    found = model.run({"X": [[2.0], [3.0]], "who": [1]})["Y"]
    np.testing.assert_allclose(found[:, 0], 0.5 * w * np.array([2, 3]) + e[1], rtol=1e-6)
    assert len(model.history) == 2


@pytest.mark.filterwarnings("ignore:.*in the training data")
@pytest.mark.parametrize(("release", "options"), [("1", {"test": "words.txt"}), ("2", {})])
def test_a_sweep_keeps_its_trials_and_gains_more(release, options, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMATS / release, tmp_path / "copy"))
    stored = pd.read_csv("sweep/results.csv")
    options = {"epochs": 2, "jobs": 1, **options}
    before = elman.sweep("words.txt", "sweep", hidden=[2, 3], **options)
    # The same times, so nothing ran again.
    kept = [name for name in stored if name != "test_bits_per_symbol"]
    pd.testing.assert_frame_equal(pd.read_csv("sweep/results.csv")[kept], stored[kept])
    if "test" in options:  # the training words, of which none is new
        assert before["test_bits_per_symbol"].isna().all() and before["test_in_training"].all()
    after = elman.sweep("words.txt", "sweep", hidden=[2, 3, 4], **options)
    assert after["status"].tolist() == ["ok"] * 3
    assert after["seconds"][:2].tolist() == before["seconds"].tolist()
    assert [len(elman.load(Path("sweep", name)).weights["R"]) for name in after["model"]] == [
        2,
        3,
        4,
    ]
