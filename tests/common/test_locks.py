"""Two runs that write one file, and disks that have no locks."""

import errno
from pathlib import Path
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

import elman
from elman._cli.commands import _elman
from elman._common.locks import reserved
from elman._common.progress import Reporter
from elman._compiler.backends.native import cache
from elman._training import checkpoint
from support import WORDS

TRAIN = ["train", "words.txt", "-o", "m", "--hidden", "12", "--epochs", "2", "--dropout", "0", "-q"]


@pytest.fixture(autouse=True)
def _beside_a_list_of_words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words.txt").write_text("\n".join(WORDS))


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


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_without_flock_there_is_a_warning_and_no_litter(no_flock, tmp_path):
    with pytest.warns(UserWarning, match="Cannot lock files in .*: E"), reserved(tmp_path / "m"):
        pass
    assert names(tmp_path) == ["words.txt"]


def test_a_file_is_reserved_until_the_block_ends(tmp_path):
    with reserved(tmp_path / "m"), reserved(tmp_path / "other"), reserved(None):
        for name in ("m", f"../{tmp_path.name}/m"):
            with pytest.raises(elman.ElmanError, match="Another run"), reserved(Path(name)):
                pass
    with reserved(tmp_path / "m"):
        pass
    assert names(tmp_path) == ["words.txt"]


def test_the_marker_of_a_killed_run_keeps_nobody_out(tmp_path):
    (tmp_path / ".m.lock").touch()
    with reserved(tmp_path / "m"):
        pass
    assert names(tmp_path) == ["words.txt"]


@pytest.fixture
def eager(monkeypatch):
    """A checkpoint after the first epoch, however quick that is."""
    monkeypatch.setattr(checkpoint, "_SECONDS_BETWEEN", 0)


def test_a_checkpoint_in_a_read_only_folder_is_still_taken_up(eager, monkeypatch):
    options = {"hidden": 12, "epochs": 2, "dropout": 0, "checkpoint": "c", "resume": True}
    expected = elman.train(WORDS, **options)

    refuse = Mock(side_effect=PermissionError(errno.EACCES, "Permission denied"))
    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    monkeypatch.setattr("filelock.FileLock.acquire", refuse)
    with pytest.warns(UserWarning) as warned:
        assert elman.train(WORDS, **options).history == expected.history
    assert "Cannot lock files" in str(warned[0].message)


def test_a_second_run_with_one_output_is_refused_to_the_very_end(tmp_path, monkeypatch):
    save = elman.Model.save
    refusals = []

    def save_among_rivals(model, path):
        monkeypatch.setattr(elman.Model, "save", save)
        for options in (["--hidden", "3"], ["--resume"], ["--network", "kneser-ney"]):
            refusals.append(str(CliRunner().invoke(_elman, [*TRAIN, *options]).exception))
        save(model, path)

    monkeypatch.setattr(elman.Model, "save", save_among_rivals)
    assert CliRunner().invoke(_elman, TRAIN).exit_code == 0
    assert refusals == ["Another run is writing m. Wait for it, or choose another name."] * 3
    assert names(tmp_path) == ["m", "words.txt"]


def test_a_checkpoint_serves_one_call_at_a_time(eager, monkeypatch):
    options = {"hidden": 12, "epochs": 1, "dropout": 0, "checkpoint": "c"}
    refusals = []

    def rival(*_):
        monkeypatch.setattr(Reporter, "epoch", lambda *_: None)
        with pytest.raises(elman.ElmanError, match="Another run is writing c") as refusal:
            elman.train(WORDS, **options, seed=1)
        refusals.append(refusal)

    monkeypatch.setattr(Reporter, "epoch", rival)
    elman.train(WORDS, **options)
    assert len(refusals) == 1
    with pytest.warns(UserWarning, match=r"a run with other seed, .*\. This run replaces it"):
        elman.train(WORDS, **options, seed=1)
