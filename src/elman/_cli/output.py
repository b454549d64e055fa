"""A command's files and streams: results to standard output, and notes to standard error."""

import csv
import io
import json
import logging
import os
import sys
from collections.abc import Iterable, Mapping
from itertools import count, islice
from pathlib import Path
from typing import Any, TextIO

from click import get_current_context

import elman
from elman import ElmanError
from elman._cli.interrupts import INTERRUPTED as INTERRUPTED
from elman._common.errors import log
from elman._common.files import Snapshot, as_outputs, check_destination
from elman._common.sorts import Sort
from elman._common.spelling import spelled
from elman._tables.sources import read_source
from elman._tables.writing import Columns, or_none, rows_of, save_table

_ROWS_AT_A_TIME = 10_000  # in one write, even if the output is unbuffered


class Notes(logging.StreamHandler[TextIO]):
    """Prints each note once, with options spelled as flags. Like any log, it never raises."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def format(self, record: logging.LogRecord) -> str:
        return spelled(record.getMessage())

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self._shown:
            self._shown.add(text)
            self.stream = sys.stderr  # rich replaces it while a bar is shown
            super().emit(record)


def shows_progress() -> bool:
    return log.isEnabledFor(logging.INFO)


def source(name: str) -> os.PathLike[str]:
    """A file, a bundled lexicon or standard input, read now so that it can be used many times."""
    content, origin = read_source(name)
    return Snapshot(origin, content)


def open_model(path: str) -> Any:
    if (model := elman.load(path)).kind == "fits":
        raise ElmanError(
            f"{path} holds the fits of `elman fit`. Open it in Python, with `elman.load`."
        )
    return model


def check_output(output: Path | None, sort: Sort) -> None:
    """Raises if the output may not be written. From now on, the command cannot read it either."""
    if output:
        check_destination(output, sort)
        get_current_context().with_resource(as_outputs([output]))


def unfinished_name(output: Path) -> Path:
    """Where to keep the result of work that did not finish: never in place of a file."""
    others = (output.with_stem(f"{output.stem}.unfinished{n if n > 1 else ''}") for n in count(1))
    return next(p for p in others if not p.exists()) if output.exists() else output


def print_json(value: Mapping[str, Any]) -> None:
    print(json.dumps(_finite(value), ensure_ascii=False, default=str))


def put_table(
    parts: Iterable[Columns],
    path: Path | None = None,
    json_key: str | None = None,
    delimiter: str = "\t",
) -> None:
    """Writes a table to `path`, or prints it: delimited, or as JSON rows under `json_key`."""
    if path:
        parts = list(parts) if json_key else parts
        save_table(path, parts)
        log.info(f"Wrote {path}.")
    rows = rows_of(parts)
    if json_key:
        header = next(rows)
        print_json({json_key: [dict(zip(header, row, strict=True)) for row in rows]})
    while not path and (some := list(islice(rows, _ROWS_AT_A_TIME))):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(some)
        sys.stdout.write(text.getvalue())


def print_for_reading(rows: list[dict[str, Any]]) -> None:
    """Prints a summary for a terminal: rounded, a measure to a line, with its interval."""
    from rich.console import Console
    from rich.table import Table

    def shown(row: dict[str, Any], name: str) -> str:
        value, low = (or_none(row.get(key)) for key in (name, f"{name}_low"))
        if value is None:
            return ""
        if low is not None:
            return f"{value:#.3g} ({low:#.3g} to {row[f'{name}_high']:#.3g})"
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    console = Console(markup=False, emoji=False, highlight=False)
    for group in dict.fromkeys(row.get("group") for row in rows):
        part = [row for row in rows if row.get("group") == group]
        table = Table(box=None, show_header=False)
        for name in as_columns(part):
            cells = [shown(row, name) for row in part]
            if any(cells) and not name.endswith(("_low", "_high")):
                table.add_row(name, *cells)
        console.print(table, "")


def as_columns(rows: list[dict[str, Any]]) -> Columns:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _finite(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    return [_finite(item) for item in value] if isinstance(value, list) else or_none(value)
