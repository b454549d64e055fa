"""The cells of an xlsx workbook."""

import io
import zipfile
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from elman._common.errors import ElmanError, suggestion, without_warnings
from elman._tables.numbers import UNCALCULATED

_MOST_BYTES, _MOST_CELLS = 250_000_000, 10_000_000  # unpacked; up to each row's last value


def read_sheet(content: bytes, origin: str, wanted: str | None) -> tuple[dict[int, list[Any]], str]:
    """The rows that hold anything, by number, and words for which sheet they are of."""
    try:
        with without_warnings("openpyxl"):  # about styles, which are not read
            if (
                sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).filelist)
                > _MOST_BYTES
            ):
                raise _too_large(origin, f"{_MOST_BYTES:,} bytes when unpacked")
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
            for sheet in book.worksheets:
                is_wanted = (
                    sheet.sheet_state == "visible" if wanted is None else sheet.title == wanted
                )
                if is_wanted and ((rows := _rows(sheet, origin)) or wanted):
                    _put_results(rows, content, sheet.title)
                    return rows, f"sheet `{sheet.title}` of {len(book.worksheets)}"
    except (ElmanError, MemoryError):
        raise
    except Exception as error:  # a damaged archive can raise nearly anything
        raise ElmanError(
            f"{origin} is not an xlsx workbook that can be read ({error}). Save it as xlsx or CSV."
        ) from None
    if wanted is not None:
        raise ElmanError(f"{origin} has no sheet `{wanted}`. {suggestion(wanted, book.sheetnames)}")
    return {}, ""


def _rows(sheet: Any, origin: str) -> dict[int, list[Any]]:
    sheet.reset_dimensions()  # some programs record wrong ones
    rows, total = {}, 0
    for number, cells in enumerate(sheet.values, 1):
        # An empty cell that has a style may stretch a row to 16,384 columns.
        filled = (place for place, cell in enumerate(cells, 1) if cell is not None)
        width = max((next(filled) for _ in range(len(cells) - cells.count(None))), default=0)
        if (total := total + width) > _MOST_CELLS:
            raise _too_large(origin, f"{_MOST_CELLS:,} cells")
        if width:
            rows[number] = list(map(_plain, cells[:width]))
    return rows


def _put_results(rows: dict[int, list[Any]], content: bytes, title: str) -> None:
    """Puts in place of each formula the result that was saved with it."""
    formulas = {
        number: places
        for number, cells in rows.items()
        if (places := [n for n, cell in enumerate(cells) if _may_be_a_formula(cell)])
    }
    if not formulas:
        return
    sheet: Any = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)[title]
    sheet.reset_dimensions()
    for number, cells in enumerate(sheet.iter_rows(max_col=max(map(len, rows.values()))), 1):
        for place in formulas.get(number, ()):
            is_unknown = cells[place].value is None and cells[place].data_type == "n"
            rows[number][place] = UNCALCULATED if is_unknown else _plain(cells[place].value)


def _may_be_a_formula(cell: object) -> bool:
    return cell.startswith("=") if isinstance(cell, str) else hasattr(cell, "ref")


def _plain(cell: object) -> object:
    return unescape(cell) if isinstance(cell, str) else "" if cell is None else cell


def _too_large(origin: str, limit: str) -> ElmanError:
    return ElmanError(f"{origin} is past a workbook's limit of {limit}. Save the sheet as CSV.")
