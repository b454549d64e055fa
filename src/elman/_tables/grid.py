"""Any source of rows (a text file, a workbook, a DataFrame) as numbered rows of cells."""

import codecs
import csv
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from elman._common.errors import ElmanError
from elman._common.files import decode
from elman._tables.changes import Changes
from elman._tables.numbers import any_number, is_lost, is_steady
from elman._tables.options import DELIMITERS, TableOptions
from elman._tables.sources import read_source
from elman._tables.writing import unguarded

# A cell of a text file is a string. Elsewhere it keeps its type, and an empty one is "".
Row: TypeAlias = tuple[int, Sequence[Any]]

SAMPLE_ROWS = 200  # every choice is made on these, so that a file of any length can stream

_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_FENCED = re.compile(r"```\w*(\r?\n.*)```\s*", re.DOTALL)
_OF_ANY = ("decimal", "na_values", "where")
_OF_FILES = (*_OF_ANY, "header", "skip", "footer")
_OF_WORKBOOKS = (*_OF_FILES, "sheet")
_OF_TEXT = (*_OF_FILES, "encoding", "delimiter", "quoting")
_ZIP = b"PK\x03\x04"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_PHONE = r"(?:(?:A[AEHOWY]|E[HRY]|I[HY]|O[WY]|U[HW])[012]?|[CDHJSTZ]H|NG|[BDFGKLMNPRSTVWYZ])"
_DICTIONARY = re.compile(rf"(?!{_PHONE} \S|# )\S+( +{_PHONE})+( +# .*)?")
# Spaces may divide columns as well as symbols: `pata 12`, `12 p a t a`, `pata p a t a`.
_COUNT_LAST = re.compile(r"[^\d\s].* \d[\d.,]*")
_COUNT_FIRST = re.compile(r"\d[\d.,]* +[^\d\s].*")
_SPELLING_FIRST = re.compile(r"\w{4,} +\S{1,3}( \S{1,3})+")
_BACKSLASHES = re.compile(r"\d+(\\[^\\]*){2,}|([^\\]*\\){5,}[^\\]*")  # as in CELEX
_BAR_AND_NUMBER = re.compile(r"([^|]*\|)+ ?\d[\d.,]*|\d+\|.*")
_QUOTED = re.compile(r'(?=.*")(("[^" ][^"]*"|[^\s",;]+)( |$)){2,}')  # as R's write.table has
_NUMBERS = re.compile(r"[-+.\d]\S*( +\S+)+")


@dataclass(frozen=True)
class Grid:
    origin: str
    unit: str  # what its rows are called
    rows: Iterator[Row]
    changes: Changes
    form: str = ""  # how it was split, for the summary
    delimiter: str | None = None
    has_header: bool | None = None  # where the source itself says so
    options: tuple[str, ...] = _OF_TEXT  # that bear on it


def is_tabular(source: object) -> bool:
    return isinstance(source, str | os.PathLike | Mapping) or hasattr(source, "columns")


def is_comment(cell: object) -> bool:
    """Whether a cell starts with `#`. With `#` at both edges, it is a word and its boundaries."""
    text = cell.strip() if isinstance(cell, str) and not is_lost(cell) else ""
    return text[:1] == "#" and text[-1] != "#"


def open_grid(source: Any, reading: TableOptions, of_numbers: bool) -> Grid:
    """`of_numbers` says that the cells are not words, so that any space may divide columns."""
    if isinstance(source, Mapping):
        rows = enumerate([("word", "frequency"), *source.items()])
        return _with_header("the dict", "item", rows)
    if not isinstance(source, str | os.PathLike):
        return _of_frame(source)
    content, origin = read_source(source)
    if content.startswith((_ZIP, _OLD_EXCEL)):
        from elman._tables.workbook import read_sheet

        cells, form = read_sheet(content, origin, reading["sheet"])
        changes = Changes(origin, "row")
        return Grid(origin, "row", iter(cells.items()), changes, form, options=_OF_WORKBOOKS)
    grid = _of_text(decode(content, origin, reading["encoding"]), origin, reading, of_numbers)
    if re.match(codecs.BOM_UTF8 + rb"[^\n]*\r\n", content) and b"'" in content:  # as elman writes
        return replace(grid, rows=((n, list(map(unguarded, cells))) for n, cells in grid.rows))
    return grid


def _of_frame(frame: Any) -> Grid:
    import pandas as pd

    frame = pd.DataFrame(frame)
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    cells = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    return _with_header("the DataFrame", "row", enumerate([list(map(str, frame.columns)), *cells]))


def _with_header(origin: str, unit: str, rows: Iterator[Row]) -> Grid:
    return Grid(origin, unit, rows, Changes(origin, unit), has_header=True, options=_OF_ANY)


def _of_text(text: str, origin: str, reading: TableOptions, of_numbers: bool) -> Grid:
    lines = (line for _, line in _lines(text) if line.strip() and not line.startswith(";;;"))
    sample = list(islice(lines, SAMPLE_ROWS))
    pattern = _spaced_columns(sample)
    quoting = reading["quoting"] is not False
    is_quoted = quoting and _mostly(_QUOTED, sample)
    form = ""
    if (delimiter := reading["delimiter"]) is None and is_quoted:
        delimiter = " "
    elif delimiter is None:
        evenness = {mark: _evenness(sample, mark, quoting) for mark in "\t;,"}
        delimiter = max(evenness, key=evenness.__getitem__)
        if of_numbers and delimiter == "," and _has_decimal_commas(sample, origin, reading):
            delimiter = ""
        elif 2 * evenness[delimiter][0] <= len(sample):  # one column, by those marks
            if of_numbers:
                delimiter = " " if _are_aligned(sample) else delimiter
            elif _mostly(_DICTIONARY, sample):
                delimiter = " "
                pattern = _DICTIONARY
                form = "CMUdict's format"
            else:
                _refuse_other_columns(text, origin, sample)
    if delimiter == " " and not is_quoted:
        rows = _aligned(text) if of_numbers else _at_a_space(text, pattern)
    else:
        rows = _split(text, origin, delimiter, quoting, reading["skip"] or 0)
    name = next((name for name in DELIMITERS if DELIMITERS[name] == delimiter), f"`{delimiter}`")
    form = form or f"{name}-separated"
    return Grid(origin, "line", rows, Changes(origin, "line"), form, delimiter)


def _has_decimal_commas(sample: list[str], origin: str, reading: TableOptions) -> bool:
    """Whether lines such as `13,5` are one number each."""
    numbers = [line for line in sample if any_number(line) is not None]
    others = [line for line in sample if line not in numbers and line[0] != "#"]
    if reading["decimal"] == "." or len(others) >= len(numbers) or "," in "".join(others[-1:]):
        return False
    if reading["decimal"] or others or not all("," in line for line in numbers):
        return True
    if is_steady(np.array([any_number(line.partition(",")[0]) for line in numbers], float)):
        return False
    raise ElmanError(
        f"{origin}: `{numbers[0]}` may be one number or two, as may every line. "
        'Give `decimal=","` for one, or `delimiter="comma"` for two.'
    )


def _refuse_other_columns(text: str, origin: str, sample: list[str]) -> None:
    """Spaces, backslashes and bars are used within words as well as between columns."""
    patterns = {"space": _spaced_columns(sample), "backslash": _BACKSLASHES}
    patterns["bar"] = _BAR_AND_NUMBER
    for name, pattern in patterns.items():
        if pattern and _mostly(pattern, sample):
            number, line = next(each for each in _lines(text) if _mostly(pattern, [each[1]]))
            raise ElmanError(
                f"{origin}, line {number}: `{line.strip()[:60]}` may be one word or "
                f"{'two ' * (name == 'space')}columns, as may most lines. "
                f'Give `delimiter="{name}"` for columns, or `delimiter="none"`.'
            )


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines of a text, without the fence that a table has when it is pasted from Markdown."""
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1]
    return enumerate(map(itemgetter(1), _LINE.finditer(text)), 1)


def _evenness(sample: list[str], delimiter: str, quoting: bool) -> tuple[int, int]:
    """How many lines the delimiter splits, and how many of them alike."""
    reader = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    # Each line by itself, so that one open quotation mark cannot hide the others.
    rows = (
        next(reader([line[: csv.field_size_limit()]])) if quoting else line.split(delimiter)
        for line in sample
    )
    widths = Counter(len(cells) for cells in rows if len(cells) > 1 and not is_comment(cells[0]))
    return widths.total(), max(widths.values(), default=0)


def _split(text: str, origin: str, delimiter: str, quoting: bool, skip: int) -> Iterator[Row]:
    """A text's rows after `skip` lines, each with the number of its last line."""
    lines = islice(_lines(text), skip, None)
    for number, line in lines:
        if not (delimiter and quoting and '"' in line):
            yield number, line.split(delimiter) if delimiter else [line]
            continue
        # The reader takes further lines only while a quoted cell is open.
        ended = (each.rstrip(" ") + "\n" for _, each in chain([(number, line)], lines))
        reader = csv.reader(ended, delimiter=delimiter, strict=True, skipinitialspace=True)
        try:
            cells = next(reader)
        except csv.Error as error:
            raise _broken_quoting(origin, number, str(error).replace("\t", "\\t")) from None
        last = number + reader.line_num - 1
        # Two marks of stress in X-SAMPA would make one cell of all the rows between them.
        if last > number and (len(cells) == 1 or "\t" in "".join(cells)):
            raise _broken_quoting(origin, number, f"a cell runs on to line {last}")
        yield last, cells


def _broken_quoting(origin: str, number: int, cause: str) -> ElmanError:
    return ElmanError(
        f"{origin}, line {number} seems to have a stray quotation mark ({cause}). Inside quotes, "
        'write it twice: "". If the file quotes no cells, and the mark is a symbol as in X-SAMPA, '
        "give `quoting=False`."
    )


def _are_aligned(sample: list[str]) -> bool:
    """Whether most lines are several numbers, and not one with its thousands set apart."""
    return _mostly(_NUMBERS, [line for line in sample if line[0] != "#"]) and not all(
        any_number(line) is not None for line in sample[1:]
    )


def _aligned(text: str) -> Iterator[Row]:
    """Columns between runs of spaces. A comment just above them is their header, if it fits."""
    rows = ((number, line.split()) for number, line in _lines(text) if line.strip())
    above: Row = (0, [])
    for first in rows:
        if not first[1][0].startswith("#"):
            is_header = len(above[1]) == len(first[1]) and not re.search("[a-z]", "".join(first[1]))
            return chain([above] * is_header, [first], rows)
        above = first[0], " ".join(first[1]).lstrip("#").split()
    return rows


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
