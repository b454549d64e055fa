"""The texts of a network's parts: read from their files, or stored after its own text."""

import os
import posixpath
import re
import unicodedata
from pathlib import Path

from elman._common.errors import ElmanError, suggestion
from elman._common.files import decode, read_bytes
from elman._compiler.language.parser import MAX_SOURCE_LENGTH
from elman._compiler.network.bundled import bundled_networks

_STORED = re.compile(r'\npart ("[^"\n]*"|[\w-]+):\n((?:\|.*\n)+)')


def plain_text(text: str) -> str:
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_source(path: Path) -> str:
    return decode(read_bytes(path, limit=4 * MAX_SOURCE_LENGTH), str(path))


class Parts:
    """A part's key is a bundled name, or a path from `folder` in quotation marks.

    With no folder, nothing is read, and only the parts that `text` holds can be used.
    """

    def __init__(self, text: str, folder: Path | None) -> None:
        self.source = _STORED.sub("", text := plain_text(text))
        self._folder = folder
        self._texts = {
            key: "\n".join(line[1:] for line in lines[:-1].split("\n"))
            for key, lines in _STORED.findall(text)
        }

    def key(self, source: str, within: str) -> str:
        if not source.startswith('"'):
            return source
        folder = posixpath.dirname(within.strip('"'))
        return f'"{posixpath.normpath(posixpath.join(folder, source[1:-1]))}"'

    def text(self, key: str) -> str:
        if key not in self._texts:
            self._texts[key] = plain_text(read_source(self._path(key)))
        return self._texts[key]

    def after(self, source: str) -> str:
        """The source, and then each part that has been read, so that it needs no other file."""
        stored = (
            f"\npart {key}:\n" + "".join(f"|{line}\n" for line in text.split("\n"))
            for key, text in self._texts.items()
        )
        return source + "".join(stored)

    def _path(self, key: str) -> Path:
        bundled = bundled_networks()
        if self._folder is None:
            raise ElmanError(f"The part {key} is not stored here. Save the model again.")
        if key in bundled:
            return bundled[key]
        if not key.startswith('"'):
            hint = f'{suggestion(key, bundled)} For a file, write `use "{key}.rnn" as …`.'
            raise ElmanError(f"No bundled network is called `{key}`. {hint}")
        if not os.path.isfile(path := self._folder / key[1:-1]):
            raise ElmanError(f"There is no file {key}. Give its path from the file that names it.")
        return path
