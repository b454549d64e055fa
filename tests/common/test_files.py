"""Reading and replacing files."""

import errno
import os
from unittest.mock import Mock

import pytest

import elman
from elman._common.files import PARTIAL_FILES, decode, write_bytes


@pytest.mark.parametrize("step", ["os.fsync", "pathlib.Path.replace"])
def test_a_failed_write_leaves_only_the_old_file(step, tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    monkeypatch.setattr(step, Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    with pytest.raises(elman.ElmanError, match=r"Cannot write .*model: No space left"):
        write_bytes(path, b"new")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_a_kill_would_leave_the_old_file_and_a_partial_one(tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    seen = []

    def look(_):
        seen.extend(each.read_bytes() for each in (path, *tmp_path.glob(PARTIAL_FILES)))

    monkeypatch.setattr(os, "fsync", look)
    write_bytes(path, b"new")
    assert seen == [b"old", b"new"]
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"new"


def test_a_new_file_has_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    write_bytes(tmp_path / "ours", b"")
    assert (tmp_path / "ours").stat().st_mode == (tmp_path / "usual").stat().st_mode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_overrules_the_encoding(encoding):
    assert decode("\ufeffʃ a".encode(encoding), "words", "cp1252") == "ʃ a"


@pytest.mark.parametrize("given", [None, "UTF-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-32-le", "utf-32-be"])
def test_utf32_is_refused(encoding, mark, given):
    with pytest.raises(elman.ElmanError, match="Save it as UTF-8"):
        decode(f"{mark}ʃ a".encode(encoding), "words", given)


def test_naming_utf32_never_misreads_it_as_utf16():
    with pytest.raises(elman.ElmanError, match="is UTF-32"):
        decode("\ufeffʃ a".encode("utf-32-le"), "words", "utf-32")
