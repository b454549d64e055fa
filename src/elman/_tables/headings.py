"""Telling a table's title and header from its data, by what each column mostly holds."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, takewhile, zip_longest
from statistics import median_low
from typing import Literal, TypeAlias

import numpy as np

from elman._tables.grid import Row
from elman._tables.numbers import any_number, are_years, is_missing, is_steady
from elman._tables.segments import segment

# "phones" is a transcription: `p a t a` or `/pata/`. A "symbol" alone might be one too.
Kind: TypeAlias = Literal["empty", "index", "number", "phones", "symbol", "text"]

PHONES = "phone phoneme phon phonetic phonemic phonology pronunciation pron transcription "
PHONES += "ipa arpabet sampa segment"
WORDS = "word wordform form nonword pseudoword item stimulus stimuli onset sequence"
COUNTS = "frequency frequencies freq count token weight occurrence"
SPELLINGS = "spelling orthography ortho"
_OTHERS = "gloss rating"
_OF_PAIRS = "source target lemma tag label input output"  # common words too, so one is no sign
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


def count_notes(rows: Sequence[Row], of_numbers: bool) -> int:
    """How many first rows are words about the data, unlike the later half of the rows."""
    data = rows[len(rows) // 2 :]
    kinds = column_kinds(data)
    shapes = {shape for _, cells in data for shape in _shapes(cells)}
    not_prose = {n for n, shape in shapes if "0" in shape or kinds[n] == "phones"}

    def is_note(row: Row) -> bool:
        found = {n: kind for n, kind in enumerate(map(_cell_kind, row[1])) if kind != "empty"}
        has_phones = any(found.get(n) == kind == "phones" for n, kind in enumerate(kinds))
        if "number" in found.values() or has_phones or shapes & _shapes(row[1]):
            return False
        if of_numbers:
            return any(re.search(r"[^\W\d]", str(row[1][n])) for n in found)
        # A word with a mistyped number, or with none, must keep its row.
        misfits = sum(found.get(n) == "text" for n in not_prose)
        is_sentence = len(found) == misfits == 1 < len(kinds) and " " in str(row[1][0]).strip()
        return misfits > 1 or is_sentence

    return len(list(takewhile(is_note, rows[: len(rows) // 2])))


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
        are_of_pairs = len({str(c).rstrip("s") for c in cells if is_among(str(c), _OF_PAIRS)}) > 1
        is_known = are_of_pairs or any(is_among(str(cell), known) for cell in cells)
        return is_known and not self._is_data(position)

    def _is_out_of_place(self, position: int) -> bool:
        first, others = str(self._rows[position][0]), self._rows[position + 1 :]
        if self._kinds[0] == "index" and not first:  # as pandas and R head an index
            return True
        if others and _counts_across(self._rows[position]) > _counts_across(others[0]):
            return True
        if self._kinds == ["phones"] and set(first) <= {c for row in others for c in str(row[0])}:
            return False  # a word that was typed without its spaces
        misfits = {("text", "number"), ("symbol", "number"), ("text", "phones")}
        return not self._is_data(position) and bool(self._pairs(position) & misfits)


def is_among(heading: str, names: str) -> bool:
    return re.sub(r"[\W_]", "", heading).lower().removesuffix("s") in {
        name.removesuffix("s") for name in names.split()
    }


def _counts_across(cells: Sequence[object]) -> int:
    """2 for a row of years, 1 for a long row that counts steadily, and otherwise 0."""
    values = np.array([any_number(cell) for cell in cells], float)
    values = values[np.isfinite(values)]
    return 2 if are_years(values) else len(values) > 5 and is_steady(values)


def _shapes(cells: Sequence[object]) -> set[tuple[int, str]]:
    """Each filled cell with its place, such that all dates of one format are alike."""

    def shape(text: str) -> str:
        numbered = re.sub(r"\d+", "0", text)
        return re.sub(r"[^\W\d]+", "a", numbered) if "0" in numbered else text

    return {(n, shape(str(cell))) for n, cell in enumerate(cells) if not is_missing(cell)}


def _filled(cells: Sequence[object]) -> int:
    return sum(bool(str(cell).strip()) for cell in cells)


def _cell_kind(cell: object) -> Kind:
    text = str(cell).strip()
    if is_missing(text):
        return "empty"
    if any_number(cell) is not None:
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
        values = [any_number(cell) or 0 for cell in cells]
        counts_up = len(values) > 1 and all(b == a + 1 for a, b in pairwise(values))
        return "index" if counts_up else "number"
    if counts["phones"] and counts["phones"] + counts["symbol"] > half:
        return "phones"
    return "text" if _filled(cells) else "empty"
