"""Training words: their inventory, how much each counts, and how they were read."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError, warn
from elman._kinds.symbols.cutting import inventory_notes, inventory_of, is_spaced_list
from elman._kinds.symbols.entries import Entries, Entry, WordSource
from elman._kinds.symbols.inventory import END, Encoded, Inventory, check_length
from elman._kinds.symbols.options import AS_FOUND, TRANSCRIPTION, ReadingOptions
from elman._kinds.symbols.transcription import (
    BOUNDARY,
    REPLACES_INSIDE,
    has_dotted_segments,
)
from elman._kinds.words.frequencies import weigh
from elman._kinds.words.oddities import warn_of_markup, without_total
from elman._tables.segments import CONTEXTUAL, segment

IN_CONTEXT = "cuts_in_context"  # the setting of a model whose words depend on that rule

_FREQUENT = 10  # in units of the mean count


@dataclass(frozen=True)
class Lexicon:
    inventory: Inventory
    words: Encoded
    counts: NDArray[np.float64]  # how much each word counts in training
    # Equal words have equal numbers here.
    forms: NDArray[np.int64]
    notes: list[str]
    origin: str
    options: set[str]  # those for reading that bore on it
    settings: dict[str, Any]  # how it was written and cut, for a model to remember

    @cached_property
    def totals(self) -> NDArray[np.float64]:
        """How much each form counts."""
        return np.bincount(self.forms, self.counts).astype(np.float64)

    @cached_property
    def _counted_forms(self) -> NDArray[np.int64]:
        return np.flatnonzero(self.totals)

    @property
    def distinct(self) -> int:
        """How many forms count for anything."""
        return len(self._counted_forms)

    def held_out(
        self, count: int, random: np.random.Generator, ranks: NDArray[np.int64]
    ) -> NDArray[np.bool_]:
        """Marks the words of `count` forms, so that no homophone is on both sides.

        Forms of lower `ranks` go first. Among equals the very frequent go last, since training
        would be other without them.
        """
        totals = self.totals[self._counted_forms]
        is_frequent = totals > _FREQUENT * totals.mean()
        keys = (random.permutation(self.distinct), is_frequent, ranks[self._counted_forms])
        turns = np.lexsort(keys).argsort()
        return self.with_forms(turns < count)

    def with_forms(self, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Marks the words whose forms are chosen, among the `distinct` ones."""
        return np.isin(self.forms, self._counted_forms[chosen])

    def subset(self, chosen: NDArray[np.bool_]) -> "Lexicon":
        words = self.words.subset(chosen)
        counts = self.counts[chosen]
        forms = self.forms[chosen]
        return replace(self, words=words, counts=counts, forms=forms)

    def with_symbols(self, symbols: tuple[str, ...]) -> "Lexicon":
        """The same words, numbered by an inventory that includes theirs."""
        numbers = np.array([END, *map(symbols.index, self.inventory.symbols[1:])], np.int32)
        inventory = replace(self.inventory, symbols=symbols)
        return replace(self, inventory=inventory, words=Encoded(numbers[self.words.stream]))


def read_lexicon(
    source: WordSource,
    reading: ReadingOptions = AS_FOUND,
    weight: str = "row",
    frequency: str | int | None = None,
    in_context: bool = True,
    replaces_inside: bool = False,
) -> Lexicon:
    reader = Entries(source, reading)
    settings: dict[str, Any] = {n: v for n, v in reading.items() if n in TRANSCRIPTION and v}
    settings |= {REPLACES_INSIDE: True} if replaces_inside else {}
    reader.transcription.suit(settings, ())
    is_free = not (reading["separator"] or reader.is_looked_up) and reading["spacing"] == "auto"
    if is_free and has_dotted_segments(reader.first_words()):
        reader.transcription.separator = settings["separator"] = "."
        reader.changes.note('took dots to divide symbols (unless `separator="none"`),', 1)
    entries = without_total(reader, list(reader))
    is_spaced = (
        is_spaced_list(entries) if reading["spacing"] == "auto" else reading["spacing"] == "spaced"
    )
    entries = _without_empty(reader, list(map(reader.as_spaced, entries)) if is_spaced else entries)
    words = [_cut(entry, is_spaced, in_context) for entry in entries]

    counts = Counter(chain.from_iterable(words))
    if in_context and CONTEXTUAL.intersection("".join(counts)):
        settings[IN_CONTEXT] = True
    if BOUNDARY in counts and reading["boundary"] in (None, BOUNDARY):
        place = next(e.place for e, word in zip(entries, words, strict=True) if BOUNDARY in word)
        raise ElmanError(
            f"{place} has `{BOUNDARY}` inside a word, where it would end the word. "
            'Put a comment on a line of its own or, if it is a symbol, give `boundary="none"`.'
        )
    warn_of_markup(reader, entries, counts)
    if is_spaced and (missed := reader.transcription.missed(counts)):
        warn(
            "In a spaced list, `replace=` changes only whole symbols. To change those that have "
            f'its marks inside them, give `replace="{reading["replace"]} {" ".join(missed)}"`.'
        )
    inventory = inventory_of(counts, reader.origin, is_spaced, in_context)
    forms = forms_of(words)
    weights, weighting = weigh(reader, entries, forms, weight, frequency)
    spacing = "with symbols between spaces" if is_spaced else "unspaced"
    notes = [reader.summary(int(forms.max()) + 1, spacing), *inventory_notes(counts), *weighting]
    encoded = inventory.encode(words)
    return Lexicon(
        inventory, encoded, weights, forms, notes, reader.origin, reader.options, settings
    )


def forms_of(words: list[list[str]]) -> NDArray[np.int64]:
    """A number for each word, from 0, which is the same for equal words."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(" ".join(word), len(numbers)) for word in words])


def _without_empty(reader: Entries, entries: list[Entry]) -> list[Entry]:
    empty = [entry for entry in entries if not entry.text]
    if emptied := [entry for entry in empty if entry.written]:
        counted = "1 word that was" if len(emptied) == 1 else f"{len(emptied):,} words that were"
        warn(
            f"Left out {counted} emptied, as symbols were replaced or marks dropped. "
            f"The first is {emptied[0].place} (`{emptied[0].written[:40]}`)."
        )
    if absent := [entry for entry in empty if not entry.written]:
        lack = "no entry in the dictionary" if reader.is_looked_up else "no word"
        warn(f"Left out {len(absent):,} with {lack}, the first being {absent[0].place}.")
    reader.count = len(entries) - len(empty)
    reader.require_words()
    return [entry for entry in entries if entry.text]


def _cut(entry: Entry, is_spaced: bool, in_context: bool) -> list[str]:
    word = entry.text.split() if is_spaced else segment(entry.text.replace(" ", ""), in_context)
    check_length(word, entry)
    return word
