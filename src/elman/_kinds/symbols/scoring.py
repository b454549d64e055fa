"""Words to probabilities, a bounded number of words at a time."""

import math
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._kinds.symbols.entries import Entries, Entry
from elman._kinds.symbols.inventory import END, UNKNOWN, Encoded, Inventory, describe
from elman._tables.segments import STRESS

Columns: TypeAlias = dict[str, list[Any]]
_Surprisal: TypeAlias = Callable[[Encoded], dict[str, NDArray[np.float64]]]

_WORDS_AT_A_TIME = 10_000
_NAMED_CAUSES = 10


@dataclass(frozen=True)
class Scores:
    entries: list[Entry]
    words: list[list[str]]
    encoded: Encoded
    boundary: str
    # As `Mixture.surprisal` gives it, and NaN throughout a word that cannot be scored.
    surprisal: dict[str, NDArray[np.float64]]

    def log_probs(self, part: str = "model") -> NDArray[np.float64]:
        return -np.add.reduceat(self.surprisal[part], self.encoded.starts, axis=-1)

    def by_word(self) -> Columns:
        log_probs = self.log_probs()
        columns = {
            "word": [entry.text for entry in self.entries],
            "log_prob": log_probs.tolist(),
            "bits_per_symbol": (-log_probs / self.encoded.lengths / math.log(2)).tolist(),
        }
        if "members" in self.surprisal:
            columns["log_prob_sd"] = self.log_probs("members").std(axis=0, ddof=1).tolist()
        return columns

    def by_symbol(self) -> Columns:
        bits = {part: nats / math.log(2) for part, nats in self.surprisal.items()}
        columns = {
            "word": [entry.text for entry in self.entry_of_each_symbol()],
            "position": (self.encoded.depths + 1).tolist(),
            "symbol": [symbol for word in self.words for symbol in (*word, self.boundary)],
            "surprisal": bits["model"].tolist(),
        }
        if "members" in bits:
            columns["surprisal_sd"] = bits["members"].std(axis=0, ddof=1).tolist()
        return columns

    def entry_of_each_symbol(self) -> list[Entry]:
        pairs = zip(self.entries, self.encoded.lengths.tolist(), strict=True)
        return [entry for entry, length in pairs for _ in range(length)]


def tables(
    scores: Iterable[Scores], entries: Entries, per_symbol: bool, typed: bool
) -> Iterator[Columns]:
    """The scores, and then the other columns of the words' own table."""
    for part in scores:
        columns = part.by_symbol() if per_symbol else part.by_word()
        rows = part.entry_of_each_symbol() if per_symbol else part.entries
        for name, cells in entries.other_columns(rows, typed):
            while name in columns:
                name = f"input_{name}"
            columns[name] = cells
        yield columns


def score(inventory: Inventory, surprisal_of: _Surprisal, entries: Entries) -> Iterator[Scores]:
    """A score for every entry, in order. At the end, one warning names what could not be scored."""
    causes: dict[str, str] = {}
    failed = 0
    for part in _in_parts(inventory, surprisal_of, iter(entries)):
        failures = np.flatnonzero(np.isnan(part.log_probs()))
        failed += len(failures)
        for row in takewhile(lambda _: len(causes) <= _NAMED_CAUSES, failures):
            for cause in _causes(inventory, part.words[row]):
                causes.setdefault(cause, part.entries[row].place)
        yield part

    entries.require_words()
    if failed:
        lines = [f"{place}: {cause}" for cause, place in causes.items()]
        lines[_NAMED_CAUSES:] = ["and more"] if len(lines) > _NAMED_CAUSES else []
        summary = f"{failed:,} of {entries.count:,} {entries.noun}s cannot be scored. "
        summary += "The first case of each cause:"
        warnings.warn("\n  ".join([summary, *lines]), stacklevel=3)


def _causes(inventory: Inventory, word: list[str]) -> list[str]:
    def hint(symbol: str) -> str:
        plain = STRESS.sub("", symbol)
        return ', which `stress="drop"` would mend' if plain in ("", *inventory.numbers) else ""

    unknown = [symbol for symbol in word if symbol not in inventory.numbers]
    return [f"unknown symbol {describe(symbol)}{hint(symbol)}" for symbol in unknown] or [
        "the network overflows" if word else "an empty word"
    ]


def _in_parts(
    inventory: Inventory, surprisal_of: _Surprisal, entries: Iterator[Entry]
) -> Iterator[Scores]:
    """Native code scores each part while Python prints the one before and reads the one after."""

    def scored(part: list[Entry], words: list[list[str]], encoded: Encoded) -> Scores:
        has_unknown = np.logical_or.reduceat(encoded.stream == UNKNOWN, encoded.starts)
        scorable = ~has_unknown & (encoded.lengths > 1)
        places, surprisal = np.repeat(scorable, encoded.lengths), {}
        for name, nats in surprisal_of(encoded.subset(scorable)).items():
            surprisal[name] = np.full((*nats.shape[:-1], len(places)), np.nan)
            surprisal[name][..., places] = np.where(np.isfinite(nats), nats, np.nan)
        return Scores(part, words, encoded, inventory.symbols[END], surprisal)

    running: deque[Future[Scores]] = deque()
    with ThreadPoolExecutor(1) as pool:
        while part := list(islice(entries, _WORDS_AT_A_TIME)):
            words = list(map(inventory.cut, part))
            running.append(pool.submit(scored, part, words, inventory.encode(words)))
            if len(running) > 1:
                yield running.popleft().result()
        yield from (last.result() for last in running)
