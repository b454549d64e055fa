"""The two promises: what was released keeps working, and gives what it gave."""

import json
import shutil
from pathlib import Path

import pytest

import elman
from elman._kinds.run import Run
from released import RESULTS, SURFACE, runs, surface
from support import assert_same

RECORDED = json.loads(RESULTS.read_text())


def test_nothing_has_left_the_public_surface(tmp_path):
    released = set(SURFACE.read_text(encoding="utf-8").splitlines())
    assert len(released) > 1000
    assert sorted(released - surface.facts(tmp_path)) == []


def test_every_released_keyword_for_reading_is_still_taken(tmp_path):
    (path := tmp_path / "words.txt").write_bytes(
        "n;form\n1,5;ˈpé\n2,5;ta\n".encode("cp1252", "ignore")
    )
    reading = {"column": "form", "header": True, "delimiter": "semicolon", "decimal": ","}
    reading |= {"encoding": "cp1252", "sheet": None, "spacing": "unspaced", "stress": "drop"}
    model = elman.train(path, network="kneser-ney", **reading)
    assert model.symbols == ["#", "a", "p", "t", "é"]
    assert model.score(path, **reading)["n"].tolist() == [1.5, 2.5]


def with_released_defaults(data, **options):
    return Run(data, options, {"precision": "float32", "refit": False}).train()


@pytest.mark.filterwarnings("ignore:.*in the training data")
@pytest.mark.parametrize("name", runs.RUNS)
def test_a_seeded_run_gives_the_released_model(name, tmp_path):
    result, recorded = runs.result(name, tmp_path, with_released_defaults), RECORDED[name]
    assert result["numbers"] == pytest.approx(recorded["numbers"], rel=2e-3, abs=1e-5)
    if runs.machine() == RECORDED["machine"]:  # then to the byte, settings and history included
        assert result["checksum"] == recorded["checksum"]


@pytest.mark.filterwarnings("ignore:.*in the training data")
def test_a_half_done_sweep_of_the_release_is_finished(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "formats" / "1", tmp_path / "copy"))
    done, lost = sorted(Path("sweep/trials").glob("*.safetensors"))
    expected, written = elman.load(lost), done.stat().st_mtime_ns
    lost.with_suffix(".json").unlink()
    lost.unlink()
    options = {"hidden": [2, 3], "epochs": 2, "test": "words.txt", "jobs": 1}
    with pytest.warns(UserWarning, match="default of `precision=` was float32"):
        results = elman.sweep("words.txt", "sweep", **options)
    assert results["status"].tolist() == ["ok", "ok"]
    assert done.stat().st_mtime_ns == written
    assert_same(elman.load(lost).weights, expected.weights, 1e-4)
    assert elman.load(lost).settings == expected.settings | {"precision": "float32", "refit": False}

    # The folder keeps its default, also for a network that is large enough for bfloat16.
    with pytest.warns(UserWarning, match="new trials keep float32"):
        results = elman.sweep("words.txt", "sweep", **options | {"hidden": [2, 3, 128]})
    assert elman.load(Path("sweep", results["model"][2])).settings["precision"] == "float32"
