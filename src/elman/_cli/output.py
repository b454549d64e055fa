"""Results to standard output, unrounded; notes to standard error."""

import csv
import io
import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def note(text: str) -> None:
    print(text, file=sys.stderr)


def print_json(value: Mapping[str, Any]) -> None:
    print(json.dumps({key: _or_none(item) for key, item in value.items()}, ensure_ascii=False))


def print_table(parts: Iterable[Mapping[str, Sequence[Any]]], json_key: str | None = None) -> None:
    """Tab-separated with a header or, with a key, a list of rows in one JSON object."""
    records: list[dict[str, Any]] = []
    for number, columns in enumerate(parts):
        rows = zip(*(map(_or_none, column) for column in columns.values()), strict=True)
        if json_key:
            records += (dict(zip(columns, row, strict=True)) for row in rows)
            continue
        text = io.StringIO()  # one write for each part, even if the output is unbuffered
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
            rows if number else [columns, *rows]
        )
        sys.stdout.write(text.getvalue())
    if json_key:
        print_json({json_key: records})


def _or_none(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value
