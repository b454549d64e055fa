"""A tier: the only symbols of each word that a model sees, such as its vowels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from elman._common.errors import ElmanError, warn
from elman._kinds.base.data import cannot_change
from elman._kinds.symbols.inventory import Inventory, describe
from elman._kinds.symbols.transcription import NONE
from elman._kinds.symbols.vowels import listed_symbols
from elman._kinds.words.lexicon import Lexicon, forms_of

TIER, OFF_TIER = "tier", "off_tier"  # settings, each with spaces between its symbols


def on_tier(lexicon: Lexicon, given: object, earlier: Inventory | None) -> Lexicon:
    """The lexicon on the given tier, or on an earlier model's. Its words keep their counts."""
    whole = lexicon.inventory
    tier = () if given in (None, NONE) else tuple(sorted(set(listed_symbols(given, whole))))
    was_cut = tier and len(str(given).split()) == 1 and str(given) not in tier
    if was_cut and not whole.written.issuperset(tier):
        raise ElmanError(
            f"`tier=` lists symbols with spaces between them, as in 'a e i', and `{given}` is none."
        )
    if earlier and given is not None and tier != earlier.tier:
        raise cannot_change(TIER)
    if not (tier := earlier.tier if earlier else tier):
        return lexicon
    seen = [symbol for symbol in whole.symbols[1:] if symbol in tier]
    if not seen:
        raise ElmanError(
            f"No word of {lexicon.origin} has a symbol of `tier=`, such as {describe(tier[0])}. "
            f"Its symbols are: {' '.join(whole.symbols[1:101])}"
        )
    others = whole.written.union(earlier.off_tier if earlier else ()).difference(tier)
    inventory = replace(
        whole, symbols=(whole.symbols[0], *seen), tier=tier, off_tier=tuple(sorted(others))
    )
    words = [[whole.symbols[n] for n in word if whole.symbols[n] in tier] for word in lexicon.words]
    projected = replace(
        lexicon,
        inventory=inventory,
        words=inventory.encode(words),
        forms=forms_of(words),
        notes=[*lexicon.notes, f"The model sees only the tier: {' '.join(seen)}"],
        settings={**lexicon.settings, TIER: " ".join(tier), OFF_TIER: " ".join(inventory.off_tier)},
    )
    is_left = projected.words.lengths > 1
    if not is_left.all():
        (first,) = lexicon.words.take(np.flatnonzero(~is_left)[:1])
        warn(
            f"Left out {np.sum(~is_left):,} of the words, which have no symbol of the tier. "
            f"The first is `{whole.spell(first)[:40]}`."
        )
    return projected.subset(is_left)


def with_stored_tier(inventory: Inventory, settings: Mapping[str, Any]) -> Inventory:
    tier, others = (tuple(str(settings.get(name, "")).split()) for name in (TIER, OFF_TIER))
    return replace(inventory, tier=tier, off_tier=others)


def warn_of_unheard(inventory: Inventory) -> None:
    if unheard := [symbol for symbol in inventory.tier if symbol not in inventory.numbers]:
        warn(
            f"No training word has {', '.join(map(describe, unheard[:10]))}, of the tier. A word "
            "that has one cannot be scored, unless `inventory=` lists it."
        )
