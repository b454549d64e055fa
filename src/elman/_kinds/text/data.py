"""Running text: one stream, of which the end is held out."""

import warnings
from collections import Counter
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.checks import one_of, whole_number
from elman._common.errors import ElmanError
from elman._kinds.base.contents import Contents, SymbolContents
from elman._kinds.base.data import Material, Request, unknown_symbols
from elman._kinds.symbols.inventory import END, MAX_SYMBOLS, Encoded
from elman._kinds.text.reading import TOKENS, UNKNOWN_TOKEN, Text, Vocabulary, vocabulary_of
from elman._tables.reading import Reading
from elman._training import defaults
from elman._training.dataset import Examples, symbol_rows
from elman._training.options import Settings
from elman._training.samplers import Lessons, Streamed

# By default a twentieth is held out, within these limits, and nothing of a shorter text.
_SHARE, _FEWEST, _MOST = 0.05, 100, 50_000
_PIECE = 1_000  # held-out text is read in pieces this long, each from a fresh state
_EXCERPT, _EXCERPT_LINE = 10_000, 200


class RunningText(Material):
    own_options = ("tokens", "vocabulary", "update_every", "readout", "loss")

    def __init__(self, request: Request) -> None:
        if idle := request.reading.keys() - {"encoding"}:
            raise ElmanError(f"{min(idle)} is an option of tables, and text is read as it stands.")
        self._encoding = Reading.of(request.reading).encoding
        text = Text(request["data"], self._encoding)
        if isinstance(request.base, SymbolContents):
            inventory = request.base.inventory
            self._vocabulary = Vocabulary(inventory.symbols, inventory.is_spaced)
            most, counts = request.base.settings.get("vocabulary"), self._known_counts(text)
        else:
            by_words = one_of("tokens", request["tokens"] or TOKENS[0], TOKENS) == "words"
            most = MAX_SYMBOLS if request["vocabulary"] is None else request["vocabulary"]
            most, counts = whole_number("vocabulary", most, most=MAX_SYMBOLS), text.counts(by_words)
            self._vocabulary = vocabulary_of(counts, by_words, most)
        self._tokens, symbols = TOKENS[self._vocabulary.is_spaced], len(self._vocabulary.symbols)
        self._record = {"tokens": self._tokens, "vocabulary": most}
        rare = sum(counts[token] for token in counts.keys() - {"\n", *self._vocabulary.numbers})
        request.reporter.note(
            f"Read {counts.total():,} {self._tokens} and line ends from {text.origin}; "
            f"{symbols:,} symbols" + (f", with {rare:,} read as {UNKNOWN_TOKEN}." if rare else ".")
        )
        self._stream, self._held_out = self._parted(
            text.encode(self._vocabulary, counts.total()), request
        )
        self.form = request.symbol_form(symbols, symbols)
        self.steps, self.held_out = len(self._stream) - 1, len(self._held_out) - 1
        self.note = (
            f"Holding out {self.held_out:,} {self._tokens}, to decide when to stop."
            if self.held_out
            else "No text is held out, so every epoch runs."
        )
        listed = np.array(self._vocabulary.symbols)
        self.arrays = {"symbols": listed, "text": self._stream, "held out": self._held_out}

    def defaults(self, parameters: int) -> defaults.Defaults:
        return defaults.for_text(self.steps, parameters)

    def split(self, random: np.random.Generator, settings: Settings) -> tuple[Lessons, Examples]:
        starts = np.arange(0, self.held_out, _PIECE)
        lengths = np.minimum(_PIECE, self.held_out - starts)
        lessons = Streamed(symbol_rows(self._stream), settings, restarts=True)
        return lessons, Examples(symbol_rows(self._held_out), starts, lengths)

    def contents(self) -> Contents:
        first = int(np.argmax(self._stream != END))
        start = Encoded(
            np.concatenate([[END], self._stream[first:][:_EXCERPT], [END]], dtype=np.int32)
        )
        lines = Encoded.of(line[:_EXCERPT_LINE] for line in start if line)
        return SymbolContents(
            kind="text",
            settings=self._record,
            inventory=self._vocabulary,
            words=lines,
            counts=np.ones(len(lines)),
        )

    def _known_counts(self, text: Text) -> Counter[str]:
        known, counts = self._vocabulary.numbers, text.counts(self._vocabulary.is_spaced)
        if unknown := [
            token for token, _ in counts.most_common() if token not in known and token != "\n"
        ]:
            if UNKNOWN_TOKEN not in known:
                raise unknown_symbols(text.origin, unknown)
            warnings.warn(
                f"{len(unknown):,} tokens of {text.origin} are read as {UNKNOWN_TOKEN}, "
                f"such as {', '.join(f'`{token[:40]}`' for token in unknown[:10])}.",
                stacklevel=5,
            )
        return counts

    def _parted(self, stream: NDArray[Any], request: Request) -> tuple[NDArray[Any], NDArray[Any]]:
        """What to train on, and what to hold out. Each starts with a token that is only read."""
        steps = len(stream) - 1
        if not isinstance(request["valid"], Real | int | None):
            other = Text(request["valid"], self._encoding)
            return stream, other.encode(self._vocabulary, self._known_counts(other).total())
        if (share := request.valid_share()) is None:
            count = min(int(_SHARE * steps), _MOST) if _SHARE * steps >= _FEWEST else 0
        else:
            count = min(int(np.ceil(share * steps)), steps - int(np.argmax(stream != END)))
        return stream[: len(stream) - count], stream[steps - count :]
