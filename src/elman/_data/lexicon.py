"""Training words: their inventory, how they were read, and the split into two parts."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from elman._data.entries import BOUNDARY, Entries, Entry, WordSource
from elman._data.inventory import MAX_SYMBOLS, Encoded, Inventory, check_length
from elman._data.segments import segment
from elman._errors import ElmanError

_SHOWN_SYMBOLS = 80


@dataclass(frozen=True)
class Lexicon:
    inventory: Inventory
    words: Encoded
    # Equal words have equal numbers here, from 0 up in order of first appearance.
    forms: NDArray[np.int64]
    notes: list[str]

    @property
    def distinct(self) -> int:
        return int(self.forms.max()) + 1

    def held_out(self, count: int, random: np.random.Generator) -> NDArray[np.bool_]:
        """Marks the words of `count` forms, so that no homophone is on both sides."""
        return random.permutation(self.distinct)[self.forms] < count


def read_lexicon(source: WordSource, spacing: str = "auto") -> Lexicon:
    reader = Entries.of_source(source)
    entries = list(reader)
    if not entries:
        raise ElmanError(f"No words in {reader.origin}. Give one word a line.")
    is_spaced = _is_spaced(entries) if spacing == "auto" else spacing == "spaced"
    words = []
    for entry in entries:
        word = entry.text.split() if is_spaced else segment(entry.text.replace(" ", ""))
        check_length(word, entry)
        if not word:
            raise ElmanError(f"{entry.place} is empty. Remove it.")
        if BOUNDARY in word:
            raise ElmanError(
                f"{entry.place} has `{BOUNDARY}` inside a word, where it would end the word. "
                "Put a comment on a line of its own, or use another symbol."
            )
        words.append(word)

    counts = Counter(chain.from_iterable(words))
    if len(counts) > MAX_SYMBOLS:
        raise ElmanError(
            f"{reader.origin} has {len(counts):,} different symbols, and the limit is "
            f"{MAX_SYMBOLS:,}. Check that each line is one word, with nothing beside it."
        )
    inventory = Inventory((BOUNDARY, *sorted(counts)), is_spaced)
    numbers: dict[str, int] = {}
    forms = np.array([numbers.setdefault(" ".join(word), len(numbers)) for word in words])
    summary = (
        f"Read {len(words):,} words ({len(numbers):,} distinct) from {reader.origin}, "
        f"{'with symbols between spaces' if is_spaced else 'unspaced'}"
    )
    notes = ["; ".join([summary, *reader.notes()]) + ".", *_inventory_notes(counts)]
    return Lexicon(inventory, inventory.encode(words), forms, notes)


def _is_spaced(entries: list[Entry]) -> bool:
    spaced = [entry for entry in entries if entry.is_cut]
    # Among spaced words a line without spaces may be a word of one symbol, such as `SH`.
    seen = {symbol for entry in spaced for symbol in entry.text.split()}
    solid = [e for e in entries if not e.is_cut and e.text not in seen and len(segment(e.text)) > 1]
    if spaced and len(solid) > len(spaced):
        raise ElmanError(
            f"{spaced[0].place} (`{spaced[0].text[:40]}`) has spaces, but most "
            f"words, such as `{solid[0].text[:40]}`, have none. Set --spacing to `unspaced` to "
            "ignore the spaces, or to `spaced` if only spaces divide symbols."
        )
    return bool(spaced)


def _inventory_notes(counts: Counter[str]) -> list[str]:
    def listed(symbols: list[str]) -> str:
        return " ".join(symbols[:_SHOWN_SYMBOLS]) + (" …" if len(symbols) > _SHOWN_SYMBOLS else "")

    notes = [f"{len(counts):,} symbols: {listed(sorted(counts))}"]
    if rare := sorted(symbol for symbol, count in counts.items() if count == 1):
        notes.append(f"Seen only once: {listed(rare)}")
    return notes
