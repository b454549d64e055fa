"""Warnings that a list of words is not written in a model's symbols."""

from collections.abc import Sequence

from elman._kinds.symbols.dictionary import ENGLISH, headword, read_dictionary
from elman._kinds.symbols.entries import Entry
from elman._kinds.symbols.inventory import Inventory, describe
from elman._tables.segments import STRESS, look_alike

_SAMPLE = 200
_TOLERATED_SHARE = 0.1  # of an exclusion list. A few loanwords with foreign phones do no harm.


def symbol_hint(inventory: Inventory, symbol: str) -> str:
    """A clause on how a symbol that the model lacks may be mended, or ""."""
    if STRESS.sub("", symbol) in ("", *inventory.numbers):
        return ', which `stress="drop"` would mend'
    if other := look_alike(symbol, inventory.numbers):
        return f', where the model has {describe(other)}: give `replace="{symbol}={other}"`'
    return ""


def spelling_hint(inventory: Inventory, entries: Sequence[Entry]) -> str:
    """A warning if most entries seem to be spellings, while the model knows phones. Else ""."""
    sample = entries[:_SAMPLE] if inventory.is_spaced else []
    solid = [e for e in sample if e.text and not (e.is_cut or e.text in inventory.written)]
    if 2 * len(solid) <= len(sample):
        return ""
    if all(symbol.isascii() and symbol.isupper() for symbol in inventory.symbols[1:]):
        source = f'"{ENGLISH}"'
        suspects = [entry for entry in solid if headword(entry.text) in read_dictionary(ENGLISH)]
    else:
        source = "FILE"
        suspects = [e for e in solid if not inventory.written >= set(inventory.cut_whole(e))]
    if 2 * len(suspects) <= len(solid):
        return ""
    return (
        f"The words look like spellings, and the model knows phones: `{suspects[0].text[:40]}` was "
        f"read as `{' '.join(inventory.cut(suspects[0])[:40])}`. "
        f"To look them up, give `dictionary={source}`."
    )


def exclusion_hint(inventory: Inventory, words: Sequence[list[str]], origin: str) -> str:
    """A warning if many words cannot be excluded, since no sample has their symbols. Else ""."""
    known = inventory.numbers.keys()
    foreign = [word for word in words if not word or not known >= set(word)]
    if len(foreign) <= _TOLERATED_SHARE * len(words):
        return ""
    unknown = list(dict.fromkeys(s for word in foreign[:_SAMPLE] for s in word if s not in known))
    if not unknown:
        cause = "are empty or not in the dictionary"
        remedy = "Give their phones"
    else:
        cause = f"have symbols that the model lacks, such as {describe(unknown[0])}"
        remedy = "Write them in the model's symbols, or look spellings up with `dictionary=`"
        if 2 * sum(STRESS.sub("", symbol) in ("", *known) for symbol in unknown) > len(unknown):
            remedy = 'Give `stress="drop"`'
    return (
        f"{len(foreign):,} of the {len(words):,} words in {origin} exclude nothing: they {cause}. "
        f"{remedy}."
    )
