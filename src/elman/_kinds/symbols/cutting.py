"""From training words to an inventory: whether spaces divide their symbols, and which those are."""

from collections import Counter

from elman._common.errors import ElmanError
from elman._kinds.symbols.entries import Entry
from elman._kinds.symbols.inventory import Inventory
from elman._kinds.symbols.options import MAX_SYMBOLS
from elman._kinds.symbols.transcription import BOUNDARY, NAMED_BOUNDARY
from elman._tables.segments import hangul_letters, segment

_SHOWN_SYMBOLS = 80


def is_spaced_list(entries: list[Entry]) -> bool:
    spaced = [entry for entry in entries if entry.is_cut and entry.text]
    if not spaced:
        return False
    # Among spaced words a line without spaces may be a word of one symbol, such as `SH`.
    seen = {symbol for entry in spaced for symbol in entry.text.split()}
    unseen = ((e, len(segment(e.text))) for e in entries if not e.is_cut and e.text not in seen)
    solid = [(entry, size) for entry, size in unseen if size > 1]
    longest = max(3, *(len(segment(symbol)) for symbol in seen))
    odd = [entry for entry, size in solid if size > longest or len(solid) > len(spaced)]
    if odd:
        raise ElmanError(
            f"{spaced[0].place} (`{spaced[0].text[:40]}`) has spaces, but {odd[0].place} "
            f"(`{odd[0].text[:40]}`) has none. Correct one, or give "
            '`spacing="unspaced"` to ignore the spaces, or `spacing="spaced"` if only spaces '
            "divide symbols."
        )
    return True


def inventory_of(
    counts: Counter[str], origin: str, is_spaced: bool, in_context: bool = True
) -> Inventory:
    if len(counts) > MAX_SYMBOLS:
        raise ElmanError(
            f"{origin} has {len(counts):,} different symbols, and the limit is "
            f"{MAX_SYMBOLS:,}. Check that each line is one word, with nothing beside it."
        )
    boundary = NAMED_BOUNDARY if BOUNDARY in counts else BOUNDARY
    while boundary in counts:
        boundary = f"<{boundary}>"
    return Inventory((boundary, *sorted(counts)), is_spaced, in_context=in_context)


def inventory_notes(counts: Counter[str]) -> list[str]:
    def listed(symbols: list[str]) -> str:
        return " ".join(symbols[:_SHOWN_SYMBOLS]) + (" …" if len(symbols) > _SHOWN_SYMBOLS else "")

    notes = [f"{len(counts):,} symbols: {listed(sorted(counts))}"]
    if any(hangul_letters(symbol) != symbol for symbol in counts):
        notes.append('Each Korean syllable is a symbol. For its letters, give `hangul="letters"`.')
    if rare := sorted(symbol for symbol, count in counts.items() if count == 1):
        notes.append(f"Seen only once: {listed(rare)}")
    return notes
