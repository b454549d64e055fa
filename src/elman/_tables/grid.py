"""Any source of rows (a text file, a workbook, a DataFrame) as numbered rows of cells."""

import csv
import gzip
import io
import os
import re
import sys
import warnings
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeAlias

from elman._common.errors import ElmanError, suggestion
from elman._common.files import Snapshot, decode, read_bytes
from elman._tables.options import DELIMITERS, TableOptions

# A cell of a text file is a string. Elsewhere it keeps its type, and an empty one is "".
Row: TypeAlias = tuple[int, Sequence[Any]]

SAMPLE_ROWS = 200  # every choice is made on these, so that a file of any length can stream

LEXICONS = ("english",)

_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_OF_WORKBOOKS = ("sheet", "header", "decimal")
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PHONE = r"(?:(?:A[AEHOWY]|E[HRY]|I[HY]|O[WY]|U[HW])[012]?|[CDHJSTZ]H|NG|[BDFGKLMNPRSTVWYZ])"
_DICTIONARY = re.compile(rf"(?!{_PHONE} \S|# )\S+( +{_PHONE})+( +# .*)?")
# Spaces may divide columns as well as symbols: `pata 12`, `12 p a t a`, `pata p a t a`.
_COUNT_LAST = re.compile(r"[^\d\s].* \d[\d.,]*")
_COUNT_FIRST = re.compile(r"\d[\d.,]* +[^\d\s].*")
_SPELLING_FIRST = re.compile(r"\w{4,} +\S{1,3}( \S{1,3})+")


@dataclass(frozen=True)
class Grid:
    origin: str
    unit: str  # what its rows are called
    rows: Iterator[Row]
    form: str = ""  # how it was split, for the summary
    delimiter: str | None = None
    has_header: bool | None = None  # where the source itself says so
    options: tuple[str, ...] = ("encoding", "delimiter", "header", "decimal")  # that bear on it


def is_tabular(source: object) -> bool:
    return isinstance(source, str | os.PathLike | Mapping) or hasattr(source, "columns")


def is_comment(cell: object) -> bool:
    """Whether a cell starts with `#`. With `#` at both edges, it is a word and its boundaries."""
    return isinstance(cell, str) and cell.lstrip()[:1] == "#" and cell.rstrip()[-1] != "#"


def open_grid(source: Any, reading: TableOptions) -> Grid:
    if isinstance(source, Mapping):
        rows = enumerate([("word", "frequency"), *source.items()])
        return Grid("the dict", "item", rows, has_header=True, options=("decimal",))
    if not isinstance(source, str | os.PathLike):
        return _of_frame(source)
    content, origin = read_source(source)
    if content.startswith((_ZIP, _OLD_EXCEL)):
        return _of_workbook(content, origin, reading["sheet"])
    return _of_text(decode(content, origin, reading["encoding"]), origin, reading["delimiter"])


def read_source(source: str | os.PathLike[str]) -> tuple[bytes, str]:
    """A source's content and name. A string may name a bundled lexicon, or be "-"."""
    if isinstance(source, Snapshot):
        return source.content, source.name
    if os.fspath(source) == "-":
        return sys.stdin.buffer.read(), "standard input"
    origin = os.fspath(source)
    return bundled(origin) if source in LEXICONS else read_bytes(Path(source)), origin


def bundled(name: str) -> bytes:
    return gzip.decompress((Path(__file__).parents[1] / "lexicons" / f"{name}.txt.gz").read_bytes())


def _of_frame(frame: Any) -> Grid:
    import pandas as pd

    frame = pd.DataFrame(frame)
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    cells = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    rows = enumerate([list(map(str, frame.columns)), *cells])
    return Grid("the DataFrame", "row", rows, has_header=True, options=("decimal",))


def _of_workbook(content: bytes, origin: str, wanted: str | None) -> Grid:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            for sheet in book.worksheets:
                if sheet.title == wanted or (wanted is None and sheet.sheet_state == "visible"):
                    sheet.reset_dimensions()  # some programs record wrong ones
                    rows = [
                        (number, ["" if cell is None else cell for cell in cells])
                        for number, cells in enumerate(sheet.values, 1)
                        if any(cell is not None for cell in cells)
                    ]
                    if rows or wanted:
                        form = f"sheet `{sheet.title}` of {len(book.worksheets)}"
                        return Grid(origin, "row", iter(rows), form, options=_OF_WORKBOOKS)
    except Exception as error:  # a damaged archive can raise nearly anything
        raise ElmanError(
            f"{origin} is not an xlsx workbook that can be read ({error}). Save it as xlsx or CSV."
        ) from None
    if wanted is not None:
        raise ElmanError(f"{origin} has no sheet `{wanted}`. {suggestion(wanted, book.sheetnames)}")
    return Grid(origin, "row", iter([]))


def _of_text(text: str, origin: str, delimiter: str | None) -> Grid:
    lines = (line for _, line in _lines(text) if line.strip() and not line.startswith(";;;"))
    sample = list(islice(lines, SAMPLE_ROWS))
    if delimiter is None:
        delimiter = max("\t;,", key=lambda candidate: _evenness(sample, candidate))
        is_one_column = 2 * _evenness(sample, delimiter)[0] <= len(sample)
        if is_one_column and _mostly(_DICTIONARY, sample):
            return Grid(origin, "line", _at_a_space(text, _DICTIONARY), "CMUdict's format", " ")
        if is_one_column and (pattern := _spaced_columns(sample)):
            number, line = next(each for each in _lines(text) if _mostly(pattern, [each[1]]))
            raise ElmanError(
                f"{origin}, line {number}: `{line.strip()[:60]}` may be one word or two columns, "
                'as may most lines. Give `delimiter="space"` for columns, or `delimiter="none"`.'
            )
    rows = (
        _at_a_space(text, _spaced_columns(sample)) if delimiter == " " else _split(text, delimiter)
    )
    name = next((name for name in DELIMITERS if DELIMITERS[name] == delimiter), f"`{delimiter}`")
    return Grid(origin, "line", rows, f"{name}-separated", delimiter)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    return enumerate(map(itemgetter(1), _LINE.finditer(text)), 1)


def _evenness(sample: list[str], delimiter: str) -> tuple[int, int]:
    """How many rows the delimiter splits, and how many of them alike."""
    rows = (cells for _, cells in _split("\n".join(sample), delimiter))
    widths = Counter(len(cells) for cells in rows if len(cells) > 1 and not is_comment(cells[0]))
    return widths.total(), max(widths.values(), default=0)


def _split(text: str, delimiter: str) -> Iterator[Row]:
    """A text's rows. Quotation marks group cells if they can throughout, or else are symbols."""
    if not delimiter:
        return ((number, [line]) for number, line in _lines(text))
    if '"' in text:
        try:
            deque(_quoted(text, delimiter), maxlen=0)
            return _quoted(text, delimiter)
        except csv.Error:
            pass
    return ((number, line.split(delimiter)) for number, line in _lines(text))


def _quoted(text: str, delimiter: str) -> Iterator[Row]:
    lines = (line.rstrip(" ") + "\n" for _, line in _lines(text))
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    return ((reader.line_num, cells or [""]) for cells in reader)


def _mostly(pattern: re.Pattern[str], sample: list[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(line.strip())) for line in sample) > len(sample)


def _spaced_columns(sample: list[str]) -> re.Pattern[str] | None:
    patterns = (_COUNT_LAST, _COUNT_FIRST, _SPELLING_FIRST)
    return next((pattern for pattern in patterns if _mostly(pattern, sample)), None)


def _at_a_space(text: str, pattern: re.Pattern[str] | None) -> Iterator[Row]:
    """Two columns, parted at the first space unless the counts come last."""
    split = str.rsplit if pattern is _COUNT_LAST else str.split
    for number, line in _lines(text):
        if line.startswith((";;;", "# ")):
            yield number, ["# a comment"]
        else:  # CMUdict has remarks after `#`, and spellings that start with it
            yield number, split(line.removeprefix("#").partition(" # ")[0], maxsplit=1) or [""]
