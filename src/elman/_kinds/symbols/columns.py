"""Which column of a table holds the words, and which their frequencies."""

from collections.abc import Sequence

from elman._common.errors import ElmanError
from elman._tables.headings import COUNTS, PHONES, SPELLINGS, WORDS, mentions
from elman._tables.table import Table


def word_column(table: Table, wanted: object, besides: Sequence[object] = ()) -> int:
    """The column of words, by heading or else by content. A transcription beats a spelling."""
    if len(table.used) < 2:  # so that one `column` serves a table and a plain list beside it
        return next(iter(table.used), 0)
    if wanted is not None:
        return table.find(wanted)
    free = sorted(set(table.used) - set(map(table.find, besides))) or table.used
    texts = {n for n in free if table.kinds[n] in ("phones", "text")}
    headed = {n for n in texts if mentions(table.headings[n], PHONES)}
    transcribed = {n for n in texts if table.kinds[n] == "phones"}
    named = {n for n in texts if mentions(table.headings[n], WORDS)}
    exact = {n for n in free if table.headings[n].lower() == "word"}
    clues = (headed & transcribed, headed, transcribed & named, transcribed, exact, named, texts)
    candidates = sorted(next(filter(None, clues), free))
    if len(candidates) > 1 and table.sample:
        raise ElmanError(
            f"Cannot tell which column of {table.origin} holds the words: "
            f"{table.labels(candidates)}. Choose one with `{'source' if besides else 'column'}=`."
        )
    return candidates[0]


def spelling_column(table: Table, wanted: object, besides: int | None = None) -> int:
    """The column of spellings: the one that is headed so, or else the first of text."""
    if wanted is not None or len(table.used) < 2:
        return word_column(table, wanted)
    others = [n for n in table.used if n != besides]
    texts = [n for n in others if table.kinds[n] == "text"]
    headed = (
        [n for n in texts if mentions(table.headings[n], names)] for names in (SPELLINGS, WORDS)
    )
    return next(filter(None, (*headed, texts)), others)[0]


def frequency_columns(table: Table, words: int) -> list[int]:
    """The columns that may hold counts, as narrowly as the headings allow."""
    others = [n for n in table.used if n != words]
    headed = [n for n in others if mentions(table.headings[n], COUNTS)]
    named = [n for n in others if table.headings[n] or not table.has_header]
    numeric = [n for n in named if table.kinds[n] == "number"]
    counting_up = [n for n in others if n > words and table.kinds[n] == "index"]
    return [n for n in headed if table.kinds[n] != "text"] or headed or numeric or counting_up
