"""Words to probabilities, a bounded number of words at a time."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._data.entries import BOUNDARY, Entries
from elman._data.inventory import Encoded, Inventory, describe
from elman._errors import ElmanError

Columns: TypeAlias = dict[str, list[Any]]

_WORDS_AT_A_TIME = 20_000
_NAMED_CAUSES = 10


@dataclass(frozen=True)
class Scores:
    texts: list[str]
    words: list[list[str]]
    # In nats, for each symbol and each end of every word in turn. NaN in an unscorable word.
    surprisal: NDArray[np.float64]
    lengths: NDArray[np.int64]
    log_probs: NDArray[np.float64]

    def by_word(self) -> Columns:
        bits = -self.log_probs / self.lengths / math.log(2)
        return {
            "word": self.texts,
            "log_prob": self.log_probs.tolist(),
            "bits_per_symbol": bits.tolist(),
        }

    def by_symbol(self) -> Columns:
        return {
            "word": [
                text for text, n in zip(self.texts, self.lengths, strict=True) for _ in range(n)
            ],
            "position": [position + 1 for length in self.lengths for position in range(length)],
            "symbol": [symbol for word in self.words for symbol in (*word, BOUNDARY)],
            "surprisal": (self.surprisal / math.log(2)).tolist(),
        }


def score(
    inventory: Inventory, surprisal_of: Callable[[Encoded], NDArray[np.float64]], entries: Entries
) -> Iterator[Scores]:
    """A score for every entry, in order. At the end, one warning names what could not be scored."""
    known, remaining = set(inventory.numbers), iter(entries)
    causes: dict[str, str] = {}
    failed = 0
    while chunk := list(islice(remaining, _WORDS_AT_A_TIME)):
        words = [inventory.cut(entry, entries.place(entry.number)) for entry in chunk]
        lengths = np.array([len(word) + 1 for word in words])
        scorable = [bool(word) and known.issuperset(word) for word in words]
        surprisal = np.full(lengths.sum(), np.nan)
        encoded = inventory.encode(word for word, fine in zip(words, scorable, strict=True) if fine)
        surprisal[np.repeat(scorable, lengths)] = surprisal_of(encoded)
        surprisal[~np.isfinite(surprisal)] = np.nan
        log_probs = -np.add.reduceat(surprisal, np.cumsum(lengths) - lengths)

        failures = np.flatnonzero(np.isnan(log_probs))
        failed += len(failures)
        for row in failures:
            unknown = [f"unknown symbol {describe(s)}" for s in words[row] if s not in known]
            for cause in unknown or ["the network overflows" if words[row] else "an empty word"]:
                if len(causes) <= _NAMED_CAUSES:
                    causes.setdefault(cause, entries.place(chunk[row].number))
        yield Scores([entry.text for entry in chunk], words, surprisal, lengths, log_probs)

    if not entries.count:
        raise ElmanError(f"No words in {entries.origin}. Give one word a line.")
    if failed:
        lines = [f"{place}: {cause}" for cause, place in causes.items()]
        lines[_NAMED_CAUSES:] = ["and more"] if len(lines) > _NAMED_CAUSES else []
        summary = (
            f"{failed:,} of {entries.count:,} words cannot be scored. The first case of each cause:"
        )
        warnings.warn("\n  ".join([summary, *lines]), stacklevel=3)


def evaluate(scores: Iterator[Scores]) -> dict[str, Any]:
    words = symbols = unscorable = 0
    log_prob = 0.0
    for part in scores:
        fine = ~np.isnan(part.log_probs)
        words, unscorable = words + int(fine.sum()), unscorable + int((~fine).sum())
        symbols += int(part.lengths[fine].sum())
        log_prob += float(part.log_probs[fine].sum())
    if not words:
        raise ElmanError(f"None of the {unscorable:,} words can be scored by this model.")
    bits = -log_prob / symbols / math.log(2)
    return {
        "words": words,
        "symbols": symbols,
        "bits_per_symbol": bits,
        "perplexity": 2**bits if bits < 1000 else math.inf,
        "unscorable": unscorable,
    }
