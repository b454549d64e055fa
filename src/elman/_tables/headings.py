"""Telling a table's title and header from its data, by what each column mostly holds."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, takewhile, zip_longest
from statistics import median_low
from typing import Literal, TypeAlias

from elman._tables.grid import Row
from elman._tables.numbers import as_number, is_missing
from elman._tables.segments import segment

# "phones" is a transcription: `p a t a` or `/pata/`. A "symbol" alone might be one too.
Kind: TypeAlias = Literal["empty", "index", "number", "phones", "symbol", "text"]

PHONES = "phone phoneme phon phonetic phonemic phonology pronunciation pron transcription "
PHONES += "ipa arpabet sampa segment"
WORDS = "word wordform form nonword pseudoword item stimulus stimuli onset sequence"
COUNTS = "frequency frequencies freq count token weight occurrence"
SPELLINGS = "spelling orthography ortho"
_OTHERS = "gloss rating"
_MOST_TITLE_ROWS = 10


def mentions(heading: str, names: str) -> bool:
    parts = re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", heading)
    return any(is_among(part, names) for part in (heading, *parts))


def is_named(name: object, rows: Sequence[Row]) -> bool:
    """Whether the first of some rows has this name in it. A number is a position, and no name."""
    if not (rows and isinstance(name, str)) or name.isdecimal():
        return False
    return name.strip().casefold() in (str(cell).strip().casefold() for cell in rows[0][1])


def may_be_a_word(comment: str) -> bool:
    """Whether a comment might be a word in an alphabet that has # for a phone, as DISC does."""
    text = comment.strip()
    return _cell_kind(text) == "phones" or bool(re.fullmatch(r"#[^\s#]+", text))


def column_kinds(rows: Sequence[Row]) -> list[Kind]:
    columns = zip_longest(*(cells for _, cells in rows), fillvalue="")
    return [_column_kind(column) for column in columns]


class Top:
    """A table's first rows, each judged against the later half of the sample, which is data."""

    def __init__(self, sample: Sequence[Row]) -> None:
        self._numbers, self._rows = [n for n, _ in sample], [cells for _, cells in sample]
        later = sample[len(sample) // 2 :]
        self._kinds = column_kinds(later)
        self._usual = median_low(_filled(cells) for _, cells in later)

    def header(self, is_wanted: bool | None, has_titles: bool) -> tuple[int, bool]:
        """How many rows stand above the data, and whether the last of them is a header."""
        if is_wanted is False:
            return 0, False
        candidates = range(min(_MOST_TITLE_ROWS, len(self._rows) - 1))
        titles = len(list(takewhile(self._may_be_a_title, candidates))) if has_titles else 0
        for position in range(titles, -1, -1):
            if self._has_a_known_heading(position) and (self._usual > 1 or len(self._rows) > 1):
                return position + 1, True
        if self._usual == 1:  # a list's first words are not given up on a hunch
            odd = len(list(takewhile(self._is_out_of_place, candidates)))
            above = max(min(odd, titles + 1), bool(is_wanted))
            return above, above > 0
        has_header = is_wanted or self._is_out_of_place(titles)
        return titles + has_header, has_header

    def _pairs(self, position: int) -> set[tuple[Kind, Kind]]:
        """Each cell's kind, with its column's."""
        kinds: list[Kind] = ["number" if kind == "index" else kind for kind in self._kinds]
        return set(zip(map(_cell_kind, self._rows[position]), kinds, strict=False))

    def _is_data(self, position: int) -> bool:
        return bool(self._pairs(position) & {("number", "number"), ("phones", "phones")})

    def _may_be_a_title(self, position: int) -> bool:
        cells = self._rows[position]
        if self._is_data(position):
            return False
        is_set_off = self._numbers[position + 1] > self._numbers[position] + 1
        if self._usual > 1:
            is_short = _filled(cells) < min(self._usual, 3) and bool(str(cells[0]).strip())
            is_above = not self._has_a_known_heading(position) and (
                self._has_a_known_heading(position + 1)
                or (is_set_off and self._is_out_of_place(position + 1))
            )
            return is_short or is_above
        return is_set_off or "phones" in self._kinds or " " in str(cells[0]).strip()

    def _has_a_known_heading(self, position: int) -> bool:
        known = f"{PHONES} {WORDS} {COUNTS} {SPELLINGS} {_OTHERS}"
        cells = self._rows[position]
        return not self._is_data(position) and any(is_among(str(cell), known) for cell in cells)

    def _is_out_of_place(self, position: int) -> bool:
        first, others = str(self._rows[position][0]), self._rows[position + 1 :]
        if self._kinds[0] == "index" and not first:  # as pandas and R head an index
            return True
        if self._kinds == ["phones"] and set(first) <= {c for row in others for c in str(row[0])}:
            return False  # a word that was typed without its spaces
        misfits = {("text", "number"), ("symbol", "number"), ("text", "phones")}
        return not self._is_data(position) and bool(self._pairs(position) & misfits)


def is_among(heading: str, names: str) -> bool:
    return re.sub(r"[\W_]", "", heading).lower().removesuffix("s") in {
        name.removesuffix("s") for name in names.split()
    }


def _filled(cells: Sequence[object]) -> int:
    return sum(bool(str(cell).strip()) for cell in cells)


def _cell_kind(cell: object) -> Kind:
    text = str(cell).strip()
    if is_missing(text):
        return "empty"
    if any(as_number(cell, mark) is not None for mark in ".,"):
        return "number"
    if len(text) > 2 and text[0] + text[-1] in ("//", "[]"):
        return "phones"
    sizes = [len(segment(token.rstrip("012")[:20])) for token in text.split()[:50]]
    if max(sizes) > 3 or sum(sizes) > 2.5 * len(sizes):
        return "text"
    return "phones" if len(sizes) > 1 else "symbol"


def _column_kind(cells: Sequence[object]) -> Kind:
    counts = Counter(map(_cell_kind, cells))
    half = (len(cells) - counts["empty"]) / 2
    if counts["number"] > half:
        values = [as_number(cell, ".") or 0 for cell in cells]
        counts_up = len(values) > 1 and all(b == a + 1 for a, b in pairwise(values))
        return "index" if counts_up else "number"
    if counts["phones"] and counts["phones"] + counts["symbol"] > half:
        return "phones"
    return "text" if _filled(cells) else "empty"
