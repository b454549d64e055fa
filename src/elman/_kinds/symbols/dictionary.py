"""A pronouncing dictionary: spellings, each with its transcriptions."""

import re
import unicodedata
from functools import cache
from typing import Any, TypeAlias

from elman._common.errors import ElmanError
from elman._common.options import checked
from elman._kinds.symbols.columns import spelling_column, word_column
from elman._tables.grid import is_tabular
from elman._tables.options import TableOptions
from elman._tables.sources import bundled
from elman._tables.table import Table

Dictionary: TypeAlias = dict[str, list[str]]

ENGLISH = "english"
_VARIANT = re.compile(r"\(\d+\)$")  # CMUdict's `read(2)`


def headword(spelling: str) -> str:
    return unicodedata.normalize("NFC", " ".join(spelling.split())).casefold().replace("’", "'")


def read_dictionary(source: Any, quoting: bool | None = None) -> Dictionary:
    """Each headword's transcriptions, in the order of the file."""
    if isinstance(source, str) and source == ENGLISH:
        return _english()
    if isinstance(source, dict):
        return {headword(str(spelling)): [str(phones)] for spelling, phones in source.items()}
    if not is_tabular(source):
        raise ElmanError(f'`dictionary=` is "{ENGLISH}", a path, a DataFrame or a dict.')
    table = Table(source, checked(TableOptions, {"quoting": quoting}))
    if len(table.used) < 2:
        raise ElmanError(f"{table.origin} needs two columns: spellings, and their phones.")
    phones = word_column(table, None if table.has_header else table.used[1] + 1)
    spellings = spelling_column(table, None, besides=phones)
    found: Dictionary = {}
    for _, cells in table:
        if transcription := str(cells[phones]).strip():
            variants = found.setdefault(headword(_VARIANT.sub("", str(cells[spellings]))), [])
            variants += [transcription] if transcription not in variants else []
    return found


@cache
def _english() -> Dictionary:
    rows = (line.split("\t") for line in bundled("english-spellings").decode().splitlines())
    return {spelling: transcriptions for spelling, *transcriptions in rows}
