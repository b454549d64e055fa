"""A text, ready for training. Its end is held out."""

import math
import os
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import warn
from elman._common.options import refuse_idle
from elman._common.progress import Reporter
from elman._kinds.base import suitable
from elman._kinds.base.data import TrainingData, held_out_note, held_out_share, is_fraction
from elman._kinds.base.trained import Trained
from elman._kinds.symbols.data import symbol_rows, symbol_spec, unknown_symbols
from elman._kinds.symbols.inventory import END, Encoded
from elman._kinds.symbols.options import MAX_SYMBOLS
from elman._kinds.text import TextOptions
from elman._kinds.text.model import TextModel
from elman._kinds.text.reading import UNKNOWN_TOKEN, Text, Vocabulary, vocabulary_of
from elman._tables.options import EncodingOptions
from elman._training.dataset import Dataset
from elman._training.options import Settings
from elman._training.samplers import Sampler, Streamed

# By default a twentieth is held out, within these limits, and nothing of a shorter text.
_SHARE, _FEWEST, _MOST = 0.05, 100, 50_000
_PIECE = 1_000  # held-out text is read in pieces this long, each from a fresh state
_MOST_COUNTED = 1_000_000  # tokens, for the baseline
_EXCERPT, _EXCERPT_LINE = 10_000, 200


class TextData(TrainingData):
    def __init__(
        self, source: object, options: TextOptions, base: TextModel | None, reporter: Reporter
    ) -> None:
        text = Text(source, options["encoding"])
        if not any(isinstance(each, str | os.PathLike) for each in (source, options["valid"])):
            refuse_idle(EncodingOptions, options, (), text.origin)
        if base:
            self._vocabulary = Vocabulary(base._inventory.symbols, base._inventory.is_spaced)
            most, counts = base.settings.get("vocabulary"), self._known_counts(text)
        else:
            by_words = options["tokens"] == "words"
            most, counts = options["vocabulary"] or MAX_SYMBOLS, text.counts(by_words)
            self._vocabulary = vocabulary_of(counts, by_words, most)
        tokens = "words" if self._vocabulary.is_spaced else "characters"
        self.settings, symbols = {"tokens": tokens, "vocabulary": most}, self._vocabulary.symbols
        rare = sum(counts[token] for token in counts.keys() - self._vocabulary.numbers.keys())
        reporter.note(
            f"Read {counts.total():,} {tokens} and line ends from {text.origin}; {len(symbols):,} "
            + (f"symbols, with {rare:,} read as {UNKNOWN_TOKEN}." if rare else "symbols.")
        )
        whole = text.encode(self._vocabulary, counts.total())
        self._stream, self._held_out = self._parted(whole, options)
        self.spec = symbol_spec(len(symbols), len(symbols), options, base)
        self._steps, self.held_out = len(self._stream) - 1, len(self._held_out) - 1
        self.hidden = suitable.units(self._steps**0.25)
        self.note = held_out_note(self.held_out, tokens)
        self.arrays = {
            "symbols": np.array(symbols),
            "text": self._stream,
            "held out": self._held_out,
        }

    def defaults(self, parameters: int) -> dict[str, Any]:
        steps = self._steps
        # A very short text can only be learned by heart.
        dropout = suitable.dropout(parameters, steps) if steps >= 2_000 else 0.0
        return {
            "epochs": suitable.within(1, 10 * math.sqrt(1_000_000 / steps), 400),
            "batch_size": suitable.within(1, math.sqrt(steps) / 32, 32),
            "weight_decay": min(max(dropout, 0.01), 0.1),
            "dropout": dropout,
            "recurrent_dropout": dropout / 2,
            "update_every": 32,
            "precision": "auto",
        }

    def split(self, random: np.random.Generator, settings: Settings) -> tuple[Sampler, Dataset]:
        starts = np.arange(0, self.held_out, _PIECE)
        lengths = np.minimum(_PIECE, self.held_out - starts)
        sampler = Streamed(symbol_rows(self._stream), settings, restarts=True)
        return sampler, Dataset(symbol_rows(self._held_out), starts, lengths)

    def model(self, trained: Trained) -> TextModel:
        excerpt = self._stream[int(np.argmax(self._stream != END)) :][:_EXCERPT]
        start = Encoded(np.concatenate([[END], excerpt, [END]], dtype=np.int32))
        lines = Encoded.of(line[:_EXCERPT_LINE] for line in start if line)
        return TextModel(trained, self._vocabulary, lines, np.ones(len(lines)))

    def summary(self, seed: int) -> dict[str, str]:
        found = {"Size": f"{self._steps + self.held_out:,} {self.settings['tokens']} and line ends"}
        if self.held_out:
            sample = self._stream[:: 1 + self._steps // _MOST_COUNTED]
            counts = 1 + np.bincount(sample, minlength=self.spec.targets)
            bits = -np.log2(counts / counts.sum())[self._held_out[1:]].mean()
            found["Baseline"] = f"{bits:.3f} bits per symbol, from the symbols' frequencies alone"
        return found

    def _known_counts(self, text: Text) -> Counter[str]:
        known, counts = self._vocabulary.numbers, text.counts(self._vocabulary.is_spaced)
        if unknown := [token for token, _ in counts.most_common() if token not in known]:
            if UNKNOWN_TOKEN not in known:
                raise unknown_symbols(text.origin, unknown)
            warn(
                f"{len(unknown):,} tokens of {text.origin} are read as {UNKNOWN_TOKEN}, "
                f"such as {', '.join(f'`{token[:40]}`' for token in unknown[:10])}."
            )
        return counts

    def _parted(
        self, stream: NDArray[Any], options: TextOptions
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """What to train on, and what to hold out. Each starts with a token that is only read."""
        steps, valid = len(stream) - 1, options["valid"]
        if valid is not None and not is_fraction(valid):
            other = Text(valid, options["encoding"])
            return stream, other.encode(self._vocabulary, self._known_counts(other).total())
        if (share := held_out_share(valid)) is None:
            count = min(int(_SHARE * steps), _MOST) if _SHARE * steps >= _FEWEST else 0
        else:
            count = min(int(np.ceil(share * steps)), steps - int(np.argmax(stream != END)))
        return stream[: len(stream) - count], stream[steps - count :]
