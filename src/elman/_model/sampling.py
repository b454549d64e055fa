"""Drawing words from a model, a symbol at a time."""

import warnings
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._data.inventory import END, Encoded
from elman._errors import ElmanError

Word: TypeAlias = tuple[int, ...]

_WORDS_AT_A_TIME = 2048
# `new` gives up after this many draws in a row without a new word.
_FRUITLESS_DRAWS = 20_000


def softmax(logits: NDArray[np.float64], temperature: float = 1.0) -> NDArray[np.float64]:
    with np.errstate(all="ignore"):
        odds = np.exp((logits - logits.max(axis=-1, keepdims=True)) / temperature)
    if np.isnan(odds).any():
        raise ElmanError("The network overflows on a word this long, so it gives no probabilities.")
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Sampler:
    next_logits: Callable[[Encoded], NDArray[np.float64]]
    random: np.random.Generator
    prefix: Word
    temperature: float
    max_length: int

    def independent(self, count: int) -> list[Word]:
        words: list[Word] = []
        while len(words) < count:
            words += self._draw(min(count - len(words), _WORDS_AT_A_TIME))
        return self._reported(words)

    def new(self, count: int, known: Container[Word]) -> list[Word]:
        found: dict[Word, None] = {}
        fruitless = 0
        while len(found) < count:
            if fruitless >= _FRUITLESS_DRAWS:
                raise ElmanError(
                    f"Found only {len(found):,} new words of the {count:,} asked for: the last "
                    f"{fruitless:,} draws gave none. Ask for fewer, or raise the temperature."
                )
            draws = self._draw(min(2 * (count - len(found)) + fruitless, _WORDS_AT_A_TIME))
            before = len(found)
            found.update(dict.fromkeys(word for word in draws if word not in known))
            fruitless = 0 if len(found) > before else fruitless + len(draws)
        return self._reported(list(found)[:count])

    def _draw(self, count: int) -> list[Word]:
        # Each row is a boundary and the symbols so far. Rows leave as their words end.
        rows = np.tile(np.array([END, *self.prefix], np.int32), (count, 1))
        places = np.arange(count)
        finished: dict[int, Word] = {}
        while len(rows) and rows.shape[1] <= self.max_length:
            logits = self.next_logits(Encoded(np.append(rows, np.int32(END))))
            if rows.shape[1] == 1:
                logits[:, END] = -np.inf  # a word has at least one symbol
            cumulative = softmax(logits, self.temperature).cumsum(axis=1)
            chances = self.random.random((len(rows), 1)) * cumulative[:, -1:]
            chosen = (cumulative <= chances).sum(axis=1, dtype=np.int32)
            ends = chosen == END
            finished.update(
                zip(places[ends].tolist(), map(tuple, rows[ends, 1:].tolist()), strict=True)
            )
            rows, places = np.column_stack([rows, chosen])[~ends], places[~ends]
        finished.update(zip(places.tolist(), map(tuple, rows[:, 1:].tolist()), strict=True))
        return [finished[place] for place in range(count)]

    def _reported(self, words: list[Word]) -> list[Word]:
        if cut := sum(len(word) >= self.max_length for word in words):
            message = f"{cut:,} of {len(words):,} words were cut off at {self.max_length} symbols."
            warnings.warn(message, stacklevel=4)
        return words
