"""Reading and replacing files."""

import errno
import os
import sys
from unittest.mock import Mock

import pytest

import elman
from elman._common.files import PARTIAL_FILES, decode, write_bytes
from elman._common.sorts import OWN


@pytest.mark.parametrize("step", ["os.fsync", "pathlib.Path.replace"])
def test_a_failed_write_leaves_only_the_old_file(step, tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    monkeypatch.setattr(step, Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    with pytest.raises(elman.ElmanError, match=r"Cannot write .*model: No space left"):
        write_bytes(path, b"new", OWN)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_a_kill_would_leave_the_old_file_and_a_partial_one(tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    seen = []

    def look(_):
        seen.extend(each.read_bytes() for each in (path, *tmp_path.glob(PARTIAL_FILES)))

    monkeypatch.setattr(os, "fsync", look)
    write_bytes(path, b"new", OWN)
    assert seen == [b"old", b"new"]
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"new"


def test_a_new_file_has_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    write_bytes(tmp_path / "ours", b"", OWN)
    assert (tmp_path / "ours").stat().st_mode == (tmp_path / "usual").stat().st_mode


@pytest.mark.skipif(sys.platform == "win32", reason="has no modes")
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o640], ids=oct)
def test_a_replaced_file_keeps_its_permissions_throughout(mode, tmp_path, monkeypatch):
    (path := tmp_path / "model").write_bytes(b"old")
    (link := tmp_path / "link").symlink_to(path)
    path.chmod(mode)
    os.utime(path, (0, 0))
    if os.geteuid() == 0:
        os.chown(path, 1234, 2345)
    old, seen = path.stat(), []
    monkeypatch.setattr(os, "fsync", lambda file: seen.append(os.fstat(file)))
    write_bytes(link, b"new", OWN)
    for new in seen[0], path.stat():
        assert (new.st_mode, new.st_uid, new.st_gid) == (old.st_mode, old.st_uid, old.st_gid)
    assert link.is_symlink() and path.read_bytes() == b"new" and path.stat().st_mtime > 0


def test_a_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    (path := tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr(os, "access", lambda *_: False)  # since root may write anything
    with pytest.raises(elman.ElmanError, match=r"Cannot write .*model: Permission denied"):
        write_bytes(path, b"new", OWN)
    assert path.read_bytes() == b"old"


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
