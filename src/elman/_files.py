"""Reading and replacing files, with errors in the user's terms."""

import os
import secrets
from pathlib import Path

import webencodings

from elman._errors import ElmanError


def read_text(path: Path, limit: int = -1) -> str:
    """The text of a UTF-8 file, or of one with a byte-order mark, of at most `limit` bytes."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1 if limit >= 0 else -1)
    except OSError as error:
        raise ElmanError(f"Cannot read {path}: {error.strerror}.") from None
    if 0 <= limit < len(content):
        raise ElmanError(f"{path} is larger than the limit of {limit:,} bytes.")
    return decode(content, str(path))


def decode(content: bytes, origin: str) -> str:
    try:
        text: str = webencodings.decode(content, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise ElmanError(f"{origin}, line {line}: not UTF-8. Save it as UTF-8 text.") from None
    return text


def replace_atomically(path: Path, content: bytes) -> None:
    """Afterwards `path` holds all of `content` or, on an OSError, whatever it held before."""
    partial = path.with_name(f".elman-{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
