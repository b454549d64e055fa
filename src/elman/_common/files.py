"""Reading and replacing files, with errors in the user's terms."""

import codecs
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import webencodings

from elman._common.errors import ElmanError

PARTIAL_FILES = ".elman-*.partial"  # what a write leaves behind if its process is killed


@dataclass(frozen=True)
class Snapshot(os.PathLike[str]):
    """A data file as it was when read. It can be sent to a machine that does not have the file."""

    name: str
    content: bytes

    def __fspath__(self) -> str:
        return self.name


def read_bytes(path: Path, limit: int = -1) -> bytes:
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


def check_destination(path: Path) -> Path:
    """The file that writing to `path` would replace, if it can be written."""
    with _writing(path):
        destination = Path(os.path.realpath(path))
        if destination.exists() and not destination.is_file():
            raise ElmanError(f"Cannot write {path}: it is a folder or a device.")
        tempfile.TemporaryFile(dir=destination.parent).close()
    return destination


def check_page(path: Path) -> Path:
    """Like `check_destination`, for a web page."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise ElmanError(f"Cannot write a web page to {path}: end its name in .html.")
    return check_destination(path)


def make_folder(path: Path) -> None:
    with _writing(path):
        path.mkdir(parents=True, exist_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Replaces a file. If that fails, `path` holds whatever it held before."""
    with _writing(path):
        replace_atomically(check_destination(path), content)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ElmanError(f"Cannot write {path}: {error.strerror}.") from None


def replace_atomically(path: Path, content: bytes) -> None:
    """Afterwards `path` holds all of `content` or, on an OSError, whatever it held before."""
    prefix, suffix = PARTIAL_FILES.split("*")
    # mkstemp would make a file that only its owner can read. Mode "x" makes a bare name safe.
    partial = Path(tempfile.mktemp(suffix, prefix, path.parent))
    try:
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
