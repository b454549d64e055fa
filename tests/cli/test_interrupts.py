"""What befalls a command from outside: Ctrl-C, and readers that leave."""

import errno
import io
import os
import subprocess
import sys
from unittest.mock import Mock

import pytest

import elman
from support import WORDS, command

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


def run_unread(arguments, unbuffered="1"):
    """The exit status of a process whose output and notes go to a pipe that has no reader."""
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:  # noqa: PTH123
        environment = {**os.environ, "PYTHONUNBUFFERED": unbuffered}
        return subprocess.run(arguments, stdout=pipe, stderr=pipe, env=environment).returncode


def test_training_outlives_the_reader_of_its_notes(tmp_path, model_path):
    assert run_unread(command(*TRAIN), unbuffered="") == 0
    assert (tmp_path / "m").read_bytes() == model_path.read_bytes()


@pytest.mark.parametrize("code", [errno.EPIPE, errno.EINVAL], ids=["posix", "windows"])
def test_so_does_training_from_python(code, monkeypatch):
    closed = io.StringIO()
    closed.write = Mock(side_effect=OSError(code, os.strerror(code)))
    monkeypatch.setattr(sys, "stderr", closed)
    model = elman.train(WORDS, hidden=12, epochs=2, dropout=0, progress=True)
    assert closed.write.called
    assert len(model.history) == 2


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


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is full")
def test_results_that_cannot_be_written_get_one_line():
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        buffered = {**os.environ, "PYTHONUNBUFFERED": ""}
        result = subprocess.run(
            command("--version"), stdout=full, stderr=subprocess.PIPE, text=True, env=buffered
        )
    assert result.returncode == 1
    assert result.stderr == "error: Cannot write standard output: No space left on device.\n"
