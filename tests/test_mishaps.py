"""What befalls a command from outside: Ctrl-C, lost readers, rivals, kills and odd disks."""

import subprocess
import sys

import pytest

from support import WORDS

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
