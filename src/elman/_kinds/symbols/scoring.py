"""Words to probabilities, a bounded number of words at a time."""

import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, islice, takewhile
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._common.checks import as_list, whole_number
from elman._common.errors import ElmanError, warn
from elman._kinds.symbols.entries import Entries, Entry
from elman._kinds.symbols.hints import spelling_hint, symbol_hint
from elman._kinds.symbols.inventory import END, UNKNOWN, Encoded, Inventory, describe
from elman._kinds.symbols.mixture import Mixture

Columns: TypeAlias = dict[str, list[Any]]

_WORDS_AT_A_TIME = 10_000
_NAMED_CAUSES = 10


@dataclass(frozen=True)
class Scores:
    entries: list[Entry]
    words: list[list[str]]
    unknown: list[list[str]]  # for each line of a text, the tokens that were read as `<unk>`
    encoded: Encoded
    boundary: str
    # As `Mixture.surprisal` gives it, and NaN throughout a word that cannot be scored.
    surprisal: dict[str, Reals]
    is_counted: NDArray[np.bool_]  # for each prediction, whether its position was asked for

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        """How many of each word's predictions are counted."""
        return np.add.reduceat(self.is_counted, self.encoded.starts, dtype=np.int64)

    def log_probs(self, part: str = "model") -> Reals:
        nats = np.add.reduceat(self.surprisal[part] * self.is_counted, self.encoded.starts, axis=-1)
        return np.where(self.lengths, -nats, np.nan)

    def only(self, chosen: NDArray[np.bool_]) -> "Scores":
        """These scores, as if no words but the chosen ones could be scored."""
        places = np.repeat(chosen, self.encoded.lengths)
        kept = {part: np.where(places, nats, np.nan) for part, nats in self.surprisal.items()}
        return replace(self, surprisal=kept)

    def by_word(self) -> Columns:
        log_probs = self.log_probs()
        columns = {
            "word": [entry.name for entry in self.entries],
            "log_prob": log_probs.tolist(),
            "bits_per_symbol": (-log_probs / self.lengths / math.log(2)).tolist(),
        }
        if "members" in self.surprisal:
            columns["log_prob_sd"] = self.log_probs("members").std(axis=0, ddof=1).tolist()
        return columns

    def by_symbol(self) -> Columns:
        bits = {part: nats / math.log(2) for part, nats in self.surprisal.items()}
        columns = {
            "word": self.for_each_symbol([entry.name for entry in self.entries]),
            "position": (self.encoded.depths + 1).tolist(),
            "symbol": [symbol for word in self.words for symbol in (*word, self.boundary)],
            "surprisal": bits["model"].tolist(),
        }
        if "members" in bits:
            columns["surprisal_sd"] = bits["members"].std(axis=0, ddof=1).tolist()
        return columns

    def for_each_symbol(self, by_word: Iterable[Any]) -> list[Any]:
        pairs = zip(by_word, self.encoded.lengths.tolist(), strict=True)
        return [value for value, length in pairs for _ in range(length)]


@dataclass(frozen=True)
class Scorer:
    """Scores the `positions` from a first to a last. They count from 1, and the end is one too."""

    inventory: Inventory
    mixture: Mixture
    positions: tuple[int, int] | None = None

    def __call__(self, entries: Entries) -> Iterator[Scores]:
        """A score for every entry, in order. Then one warning names what could not be scored."""
        failures = Failures()
        passed_over = Failures()
        hint = None
        unknown = UnknownTokens()
        for part in self.in_parts(entries):
            unknown.add(part.entries, part.unknown)
            for row in np.flatnonzero(np.isnan(part.log_probs())).tolist():
                failures.add(part.entries[row].place, self._causes(part, row))
            if hint is None and entries.noun == "word":
                hint = spelling_hint(self.inventory, part.entries)
            for entry in part.entries if self.inventory.tier else ():
                if strangers := set(self.inventory.cut_whole(entry)) - self.inventory.written:
                    passed_over.add(entry.place, map(describe, sorted(strangers)))
            yield part

        entries.require_words()
        failures.warn(f"of {entries.count:,} {entries.noun}s cannot be scored")
        passed_over.warn(
            "of the words have a symbol that is neither on the tier nor in any training word, "
            "which the model passes over"
        )
        if hint:
            warn(hint)
        unknown.warn()

    def of_encoded(self, words: Encoded) -> Iterator[Scores]:
        """The scores of words that have been read already."""
        for first in range(0, len(words), _WORDS_AT_A_TIME):
            part = np.arange(first, min(first + _WORDS_AT_A_TIME, len(words)))
            yield self._scored([], [], words.take(part))

    def tables(
        self,
        entries: Entries,
        per_symbol: bool,
        typed: bool,
        entropy: bool,
        covariates: Callable[[Encoded], Columns] | None,
    ) -> Iterator[Columns]:
        """The scores, any further measures, and then the other columns of the words' own table."""
        done = 0
        for part in self(entries):
            columns = part.by_symbol() if per_symbol else part.by_word()
            if entropy:
                items = part.for_each_symbol(range(done + 1, done + 1 + len(part.entries)))
                columns |= {"item": items, "entropy": self._entropy(part).tolist()}
            by_word = list(covariates(part.encoded).items()) if covariates else []
            if entries.is_looked_up:
                by_word.insert(0, ("phones", [entry.text or None for entry in part.entries]))
            others = (*by_word, *entries.other_columns(part.entries, typed))
            columns = with_other_columns(
                columns,
                ((n, part.for_each_symbol(cells) if per_symbol else cells) for n, cells in others),
            )
            if per_symbol and self.positions:
                columns = {
                    n: list(compress(cells, part.is_counted)) for n, cells in columns.items()
                }
            done += len(part.entries)
            yield columns
        entries.log_summary()

    def _entropy(self, part: Scores) -> Reals:
        is_scored = ~np.isnan(part.surprisal["model"])
        words = part.encoded.subset(is_scored[part.encoded.starts])
        bits = np.full(len(is_scored), np.nan)
        bits[is_scored] = self.mixture.entropy(words) / math.log(2)
        return bits

    def _causes(self, part: Scores, row: int) -> Iterator[str]:
        word = part.words[row]
        spelling, written = part.entries[row].spelling, part.entries[row].written
        known = self.inventory.numbers
        if self.inventory.tier and part.entries[row].text and not word:
            yield "it has no symbol of the tier"
        elif written and not word:
            yield f"nothing is left of `{written[:40]}`"
        elif not word:
            yield f"`{spelling[:40]}` is not in the dictionary" if spelling else "an empty word"
        elif unknown := [symbol for symbol in word if symbol not in known]:
            for symbol in unknown:
                yield f"unknown symbol {describe(symbol)}{symbol_hint(self.inventory, symbol)}"
        else:
            yield "the network overflows" if part.lengths[row] else "too short for `positions=`"

    def in_parts(self, source: Iterable[Entry]) -> Iterator[Scores]:
        """The scores, with no warnings.

        Native code scores each part while Python prints the one before and reads the next.
        """
        entries = iter(source)
        running: deque[Future[Scores]] = deque()
        with ThreadPoolExecutor(1) as pool:
            while part := list(islice(entries, _WORDS_AT_A_TIME)):
                words = list(map(self.inventory.cut, part))
                running.append(pool.submit(self._scored, part, words, self.inventory.encode(words)))
                if len(running) > 1:
                    yield running.popleft().result()
            yield from (last.result() for last in running)

    def _scored(self, part: list[Entry], words: list[list[str]], encoded: Encoded) -> Scores:
        has_unknown = np.logical_or.reduceat(encoded.stream == UNKNOWN, encoded.starts)
        scorable = ~has_unknown & (encoded.lengths > 1)
        places = np.repeat(scorable, encoded.lengths)
        surprisal = {}
        for name, nats in self.mixture.surprisal(encoded.subset(scorable)).items():
            surprisal[name] = np.full((*nats.shape[:-1], len(places)), np.nan)
            surprisal[name][..., places] = np.where(np.isfinite(nats), nats, np.nan)
        first, last = self.positions or (1, math.inf)
        is_counted = (first <= encoded.depths + 1) & (encoded.depths < last)
        unknown = list(map(self.inventory.read_as_unknown, part, words))
        boundary = self.inventory.symbols[END]
        return Scores(part, words, unknown, encoded, boundary, surprisal, is_counted)


class Failures:
    """Counts the rows that have no result, and keeps the first place of each cause."""

    def __init__(self) -> None:
        self._count = 0
        self._places: dict[str, str] = {}

    def add(self, place: str, causes: Iterable[str]) -> None:
        self._count += 1
        for cause in causes if len(self._places) <= _NAMED_CAUSES else ():
            self._places.setdefault(cause, place)

    def warn(self, what: str) -> None:
        """`what` follows the count, as in "of 10 words cannot be scored"."""
        if self._count:
            lines = [f"{place}: {cause}" for cause, place in self._places.items()]
            lines[_NAMED_CAUSES:] = ["and more"] if len(lines) > _NAMED_CAUSES else []
            warn("\n  ".join([f"{self._count:,} {what}. The first case of each cause:", *lines]))


class UnknownTokens:
    """Counts the tokens of a text that its model lacks, and keeps the first few."""

    def __init__(self) -> None:
        self._count = 0
        self._places: dict[str, str] = {}

    def add(self, entries: Iterable[Entry], unknown: list[list[str]]) -> None:
        for entry, tokens in compress(zip(entries, unknown, strict=True), unknown):
            self._count += len(tokens)
            for token in takewhile(lambda _: len(self._places) < _NAMED_CAUSES, tokens):
                self._places.setdefault(token, entry.place)

    def warn(self) -> None:
        if self._count:
            counted = f"{self._count:,} token{' was' if self._count == 1 else 's were'}"
            summary = f"{counted} read as `<unk>`, which stands for all that the model lacks."
            lines = [f"{place}: `{token[:40]}`" for token, place in self._places.items()]
            warn("\n  ".join([f"{summary} The first:", *lines]))


def with_other_columns(columns: Columns, others: Iterable[tuple[str, list[Any]]]) -> Columns:
    """The results, and then the input's own columns, renamed if their names are taken."""
    columns = dict(columns)
    for name, cells in others:
        while name in columns:
            name = f"input_{name}"
        columns[name] = cells
    return columns


def position_range(given: object) -> tuple[int, int] | None:
    """From one position, a pair, or text such as `1-3`."""
    if given is None:
        return None
    ends = as_list(given)
    if isinstance(given, str) and (match := re.fullmatch(r"(\d{1,9})(?:[-–](\d{1,9}))?", given)):
        ends = [int(end) for end in match.groups() if end]
    if len(ends) not in (1, 2) or isinstance(ends[0], str):
        raise ElmanError(f"`positions=` is one position or a range such as 1-3, not {given!r}.")
    first = whole_number("The first of `positions=`", ends[0])
    return first, whole_number("The last of `positions=`", ends[-1], least=first)
