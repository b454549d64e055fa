"""Words to probabilities, a bounded number of words at a time."""

import math
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._data.entries import BOUNDARY, Entries, Entry
from elman._data.inventory import UNKNOWN, Encoded, Inventory, describe
from elman._errors import ElmanError

Columns: TypeAlias = dict[str, list[Any]]
_Surprisal: TypeAlias = Callable[[Encoded], NDArray[np.float64]]

_WORDS_AT_A_TIME = 10_000
_NAMED_CAUSES = 10


@dataclass(frozen=True)
class Scores:
    entries: list[Entry]
    words: list[list[str]]
    # In nats, for each symbol and each end of every word in turn. NaN in an unscorable word.
    surprisal: NDArray[np.float64]
    lengths: NDArray[np.int64]
    log_probs: NDArray[np.float64]

    def by_word(self) -> Columns:
        bits = -self.log_probs / self.lengths / math.log(2)
        return {
            "word": [entry.text for entry in self.entries],
            "log_prob": self.log_probs.tolist(),
            "bits_per_symbol": bits.tolist(),
        }

    def by_symbol(self) -> Columns:
        return {
            "word": [
                entry.text
                for entry, n in zip(self.entries, self.lengths, strict=True)
                for _ in range(n)
            ],
            "position": [position + 1 for length in self.lengths for position in range(length)],
            "symbol": [symbol for word in self.words for symbol in (*word, BOUNDARY)],
            "surprisal": (self.surprisal / math.log(2)).tolist(),
        }


def score(inventory: Inventory, surprisal_of: _Surprisal, entries: Entries) -> Iterator[Scores]:
    """A score for every entry, in order. At the end, one warning names what could not be scored."""
    causes: dict[str, str] = {}
    failed = 0
    for part in _in_parts(inventory, surprisal_of, iter(entries)):
        failures = np.flatnonzero(np.isnan(part.log_probs))
        failed += len(failures)
        for row in takewhile(lambda _: len(causes) <= _NAMED_CAUSES, failures):
            word = part.words[row]
            unknown = [f"unknown symbol {describe(s)}" for s in word if s not in inventory.numbers]
            for cause in unknown or ["the network overflows" if word else "an empty word"]:
                causes.setdefault(cause, part.entries[row].place)
        yield part

    if not entries.count:
        raise ElmanError(f"No words in {entries.origin}. Give one word a line.")
    if failed:
        lines = [f"{place}: {cause}" for cause, place in causes.items()]
        lines[_NAMED_CAUSES:] = ["and more"] if len(lines) > _NAMED_CAUSES else []
        summary = (
            f"{failed:,} of {entries.count:,} words cannot be scored. The first case of each cause:"
        )
        warnings.warn("\n  ".join([summary, *lines]), stacklevel=3)


def _in_parts(
    inventory: Inventory, surprisal_of: _Surprisal, entries: Iterator[Entry]
) -> Iterator[Scores]:
    """Native code scores each part while Python prints the one before and reads the one after."""

    def scored(part: list[Entry], words: list[list[str]], encoded: Encoded) -> Scores:
        has_unknown = np.logical_or.reduceat(encoded.stream == UNKNOWN, encoded.starts)
        scorable = ~has_unknown & (encoded.lengths > 1)
        surprisal = np.full(len(encoded.stream) - 1, np.nan)
        surprisal[np.repeat(scorable, encoded.lengths)] = surprisal_of(encoded.subset(scorable))
        surprisal[~np.isfinite(surprisal)] = np.nan
        return Scores(
            part, words, surprisal, encoded.lengths, -np.add.reduceat(surprisal, encoded.starts)
        )

    running: deque[Future[Scores]] = deque()
    with ThreadPoolExecutor(1) as pool:
        while part := list(islice(entries, _WORDS_AT_A_TIME)):
            words = list(map(inventory.cut, part))
            running.append(pool.submit(scored, part, words, inventory.encode(words)))
            if len(running) > 1:
                yield running.popleft().result()
        yield from (last.result() for last in running)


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
