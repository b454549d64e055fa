"""A table of trials as it was given, with its columns as numbers or as labels."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from elman._common.arrays import Integers, Reals
from elman._common.errors import ElmanError, suggestion
from elman._common.options import checked, refuse_idle
from elman._tables.numbers import any_number, column_of_numbers, is_coded, is_lost, lost_cell
from elman._tables.options import TableOptions
from elman._tables.table import Table, as_label

# In a column of labels, `none` or `-` may well be one.
_NO_LABEL = ("", "na", "<na>", "n/a", "#n/a", "nan", "null")
_TRUTHS = {"true": 1.0, "false": 0.0}


class Labels(NamedTuple):
    codes: Integers  # for each row, the number of its label, or -1
    values: list[Any]  # in the order in which they first appear


@dataclass(frozen=True)
class Sheet:
    frame: pd.DataFrame
    origin: str
    row_names: Sequence[Any]  # a file's line numbers, or a DataFrame's index
    unit: str
    reading: TableOptions
    changes: Sequence[str] = ()

    @staticmethod
    def of(data: object, given: Mapping[str, Any]) -> "Sheet":
        reading: TableOptions = checked(TableOptions, given)
        if isinstance(data, str | os.PathLike):
            sheet = _of_file(data, reading)
        elif isinstance(data, Mapping) or hasattr(data, "columns"):
            refuse_idle(TableOptions, reading, ("decimal", "na_values"), "a DataFrame")
            sheet = _of_frame(data, reading)
        else:
            raise ElmanError(f"The trials are a DataFrame or a path, not {type(data).__name__}.")
        if not len(sheet):
            raise ElmanError(f"No trials in {sheet.origin}. Give a table with a row for each.")
        return sheet

    def __len__(self) -> int:
        return len(self.frame)

    def only(self, is_kept: NDArray[np.bool_]) -> "Sheet":
        names = list(compress(self.row_names, is_kept))
        return replace(self, frame=self.frame[is_kept], row_names=names)

    def place(self, row: int, name: str) -> str:
        return f"{self.origin}, {self.unit} {self.row_names[row]}, column `{name}`"

    def find(self, name: object) -> str | None:
        """The heading that is this name, perhaps in another case."""
        for same in (str, str.casefold):
            found = [each for each in self.frame if same(as_label(each)) == same(as_label(name))]
            if len(found) > 1:
                raise ElmanError(f"{self.origin} has {len(found)} columns `{name}`. Rename one.")
            if found:
                return str(found[0])
        return None

    def require(self, name: object, purpose: str, remedy: str = "") -> str:
        if (found := self.find(name)) is None:
            hint = suggestion(str(name), map(str, self.frame))
            raise ElmanError(f"{self.origin} has no column `{name}`{purpose}. {hint}{remedy}")
        return found

    def numbers(self, name: str) -> Reals:
        """With NaN for what is missing. True and false are 1 and 0."""
        codes, distinct = self._distinct(name, use_na_sentinel=False)
        cells = pd.Series(distinct, dtype=object).where(pd.notna(distinct), "").tolist()
        cells = [
            _TRUTHS.get(str(c).strip().lower(), c) if type(c) is not float else c for c in cells
        ]
        decimal = self.reading["decimal"]
        values = column_of_numbers(
            cells,
            lambda number: self.place(int(np.argmax(codes == number)), name),
            str(self.reading["na_values"] or ""),
            "values",
            marks=decimal or ".,",
            preferred=None if any("," in cell for cell in cells if isinstance(cell, str)) else ".",
        )
        return np.asarray(values[codes])

    def labels(self, name: str) -> Labels:
        """Labels that differ only in their spaces, or as 1 and 1.0 do, are one."""
        codes, distinct = self._distinct(name)
        numbers: dict[Any, int] = {}
        merged = []
        for number, cell in enumerate(distinct.tolist()):
            if is_lost(cell):
                raise lost_cell(self.place(int(np.argmax(codes == number)), name), cell)
            label = plain_label(cell)
            is_absent = str(label).lower() in _NO_LABEL
            is_absent |= is_coded(label, str(self.reading["na_values"] or ""))
            merged.append(-1 if is_absent else numbers.setdefault(label, len(numbers)))
        return Labels(np.array([*merged, -1])[codes], list(numbers))

    def _distinct(self, name: str, use_na_sentinel: bool = True) -> tuple[Integers, Any]:
        try:
            return pd.factorize(self.frame[name], use_na_sentinel=use_na_sentinel)
        except TypeError:
            raise ElmanError(
                f"The column `{name}` of {self.origin} has several values in a cell. Give each a "
                f"column, as in `{name}_0` and `{name}_1`."
            ) from None


def plain_label(cell: object) -> Any:
    """A label as a truth value, a number or else a string, which a file can store."""
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell if isinstance(cell, int | float) else as_label(cell)


def in_order(labels: Sequence[Any]) -> list[Any]:
    """By value if all are numbers, so that 10 comes after 9. Otherwise as text."""
    values = [float(each) if isinstance(each, bool) else any_number(each) for each in labels]
    if any(value is None for value in values):
        return sorted(labels, key=str)
    return [labels[place] for place in np.argsort(np.array(values, float), kind="stable")]


def _of_file(path: str | os.PathLike[str], reading: TableOptions) -> Sheet:
    if reading["header"] is False:
        raise ElmanError("A table of trials needs headings, since inputs are found by name.")
    table = Table(path, {**reading, "header": True}, has_comments=True)
    refuse_idle(TableOptions, reading, table.options, table.origin)
    rows = list(table)
    columns = [
        pd.Series(table.passed_on(n, [cells[n] for _, cells in rows], True), name=table.name(n))
        for n in table.used
    ]
    frame = pd.concat(columns, axis=1) if columns else pd.DataFrame()
    changes = [table.form, *table.changes.phrases()]
    return Sheet(frame, table.origin, [n for n, _ in rows], table.unit, reading, changes)


def _of_frame(data: Any, reading: TableOptions) -> Sheet:
    try:
        frame = pd.DataFrame(data).rename(columns=str)
    except ValueError as error:
        raise ElmanError(f"The trials do not make a table: {error}.") from None
    names = frame.index.to_flat_index()
    if levels := [name for name in frame.index.names if name and name not in frame]:
        frame = frame.reset_index(levels)
    return Sheet(frame, "the DataFrame", names, "row", reading)  # type: ignore[arg-type]
