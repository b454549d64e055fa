"""The bytes behind the name of some data: a file, a bundled lexicon, or standard input."""

import gzip
import os
import sys
from pathlib import Path

from elman._common.files import Snapshot, read_bytes, refuse_output

LEXICONS = ("english",)


def read_source(source: str | os.PathLike[str]) -> tuple[bytes, str]:
    """A source's content and name. A string may name a bundled lexicon, or be "-"."""
    if isinstance(source, Snapshot):
        return source.content, source.name
    if os.fspath(source) == "-":
        refuse_output(sys.stdin)
        return sys.stdin.buffer.read(), "standard input"
    origin = os.fspath(source)
    return bundled(origin) if source in LEXICONS else read_bytes(Path(source)), origin


def bundled(name: str) -> bytes:
    return gzip.decompress((Path(__file__).parents[1] / "lexicons" / f"{name}.txt.gz").read_bytes())
