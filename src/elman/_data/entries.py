"""The words of a file or a Python list, one clean string each, before they are cut into symbols."""

import gzip
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeAlias

from elman._data.segments import TIE
from elman._errors import ElmanError
from elman._files import decode, read_text

WordSource: TypeAlias = str | os.PathLike[str] | Iterable[str] | Iterable[Sequence[str]]

BOUNDARY = "#"
_LEXICONS = {"english": Path(__file__).parents[1] / "lexicons" / "english.txt.gz"}
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_TIE_BELOW = "\u035c"
_TABLE_SIGNS = {
    "tabs": re.compile(r"\S *\t\s*\S"),
    "commas": re.compile(","),
    "semicolons": re.compile(";"),
    "quotation marks": re.compile(r'^".*"$'),
}


class Entry(NamedTuple):
    """`text` is NFC, with single spaces. `is_cut` says that only its spaces divide symbols."""

    text: str
    is_cut: bool
    source: str
    number: int

    @property
    def place(self) -> str:
        return f"{self.source} {self.number}"


class Entries:
    """Iterate once. Afterwards `count` says how many there were, and `notes` what was changed."""

    def __init__(self, origin: str, content: str | Iterable[object]) -> None:
        self.origin, self._content = origin, content
        self._unit = "line" if isinstance(content, str) else "item"
        self._source = f"{origin}, {self._unit}"
        self.count = 0
        self._changes: dict[str, tuple[int, list[int]]] = {}

    @staticmethod
    def of_source(source: WordSource) -> "Entries":
        """A string names a bundled lexicon, a file, or with "-" standard input."""
        if isinstance(source, str) and source in _LEXICONS:
            return Entries(source, gzip.decompress(_LEXICONS[source].read_bytes()).decode())
        if isinstance(source, str) and source == "-":
            return Entries("standard input", decode(sys.stdin.buffer.read(), "standard input"))
        if isinstance(source, str | os.PathLike):
            return Entries(os.fspath(source), read_text(Path(source)))
        is_table = isinstance(source, Mapping) or hasattr(source, "columns")
        if is_table or isinstance(source, bytes) or not isinstance(source, Iterable):
            raise ElmanError(f"Pass the words as a list or a path, not as {type(source).__name__}.")
        # A set's order changes from one process to the next, and no seed would fix it.
        return Entries(
            "the list", sorted(source, key=str) if isinstance(source, set | frozenset) else source
        )

    @staticmethod
    def of_words(words: WordSource) -> "Entries":
        """A string is one word, unless it has an extension or a folder and that file exists."""
        if isinstance(words, str) and not (re.search(r"[./\\]", words) and os.path.isfile(words)):
            return Entries("the word", [words])
        return Entries.of_source(words)

    def __iter__(self) -> Iterator[Entry]:
        if not isinstance(self._content, str):
            for item in self._content:
                self.count += 1
                yield self._item(item, self.count)
            return
        self._refuse_tables(self._content)
        for number, line in enumerate(_LINE.finditer(self._content), 1):
            text = self._clean(line[1], number)
            if text[:1] == BOUNDARY and not text[1:].endswith(BOUNDARY):
                self._note("skipped a comment", number)
            elif text := self._unwrap(text, number):
                self.count += 1
                yield Entry(text, " " in text, self._source, number)

    def notes(self) -> list[str]:
        return [
            f"{what} on {self._unit} {', '.join(map(str, first))}"
            + (f" and {count - len(first):,} more" if count > len(first) else "")
            for what, (count, first) in self._changes.items()
        ]

    def _item(self, item: object, number: int) -> Entry:
        if isinstance(item, str):
            text = self._unwrap(self._clean(item, number), number)
            return Entry(text, " " in text, self._source, number)
        symbols = (
            list(item) if isinstance(item, Iterable) and not isinstance(item, bytes) else [item]
        )
        if not all(isinstance(symbol, str) and len(symbol.split()) == 1 for symbol in symbols):
            raise ElmanError(
                f"{self._source} {number} is {item!r:.60}. "
                "A word is a string, or a list of symbols that are strings without spaces."
            )
        return Entry(self._clean(" ".join(map(str, symbols)), number), True, self._source, number)

    def _clean(self, raw: str, number: int) -> str:
        text = " ".join(raw.split())
        if not text.isprintable():
            if broken := [c for c in text if unicodedata.category(c) in ("Cc", "Cs")]:
                raise ElmanError(
                    f"{self._source} {number} holds U+{ord(broken[0]):04X}, which is not text. "
                    "Save the words as plain UTF-8 text."
                )
            visible = "".join(c for c in text if unicodedata.category(c) != "Cf")
            if visible != text:
                self._note("removed an invisible character", number)
            text = " ".join(visible.split())
        if _TIE_BELOW in text:
            self._note("read a tie bar below as one above", number)
            text = text.replace(_TIE_BELOW, TIE)
        return unicodedata.normalize("NFC", text)

    def _unwrap(self, text: str, number: int) -> str:
        if len(text) > 2 and text[0] + text[-1] in ("//", "[]"):
            self._note("removed the slashes or brackets around the word", number)
            text = text[1:-1].strip()
        if text.endswith(BOUNDARY):
            self._note(f"removed the boundary mark {BOUNDARY}", number)
            text = text[:-1].removeprefix(BOUNDARY).strip()
        return text

    def _note(self, what: str, number: int) -> None:
        count, first = self._changes.get(what, (0, []))
        self._changes[what] = count + 1, [*first, number][:5]

    def _refuse_tables(self, content: str) -> None:
        lines = ((n, match[1].strip()) for n, match in enumerate(_LINE.finditer(content), 1))
        sample = list(islice(((n, line) for n, line in lines if line and line[0] != BOUNDARY), 200))
        for sign, pattern in _TABLE_SIGNS.items():
            found = [number for number, line in sample if pattern.search(line)]
            if 2 * len(found) > len(sample):
                raise ElmanError(
                    f"{self._source} {found[0]}: most lines have {sign}, so this looks like a "
                    "table. "
                    "Save its column of words alone, one word a line."
                )
