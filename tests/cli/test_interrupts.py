"""What befalls a command from outside: Ctrl-C, lost readers, rivals, kills and odd disks."""

import errno
import os
import subprocess
import sys

import pytest

import elman
from elman._common import files
from elman._common.progress import Reporter
from elman._compiler.backends.native import cache
from elman._training import checkpoint
from support import WORDS, command, run_elman

TRAIN = ["train", "words.txt", "-o", "m", "--hidden", "12", "--epochs", "40", "--dropout", "0"]


@pytest.fixture(autouse=True)
def _beside_a_list_of_words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words.txt").write_text("\n".join(WORDS))


def after(script, *arguments):
    """The real command, in a process that runs `script` first."""
    return [sys.executable, "-c", f"{script}\nfrom elman._cli import main\nmain()", *arguments]


CTRL_C = """
import signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it

def plainly():
    signal.raise_signal(signal.SIGINT)

def as_another_error():
    try:
        plainly()
    except KeyboardInterrupt:
        raise ImportError("initialization failed") from None

def in_a_finaliser():
    type("Litter", (), {"__del__": lambda self: plainly()})()
    for _ in range(3000):
        time.sleep(0.01)

def on_import(name, press):
    sys.addaudithook(lambda event, details: event == "import" and details[0] == name and press())

def on_compiling(press):
    from elman._compiler.backends.native import jit
    jit.cached = lambda *_: press()
"""


@pytest.mark.parametrize(
    "moment",
    [
        "on_import('click', plainly)",
        "on_import('numpy', as_another_error)",
        "on_import('numpy', in_a_finaliser)",
        "on_compiling(plainly)",
    ],
)
def test_ctrl_c_at_any_moment_gives_130(moment, tmp_path):
    result = subprocess.run(after(CTRL_C + moment, *TRAIN), capture_output=True, text=True)
    assert result.returncode == 130, result.stderr
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "m").exists()


def run_unread(arguments):
    """The exit status of a process whose output and notes go to a pipe that has no reader."""
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:  # noqa: PTH123
        unbuffered = {**os.environ, "PYTHONUNBUFFERED": "1"}
        return subprocess.run(arguments, stdout=pipe, stderr=pipe, env=unbuffered).returncode


def test_training_outlives_the_reader_of_its_notes(tmp_path, model_path):
    assert run_unread(command(*TRAIN)) == 0
    assert (tmp_path / "m").read_bytes() == model_path.read_bytes()


def test_so_does_training_from_python(tmp_path):
    script = "import elman; elman.train('words.txt', hidden=12, epochs=2, progress=True).save('m')"
    assert run_unread([sys.executable, "-c", script]) == 0
    assert (tmp_path / "m").exists()


@pytest.mark.parametrize(
    "line",
    [
        "check elman --graph out.svg",
        pytest.param("replicate xor --seeds 1 -o out.svg", marks=pytest.mark.slow),
    ],
)
def test_a_file_is_written_though_nobody_reads_the_results(line, tmp_path):
    assert run_unread(command(*line.split())) == 1
    assert "<svg" in (tmp_path / "out.svg").read_text("utf-8")


def test_a_closed_pipe_as_windows_reports_it_is_no_error_to_show():
    script = """if True:
        import errno, sys
        def write(text):
            raise OSError(errno.EINVAL, "Invalid argument")
        sys.stdout.write = write
    """
    result = subprocess.run(after(script, "networks"), capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, "")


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


@pytest.mark.parametrize("fate", ["killed", "left alone", "robbed"])
def test_a_later_write_removes_the_partial_files_of_the_dead_only(fate, tmp_path):
    script = paused_in("files.Path.replace")
    arguments = [sys.executable, "-c", f"{script}\nfiles.write_bytes(files.Path('saved'), b'all')"]
    with subprocess.Popen(arguments, **PIPES) as writer:
        assert writer.stdout.readline() == "paused\n"
        (partial,) = tmp_path.glob(files.PARTIAL_FILES)
        files.write_bytes(tmp_path / "other", b"")
        assert partial.exists()
        if fate == "killed":
            writer.kill()
            writer.wait()
        else:
            if fate == "robbed":
                partial.unlink()
            writer.communicate("\n")
    files.write_bytes(tmp_path / "other", b"")
    assert names(tmp_path) == ["other", *([] if fate == "killed" else ["saved"]), "words.txt"]


def test_another_machines_partial_file_is_removed_once_it_is_old(tmp_path):
    (partial := tmp_path / ".elman-elsewhere-99999999-0.partial").touch()
    files.write_bytes(tmp_path / "other", b"")
    assert partial.exists()
    os.utime(partial, (0, 0))
    files.write_bytes(tmp_path / "other", b"")
    assert not partial.exists()
