"""A text, ready for training. Its end is held out."""

import math
import os
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers, Reals
from elman._common.errors import warn
from elman._common.options import refuse_idle
from elman._common.progress import Reporter
from elman._kinds.base import suitable
from elman._kinds.base.data import (
    NOTHING_KNOWN,
    NOTHING_NEW,
    Datasets,
    TrainingData,
    held_out_note,
    held_out_share,
    is_fraction,
)
from elman._kinds.base.fingerprints import Stretch, extent_in
from elman._kinds.base.record import Gap, Record, Score
from elman._kinds.base.trained import Trained
from elman._kinds.symbols.data import symbol_rows, symbol_spec, unknown_symbols
from elman._kinds.symbols.inventory import END, Encoded
from elman._kinds.symbols.mixture import Mixture
from elman._kinds.symbols.options import MAX_SYMBOLS
from elman._kinds.text import TextOptions
from elman._kinds.text.model import TextModel
from elman._kinds.text.reading import (
    MAX_LINE_LENGTH,
    UNKNOWN_TOKEN,
    Text,
    Vocabulary,
    vocabulary_of,
)
from elman._kinds.text.repeats import are_learned, kept, line_digests
from elman._tables.options import EncodingOptions
from elman._training.dataset import Dataset
from elman._training.options import Settings

# By default a twentieth is held out, within these limits, and nothing of a shorter text.
_SHARE = 0.05
_FEWEST = 100
_MOST = 50_000
_PIECE = (
    1_000  # to choose the epoch, held-out text is read in pieces this long, each from a fresh state
)
_AT_A_TIME = 1_000_000  # tokens, since `bincount` widens each to eight bytes
_SHORTEST_WINDOW = 64  # of a fingerprint, which is then too long to be guessed
_CONTEXT = (
    1_000_000  # tokens before the held-out end, in which an earlier model's text is looked for
)


class TextData(TrainingData):
    def __init__(
        self, source: object, options: TextOptions, base: TextModel | None, reporter: Reporter
    ) -> None:
        text = Text(source, options["encoding"])
        if not any(isinstance(each, str | os.PathLike) for each in (source, options["valid"])):
            refuse_idle(EncodingOptions, options, (), text.origin)
        if base:
            self._vocabulary = Vocabulary(base.inventory.symbols, base.inventory.is_spaced)
            most = base.settings.get("vocabulary")
            counts = self._known_counts(text)
        else:
            by_words = options["tokens"] == "words"
            most = options["vocabulary"] or MAX_SYMBOLS
            counts = text.counts(by_words)
            self._vocabulary = vocabulary_of(counts, by_words, most)
        tokens = "words" if self._vocabulary.is_spaced else "characters"
        self.settings = {"tokens": tokens, "vocabulary": most}
        symbols = self._vocabulary.symbols
        rare = sum(counts[token] for token in counts.keys() - self._vocabulary.numbers.keys())
        reporter.note(
            f"Read {counts.total():,} {tokens} and line ends from {text.origin}; {len(symbols):,} "
            + (f"symbols, with {rare:,} read as {UNKNOWN_TOKEN}." if rare else "symbols.")
        )
        whole = text.encode(self._vocabulary, counts.total())
        earlier = base.trained.record if base else Record("lines")
        self._stream, self._held_out = self._parted(whole, options, earlier)
        self._rows = symbol_rows(self._stream)
        self._held_rows = symbol_rows(self._held_out)
        self.spec = symbol_spec(len(symbols), len(symbols), options, base)
        self._steps = len(self._stream) - 1
        self.held_out = len(self._held_out) - 1
        self.record = Record(
            "lines",
            stretches=(*earlier.stretches, Stretch.of(whole, len(self._stream), _SHORTEST_WINDOW)),
            sequences=kept(np.append(earlier.sequences, line_digests(self._stream))),
            gap=earlier.gap_handed_on,
            summary={"Size": f"{self._steps + self.held_out:,} {tokens} and line ends"},
        )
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

    def held_out_by(self, seed: int) -> Integers:
        return self._held_out_lines[1]

    def datasets(self, seed: int, settings: Settings) -> Datasets:
        training = Dataset.of_stream(
            self._rows, settings["batch_size"], settings["update_every"] or 1
        )
        starts = np.arange(0, self.held_out, _PIECE)
        lengths = np.minimum(_PIECE, self.held_out - starts)
        return Datasets(training, Dataset(self._held_rows, starts, lengths))

    def model(self, trained: Trained) -> TextModel:
        return TextModel(trained, self._vocabulary, *self._statistics)

    def score(self, model: TextModel, held_out: Integers) -> Score | None:
        lines = self._held_out_lines[0]
        counts = 1 + model.frequencies
        rival = Mixture(Trained({}, self.record), _Frequencies(np.log(counts / counts.sum())))
        result = model.evaluate_encoded(lines)
        baselines = {"the symbols' frequencies alone": model.evaluate_encoded(lines, rival)}
        return (
            Score.of(result, len(lines), baselines) if result["words"] == len(lines) > 0 else None
        )

    @cached_property
    def _statistics(self) -> tuple[Integers, int]:
        """How often each symbol occurs in the training part, and the steps of its longest line."""
        parts = np.array_split(self._stream, 1 + self._steps // _AT_A_TIME)
        frequencies = np.sum([np.bincount(p, minlength=self.spec.targets) for p in parts], axis=0)
        ends = np.flatnonzero(self._stream == END)
        return frequencies, int(np.diff(ends, append=len(self._stream)).max())

    @cached_property
    def _held_out_lines(self) -> tuple[Encoded, Integers]:
        """The lines that are held out whole and are not empty, and their numbers from 0.

        If there is none, the held-out end of the last line stands in for it.
        """
        lines = Encoded(np.append(np.int32(END), self._held_out[1:].astype(np.int32)))
        is_kept = lines.lengths > 1
        if self._held_out[0] != END and is_kept[1:].any():
            is_kept[0] = False
        chosen = np.flatnonzero(is_kept)
        lengths = np.minimum(lines.lengths[chosen], MAX_LINE_LENGTH + 1)
        return lines.take(chosen, lengths), self._first_line + chosen

    def _known_counts(self, text: Text) -> Counter[str]:
        known = self._vocabulary.numbers
        counts = text.counts(self._vocabulary.is_spaced)
        if unknown := [token for token, _ in counts.most_common() if token not in known]:
            if UNKNOWN_TOKEN not in known:
                raise unknown_symbols(text.origin, unknown)
            warn(
                f"{len(unknown):,} tokens of {text.origin} are read as {UNKNOWN_TOKEN}, "
                f"such as {', '.join(f'`{token[:40]}`' for token in unknown[:10])}."
            )
        return counts

    def _parted(
        self, stream: NDArray[Any], options: TextOptions, earlier: Record
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """What to train on, and what to hold out. Each starts with a token that is only read."""
        valid = options["valid"]
        if valid is not None and not is_fraction(valid):
            text = Text(valid, options["encoding"])
            other = text.encode(self._vocabulary, self._known_counts(text).total())
            trained = Stretch.of(stream, len(stream), _SHORTEST_WINDOW)
            learned = extent_in([*earlier.stretches, trained], other).learned
            lines = line_digests(stream)
            if are_learned(
                line_digests(other[learned:]), kept(np.append(earlier.sequences, lines)), lines
            ):
                learned = len(other)
            if learned:
                warn(
                    f"{text.origin} repeats training data up to its token {learned - 1:,}, "
                    "so only the rest is held out."
                )
            return stream, self._end_of(other, len(other) - max(1, learned))
        steps = len(stream) - 1
        if (share := held_out_share(valid)) is None:
            count = min(int(_SHARE * steps), _MOST) if _SHARE * steps >= _FEWEST else 0
        else:
            count = min(int(np.ceil(share * steps)), steps - int(np.argmax(stream != END)))
        if count and earlier.gap == Gap.OLD_FILE and share is None:
            warn(NOTHING_KNOWN)
            count = 0
        if count and earlier.stretches:
            end = stream[-count - _CONTEXT :]
            count = min(count, len(end) - extent_in(earlier.stretches, end).learned)
            lines = line_digests(stream[len(stream) - 1 - count :])
            is_short = count < (_FEWEST if share is None else 1)
            if is_short or are_learned(lines, earlier.sequences, line_digests(end)):
                warn(NOTHING_NEW)
                count = 0
        return stream[: len(stream) - count], self._end_of(stream, count)

    def _end_of(self, stream: NDArray[Any], count: int) -> NDArray[Any]:
        self._first_line = int(np.count_nonzero(stream[1 : len(stream) - count] == END))
        return stream[len(stream) - 1 - count :]


class _Frequencies:
    """Predicts each symbol by how common it is, whatever came before."""

    order = 1

    def __init__(self, log_chances: Reals) -> None:
        self._log_chances = log_chances

    def surprisal(self, words: Encoded) -> Reals:
        return -self._log_chances[words.stream[1:]]

    def next_logits(self, prefixes: Encoded) -> Reals:
        return np.tile(self._log_chances, (len(prefixes), 1))
