"""The symbols that a model knows, and words as arrays of their numbers."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise, repeat
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import spans
from elman._common.errors import ElmanError
from elman._kinds.symbols.entries import Entry
from elman._kinds.symbols.transcription import BOUNDARY
from elman._tables.segments import segment

Word: TypeAlias = tuple[int, ...]

MAX_WORD_LENGTH = 2_000
END = 0  # the number of the boundary, which both starts a word and ends it
UNKNOWN = -1


@dataclass(frozen=True)
class Encoded:
    """Words as one stream with a boundary before each and after the last: # p a # t i k #."""

    stream: NDArray[np.int32]
    # The lengths, where the boundaries do not tell: a passage of text may have line ends in it.
    known_lengths: NDArray[np.int64] | None = None

    @staticmethod
    def of(words: Iterable[Sequence[int]]) -> "Encoded":
        listed = list(words)
        numbers = chain([END], chain.from_iterable(chain(word, [END]) for word in listed))
        lengths = np.array([len(word) + 1 for word in listed], np.int64)
        return Encoded(np.fromiter(numbers, np.int32), lengths)

    @staticmethod
    def of_rows(rows: NDArray[np.int32]) -> "Encoded":
        """Words of one length, each a row that starts with the boundary."""
        return Encoded(np.append(rows, np.int32(END)), np.full(len(rows), rows.shape[1]))

    @cached_property
    def _boundaries(self) -> NDArray[np.int64]:
        if self.known_lengths is None:
            return np.flatnonzero(self.stream == END)
        return np.append(0, np.cumsum(self.known_lengths))

    @property
    def starts(self) -> NDArray[np.int64]:
        return self._boundaries[:-1]

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        """The predictions that each word takes: one for each symbol, and one for its end."""
        return np.diff(self._boundaries)

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[Word]:
        numbers = self.stream.tolist()
        edges = self._boundaries.tolist()
        return (tuple(numbers[a + 1 : b]) for a, b in pairwise(edges))

    def subset(self, chosen: NDArray[np.bool_]) -> "Encoded":
        places = np.append(np.repeat(chosen, self.lengths), True)
        return Encoded(self.stream[places], self.lengths[chosen])

    def take(
        self, chosen: NDArray[np.int64], lengths: NDArray[np.int64] | None = None
    ) -> "Encoded":
        """These words, in this order; with `lengths`, only their first `lengths - 1` symbols."""
        lengths = self.lengths[chosen] if lengths is None else lengths
        places = spans(self.starts[chosen], lengths)
        return Encoded(np.append(self.stream[places], np.int32(END)), lengths)

    @cached_property
    def depths(self) -> NDArray[np.int64]:
        """For each prediction, how many symbols of its word come before it."""
        return np.arange(len(self.stream) - 1) - np.repeat(self.starts, self.lengths)


@dataclass(frozen=True)
class Inventory:
    symbols: tuple[str, ...]  # the boundary comes first
    is_spaced: bool
    # Gives all ways to write a phone one spelling, so that any of them finds the symbol.
    respell: Callable[[str], str] | None = None
    in_context: bool = True  # as `segment` takes it
    tier: tuple[str, ...] = ()  # if there is one, a word is only those of its symbols
    off_tier: tuple[str, ...] = ()  # the training words' other symbols, by which words are cut

    @cached_property
    def _by_respelling(self) -> dict[str, str]:
        symbols = (*self.off_tier, *self.tier, *self.symbols)
        return {self.respell(symbol): symbol for symbol in symbols} if self.respell else {}

    @cached_property
    def written(self) -> frozenset[str]:
        """The symbols into which a word is cut, on the tier or off it."""
        return frozenset([*self.numbers, *self.tier, *self.off_tier])

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each symbol's number. The boundary is left out, since it cannot stand inside a word."""
        return {symbol: number for number, symbol in enumerate(self.symbols) if number != END}

    @property
    def spaced_symbols(self) -> tuple[str, ...]:
        """The symbols, if spaces told where each begins and ends. Otherwise none."""
        return tuple(sorted(self.written)) if self.is_spaced else ()

    @cached_property
    def _longest(self) -> int:
        return max(
            len(segment(symbol, self.in_context)) for symbol in (*self.symbols, *self.written)
        )

    def cut(self, entry: Entry) -> list[str]:
        """The symbols of an entry that the model sees."""
        symbols = self.cut_whole(entry)
        return [symbol for symbol in symbols if symbol in self.tier] if self.tier else symbols

    def cut_whole(self, entry: Entry) -> list[str]:
        """An entry's symbols: by its own spacing or, with none, by the longest known symbols."""
        pieces = entry.text.split() if entry.is_cut else segment(entry.text, self.in_context)
        check_length(pieces, entry)
        if respell := self.respell:
            known = self._by_respelling
            pieces = [s if s in self.written else known.get(respell(s), s) for s in pieces]
        if entry.is_cut or self._longest == 1:
            return pieces
        symbols = []
        start = 0
        while start < len(pieces):
            stops = range(min(start + self._longest, len(pieces)), start + 1, -1)
            stop = next((s for s in stops if "".join(pieces[start:s]) in self.written), start + 1)
            symbols.append("".join(pieces[start:stop]))
            start = stop
        return symbols

    def read_as_unknown(self, entry: Entry, symbols: Sequence[str]) -> list[str]:
        """The parts of an entry for which its `symbols` have a stand-in. Only a text has one."""
        return []

    def encode(self, words: Sequence[Sequence[str]]) -> Encoded:
        """The words as numbers. A symbol that is not in the inventory becomes UNKNOWN."""
        numbers = map(self.numbers.get, chain.from_iterable(words), repeat(UNKNOWN))
        ends = np.cumsum([0, *map(len, words)])
        return Encoded(np.insert(np.fromiter(numbers, np.int32), ends, END), np.diff(ends) + 1)

    def spell(self, numbers: Iterable[int]) -> str:
        return (" " if self.is_spaced else "").join(self.symbols[number] for number in numbers)


def check_length(word: Sequence[str], entry: Entry) -> None:
    if len(word) > MAX_WORD_LENGTH:
        raise ElmanError(
            f"{entry.place} has {len(word):,} symbols, and the limit for a word is "
            f"{MAX_WORD_LENGTH:,}. "
            "Put one word on each line."
        )


def describe(symbol: str) -> str:
    """A symbol with its code points, since Latin a and Cyrillic а look alike."""
    if symbol == BOUNDARY:
        return f"`{symbol}` (in words, the boundary)"
    points = " ".join(f"U+{ord(character):04X}" for character in symbol[:6])
    name = unicodedata.name(symbol, "") if len(symbol) == 1 else ""
    return f"`{symbol[:40]}` ({f'{points} {name}'.strip()})"
