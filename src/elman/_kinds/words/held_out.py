"""Choosing the words that decide when to stop."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError, warn
from elman._kinds.base.data import held_out_note, held_out_share, is_fraction
from elman._kinds.symbols.entries import Entries
from elman._kinds.symbols.inventory import Encoded, describe
from elman._kinds.symbols.options import ReadingOptions
from elman._kinds.words.lexicon import Lexicon

# By default 3% of the forms are held out: enough to tell two epochs apart, and few enough to
# miss. A small lexicon gives up to a tenth, and none if that would be too few to tell anything.
_SHARE, _LARGEST_SHARE = 0.03, 0.1
_FEWEST, _WANTED, _MOST = 10, 100, 1_000
# In a list of fewer forms, such as a language's onsets, every form is a fact to be learned.
SHORT_LIST = 1_000


@dataclass(frozen=True)
class Split:
    training: Encoded
    counts: NDArray[np.float64]  # of the training words
    held_out: Encoded


@dataclass(frozen=True)
class Splitter:
    """Holds out `forms` of the lexicon's distinct words, or `tokens`, or the `given` words."""

    lexicon: Lexicon
    note: str
    forms: int = 0
    tokens: int = 0
    given: Encoded | None = None
    options: Collection[str] = ()  # those for reading that bore on `given`

    def __len__(self) -> int:
        return self.forms + self.tokens if self.given is None else len(self.given)

    def split(self, random: np.random.Generator) -> Split:
        if self.tokens:
            return self._split_tokens(random)
        words, counts = self.lexicon.words, self.lexicon.counts
        chosen = self.lexicon.held_out(self.forms, random)
        held_out = words.subset(chosen & (counts > 0)) if self.given is None else self.given
        return Split(words.subset(~chosen), counts[~chosen], held_out)

    def _split_tokens(self, random: np.random.Generator) -> Split:
        lexicon, spare = self.lexicon, _spare_tokens(self.lexicon)
        drawn = np.minimum(random.multinomial(self.tokens, spare / spare.sum()), spare)
        kept = 1 - drawn / np.maximum(lexicon.totals, 1)
        forms, first_rows = np.unique(lexicon.forms, return_index=True)
        held_out = lexicon.words.take(first_rows.repeat(drawn[forms].astype(np.int64)))
        return Split(lexicon.words, lexicon.counts * kept[lexicon.forms], held_out)


def splitter_for(lexicon: Lexicon, valid: object, reading: ReadingOptions) -> Splitter:
    distinct, share = lexicon.distinct, _LARGEST_SHARE
    if valid is None:
        count = round(min(max(_SHARE * distinct, _WANTED), _LARGEST_SHARE * distinct, _MOST))
        if count < _FEWEST:
            reason = f"Too few distinct words ({distinct}) to hold any out, so every epoch runs."
            return Splitter(lexicon, reason)
    elif is_fraction(valid):
        share = held_out_share(valid) or 0
        count = min(max(round(share * distinct), 1), distinct - 1) if share else 0
    else:
        return _given(lexicon, Entries(valid, reading))
    if count and distinct < SHORT_LIST and (spare := _spare_tokens(lexicon).sum()) >= distinct:
        tokens = min(math.ceil(share * spare), _MOST)
        note = held_out_note(tokens, f"of the {lexicon.counts.sum():,.0f} tokens")
        return Splitter(lexicon, f"{note} Every word stays in training.", tokens=tokens)
    return Splitter(lexicon, held_out_note(count, f"of the {distinct:,} distinct words"), count)


def _spare_tokens(lexicon: Lexicon) -> NDArray[np.float64]:
    """For each form, the tokens that can be held out and leave at least one."""
    return np.asarray(np.maximum(np.floor(lexicon.totals) - 1, 0))


def _given(lexicon: Lexicon, entries: Entries) -> Splitter:
    inventory = lexicon.inventory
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
    held_out = inventory.encode(usable)
    if shared := len(set(held_out) & set(lexicon.words)):
        warn(f"{shared:,} held-out words are in the training data too.")
    note = entries.summary(None, "they decide when to stop")
    return Splitter(lexicon, note, given=held_out, options=entries.options)
