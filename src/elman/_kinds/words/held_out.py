"""Choosing the words that decide when to stop. None is a word that an earlier model has learned."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._common.errors import ElmanError, warn
from elman._kinds.base.data import NOTHING_NEW, held_out_note, is_fraction
from elman._kinds.symbols.entries import Entries
from elman._kinds.symbols.held_out import FEWEST, MOST, SHORT_LIST, held_out_count, too_few
from elman._kinds.symbols.inventory import Encoded, Word, describe
from elman._kinds.symbols.options import ReadingOptions
from elman._kinds.words.lexicon import Lexicon

# What a form is to an earlier model, in the order in which forms are held out.
_HELD_OUT_BEFORE, _NEW, _LEARNED = range(3)


@dataclass(frozen=True)
class Earlier:
    """The words that the model to go on from was given, and those of them that it has learned."""

    given: frozenset[Word] = frozenset()
    learned: frozenset[Word] = frozenset()

    def standing(self, lexicon: Lexicon) -> NDArray[np.int64]:
        """For each number of a form."""
        standing = np.full(len(lexicon.totals), _NEW)
        for form, word in zip(lexicon.forms, lexicon.words, strict=True) if self.given else ():
            if word in self.given:
                standing[form] = _LEARNED if word in self.learned else _HELD_OUT_BEFORE
        return standing


@dataclass(frozen=True)
class Division:
    is_trained: NDArray[np.bool_]  # for each row of the lexicon
    counts: Reals  # of those rows
    held_out: Encoded


@dataclass(frozen=True)
class Splitter:
    """Holds out `forms` of the lexicon's distinct words, or `tokens`, or the `given` words."""

    lexicon: Lexicon
    standing: NDArray[np.int64]
    note: str
    forms: int = 0
    tokens: int = 0
    given: Encoded | None = None
    options: Collection[str] = ()  # those for reading that bore on `given`

    def __len__(self) -> int:
        return self.forms + self.tokens if self.given is None else len(self.given)

    def split(self, random: np.random.Generator) -> Division:
        lexicon = self.lexicon
        forms, first_rows = np.unique(lexicon.forms, return_index=True)
        if self.tokens:
            spare = _spare_tokens(lexicon, self.standing)
            drawn = np.minimum(random.multinomial(self.tokens, spare / spare.sum()), spare)
            kept = 1 - drawn / np.maximum(lexicon.totals, 1)
            held_out = lexicon.words.take(first_rows.repeat(drawn[forms].astype(np.int64)))
            everything = np.ones(len(lexicon.words), bool)
            return Division(everything, lexicon.counts * kept[lexicon.forms], held_out)
        is_held = lexicon.held_out(self.forms, random, self.standing)
        held_out = self.given or lexicon.words.take(np.sort(first_rows[is_held[first_rows]]))
        return Division(~is_held, lexicon.counts[~is_held], held_out)


def splitter_for(
    lexicon: Lexicon, valid: object, reading: ReadingOptions, earlier: Earlier
) -> Splitter:
    distinct = lexicon.distinct
    standing = earlier.standing(lexicon)
    if valid is not None and not is_fraction(valid):
        return _given(lexicon, standing, Entries(valid, reading), earlier)
    count, share = held_out_count(distinct, valid)
    if valid is None and not count:
        return Splitter(lexicon, standing, too_few(distinct))
    before, new, learned = np.bincount(standing[lexicon.totals > 0], minlength=3).tolist()
    spare = _spare_tokens(lexicon, standing).sum()
    if count and distinct < SHORT_LIST and spare >= distinct:
        tokens = min(math.ceil(share * spare), MOST)
        note = held_out_note(tokens, f"of the {lexicon.counts.sum():,.0f} tokens")
        return Splitter(lexicon, standing, f"{note} Every word stays in training.", tokens=tokens)
    if count and learned:  # most of the new words must be left to learn from
        count = min(count, before + math.ceil(share * new))
        if count < (FEWEST if valid is None else 1):
            warn(NOTHING_NEW)
            count = 0
    note = held_out_note(count, f"of the {distinct:,} distinct words")
    return Splitter(lexicon, standing, note, count)


def _spare_tokens(lexicon: Lexicon, standing: NDArray[np.int64]) -> Reals:
    """For each form, the tokens that can be held out and leave at least one."""
    return np.where(standing == _LEARNED, 0, np.maximum(np.floor(lexicon.totals) - 1, 0))


def _given(
    lexicon: Lexicon, standing: NDArray[np.int64], entries: Entries, earlier: Earlier
) -> Splitter:
    inventory = lexicon.inventory
    entries.transcription.suit(lexicon.settings, inventory.spaced_symbols)
    words = [inventory.cut(entry) for entry in entries]
    usable = [word for word in words if word and all(s in inventory.numbers for s in word)]
    unknown = list(dict.fromkeys(s for word in words for s in word if s not in inventory.numbers))
    named = ", ".join(map(describe, unknown[:5]))
    if not usable:
        reason = f"each has an unknown symbol, such as {named}" if unknown else "it is empty"
        raise ElmanError(f"No words to hold out in {entries.origin}: {reason}.")
    if unknown:
        left = len(words) - len(usable)
        warn(f"{left:,} held-out words are left out, since training lacks {named}.")
    learned = earlier.learned.union(lexicon.words)
    new = [word for word in inventory.encode(usable) if word not in learned]
    if shared := len(usable) - len(new):
        warn(
            f"{shared:,} words of {entries.origin} are in the training data too, "
            "and so are not held out."
        )
    note = entries.summary(None, "they decide when to stop") if new else held_out_note(0, "")
    return Splitter(lexicon, standing, note, given=Encoded.of(new), options=entries.options)
