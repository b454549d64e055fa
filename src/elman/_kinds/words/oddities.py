"""Things in a published lexicon that are not words or phones."""

import math
import re
from collections.abc import Collection

from elman._common.errors import warn
from elman._kinds.symbols.entries import Entries, Entry
from elman._tables.headings import mentions
from elman._tables.numbers import as_number
from elman._tables.table import as_label

_TOTAL = re.compile(r"(grand )?(total|sum|summe|gesamt|totaal|totale|all)s?\W*", re.IGNORECASE)
_FEWEST_SUMMED = 10  # rows, for a sum to be no accident whatever its row is called


def without_total(reader: Entries, entries: list[Entry]) -> list[Entry]:
    """The entries, but for a last one whose number is the sum of all above it."""
    table = reader.table
    if table is None or len(entries) < 3 or table.reading["footer"] is not None:
        return entries
    *others, last = entries
    is_named = any(_TOTAL.fullmatch(str(cell).strip()) for cell in last.cells)
    for column in (n for n in table.used if table.kinds[n] == "number"):
        for mark in ".," if is_named or len(others) >= _FEWEST_SUMMED else "":
            total = as_number(last.cells[column], mark) or math.nan
            if math.isclose(total, sum(as_number(e.cells[column], mark) or 0 for e in others)):
                warning = f"`{last.name[:40]}` has the sum of the rows above, and is left out."
                advice = "If it is a word, give `footer=0`."
                reader.changes.note("left out a total", last.number, f"{warning} {advice}")
                reader.count -= 1
                return others
    return entries


def warn_of_markup(reader: Entries, entries: list[Entry], symbols: Collection[str]) -> None:
    """CLDF's lists pool languages, mark morphemes with `+`, and have `spelling/sound` pairs."""
    table = reader.table
    for column in table.used if table else ():
        is_language = table and mentions(name := table.headings[column], "language doculect")
        if is_language and len(found := {as_label(e.cells[column]) for e in entries}) > 1:
            warn(
                f"{reader.origin} pools {len(found):,} languages. "
                f'For one, give `where="{name}={min(found)}"`.'
            )
    pairs = [f"{s}={s.partition('/')[2]}" for s in symbols if re.fullmatch(r"[^/]+/[^/]+", s)]
    if marks := ["+="] * ("+" in symbols and entries[0].is_cut) + pairs:
        warn(
            f"{reader.origin} has marks that are read as symbols: "
            f"{' '.join(mark.rpartition('=')[0] for mark in marks)}. "
            f'To keep only the sounds, give `replace="{" ".join(marks)}"`.'
        )
