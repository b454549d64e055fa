"""Running text, as characters or as words. A line's end is the boundary symbol."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._common.files import decode_in_blocks
from elman._kinds.symbols.entries import Entries, Entry
from elman._kinds.symbols.inventory import END, Encoded, Inventory
from elman._kinds.symbols.options import ReadingOptions
from elman._tables.sources import read_source

LINE_END = "<eol>"
UNKNOWN_TOKEN = "<unk>"
MAX_LINE_LENGTH = 100_000  # of a line that is scored; training takes any

_BLOCK = 2**18  # characters
_LAST_BREAK = re.compile(r".*[ \n]", re.DOTALL)


@dataclass(frozen=True)
class Vocabulary(Inventory):
    """The tokens of a text. `is_spaced` says that they are words, and not characters."""

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each token's number. A line end may stand inside a passage, as the boundary."""
        return {**Inventory(self.symbols, self.is_spaced).numbers, "\n": END}

    def spell(self, numbers: Iterable[int]) -> str:
        lines = Encoded(np.array([END, *numbers, END], np.int32))
        return "\n".join(Inventory.spell(self, line) for line in lines)

    def cut(self, entry: Entry) -> list[str]:
        tokens = _tokens(entry.text, self.is_spaced)
        if len(tokens) > MAX_LINE_LENGTH:
            raise ElmanError(
                f"{entry.place} has {len(tokens):,} tokens, and the limit for a line is "
                f"{MAX_LINE_LENGTH:,}."
            )
        if UNKNOWN_TOKEN not in self.numbers:
            return tokens
        return [token if token in self.numbers else UNKNOWN_TOKEN for token in tokens]

    def read_as_unknown(self, entry: Entry, symbols: Sequence[str]) -> list[str]:
        if UNKNOWN_TOKEN not in symbols:
            return []
        return [token for token in _tokens(entry.text, self.is_spaced) if token not in self.numbers]


class Text:
    """A file, or a list of lines, to be gone through twice and never held as one string."""

    def __init__(self, source: Any, encoding: str | None) -> None:
        self._encoding = encoding
        if isinstance(source, str | os.PathLike):
            if isinstance(source, str) and not re.search(r"^-$|[./\\]\w+$", source):
                _require_file(source)
            self._content, self.origin = read_source(source)
            return
        lines = list(source) if isinstance(source, Iterable) else [source]
        if hasattr(source, "columns") or not all(isinstance(line, str) for line in lines):
            raise ElmanError("A text is a path, or a list of strings that are its lines.")
        joined = "\n".join(line.removesuffix("\n") for line in lines)
        self._content = joined.encode(errors="surrogatepass")
        self.origin = "the list"
        self._encoding = "UTF-8"

    def blocks(self) -> Iterator[str]:
        """The text in NFC, with \\n after every line, in blocks that split no word."""
        rest = ""
        last = "\n"
        for piece in decode_in_blocks(self._content, self.origin, self._encoding, _BLOCK):
            rest += piece
            match = _LAST_BREAK.match(rest)
            if stop := match.end() if match else (len(rest) - 1) * (len(rest) > 4 * _BLOCK):
                yield (last := _normal(rest[:stop]))
                rest = rest[stop:]
        if (rest := _normal(rest)) or not last.endswith("\n"):
            yield rest.removesuffix("\n") + "\n"

    def counts(self, by_words: bool) -> Counter[str]:
        counts: Counter[str] = Counter()
        for block in self.blocks():
            if by_words:
                counts.update(_word_pattern().findall(block))
            else:
                found = np.bincount(_code_points(block))
                counts.update({chr(c): int(found[c]) for c in np.flatnonzero(found)})
        if not "".join(counts).strip():
            raise ElmanError(f"No text in {self.origin}.")
        return counts

    def encode(self, vocabulary: Vocabulary, length: int) -> NDArray[np.unsignedinteger[Any]]:
        """A line end, then all `length` tokens, in as few bytes as they need."""
        numbers = vocabulary.numbers
        unknown = numbers.get(UNKNOWN_TOKEN, 0)
        stream = np.zeros(1 + length, np.min_scalar_type(len(numbers)))
        filled = 1
        by_point = np.full(0x110000, unknown, stream.dtype)
        by_point[[ord(s) for s in numbers if len(s) == 1]] = [
            number for symbol, number in numbers.items() if len(symbol) == 1
        ]
        for block in self.blocks():
            if vocabulary.is_spaced:
                found = map(numbers.get, _word_pattern().findall(block), repeat(unknown))
                part = np.fromiter(found, stream.dtype)
            else:
                part = by_point[_code_points(block)]
            stream[filled : filled + len(part)] = part
            filled += len(part)
        return stream


def vocabulary_of(counts: Counter[str], by_words: bool, most: int) -> Vocabulary:
    """The `most` commonest tokens. Words always leave room for one that is not among them."""
    tokens = sorted(counts.keys() - {"\n", LINE_END, UNKNOWN_TOKEN}, key=lambda t: (-counts[t], t))
    others = [UNKNOWN_TOKEN] * (by_words or len(tokens) > most)
    return Vocabulary((LINE_END, *others, *tokens[:most]), by_words)


class Lines(Entries):
    """Lines to score, as they stand. A file is a table only if a column is asked for."""

    noun = "line"

    def __init__(
        self,
        source: object,
        reading: ReadingOptions,
        origin: str = "the list",
        besides: Sequence[object] = (),
    ) -> None:
        self._is_file = isinstance(source, str | os.PathLike) and reading["column"] is None
        self._reader_options = ("encoding",) if self._is_file else ()
        if self._is_file:
            text = Text(source, reading["encoding"])
            source = _lines(text)
            origin = text.origin
        super().__init__(source, reading, origin, "line" if self._is_file else "item", besides)

    def _read(self) -> Iterator[Entry]:
        for entry in super()._read():
            if self._is_file and not entry.text.strip():
                self.changes.note("skipped a blank line", entry.number)
                self.count -= 1
            else:
                yield entry

    def _item(self, item: Any, number: int) -> Entry:
        if not isinstance(item, str):
            raise ElmanError(f"{self._source} {number} is {item!r:.60}, and a line is a string.")
        return self._entry(item, number)

    def _variants(self, raw: str, number: int) -> list[str]:
        return [raw]

    def _entry(self, raw: str, number: int, cells: Sequence[Any] = ()) -> Entry:
        return Entry(_normal(raw).removesuffix("\n"), False, self._source, number, cells)


def _require_file(name: str) -> None:
    if not os.path.exists(name) and name != "english":
        raise ElmanError(f"There is no file `{name[:40]}`. Text itself goes in a list of lines.")


def _lines(text: Text) -> Iterator[str]:
    parts: list[str] = []
    for block in text.blocks():
        *whole, rest = block.split("\n")
        for line in whole:
            yield "".join([*parts, line])
            parts = []
        parts.append(rest)


def _normal(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def _tokens(line: str, by_words: bool) -> list[str]:
    return _word_pattern().findall(line) if by_words else list(line)


@cache
def _word_pattern() -> re.Pattern[str]:
    """A word is whatever is neither space nor punctuation, since \\w leaves out vowel signs."""
    marks = (chr(c) for c in range(0x10000) if unicodedata.category(chr(c))[0] == "P")
    punctuation = re.escape("".join(marks))
    run = rf"[^\s{punctuation}]+"
    return re.compile(rf"{run}(?:(?:['’-]|(?<=\d)[.,:](?=\d)){run})*|[\n{punctuation}]")
