"""Two runs that write one file, and disks that have no locks."""

import errno
import subprocess
import sys

import pytest

import elman
from elman._common.progress import Reporter
from elman._compiler.backends.native import cache
from elman._training import checkpoint
from support import WORDS, run_elman

TRAIN = ["train", "words.txt", "-o", "m", "--hidden", "12", "--epochs", "40", "--dropout", "0"]


@pytest.fixture(autouse=True)
def _beside_a_list_of_words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words.txt").write_text("\n".join(WORDS))


def after(script, *arguments):
    """The real command, in a process that runs `script` first."""
    return [sys.executable, "-c", f"{script}\nfrom elman._cli import main\nmain()", *arguments]


@pytest.fixture(params=["ENOSYS", "ENOLCK", "EOPNOTSUPP"])
def no_flock(request, monkeypatch):
    def flock(*_):
        raise OSError(getattr(errno, request.param), request.param)

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)


@pytest.mark.filterwarnings("error")
def test_code_is_compiled_and_cached_without_flock(no_flock, monkeypatch, tmp_path):
    monkeypatch.setenv("ELMAN_CACHE_DIR", str(tmp_path / "cache"))
    assert cache.cached("key", lambda: b"first") == b"first"
    assert cache.cached("key", lambda: b"second") == b"first"
    assert [path.suffix for path in (tmp_path / "cache").iterdir()] == [".bin"]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_run_without_flock_warns_and_ends(no_flock, tmp_path):
    with pytest.warns(UserWarning, match="Cannot lock files"):
        model = elman.train(WORDS, hidden=12, epochs=2, dropout=0, checkpoint="c")
    assert len(model.history) == 2
    assert names(tmp_path) == ["c", "words.txt"]


@pytest.fixture
def eager(monkeypatch):
    """A checkpoint after the first epoch, however quick that is."""
    monkeypatch.setattr(checkpoint, "_SECONDS_BETWEEN", 0)


def test_a_checkpoint_in_a_read_only_folder_is_still_taken_up(eager, monkeypatch):
    options = {"hidden": 12, "epochs": 2, "dropout": 0, "checkpoint": "c", "resume": True}
    expected = elman.train(WORDS, **options)

    def refuse(**_):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    with pytest.warns(UserWarning) as warned:
        assert elman.train(WORDS, **options).history == expected.history
    assert "Cannot lock files" in str(warned[0].message)


def paused_in(function):
    """A script that makes the command say when it first reaches a function, and wait for a line."""
    return f"""if True:
        import elman
        from elman._common import files
        original = {function}
        def pause(*arguments):
            {function} = original
            print("paused", flush=True)
            input()
            return original(*arguments)
        {function} = pause
    """


PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


def test_a_second_run_with_one_output_is_refused_to_the_very_end(tmp_path, model_path):
    with subprocess.Popen(after(paused_in("elman.Model.save"), *TRAIN, "-q"), **PIPES) as first:
        assert first.stdout.readline() == "paused\n"
        before = (tmp_path / "m.checkpoint").read_bytes()
        for options in (["--hidden", 3], ["--resume"], ["--network", "kneser-ney"]):
            second = run_elman("train", "words.txt", "-o", tmp_path / "m", *options)
            assert second.returncode == 1
            assert "Another run is writing" in second.stderr
        assert (tmp_path / "m.checkpoint").read_bytes() == before
        first.communicate("\n")
    assert (tmp_path / "m").read_bytes() == model_path.read_bytes()
    assert names(tmp_path) == ["m", "words.txt"]


def test_a_checkpoint_serves_one_call_at_a_time(eager, monkeypatch):
    options, refusals = {"hidden": 12, "epochs": 1, "dropout": 0, "checkpoint": "c"}, []

    def rival(*_):
        monkeypatch.setattr(Reporter, "epoch", lambda *_: None)
        with pytest.raises(elman.ElmanError, match="Another run is writing c") as refusal:
            elman.train(WORDS, **options, seed=1)
        refusals.append(refusal)

    monkeypatch.setattr(Reporter, "epoch", rival)
    elman.train(WORDS, **options)
    assert len(refusals) == 1
    with pytest.warns(UserWarning, match=r"a run with other seed\. This run replaces it"):
        elman.train(WORDS, **options, seed=1)
