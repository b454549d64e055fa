"""Runs that are killed, and models that are trained further."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import elman
from elman._common.progress import Reporter
from elman._training import checkpoint, fit
from support import WORDS, lexicon, run_elman, wait_for

# The real command, but with a checkpoint after every epoch, so that kills land in saves too.
EAGER = """
from elman._training import checkpoint
checkpoint._SECONDS_BETWEEN, checkpoint._MOST_SHARE_OF_TIME = 0, float("inf")
from elman._cli import main
main()
"""


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(checkpoint, "_SECONDS_BETWEEN", 0)
    monkeypatch.setattr(checkpoint, "_MOST_SHARE_OF_TIME", float("inf"))
    monkeypatch.setattr(fit, "_MOST_UPDATES_UNCHECKED", 1)  # or short epochs run in one call


def interrupted(monkeypatch, after, *data, **options):
    calls = iter(range(after, 0, -1))

    def stop(*_):
        if next(calls) == 1:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(elman.Interrupted):
        patch.setattr(Reporter, "epoch", stop)
        elman.train(*data, **options)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (lexicon(150), {"ensemble": 2, "threads": 2}),
        (
            [np.arange(50.0) % 3],
            {"targets": [np.arange(50.0) % 2], "update_every": 3, "batch_size": 2},
        ),
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(data, options, eager, monkeypatch, tmp_path, capsys):
    options = {"hidden": 5, "epochs": 6, **options}
    elman.train(data, **options).save(tmp_path / "unbroken")
    options |= {"checkpoint": tmp_path / "checkpoint", "resume": True}
    for after in (3, 2) if "targets" in options else (3, 7):
        interrupted(monkeypatch, after, data, **options)
    elman.train(data, **options, progress=True).save(tmp_path / "resumed")
    assert "Taking up the checkpoint" in capsys.readouterr().err
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "unbroken").read_bytes()


def test_another_runs_checkpoint_is_refused(eager, monkeypatch, tmp_path):
    options = {"hidden": 5, "epochs": 6, "checkpoint": tmp_path / "c", "resume": True}
    interrupted(monkeypatch, 3, WORDS, **options)
    for data, change, named in ((WORDS[::-1], {}, "data"), (WORDS, {"clip": 2}, "clip")):
        with pytest.raises(elman.ElmanError, match=f"a run with other {named}"):
            elman.train(data, **options | change)
    (tmp_path / "c").write_text("my notes")
    with pytest.raises(elman.ElmanError, match="not an elman checkpoint"):
        elman.train(WORDS, **options | {"resume": False})
    assert (tmp_path / "c").read_text() == "my notes"


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_kills_at_random_moments_change_nothing(model_path, tmp_path):
    (tmp_path / "words").write_text("\n".join(lexicon(300)))
    line = ["train", "words", "--hidden", "12", "--epochs", "400", "--valid", "0", "-q", "-o"]
    run_elman(*line, "unbroken", cwd=tmp_path)
    (tmp_path / "m").write_bytes(older := model_path.read_bytes())
    saved = tmp_path / "m.checkpoint"
    for number, delay in enumerate(np.random.default_rng(0).uniform(0, 0.1, 4)):
        before = saved.read_bytes() if number else None
        command = [sys.executable, "-c", EAGER, *line, "m", *["--resume"] * bool(number)]
        with subprocess.Popen(command, cwd=tmp_path) as process:
            wait_for(lambda before=before: saved.exists() and saved.read_bytes() != before)
            time.sleep(delay)
            process.kill()
        assert process.returncode == -signal.SIGKILL and (tmp_path / "m").read_bytes() == older
    for message in ("Taking up the checkpoint", "finished already"):
        assert message in run_elman(*line[:-2], "-o", "m", "--resume", cwd=tmp_path).stderr
        assert (tmp_path / "m").read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert not saved.exists()


@pytest.mark.slow
def test_a_model_goes_on_with_new_words(model, tmp_path):
    new = ["b a b a", "d u d u"]
    model.save(tmp_path / "m")
    (tmp_path / "new").write_text("\n".join(new))
    assert (
        run_elman("train", "new", "-o", "m", "--resume", "--epochs", 9, cwd=tmp_path).returncode
        == 0
    )
    later = elman.load(tmp_path / "m")
    assert later.symbols == model.symbols
    assert (later.score(new)["log_prob"] > model.score(new)["log_prob"] + 1).all()
    assert later.learned_words > model.learned_words

    (tmp_path / "new").write_text("b a\nʒ a x\n", "utf-8")
    refused = run_elman("train", "new", "-o", "m", "--resume", cwd=tmp_path)
    assert refused.returncode == 1 and "`x`" in refused.stderr and "`ʒ`" in refused.stderr
    assert elman.load(tmp_path / "m").settings == later.settings
    with pytest.raises(elman.ElmanError, match="cannot change its `hidden=`"):
        elman.train(new, start_from=model, hidden=13)


@pytest.mark.parametrize("change", [{"tokens": "words"}, {"vocabulary": 2}, {"layers": 2}])
def test_going_on_never_ignores_an_option(change):
    first = elman.train(["abc"], kind="text", hidden=3, epochs=1)
    with pytest.raises(elman.ElmanError, match=f"cannot change its `{next(iter(change))}"):
        elman.train(["abc"], start_from=first, **change)
