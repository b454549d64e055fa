"""Learning curves: the model after each epoch, for every kind of data."""

import numpy as np
import pytest

import elman
from support import HEADER, WORDS, assert_same, run_elman

SMALL = {"hidden": 3, "valid": 0, "schedule": "constant"}
WAVE = np.sin(np.arange(80) / 3)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (WORDS, {}),
        (["the cat sat on the mat. " * 9], {"kind": "text"}),
        ({"year": range(80), "x": WAVE}, {"kind": "series"}),
        (WAVE.reshape(8, 10), {"targets": WAVE.reshape(8, 10)[:, ::-1]}),
    ],
    ids=["words", "text", "series", "vectors"],
)
def test_each_epochs_model_is_that_of_a_shorter_run(data, options, tmp_path):
    seen, options = [], SMALL | options
    model = elman.train(data, epochs=3, after_epoch=seen.append, snapshots=tmp_path, **options)
    assert_same(model.weights, elman.train(data, epochs=3, **options).weights, 0)
    paths = sorted(tmp_path.iterdir())
    assert [path.name for path in paths] == [f"epoch00{n}.safetensors" for n in (1, 2, 3)]
    shorter = elman.train(data, epochs=2, **options)
    for each in (seen[1], elman.load(paths[1])):
        assert (each.kind, each.history) == (shorter.kind, shorter.history)
        assert_same(each.weights, shorter.weights, 0)


def test_returning_true_stops_each_member(tmp_path):
    def is_done(model):
        return len(model.history) == 2

    model = elman.train(WORDS, ensemble=2, after_epoch=is_done, snapshots=tmp_path, **SMALL)
    assert [(r["seed"], r["epoch"]) for r in model.history] == [(0, 1), (0, 2), (1, 1), (1, 2)]
    last = elman.load(tmp_path / "seed1-epoch002.safetensors")
    assert_same(last.weights, model.members[1].weights, 0)


def test_the_flag(tmp_path):
    (tmp_path / "words.txt").write_text("\n".join(WORDS))
    run_elman(
        "train",
        tmp_path / "words.txt",
        "-o",
        tmp_path / "m",
        "--epochs",
        2,
        "--snapshots",
        tmp_path / "all",
    )
    assert len(elman.load(tmp_path / "all/epoch002.safetensors").history) == 2


@pytest.mark.parametrize("option", [{"after_epoch": print}, {"snapshots": "folder"}])
def test_a_sweep_refuses_them(option, tmp_path):
    with pytest.raises(elman.ElmanError, match=f"`{min(option)}=` is for train"):
        elman.sweep(WORDS, tmp_path, **option)


def test_train_says_that_a_files_loss_is_not_used():
    source = HEADER + (
        "param W[unit, feature]; let Y[t, b, h] = sum[i](W[h, i] * X[t, b, i]);"
        "let loss = sum[t, b, h](Y[t, b, h]);"
    )
    with pytest.warns(UserWarning, match="network.s `loss`.*cross-entropy.*elman.Trainer"):
        elman.train(WORDS, network=elman.Network(source), epochs=1, **SMALL)
