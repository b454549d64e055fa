"""Reading and replacing files, with errors in the user's terms."""

import codecs
import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import webencodings

from elman._common.errors import ElmanError
from elman._common.sorts import Sort

PARTIAL_FILES = ".elman-*.partial"  # what a write leaves behind if its process is killed

_OUTPUTS: ContextVar[tuple[Path, ...]] = ContextVar("outputs", default=())


@dataclass(frozen=True)
class Snapshot(os.PathLike[str]):
    """A data file as it was when read. It can be sent to a machine that does not have the file."""

    name: str
    content: bytes

    def __fspath__(self) -> str:
        return self.name


def read_bytes(path: Path, limit: int = -1) -> bytes:
    refuse_output(path)
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1 if limit >= 0 else -1)
    except OSError as error:
        raise ElmanError(f"Cannot read {path}: {error.strerror}.") from None
    if 0 <= limit < len(content):
        raise ElmanError(f"{path} is larger than the limit of {limit:,} bytes.")
    return content


def decode(content: bytes, origin: str, encoding: str | None = None) -> str:
    return "".join(decode_in_blocks(content, origin, encoding, len(content) + 1))


def decode_in_blocks(content: bytes, origin: str, encoding: str | None, size: int) -> Iterator[str]:
    """The text. A byte-order mark overrules `encoding`, which is None if users cannot give one."""
    name = encoding or "UTF-8"
    assumed = webencodings.Encoding(name, codecs.lookup(name))
    decoder = webencodings.IncrementalDecoder(assumed, "strict")
    for start in range(0, len(content), size):
        try:
            text = decoder.decode(content[start : start + size], final=start + size >= len(content))
        except UnicodeError as error:
            line = len(content[: start + getattr(error, "start", 0) + 1].splitlines())
            remedy = ', or name its encoding, as in `encoding="cp1252"`' if encoding else ""
            raise ElmanError(
                f"{origin}, line {line}: not {name}. Save it as UTF-8 text{remedy}."
            ) from None
        if "\0" in text:
            remedy = ", or name its form of UTF-16 with `encoding=`" if encoding else ""
            raise ElmanError(
                f"{origin} holds U+0000, so it is not text, or is UTF-32, or is UTF-16 with no "
                f"byte-order mark. Save it as UTF-8 text{remedy}."
            )
        yield text


def check_destination(path: Path, sort: Sort) -> Path:
    """The file that writing to `path` would replace, or an error if it may not be written.

    Every write asks this. Ask it before long work too, and do that work within `as_outputs`.
    """
    with writing(path):
        destination = Path(os.path.realpath(path))
        if destination.exists() and not destination.is_file():
            raise ElmanError(f"Cannot write {path}: it is a folder or a device.")
        exists = destination.exists()
        if not sort.suits_name(path):
            risk = f"The output would overwrite {path}. " if exists else ""
            raise ElmanError(
                f"{risk}Cannot write {sort.name} to {path}: end its name in {sort.suffixes}."
            )
        if exists and not sort.suits_content(path):
            raise ElmanError(
                f"The output would overwrite {path}, which is not {sort.name}. "
                "Give it another name."
            )
        if exists and not os.access(destination, os.W_OK):  # a rename would not ask
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        tempfile.TemporaryFile(dir=destination.parent).close()
    return destination


@contextmanager
def as_outputs(paths: Iterable[Path]) -> Iterator[None]:
    """Until the block ends, none of these files can be read as an input, under any name."""
    token = _OUTPUTS.set((*_OUTPUTS.get(), *paths))
    try:
        yield
    finally:
        _OUTPUTS.reset(token)


def refuse_output(source: Path | TextIO) -> None:
    """Raises if an input is about to be replaced. Whatever reads a user's file asks this."""
    for output in _OUTPUTS.get():
        with suppress(OSError):  # if either is absent, they differ
            status = source.stat() if isinstance(source, Path) else os.fstat(source.fileno())
            if os.path.samestat(status, output.stat()):
                name = source if isinstance(source, Path) else output
                raise ElmanError(
                    f"The output would overwrite {name}, which is an input. Give it another name."
                )


def make_folder(path: Path) -> None:
    with writing(path):
        path.mkdir(parents=True, exist_ok=True)


def write_bytes(path: Path, content: bytes, sort: Sort) -> None:
    """Replaces a file. If that fails, `path` holds whatever it held before."""
    with writing(path):
        replace_atomically(check_destination(path, sort), content)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure of the disk into one line that names the file."""
    try:
        yield
    except OSError as error:
        raise ElmanError(f"Cannot write {path}: {error.strerror or error}.") from None


def replace_atomically(path: Path, content: bytes) -> None:
    """Afterwards `path` holds all of `content` or, on an OSError, whatever it held before."""
    prefix, suffix = PARTIAL_FILES.split("*")
    # mkstemp would make even a new file private. Mode "x" makes a bare name safe.
    partial = Path(tempfile.mktemp(suffix, prefix, path.parent))
    mode = 0o600 if path.exists() else 0o666
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            copy_permissions(path, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def copy_permissions(old: Path, new: Path) -> None:
    """The owner, group, mode and access list, as far as the user and the disk allow."""
    if sys.platform != "win32":
        with suppress(OSError):
            status = old.stat()
            os.chown(new, -1, status.st_gid)  # which more users may do than give a file away
            os.chown(new, status.st_uid, -1)
    with suppress(OSError):
        shutil.copystat(old, new)
        os.utime(new)
