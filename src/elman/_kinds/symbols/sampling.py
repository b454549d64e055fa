"""Drawing words from a model, a symbol at a time."""

import math
from collections.abc import Container
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._common.checks import whole_number
from elman._common.errors import ElmanError, warn
from elman._kinds.symbols.inventory import END, MAX_WORD_LENGTH, Word
from elman._kinds.symbols.mixture import Mixture
from elman._kinds.symbols.prefixes import Prefixes

_WORDS_AT_A_TIME = 2048
_FRUITLESS_DRAWS = 50_000  # in a row, after which a search gives up


@dataclass(frozen=True)
class Wanted:
    """The draws to keep. Both ranges include their ends."""

    lengths: tuple[float, float]
    log_probs: tuple[float, float]
    left_out: Container[Word]
    is_distinct: bool

    @staticmethod
    def of(
        length: object,
        least: object,
        most: object,
        left_out: Container[Word],
        new: bool,
        prefix: int,
    ) -> "Wanted":
        lengths: tuple[float, float] = (0, math.inf)
        if length is not None:
            pair = length if isinstance(length, tuple | list) and len(length) == 2 else [length] * 2
            shortest = whole_number("length", pair[0], most=MAX_WORD_LENGTH)
            name = "The greatest length" if shortest >= prefix else "With this prefix, `length=`"
            lengths = shortest, whole_number(name, pair[1], max(shortest, prefix), MAX_WORD_LENGTH)
        if not (isinstance(least, Real) and isinstance(most, Real) and least < min(float(most), 0)):
            raise ElmanError(
                "`min_log_prob=` must be a negative number that is less than `max_log_prob=`, as "
                f"in -20 and -15. They are {least!r} and {most!r}."
            )
        return Wanted(lengths, (float(least), float(most)), left_out, new)


@dataclass(frozen=True)
class Generator:
    """Draws words that start with `prefix`."""

    mixture: Mixture
    random: np.random.Generator
    prefix: Word
    temperature: float
    max_length: int

    def sample(self, count: int, wanted: Wanted) -> list[Word]:
        found: list[Word] = []
        seen: set[Word] = set()
        drawn = fruitless = 0
        while len(found) < count:
            if fruitless >= _FRUITLESS_DRAWS:
                raise ElmanError(
                    f"Found only {len(found):,} {'new ' * wanted.is_distinct}words of the "
                    f"{count:,} asked for: the last {fruitless:,} draws gave none. Ask for fewer, "
                    "widen the limits, or change the temperature."
                )
            # As many as the rate so far says that it will take.
            size = min((count - len(found)) * (drawn + 1) // (len(found) + 1), _WORDS_AT_A_TIME)
            kept = self._within(self.draw(size, wanted.lengths[1]), wanted)
            if wanted.is_distinct:
                kept = [word for word in dict.fromkeys(kept) if word not in seen]
                seen.update(kept)
            found += kept[: count - len(found)]
            drawn += size
            fruitless = 0 if kept else fruitless + size
        if cut := sum(len(word) >= self.max_length for word in found):
            message = f"{cut:,} of {count:,} words were cut off at {self.max_length} symbols."
            warn(message)
        return found

    def of_shape(self, count: int, allowed: NDArray[np.bool_]) -> list[Word]:
        """Draws whose symbols are among those `allowed`, as [position, symbol]."""
        rows = np.full((count, len(allowed) + 1), END, np.int32)
        read = self.mixture.reader()
        every = np.arange(count)
        for length, is_allowed in enumerate(allowed, 1):
            logits = read(Prefixes(rows.ravel(), every * rows.shape[1], length, every))
            rows[:, length] = self._choose(np.where(is_allowed, logits, -np.inf))
        return list(map(tuple, rows[:, 1:].tolist()))

    def _within(self, words: list[Word], wanted: Wanted) -> list[Word]:
        shortest, longest = wanted.lengths
        words = [w for w in words if shortest <= len(w) <= longest and w not in wanted.left_out]
        if not words or wanted.log_probs == (-math.inf, math.inf):
            return words
        least, most = wanted.log_probs
        log_probs = self.mixture.log_probs(words)
        return [
            word for word, value in zip(words, log_probs, strict=True) if least <= value <= most
        ]

    def draw(self, count: int, longest: float = math.inf) -> list[Word]:
        """Independent draws. One that outgrows `longest` is of no use, and is not finished."""
        first = len(self.prefix) + 1
        most = int(min(self.max_length, longest + 1))
        rows = np.full((count, max(first, most + 1)), END, np.int32)  # a boundary, then the symbols
        rows[:, 1:first] = self.prefix
        lengths = np.full(count, len(self.prefix))
        read = self.mixture.reader()
        unfinished = parents = np.arange(count)
        for length in range(first, most + 1):
            logits = read(Prefixes(rows.ravel(), unfinished * rows.shape[1], length, parents))
            if rows[unfinished[0], length - 1] == END:
                logits[:, END] = -np.inf  # a word has at least one symbol
            rows[unfinished, length] = chosen = self._choose(logits)
            parents = np.flatnonzero(chosen != END)
            if not len(unfinished := unfinished[parents]):
                break
            lengths[unfinished] = length
        return [tuple(row[1 : n + 1].tolist()) for row, n in zip(rows, lengths, strict=True)]

    def _choose(self, logits: Reals) -> NDArray[np.int32]:
        """A symbol for each row: drawn or, at a temperature of zero, the likeliest."""
        if not self.temperature:
            return np.asarray(logits.argmax(axis=1), np.int32)
        with np.errstate(over="ignore"):
            odds = np.exp((logits - logits.max(axis=1, keepdims=True)) / self.temperature)
        cumulative = odds.cumsum(axis=1)
        chances = self.random.random((len(logits), 1)) * cumulative[:, -1:]
        return np.asarray((cumulative <= chances).sum(axis=1, dtype=np.int32))
