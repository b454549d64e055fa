"""Rows with named columns. Every file that elman reads as data comes through here."""

import re
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from elman._common.arrays import Reals
from elman._common.errors import ElmanError, suggestion
from elman._tables.grid import SAMPLE_ROWS, Row, is_comment, open_grid
from elman._tables.headings import Top, column_kinds, count_notes, is_named, may_be_a_word
from elman._tables.numbers import PLAIN, Quantity, column_of_numbers, is_coded, is_missing
from elman._tables.options import TableOptions
from elman._tables.writing import Verbatim

_LAST_ROWS = 40  # among which closing notes are looked for
_FLAG = re.compile(r"(?<=[\d:]) [bcdefnprsuz]{1,3}\s*$")  # Eurostat's, such as p for provisional


class Table:
    """Rows of one width, which can be iterated once. `headings` has "" where there is none.

    `named` is a column that the user has asked for. A first row with that name in it is a header.
    """

    def __init__(
        self,
        source: object,
        reading: TableOptions,
        named: object = None,
        of_numbers: bool = False,
        has_comments: bool = True,
    ) -> None:
        self._grid = grid = open_grid(source, reading, of_numbers)
        self.options, self.changes, self.reading = grid.options, grid.changes, reading
        self.origin, self.unit, self._decimal = grid.origin, grid.unit, reading["decimal"]
        self._codes = str(reading["na_values"] or "")
        self._of_numbers = of_numbers
        body = grid.rows if grid.has_header else self._body(grid.rows, has_comments)
        self._rest = self._without_end(body)
        top = list(islice(self._rest, SAMPLE_ROWS))
        above, self.has_header = (1, True) if grid.has_header else self._find_header(top, named)
        further = count_notes(self._bare_rows(top[above:]), of_numbers) if self.has_header else 0
        self.sample = top[above + further :]
        self.kinds = column_kinds(self._bare_rows(self.sample))
        self.headings = [""] * len(self.kinds)
        self._limit: int | None = None  # on the width of a row, where a wider one is suspect
        if self.has_header and top:
            self._take_header(*top[above - 1])
        elif reading["delimiter"] is None and grid.delimiter and self._is_mostly_one_column():
            self._limit = 1
        self.headings, self.kinds = self.headings[: self._limit], self.kinds[: self._limit]
        for number, cells in top[above : above + further]:
            if not any(cells[1:]):  # as yfinance names the column of dates
                self.headings[0] = str(cells[0])
            warning = f"`{cells[0]!s:.40}` is skipped, as a further row of headings."
            self.changes.note("skipped further headings", number, warning)

    def __iter__(self) -> Iterator[Row]:
        width, (name, _, wanted) = len(self.headings), (self.reading["where"] or "").partition("=")
        chosen, seen = self.find(name) if name else None, dict[str, None]()
        for number, cells in chain(self.sample, self._rest):
            if len(cells) != width:
                if self._limit and any(str(cell).strip() for cell in cells[width:]):
                    raise ElmanError(self._too_wide(number, len(cells)))
                cells = [*cells[:width], *[""] * (width - len(cells))]
            if chosen is not None:
                seen[label := as_label(cells[chosen])] = None
                if label != as_label(wanted):
                    continue
            yield number, cells
        if name and as_label(wanted) not in seen:
            raise ElmanError(
                f"{self.origin} has no row with {name}={wanted}. {suggestion(wanted, seen)}"
            )

    @property
    def used(self) -> list[int]:
        """The columns that have a heading or a value."""
        return [n for n, name in enumerate(self.headings) if name or self.kinds[n] != "empty"]

    @property
    def form(self) -> str:
        """How the source was split into columns, if it was."""
        return self._grid.form if len(self.used) > 1 or not self._grid.delimiter else ""

    def is_numeric(self, column: int) -> bool:
        return self.kinds[column] in ("number", "index")

    def place(self, number: int) -> str:
        return f"{self.origin}, {self.unit} {number}"

    def label(self, column: int) -> str:
        heading = self.headings[column]
        return f"column `{heading}`" if heading else f"column {column + 1}"

    def labels(self, columns: Iterable[int]) -> str:
        return ", ".join(self.label(column) for column in islice(columns, 12))

    def find(self, wanted: object) -> int:
        """A column by its name, or by its position from 1."""
        name = as_label(wanted)
        for same in (str, str.casefold):
            found = [n for n in self.used if same(self.name(n)) == same(name)]
            if len(found) > 1:
                raise ElmanError(
                    f"{self.origin} has {len(found)} columns `{name}`. "
                    f"Give the position of one, such as {found[0] + 1}."
                )
            if found:
                return found[0]
        if name in (str(n + 1) for n in range(len(self.headings))):
            return int(name) - 1
        if not self.headings:
            hint = "It is empty."
        elif self.has_header:
            hint = suggestion(name, filter(None, self.headings))
        else:
            width = len(self.headings)
            hint = f"It was read without a header: give 1 to {width}, or `header=True`."
        raise ElmanError(f"{self.origin} has no column `{name}`. {hint}")

    def numbers(self, column: int, rows: Sequence[Row], quantity: Quantity = "values") -> Reals:
        """A column, NaN where missing. `1.234` is a fraction unless thousands are likely."""
        delimiter = self._grid.delimiter
        is_unclear = delimiter == ";" or (quantity == "counts" and delimiter != ",")
        cells = [self.bare(cells[column], number) for number, cells in rows]
        has_comma = any("," in cell for cell in cells if isinstance(cell, str))
        return column_of_numbers(
            cells,
            lambda row: f"{self.place(rows[row][0])}, {self.label(column)}",
            self._codes,
            quantity,
            marks=self._decimal or ".,",
            preferred=None if is_unclear or has_comma else ".",
        )

    def name(self, column: int) -> str:
        return self.headings[column] or f"column_{column + 1}"

    def passed_on(self, column: int, cells: list[Any], as_numbers: bool) -> list[Any]:
        """The cells as they were typed, or else as numbers if that loses and guesses nothing."""
        if self._grid.delimiter is None or not self.is_numeric(column):
            return [None if as_numbers and cell == "" else cell for cell in cells]
        if not as_numbers:
            return [Verbatim(cell) if PLAIN.fullmatch(cell.strip()) else cell for cell in cells]
        mark = self._decimal or ("," if self._grid.delimiter == ";" else ".")
        texts = {cell.strip() for cell in cells if not is_missing(cell)}
        numbers = {text: _plain_number(text, mark) for text in texts}
        is_faithful = len(set(numbers.values()) - {None}) == len(texts)  # 1.1 is not item 1.10
        return [numbers.get(cell.strip()) if is_faithful else cell or None for cell in cells]

    def _bare_rows(self, rows: Iterable[Row]) -> list[Row]:
        return [(number, list(map(self.bare, cells))) for number, cells in rows]

    def bare(self, cell: object, number: int | None = None) -> object:
        """The cell without a flag, or "" if it is among `na_values`."""
        if is_coded(cell, self._codes):
            return ""
        if not (self._of_numbers and isinstance(cell, str) and (flag := _FLAG.search(cell))):
            return cell
        if number is not None:
            self.changes.note(f"dropped the flag `{flag[0].strip()}`", number)
        return cell[: flag.start()]

    def _body(self, rows: Iterator[Row], has_comments: bool) -> Iterator[Row]:
        """The rows but for blank ones, comments, and those that `skip` leaves out."""
        skip = self.reading["skip"] or 0
        for number, cells in rows:
            if number <= skip:
                continue
            if "#" in (first := str(cells[0])) and has_comments and is_comment(cells[0]):
                is_plain = not may_be_a_word(first)
                warning = f"`{first[:40]}` is skipped as a comment. "
                warning += 'If # is a symbol, give `boundary="none"`.'
                self.changes.note("skipped a comment", number, "" if is_plain else warning)
            elif first.strip() or any(str(cell).strip() for cell in cells):
                yield number, cells

    def _without_end(self, rows: Iterator[Row]) -> Iterator[Row]:
        """The rows but for those that `footer` leaves out, or else any closing notes."""
        footer = self.reading["footer"]
        last = deque(islice(rows, footer or _LAST_ROWS))
        for row in rows:
            last.append(row)
            yield last.popleft()
        if footer is None:
            footer = count_notes(self._bare_rows(reversed(last)), self._of_numbers)
            for number, cells in list(last)[len(last) - footer :]:
                warning = f"`{cells[0]!s:.40}` is skipped as a closing note. "
                warning += "To keep it, give `footer=0`."
                self.changes.note("skipped a closing note", number, warning)
        yield from islice(last, max(len(last) - footer, 0))

    def _find_header(self, top: list[Row], named: object) -> tuple[int, bool]:
        """How many rows stand above the data, and whether the last of them is a header."""
        wanted, has_titles = self.reading["header"], self.reading["skip"] is None
        above, has_header = Top(top).header(wanted, has_titles) if top else (0, False)
        if wanted is None and not has_header and is_named(named, top[above:]):
            above, has_header = above + 1, True
        for number, cells in top[: above - has_header]:
            warning = f"`{cells[0]!s:.40}` is skipped as a title. If it is not one, give `skip=0`."
            self.changes.note("skipped a title", number, warning)
        is_guess = has_header and not (wanted or is_named(named, top[above - 1 :]))
        if is_guess and column_kinds(top[above:]) == ["text"] and len(top[above - 1][1]) == 1:
            number, (word,) = top[above - 1]
            warning = (
                f"`{word!s:.40}` is taken for a heading. If it is a word, give `header=False`."
            )
            self.changes.note("found a header", number, warning)
        return above, has_header

    def _take_header(self, number: int, cells: Sequence[object]) -> None:
        if not self._grid.has_header:
            self.changes.note("found a header", number)
        headings = list(map(as_label, cells))
        is_short = all(len(row) == len(headings) + 1 and row[-1] != "" for _, row in self.sample)
        is_named_row = len({row[0] for _, row in self.sample}) == len(self.sample) > 0
        if is_short and is_named_row and self._grid.delimiter in ("\t", " "):
            headings.insert(0, "")  # R gives its row names no heading
        # A delimiter inside a cell widens its row. A workbook has no such accidents.
        self._limit = len(headings) if self._grid.delimiter else None
        width = max(len(headings), len(self.kinds))
        self.headings = headings + [""] * (width - len(headings))
        self.kinds += ["empty"] * (width - len(self.kinds))

    def _is_mostly_one_column(self) -> bool:
        wide = sum(any(cell.strip() for cell in cells[1:]) for _, cells in self.sample)
        return 2 * wide < len(self.sample)

    def _too_wide(self, number: int, width: int) -> str:
        name = self._grid.form.removesuffix("-separated")
        if (
            self.has_header
            and len(self.sample) > 2
            and all(len(r) == width for _, r in self.sample)
        ):
            return (
                f"Every row of {self.origin} has {width} cells, but the header has only "
                f"{len(self.headings)}. Give each column a heading."
            )
        if self.has_header:
            return (
                f"{self.place(number)} has more cells than the header. "
                f"Put quotation marks around any cell with a {name} in it."
            )
        return (
            f"{self.place(number)} has a {name}, and most lines have none. "
            f'Give `delimiter="{name}"` if it divides columns, or `delimiter="none"`.'
        )


def _plain_number(text: str, mark: str) -> float | None:
    """None for a label such as `007` or `2E3`, and for `1.200` where it may be 1200."""
    is_unclear = re.fullmatch(r"\d+[eE]\d+" + r"|-?\d+\.\d{3}" * (mark == ","), text)
    if is_unclear or not PLAIN.fullmatch(text) or "," in (text := text.replace(mark, ".")):
        return None
    return int(text) if text.lstrip("-").isdecimal() else float(text)


def as_label(cell: object) -> str:
    """A heading or a group's name, alike however its accents and spaces were typed."""
    return unicodedata.normalize("NFC", " ".join(str(cell).split()))
