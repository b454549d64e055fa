"""Tables to files, in such a way that a spreadsheet shows text as text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from elman._common.errors import ElmanError
from elman._common.files import check_destination, write_bytes, writing
from elman._common.sorts import TABLE

Columns: TypeAlias = Mapping[str, Sequence[Any]]

DATES = "dates"  # in a DataFrame's attrs, the columns that were Verbatim

_MOST_SHEET_ROWS, _MOST_SHEET_COLUMNS, _LONGEST_CELL = 1_048_576, 16_384, 32_767
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# What a spreadsheet would take for a formula, a number, a date or a truth value.
# Text that starts with a guard already gets another, so that reading can always take one off.
CONVERTED = re.compile(
    r"""'*+ \s*+ ( [-+=@－＋＝＠].* | (true|false)\s* | (?=.*\d) (
        [-\d\s.,:/%()$€£¥₹] | (?<=\d) (e\+?|t) (?=-?\d) | (?<=[\d ]) [ap]m | (?<=\d[ ]) [ap]$
        | jan(uary)? | feb(ruary)? | mar(ch)? | apr(il)? | may | june? | july? | aug(ust)?
        | sep(tember|t)? | oct(ober)? | nov(ember)? | dec(ember)?
    )++ )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


class Verbatim(str):
    """The text of a number or a date, which a spreadsheet is welcome to take for one."""


def unguarded(cell: str) -> str:
    """A cell of a CSV or TSV file that elman wrote, as it was before."""
    return cell[1:] if cell.startswith("'") and CONVERTED.fullmatch(cell) else cell


def rows_of(parts: Iterable[Columns]) -> Iterator[Sequence[Any]]:
    """The header, then every row, with None for a number that is not finite."""
    for number, columns in enumerate(parts):
        if not number:
            yield list(columns)
        yield from zip(*map(_finite, columns.values()), strict=True)


def _finite(column: Sequence[Any]) -> Iterable[Any]:
    """Whole columns are checked first, since a call for each cell would slow a long table."""
    types = set(map(type, column))
    is_sound = types <= {str, int} or (types == {float} and math.isfinite(sum(column)))
    return column if is_sound else map(or_none, column)


def columns_of(frame: Any) -> Columns:
    """A DataFrame's columns as lists, with None for what is missing."""
    plain = frame.astype(object).where(frame.notna(), None)
    columns = {str(name): column.tolist() for name, column in plain.items()}
    for name in frame.attrs.get(DATES, ()):
        columns[name] = list(map(Verbatim, columns[name]))
    return columns


def or_none(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def save_table(path: Path, parts: Iterable[Columns]) -> None:
    check_destination(path, TABLE)
    suffix = path.suffix.lower()
    rows = rows_of(parts)
    with writing(path):  # openpyxl goes by way of a temporary file
        content = _workbook(rows) if suffix == ".xlsx" else _text(rows, suffix)
    write_bytes(path, content, TABLE)


def _text(rows: Iterable[Sequence[Any]], suffix: str) -> bytes:
    def guarded(cell: object) -> object:
        is_text = isinstance(cell, str) and not isinstance(cell, Verbatim)
        return f"'{cell}" if is_text and CONVERTED.fullmatch(str(cell)) else cell

    text = io.StringIO()
    writer = csv.writer(text, delimiter="," if suffix == ".csv" else "\t")
    writer.writerows(map(guarded, row) for row in rows)
    # Without a byte-order mark, Excel takes anything beyond ASCII for the local code page.
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _workbook(rows: Iterator[Sequence[Any]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import WriteOnlyCell

    def cell_for(value: Any) -> object:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, _NOT_XML.sub("\ufffd", value))
        cell.data_type = "s"  # openpyxl would make a formula of `=a`
        return cell

    listed = list(islice(rows, _MOST_SHEET_ROWS + 1))
    longest = max((len(c) for row in listed for c in row if isinstance(c, str)), default=0)
    for size, most, what in (
        (len(listed), _MOST_SHEET_ROWS, "rows"),
        (len(listed[0]), _MOST_SHEET_COLUMNS, "columns"),
        (longest, _LONGEST_CELL, "characters in a cell"),
    ):
        if size > most:
            raise ElmanError(f"A sheet holds {most:,} {what}. Write this table as CSV.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    try:
        for row in listed:
            sheet.append([cell_for(value) for value in row])
        sheet.close()
    finally:
        # After a failure these would try again when they are collected, and print a traceback.
        for stream in filter(None, map(vars(sheet).get, ("_rows", "_writer"))):
            with suppress(OSError):
                stream.close()
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
