"""The main job, as `make platforms` runs it under emulation. It holds on any platform."""

import csv
import os
import sysconfig

import pytest

import elman
from support import assert_same, lexicon, run_elman

pytestmark = pytest.mark.slow

OPTIONS = {"hidden": 12, "epochs": 3, "batch_size": 16, "dropout": 0}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items()]
LOSSES_ON_X86_64_LINUX = [2.969855, 2.450336, 2.357455]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wörter ʒ")
    (folder / "words.txt").write_text("\n".join(lexicon(300)))
    return folder


@pytest.mark.skipif("ELMAN_TEST_PLATFORM" not in os.environ, reason="nothing is emulated")
def test_this_is_the_platform_that_was_asked_for():
    assert sysconfig.get_platform() == os.environ["ELMAN_TEST_PLATFORM"]


def test_train_on_two_threads_save_and_score(folder):
    trained = run_elman("train", "words.txt", "-o", "m", "--threads", 2, *FLAGS, cwd=folder)
    assert trained.returncode == 0, trained.stderr
    assert [path.name for path in folder.glob("m*")] == ["m"]
    model = elman.load(folder / "m")
    assert model.settings["threads"] == 2
    losses = [epoch["train_loss"] for epoch in model.history]
    assert losses == pytest.approx(LOSSES_ON_X86_64_LINUX, rel=1e-4)
    alone = elman.train(folder / "words.txt", threads=1, **OPTIONS)
    assert_same(model.weights, alone.weights, 1e-4)

    words = ["p i t e", "p i t o"]
    scored = run_elman("score", "m", "-", input="\n".join(words), cwd=folder)
    rows = csv.DictReader(scored.stdout.splitlines(), delimiter="\t")
    assert [float(row["log_prob"]) for row in rows] == model.score(words)["log_prob"].tolist()


def test_a_sweep_in_two_processes_equals_single_runs(folder):
    arguments = ["words.txt", "-o", "sweep", "--seeds", 2, "--jobs", 2, *FLAGS]
    swept = run_elman("sweep", *arguments, cwd=folder, timeout=1800)  # a hang must fail too
    assert swept.returncode == 0, swept.stderr
    rows = list(csv.DictReader((folder / "sweep/results.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["seed"], row["status"]) for row in rows] == [("0", "ok"), ("1", "ok")]
    for seed, row in enumerate(rows):
        alone = elman.train(folder / "words.txt", seed=seed, **OPTIONS)
        assert_same(elman.load(folder / "sweep" / row["model"]).weights, alone.weights, 0)
