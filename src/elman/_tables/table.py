"""Rows with named columns. Every file that elman reads as data comes through here."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError, suggestion
from elman._tables.changes import Changes
from elman._tables.grid import SAMPLE_ROWS, Row, is_comment, open_grid
from elman._tables.headings import Top, column_kinds, is_named
from elman._tables.numbers import column_of_numbers, plain_number
from elman._tables.options import TableOptions


class Table:
    """Rows of one width, which can be iterated once. `headings` has "" where there is none.

    `named` is a column that the user has asked for. A first row with that name in it is a header.
    """

    def __init__(self, source: object, reading: TableOptions, named: object = None) -> None:
        self._grid = grid = open_grid(source, reading)
        self.options = grid.options
        self.origin, self.unit, self._decimal = grid.origin, grid.unit, reading["decimal"]
        self.changes = Changes(grid.unit)
        self._rest = self._without_blanks_and_comments(grid.rows)
        top = list(islice(self._rest, SAMPLE_ROWS))
        if grid.has_header:
            above, self.has_header = 1, True
        else:
            above, self.has_header = Top(top).header(reading["header"]) if top else (0, False)
        if reading["header"] is None and not self.has_header and is_named(named, top[above:]):
            above, self.has_header = above + 1, True
        self.sample = top[above:]
        for number, _ in top[: above - self.has_header]:
            self.changes.note("skipped a title", number)
        self.kinds = column_kinds(self.sample)
        self.headings = [""] * len(self.kinds)
        self._limit: int | None = None  # on the width of a row, where a wider one is suspect
        if self.has_header and top:
            self._take_header(*top[above - 1])
        elif reading["delimiter"] is None and grid.delimiter and self._is_mostly_one_column():
            self._limit = 1
        self.headings, self.kinds = self.headings[: self._limit], self.kinds[: self._limit]

    def __iter__(self) -> Iterator[Row]:
        width = len(self.headings)
        for number, cells in chain(self.sample, self._rest):
            if len(cells) != width:
                if self._limit and any(str(cell).strip() for cell in cells[width:]):
                    raise ElmanError(self._too_wide(number))
                cells = [*cells[:width], *[""] * (width - len(cells))]
            yield number, cells

    @property
    def used(self) -> list[int]:
        """The columns that have a heading or a value."""
        return [n for n, name in enumerate(self.headings) if name or self.kinds[n] != "empty"]

    @property
    def form(self) -> str:
        """How the source was split into columns, if it was."""
        return self._grid.form if len(self.used) > 1 or not self._grid.delimiter else ""

    def place(self, number: int) -> str:
        return f"{self.origin}, {self.unit} {number}"

    def label(self, column: int) -> str:
        heading = self.headings[column]
        return f"column `{heading}`" if heading else f"column {column + 1}"

    def labels(self, columns: Iterable[int]) -> str:
        return ", ".join(self.label(column) for column in islice(columns, 12))

    def find(self, wanted: object) -> int:
        """A column by its heading, or by its position from 1."""
        name = str(wanted).strip()
        for same in (str, str.casefold):
            found = [n for n, heading in enumerate(self.headings) if same(heading) == same(name)]
            if len(found) > 1:
                raise ElmanError(
                    f"{self.origin} has {len(found)} columns `{name}`. "
                    f"Give the position of one, such as {found[0] + 1}."
                )
            if found:
                return found[0]
        if name in (str(n + 1) for n in range(len(self.headings))):
            return int(name) - 1
        hint = (
            suggestion(name, filter(None, self.headings))
            if self.has_header
            else f"It was read without a header: give 1 to {len(self.headings)}, or `header=True`."
        )
        raise ElmanError(f"{self.origin} has no column `{name}`. {hint}")

    def numbers(
        self, column: int, rows: Sequence[Row], *, are_counts: bool = False
    ) -> NDArray[np.float64]:
        """A column, NaN where missing. `1.234` is a fraction unless thousands are likely."""
        delimiter = self._grid.delimiter
        is_unclear = delimiter == ";" or (are_counts and delimiter != ",")
        cells: list[Any] = [cells[column] for _, cells in rows]
        has_comma = any("," in cell for cell in cells if isinstance(cell, str))
        return column_of_numbers(
            cells,
            lambda row: f"{self.place(rows[row][0])}, {self.label(column)}",
            marks=self._decimal or ".,",
            preferred=None if is_unclear or has_comma else ".",
        )

    def name(self, column: int) -> str:
        return self.headings[column] or f"column_{column + 1}"

    def typed(self, column: int, cells: list[Any]) -> list[Any]:
        """The cells, with None if empty, and text as a number where nothing is lost or guessed."""
        mark = self._decimal or ("," if self._grid.delimiter == ";" else ".")
        is_numeric = self._grid.delimiter is not None and self.kinds[column] in ("number", "index")
        return [
            plain_number(cell, mark) if is_numeric else cell if cell != "" else None
            for cell in cells
        ]

    def _without_blanks_and_comments(self, rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            number, cells = row
            if self._grid.has_header:  # a DataFrame's rows are all meant
                yield row
            elif "#" in (first := str(cells[0])) and is_comment(cells[0]):
                self.changes.note("skipped a comment", number)
            elif first.strip() or any(str(cell).strip() for cell in cells):
                yield row

    def _take_header(self, number: int, cells: Sequence[object]) -> None:
        if not self._grid.has_header:
            self.changes.note("found a header", number)
        headings = [" ".join(str(cell).split()) for cell in cells]
        is_short = all(len(row) == len(headings) + 1 and row[-1] != "" for _, row in self.sample)
        if is_short and self.sample and self._grid.delimiter == "\t":
            headings.insert(0, "")  # R gives its row names no heading
        # A delimiter inside a cell widens its row. A workbook has no such accidents.
        self._limit = len(headings) if self._grid.delimiter else None
        width = max(len(headings), len(self.kinds))
        self.headings = headings + [""] * (width - len(headings))
        self.kinds += ["empty"] * (width - len(self.kinds))

    def _is_mostly_one_column(self) -> bool:
        wide = sum(any(cell.strip() for cell in cells[1:]) for _, cells in self.sample)
        return 2 * wide < len(self.sample)

    def _too_wide(self, number: int) -> str:
        name = self._grid.form.removesuffix("-separated")
        if self.has_header:
            return (
                f"{self.place(number)} has more cells than the header. "
                f"Put quotation marks around any cell with a {name} in it."
            )
        return (
            f"{self.place(number)} has a {name}, and most lines have none. "
            f'Give `delimiter="{name}"` if it divides columns, or `delimiter="none"`.'
        )
