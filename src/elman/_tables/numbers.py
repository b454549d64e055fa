"""Numbers as people write them: 12.5 or 12,5, and 1,234.5 or 1.234,5 or 1 234,5."""

import math
import re
from collections.abc import Callable, Sequence
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError

UNCALCULATED = "#UNCALCULATED!"  # stands for a formula that was saved without its result
_SPREADSHEET_ERRORS = {"#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NULL!", UNCALCULATED}
_CURRENCY = re.compile(r"^([-+]?)[$€£¥₹] ?| ?[$€£¥₹]$")
_NINES = re.compile(r"-?9{2,}(\.9*)?0?")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "."}
_FORMS = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{mark}]\d*)?"
        rf"|[{mark}]\d+)([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_PLAIN = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d\d?)?", re.ASCII)
_GROUPED = re.compile(r"-?\d+\.\d{3}")


def is_missing(cell: object) -> bool:
    return str(cell).strip().lower() in _MISSING


def is_lost(cell: object) -> bool:
    """Whether a spreadsheet has put an error in the cell's place."""
    return cell in _SPREADSHEET_ERRORS


def lost_cell(place: str, cell: object) -> ElmanError:
    if cell == UNCALCULATED:
        return ElmanError(
            f"{place} has a formula that was never calculated. Open the workbook in a spreadsheet "
            "and save it."
        )
    return ElmanError(
        f"{place} has the spreadsheet's error {cell}. Type the cell again, with `'` before "
        "anything such as `-ing` that looks like a formula."
    )


def likely_code(values: NDArray[np.float64]) -> str | None:
    """A number such as -99.99 that lies far from all others, and so may stand for a missing one."""
    known = np.unique(values[~np.isnan(values)])
    for end, rest in ((known[0], known[1:]), (known[-1], known[:-1])) if len(known) > 2 else ():
        if _NINES.fullmatch(text := f"{end:.12g}") and np.abs(rest - end).min() > np.ptp(rest):
            return text
    return None


def as_number(cell: object, mark: str) -> float | None:
    """The value of a cell if `mark` is the decimal mark. NaN if it is missing."""
    if isinstance(cell, Real) and not isinstance(cell, bool):
        return float(cell)
    text = " ".join(str(cell).split()).replace("−", "-")
    if not _FORMS[mark].fullmatch(text := _CURRENCY.sub(r"\1", text)):
        return math.nan if is_missing(text) else None
    return float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))


def plain_number(text: str, mark: str) -> float | str | None:
    """Text as a number. `007` stays text, as does a number too long for a spreadsheet to keep."""
    if is_missing(text):
        return None
    plain = text.strip().replace(mark, ".")
    if not _PLAIN.fullmatch(plain) or (mark == "," and _GROUPED.fullmatch(text.strip())):
        return text
    return int(plain) if plain.lstrip("-").isdecimal() else float(plain)


def column_of_numbers(
    cells: Sequence[object], place: Callable[[int], str], marks: str, preferred: str | None
) -> NDArray[np.float64]:
    """The cells as numbers, NaN where missing. One decimal mark of `marks` must suit them all."""
    readings = {mark: [as_number(cell, mark) for cell in cells] for mark in marks}
    whole = {m: np.array(values, float) for m, values in readings.items() if None not in values}
    if not whole:
        row = max(values.index(None) for values in readings.values())
        if is_lost(cells[row]):
            raise lost_cell(place(row), cells[row])
        cell = str(cells[row]).strip()[:40]
        cause = f'is not a number. Correct it or, if it means missing, give `na_values="{cell}"`'
        if any(as_number(cell, mark) is not None for mark in ".,"):
            cause = "does not have the column's decimal mark. Correct or empty it"
        raise ElmanError(f"{place(row)}: `{cell}` {cause}.")
    first, *others = [whole[preferred]] if preferred in whole else whole.values()
    if others and (differing := np.flatnonzero((first != others[0]) & ~np.isnan(first))).size:
        row = int(differing[0])
        raise ElmanError(
            f"{place(row)}: `{cells[row]}` may be {first[row]:g} or {others[0][row]:g}. "
            'Name the decimal mark, with `decimal="."` or `decimal=","`'
        )
    if (endless := np.flatnonzero(np.isinf(first))).size:
        raise ElmanError(f"{place(int(endless[0]))}: `{cells[endless[0]]!s:.40}` is too large.")
    return first
