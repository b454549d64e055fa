"""How much each word counts in training."""

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._kinds.symbols.columns import frequency_columns
from elman._kinds.symbols.entries import Entries, Entry
from elman._tables.table import Table

_MEANINGS = {
    "row": "Each row counts once",
    "type": "Each distinct word counts once",
    "token": "Each word counts by its frequency",
    "log": "Each word counts by log(1 + its frequency)",
}


def weigh(
    reader: Entries, entries: list[Entry], forms: NDArray[np.int64], weight: str, wanted: object
) -> tuple[NDArray[np.float64], list[str]]:
    """A weight for each entry, and notes that say how it came about."""
    meaning = _MEANINGS[weight]
    table = reader.table
    columns = frequency_columns(table, reader.column) if table else []
    rows_of_form = np.bincount(forms)
    has_repeats = len(rows_of_form) < len(forms)
    if weight in ("row", "type"):
        if wanted is not None:
            raise ElmanError('`frequency=` works only with `weight="token"` or `weight="log"`.')
        weights = np.ones(len(forms)) if weight == "row" else _on_first_rows(forms, 1.0)
        if table and columns:
            advice = f'To use {table.labels(columns)}, give `weight="token"` or `weight="log"`.'
            return weights, [f"{meaning}. {advice}"]
        return weights, [f"{meaning}."] if has_repeats else []

    if wanted is not None:
        columns = [reader.require_table("`frequency=`").find(wanted)]
    if table and columns:
        counts = _counts(table, columns, reader, entries)
        source = table.label(columns[0])
    elif has_repeats:
        counts = np.ones(len(forms))
        source = "the rows that it has"
    else:
        raise ElmanError(
            f'`weight="{weight}"` needs frequencies, but {reader.origin} has no column of '
            "counts and repeats no word."
        )
    totals = np.bincount(forms, counts).astype(np.float64)
    weights = _on_first_rows(forms, totals if weight == "token" else np.log1p(totals))
    return weights, [f"{meaning}, from {source}, with a sum of {counts.sum():,.10g}."]


def _on_first_rows(
    forms: NDArray[np.int64], values: float | NDArray[np.float64]
) -> NDArray[np.float64]:
    weights = np.zeros(len(forms))
    weights[np.unique(forms, return_index=True)[1]] = values
    return weights


def _counts(
    table: Table, columns: list[int], reader: Entries, entries: list[Entry]
) -> NDArray[np.float64]:
    if len(columns) > 1:
        raise ElmanError(
            f"Cannot tell which column of {table.origin} holds the frequencies: "
            f"{table.labels(columns)}. Choose one with `frequency=`."
        )
    counts = table.numbers(columns[0], [(e.number, e.cells) for e in entries], "counts")
    if (wrong := np.flatnonzero(~(counts >= 0) | (counts > 1e18))).size:
        entry = entries[wrong[0]]
        raise ElmanError(
            f"{entry.place}, {table.label(columns[0])}: a frequency is a number from 0 to 1e18, "
            f"not `{entry.cells[columns[0]]}`."
        )
    if not counts.any():
        raise ElmanError(f"Every frequency in {table.origin} is 0, so no word would be trained on.")
    for row in np.flatnonzero(counts == 0):
        reader.changes.note("a frequency of 0, which counts for nothing,", entries[row].number)
    return counts
