"""Results to standard output, unrounded; notes to standard error."""

import csv
import io
import json
import logging
import sys
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from elman._common.errors import log
from elman._common.spelling import spelled
from elman._tables.writing import Columns, or_none, rows_of, save_table

_ROWS_AT_A_TIME = 10_000  # in one write, even if the output is unbuffered


class Notes(logging.Handler):
    """Prints each note once, with options spelled as flags."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self._shown:
            self._shown.add(text)
            print(spelled(text), file=sys.stderr)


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


def as_columns(rows: list[dict[str, Any]]) -> Columns:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _finite(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    return [_finite(item) for item in value] if isinstance(value, list) else or_none(value)
