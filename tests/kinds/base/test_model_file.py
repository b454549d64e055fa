import errno
import json
import os

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import elman
from elman._common.archive import checksum
from support import FORMATS, WORDS, assert_same


def rewrite(source, destination, change):
    """A changed copy whose checksum is right."""
    arrays = safetensors.numpy.load_file(source)
    with safetensors.safe_open(source, "numpy") as file:
        header = json.loads(file.metadata()["elman"])
    del header["checksum"]
    change(header, arrays)
    text = json.dumps({**header, "checksum": checksum(header, arrays)})
    safetensors.numpy.save_file(arrays, destination, {"elman": text})
    return destination


def test_everything_survives_a_round_trip(model, model_path, tmp_path):
    loaded = elman.load(model_path)
    assert_same(loaded.weights, model.weights, 0)
    assert (loaded.symbols, loaded.settings, loaded.history) == (
        model.symbols,
        model.settings,
        model.history,
    )
    assert loaded.sample(20, new=True, seed=0) == model.sample(20, new=True, seed=0)
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == model_path.read_bytes()


FORMAT_1 = FORMATS / "1"


def test_any_damage_is_noticed(model_path, tmp_path):
    content, random, path = model_path.read_bytes(), np.random.default_rng(0), tmp_path / "damaged"
    for position in [0, 7, 8, len(content) - 1, *random.integers(len(content), size=150)]:
        flipped = content[:position] + bytes([content[position] ^ 4]) + content[position + 1 :]
        for damaged in (flipped, content[:position]):
            path.write_bytes(damaged)
            with pytest.raises(
                elman.ElmanError, match=r"damaged|not an elman model|format version"
            ):
                elman.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(format=4), "format version 4.*Upgrade"),
        (lambda header, _: header["network"].update(equations="import os"), r"error\[syntax\]"),
        (lambda header, _: header["network"].update(sizes={"unit": 13}), "does not fit"),
        (lambda header, _: header["symbols"].append("x"), "does not fit"),
        (lambda header, _: header.pop("symbols"), "damaged"),
        (lambda _, arrays: arrays.pop("weights/0/R"), "damaged"),
    ],
)
def test_contents_are_checked_too(model_path, tmp_path, change, message):
    with pytest.raises(elman.ElmanError, match=message):
        elman.load(rewrite(model_path, tmp_path / "changed", change))


def test_other_files_are_named(tmp_path):
    safetensors.numpy.save_file({"x": np.zeros(1)}, tmp_path / "foreign")
    (tmp_path / "words").write_text("\n".join(WORDS))
    for name, message in (
        ("foreign", "not an elman"),
        ("words", "not an elman"),
        ("absent", "No such"),
        ("", "Cannot read"),
    ):
        with pytest.raises(elman.ElmanError, match=message):
            elman.load(tmp_path / name)


def test_a_full_disk_harms_nothing(model, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    model.save(path := tmp_path / "model")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(elman.ElmanError, match="No space"):
        model.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [model.as_bytes()]


def test_the_file_has_ordinary_permissions(model_path, tmp_path):
    (tmp_path / "ordinary").touch()
    assert model_path.stat().st_mode == (tmp_path / "ordinary").stat().st_mode


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("words", lambda header, _: header["members"][0].update(history="none")),
        ("words", lambda header, _: header["members"][0]["history"][0].update(train_loss="low")),
        ("words", lambda header, _: header["members"][0].update(best_epoch=99)),
        ("words", lambda header, _: header["settings"].update(stress=3)),
        (
            "words",
            lambda _, arrays: arrays.update(
                counts=np.full((arrays["words"] == 0).sum() - 1, np.nan)
            ),
        ),
        (
            "words",
            lambda _, arrays: arrays.update(counts=np.full((arrays["words"] == 0).sum() - 1, -1.0)),
        ),
        ("series", lambda header, _: header.update(differenced="n")),
        ("series", lambda header, _: header["series"][0].update(last_time="1990")),
        ("series", lambda header, _: header.update(window=10**9)),
        ("series", lambda header, _: header["reading"].update(time=[1])),
        ("vectors", lambda _, arrays: arrays["scaling/inputs"].fill(0)),
        ("vectors", lambda header, _: header["network"].update(aim="all")),
    ],
)
def test_a_value_of_the_wrong_sort_is_refused_on_loading(name, change, tmp_path):
    with pytest.raises(elman.ElmanError, match="changed is damaged"):
        elman.load(rewrite(FORMAT_1 / f"{name}.safetensors", tmp_path / "changed", change))
