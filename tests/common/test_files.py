"""Reading and replacing files."""

import os
import subprocess
import sys

import pytest

from elman._common import files
from support import WORDS


@pytest.fixture(autouse=True)
def _beside_a_list_of_words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words.txt").write_text("\n".join(WORDS))


def names(folder):
    return sorted(path.name for path in folder.iterdir())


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
