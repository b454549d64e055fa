"""Numbers as people write them: 12.5 or 12,5, and 1,234.5 or 1.234,5 or 1 234,5."""

import math
import re
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np

from elman._common.arrays import Reals
from elman._common.errors import ElmanError
from elman._common.missing import likely_codes

Quantity: TypeAlias = Literal["counts", "ratings", "values"]

UNCALCULATED = "#UNCALCULATED!"  # stands for a formula that was saved without its result
_SPREADSHEET_ERRORS = {"#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NULL!", UNCALCULATED}
_CURRENCY = re.compile(r"^([-+]?)[$€£¥₹] ?| ?[$€£¥₹]$")
_MISSING = {"", "na", "<na>", "n/a", "#n/a", "nan", "null", "none", "-", "--", "?", ".", "..", ":"}
_FORMS = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{mark}]\d*)?"
        rf"|[{mark}]\d+)([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
# What a spreadsheet keeps of a number: no zeros in front, and 15 digits.
PLAIN = re.compile(r"-?(0|[1-9]\d{0,14})([.,]\d+)?([eE][-+]?\d\d?)?", re.ASCII)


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


def as_number(cell: object, mark: str) -> float | None:
    """The value of a cell if `mark` is the decimal mark. NaN if it is missing."""
    if isinstance(cell, Real) and not isinstance(cell, bool):
        return float(cell)
    text = " ".join(str(cell).split()).replace("−", "-")
    if not _FORMS[mark].fullmatch(text := _CURRENCY.sub(r"\1", text)):
        return math.nan if is_missing(text) else None
    return float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))


def any_number(cell: object) -> float | None:
    """The value of a cell by either decimal mark, which is enough to judge a column's shape."""
    return as_number(cell, ",") if (value := as_number(cell, ".")) is None else value


def is_steady(values: Reals) -> bool:
    """Whether three or more numbers count up or down, apart from rounding or a few gaps."""
    if len(values) < 3 or not (step := np.median(steps := np.diff(values))):
        return False
    if np.abs(values - np.linspace(values[0], values[-1], len(values))).max() < abs(step) / 10:
        return True
    share = 0.5 if _are_in_our_era(values) else 1 if (values % 1).any() else 0.8
    return bool(np.isclose(steps, step).mean() > share)


def are_years(values: Reals) -> bool:
    return is_steady(np.unique(values)) and _are_in_our_era(values)


def _are_in_our_era(values: Reals) -> bool:
    return bool(values.min() >= 1500 and values.max() <= 2200)


def is_coded(cell: object, codes: str) -> bool:
    """Whether a cell is one of `codes`, or a phrase of several of them, such as `no data`."""
    return bool(codes) and f" {' '.join(str(cell).split())} " in f" {codes} "


def column_of_numbers(
    cells: Sequence[object],
    place: Callable[[int], str],
    codes: str,
    quantity: Quantity,
    marks: str = ".",
    preferred: str | None = None,
) -> Reals:
    """The cells as numbers, with NaN for those that are missing or are among `codes`."""
    cells = ["" if is_coded(cell, codes) else cell for cell in cells]
    values = _by_one_mark(cells, place, codes, marks, preferred)
    values[np.isin(values, np.array(list(map(any_number, codes.split())), float))] = np.nan
    is_checked = quantity != "counts" and not is_coded("none", codes)
    if is_checked and (found := " ".join(likely_codes(values, quantity == "ratings"))):
        row = int(np.isclose(values, float(found.split()[0])).argmax())
        raise ElmanError(
            f"{place(row)}: {found.replace(' ', ' or ')} lies far from the other values. If it "
            f"means missing, give {_also(codes, found)}. If not, give {_also(codes, 'none')}."
        )
    return values


def _also(codes: str, more: str) -> str:
    return f'`na_values="{" ".join(filter(None, (codes, more)))}"`'


def _by_one_mark(
    cells: Sequence[object],
    place: Callable[[int], str],
    codes: str,
    marks: str,
    preferred: str | None,
) -> Reals:
    """One decimal mark of `marks` must suit all the cells."""
    readings = {mark: [as_number(cell, mark) for cell in cells] for mark in marks}
    whole = {m: np.array(values, float) for m, values in readings.items() if None not in values}
    if not whole:
        row = max(values.index(None) for values in readings.values())
        if is_lost(cells[row]):
            raise lost_cell(place(row), cells[row])
        cell = " ".join(str(cells[row]).split())
        cause = "is not a number. Correct it"
        if any_number(cell) is not None:
            cause = "does not have the column's decimal mark. Correct or empty it"
        elif not re.search(r"\d", cell) and len(cell) <= 40:  # `<0.5` is not missing
            cause += f" or, if it means missing, give {_also(codes, cell)}"
        raise ElmanError(f"{place(row)}: `{cell[:40]}` {cause}.")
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
