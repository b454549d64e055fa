"""A table of phonological features, as a vector for each phone."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError, warn
from elman._common.options import checked
from elman._kinds.symbols.entries import Entries
from elman._kinds.symbols.inventory import describe
from elman._kinds.symbols.options import MAX_SYMBOLS, ReadingOptions
from elman._kinds.symbols.transcription import BOUNDARY
from elman._tables.grid import Row, is_tabular
from elman._tables.numbers import is_missing
from elman._tables.segments import look_alike
from elman._tables.table import Table, as_label

_MINUS_SIGNS = str.maketrans("−–—", "---")


@dataclass(frozen=True)
class Features:
    symbols: tuple[str, ...]  # the boundary, then every phone of the table
    names: tuple[str, ...]  # of the vectors' elements, such as `+nasal`
    vectors: NDArray[np.float32]  # [symbol, name]
    note: str

    def of_phones(self, phones: Sequence[str]) -> "Features":
        """The table with only these rows, and the boundary's."""
        rows = [0, *(row for row, symbol in enumerate(self.symbols) if symbol in phones)]
        symbols = tuple(self.symbols[row] for row in rows)
        return replace(self, symbols=symbols, vectors=self.vectors[rows])


def read_features(
    source: object,
    needed: Sequence[str],
    boundary: str,
    given: Mapping[str, Any],
    unheard: Collection[str] = (),
) -> Features:
    """A feature table. Its phones are the column that has the most of the `needed` ones."""
    if not is_tabular(source):
        raise ElmanError(f"`features=` is a path or a DataFrame, not {type(source).__name__}.")
    reading = checked(ReadingOptions, {**given, "header": True, "boundary": boundary})
    table = Table(source, reading, has_comments=boundary == BOUNDARY)
    rows = list(table)
    wanted = {*needed, *unheard}
    if rows and (last := str(rows[-1][1][0]).strip()).casefold() == "total" and last not in wanted:
        table.changes.note("left out a total", rows.pop()[0])
    texts = {n: [str(cells[n]) for _, cells in rows] for n in table.used}
    columns = {
        n: [entry.text for entry in Entries(texts[n], reading, table.origin, "phone")]
        for n in table.used
    }
    naming = max(columns, key=lambda n: len(wanted & set(columns[n])), default=0)
    phones = columns.get(naming, [])
    if missing := sorted(wanted - set(phones)):
        is_turned = len(wanted & set(table.headings)) > len(wanted) - len(missing)
        raise ElmanError(
            f"{table.origin} has no row for {len(missing):,} of the model's symbols: "
            f"{', '.join(map(describe, missing[:10]))}. "
            + ("Turn it, so that each phone has a row." if is_turned else _remedy(missing, phones))
        )
    by_phone = _by_phone(table, phones, rows, naming)
    kept = list(by_phone.values())
    elements: dict[str, NDArray[np.float64]] = {}
    labels = [n for n in table.used if n != naming and _is_label(table, n, kept)]
    for column in (n for n in table.used if n not in (naming, *labels)):
        elements |= _elements(table, column, kept)
    # What every phone has, or what repeats another element, tells a network nothing.
    distinct = {tuple(v): name for name, v in reversed(elements.items()) if np.ptp(v)}
    names = [name for name in elements if name in set(distinct.values())]
    if not names:
        raise ElmanError(f"{table.origin} has no feature that tells two phones apart.")

    vectors = np.zeros((1 + len(kept), 2 + len(names)), np.float32)
    vectors[0, 0] = 1
    vectors[1:, 1] = 1
    vectors[1:, 2:] = np.column_stack([elements[name] for name in names])
    _warn_of_twins(list(by_phone), vectors[1:], wanted)
    phrases = [
        f"Read {len(kept):,} phones from {table.origin}, {table.label(naming)}",
        f"{len(kept) - len(set(needed)):,} of them are not in the lexicon",
        f"{len(names):,} feature values tell them apart",
        *([f"took {table.labels(labels)} for a label"] if labels else []),
        *table.changes.phrases(),
    ]
    return Features(
        (boundary, *by_phone), (boundary, "phone", *names), vectors, "; ".join(phrases) + "."
    )


def _remedy(missing: list[str], phones: list[str]) -> str:
    if not (alike := {s: other for s in missing if (other := look_alike(s, phones))}):
        return "Add a row for each."
    pairs = " ".join(f"{symbol}={other}" for symbol, other in alike.items())
    return f'It has {", ".join(map(describe, alike.values()))}: give `replace="{pairs}"`.'


def _by_phone(table: Table, phones: list[str], rows: list[Row], naming: int) -> dict[str, Row]:
    """Each phone's row, in the inventory's order. A row for the boundary is left out."""
    found: dict[str, Row] = {}
    for phone, row in zip(phones, rows, strict=True):
        if " " in phone:
            raise ElmanError(f"{table.place(row[0])}: the phone `{phone[:40]}` has a space in it.")
        first = found.setdefault(phone, row) if phone else row
        if any(
            a != b for n, (a, b) in enumerate(zip(first[1], row[1], strict=True)) if n != naming
        ):
            raise ElmanError(
                f"{table.place(row[0])} gives `{phone}` other features than {table.unit} "
                f"{first[0]}. Keep one."
            )
    if len(found) > MAX_SYMBOLS:
        raise ElmanError(f"{table.origin} has {len(found):,} phones; the limit is {MAX_SYMBOLS:,}.")
    return dict(sorted(found.items()))


def _is_label(table: Table, column: int, rows: list[Row]) -> bool:
    """Whether each phone has a value of its own here, as a spelling or an example would."""
    values = {_folded(as_label(cells[column])) for _, cells in rows}
    mostly_distinct = len(values) > max(3, 0.8 * len(rows))
    return mostly_distinct and table.kinds[column] != "number"


def _elements(table: Table, column: int, rows: list[Row]) -> dict[str, NDArray[np.float64]]:
    """A column of numbers, scaled to ±1; otherwise one element for each value, as 0 or 1."""
    name = table.headings[column] or str(column + 1)
    cells = [as_label(cells[column]).translate(_MINUS_SIGNS) for _, cells in rows]
    if table.kinds[column] in ("number", "index") and not {"+", "-"} & set(cells):
        values = np.nan_to_num(table.numbers(column, rows))
        return {name: values / (np.abs(values).max() or 1)}
    # A contour such as `+,-` has both values. `0` is unspecified, and has none.
    spellings: dict[str, str] = {}
    parts = ([part.strip() for part in cell.split(",")] for cell in cells)
    held = [{spellings.setdefault(_folded(v), v) for v in each} - {"0"} for each in parts]
    return {
        value + name if value in "+-" else f"{name}={value}": np.array(
            [value in h for h in held], float
        )
        for value in sorted(set[str]().union(*held))
        if value == "-" or not is_missing(value)
    }


def _folded(value: str) -> str:
    """Alike for `Labial.` and `labial`. In a short code, such as H or h, case may matter."""
    return normalize("NFKC", value).casefold().rstrip(".") if len(value) > 2 else value


def _warn_of_twins(phones: list[str], vectors: NDArray[np.float32], used: set[str]) -> None:
    alike = defaultdict(list)
    for phone, vector in zip(phones, vectors, strict=True):
        alike[vector.tobytes()].append(phone)
    if twins := [" = ".join(g) for g in alike.values() if len(g) > 1 and used.intersection(g)]:
        warn(f"The features cannot tell some phones apart: {'; '.join(twins[:10])}.")
