"""The words of a table or a list, one clean string each, before they are cut into symbols."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError, log, warn
from elman._common.missing import is_no_value
from elman._kinds.symbols.columns import spelling_column, word_column
from elman._kinds.symbols.dictionary import headword, read_dictionary
from elman._kinds.symbols.options import TRANSCRIPTION, ReadingOptions
from elman._kinds.symbols.transcription import BOUNDARY, Transcription
from elman._tables.changes import Changes
from elman._tables.grid import SAMPLE_ROWS, is_tabular
from elman._tables.numbers import Quantity, column_of_numbers
from elman._tables.table import Table, as_label

if TYPE_CHECKING:
    import pandas as pd

WordSource: TypeAlias = (
    "str | os.PathLike[str] | Iterable[str] | Iterable[Sequence[str]] | Mapping[str, float] "
    "| pd.DataFrame"
)


class Entry(NamedTuple):
    """One word. `text` is NFC, and `is_cut` says that only its spaces divide symbols."""

    text: str
    is_cut: bool
    source: str
    number: int
    cells: Sequence[Any] = ()  # its whole row, if it is in a table
    spelling: str = ""  # if it was looked up; `text` is then empty where there is no entry
    written: str = ""  # the transcription, before anything was replaced or dropped

    @property
    def name(self) -> str:
        """The word as it was given."""
        return self.spelling or self.text or self.written

    @property
    def place(self) -> str:
        return f"{self.source} {self.number}"


class Entries:
    """The words of a source, to be gone through once. Afterwards `summary` says how they were read.

    A string as `source` names a bundled lexicon, a file, or with "-" standard input.
    `besides` names columns that hold something else than the words.
    """

    noun = "word"
    _reader_options: tuple[str, ...] = ("spacing", "stress", "dictionary", *TRANSCRIPTION)

    def __init__(
        self,
        source: object,
        reading: ReadingOptions,
        origin: str = "the list",
        unit: str = "item",
        besides: Sequence[object] = (),
    ) -> None:
        self._reading = reading
        self.count = 0
        self.table: Table | None = None
        self._kept: list[Entry] | None = None
        self.is_looked_up = (
            reading["dictionary"] is not None and "dictionary" in self._reader_options
        )
        if is_tabular(source):
            has_comments = reading["boundary"] in (None, BOUNDARY)
            named = next(iter(besides), None) if reading["column"] is None else reading["column"]
            self.table = table = Table(source, reading, named, has_comments=has_comments)
            if self.is_looked_up:
                self.column = spelling_column(table, reading["column"])
            else:
                self.column = word_column(table, reading["column"], besides)
            self.origin = table.origin
            unit = table.unit
            self.changes = table.changes
        elif isinstance(source, Iterable) and not isinstance(source, bytes):
            # A set's order changes from one process to the next, and no seed would fix it.
            is_set = isinstance(source, set | frozenset)
            self._items = sorted(source, key=str) if is_set else source
            self.origin = origin
            self.changes = Changes(origin, unit)
        else:
            raise ElmanError(
                f"Pass the words as a list, a DataFrame or a path, not as {type(source).__name__}."
            )
        self._source = f"{self.origin}, {unit}"
        self.transcription = Transcription(reading, self.changes, self._source)

    @classmethod
    def of_words(
        cls, words: object, reading: ReadingOptions, besides: Sequence[object] = ()
    ) -> "Entries":
        """Like the constructor, but a string is one word unless it is the path of a file."""
        if isinstance(words, str) and not (re.search(r"[./\\]", words) and os.path.isfile(words)):
            return cls([words], reading, f"the {cls.noun}")
        return cls(words, reading, besides=besides)

    def __iter__(self) -> Iterator[Entry]:
        if self._kept is not None:
            return iter(self._kept)
        return self._looked_up(self._read()) if self.is_looked_up else self._read()

    @property
    def options(self) -> set[str]:
        """The options for reading that bear on this source."""
        if (table := self.table) is None:
            return {*self._reader_options, *(["quoting"] if self.is_looked_up else [])}
        names = {str(self.column + 1), *map(table.name, table.used)}
        has_column = len(table.used) > 1 or str(self._reading["column"]) in names
        return {*self._reader_options, *table.options, *(["column"] if has_column else [])}

    def keep(self) -> list[Entry]:
        """Reads them all, so that they can be gone through again."""
        self._kept = list(self)
        return self._kept

    def numbers(self, given: object, option: str) -> NDArray[np.float64]:
        """A number for each entry: from the column that `given` names, or `given` itself."""
        quantity: Quantity = "ratings" if option == "ratings" else "values"
        if not isinstance(given, str | int):
            cells = self._one_each(given, option)
            codes = str(self._reading["na_values"] or "")
            return column_of_numbers(cells, lambda n: f"{option}, item {n + 1}", codes, quantity)
        table = self.require_table(f"`{option}=`, as the name of a column,")
        rows = [(entry.number, entry.cells) for entry in self.keep()]
        return table.numbers(table.find(given), rows, quantity)

    def labels(self, given: object, option: str) -> list[str]:
        """A label for each entry, from the same sources as `numbers`. A missing one is empty."""
        if not isinstance(given, str | int):
            return list(map(as_label, self._one_each(given, option)))
        column = self.require_table(f"`{option}=`, as the name of a column,").find(given)
        return [as_label(entry.cells[column]) for entry in self.keep()]

    def beside(self, given: object, option: str, are_labels: bool) -> list[list[Entry]]:
        """For each entry, the variants of a further word, from the same sources as `numbers`."""
        entries = self.keep()
        if isinstance(given, str | int):
            table = self.require_table(f"`{option}=`, as the name of a column,")
            column = table.find(given)
            cells: list[object] = [str(table.bare(entry.cells[column])) for entry in entries]
        else:
            cells = self._one_each(given, option)

        def variants(cell: object, number: int) -> list[Entry]:
            if are_labels:
                return [Entry(as_label(cell), True, self._source, number)]
            listed = self._variants(cell, number) if isinstance(cell, str) else [cell]
            return [self._item(each, number) for each in listed]

        return list(map(variants, cells, (entry.number for entry in entries)))

    def other_columns(self, rows: Sequence[Entry], typed: bool) -> Iterator[tuple[str, list[Any]]]:
        """The table's other columns for these rows. If `typed`, plain numbers become numbers."""
        if (table := self.table) is None:
            return
        for column in (n for n in table.used if n != self.column):
            cells = [entry.cells[column] for entry in rows]
            yield table.name(column), table.passed_on(column, cells, as_numbers=typed)

    def _one_each(self, values: Any, option: str) -> list[object]:
        listed = list(values) if isinstance(values, Iterable) else [values]
        if len(listed) != len(self.keep()):
            raise ElmanError(f"`{option}=` has {len(listed):,} values, for {self.count:,} words.")
        return ["" if is_no_value(value) else value for value in listed]

    def _read(self) -> Iterator[Entry]:
        if self.table is None:
            for number, item in enumerate(self._items, 1):
                for each in self._variants(item, number) if isinstance(item, str) else [item]:
                    self.count += 1
                    yield self._item(each, number)
            return
        keeps_empty = len(self.table.used) > 1 or self.table.unit != "line"
        for number, cells in self.table:
            for raw in self._variants(str(cells[self.column]), number):
                entry = self._entry(raw, number, cells)
                if keeps_empty or entry.name:
                    self.count += 1
                    yield entry

    def _variants(self, raw: str, number: int) -> list[str]:
        return self.transcription.variants(raw, number)

    def as_spaced(self, entry: Entry) -> Entry:
        """An entry of a list that has proved to be spaced, so that it is one symbol at least."""
        if entry.is_cut or not self.transcription.has_replaced_part(entry.written):
            return entry
        text, _ = self.transcription.symbols(entry.written, entry.number, "spaced")
        return entry._replace(text=text)

    def first_words(self) -> list[str]:
        """Some words as they are written, without using up the source."""
        if self.table:
            return [str(cell) for _, row in self.table.sample for cell in row[self.column :][:1]]
        self._items = list(self._items)
        return [item for item in self._items[:SAMPLE_ROWS] if isinstance(item, str)]

    def _looked_up(self, spelled: Iterator[Entry]) -> Iterator[Entry]:
        """Each spelling's first transcription. A warning names those that have several."""
        dictionary = read_dictionary(self._reading["dictionary"], self._reading["quoting"])
        ambiguous: dict[str, None] = {}
        for entry in spelled:
            listed = dictionary.get(headword(entry.text), [""])
            variants = [each for raw in listed for each in self._variants(raw, entry.number)]
            found = [self.transcription.symbols(each, entry.number) for each in variants]
            if len(set(found)) > 1:
                ambiguous[entry.text] = None
            text, is_cut = found[0]
            yield entry._replace(text=text, is_cut=is_cut, spelling=entry.text, written=variants[0])
        if ambiguous:
            warn(
                f"The dictionary has several pronunciations for {len(ambiguous):,} of the words, "
                f"such as {', '.join(islice(ambiguous, 5))}. The first of each is used."
            )

    def require_table(self, purpose: str) -> Table:
        if self.table is None:
            raise ElmanError(f"{purpose} needs a table, such as a CSV file or a DataFrame.")
        return self.table

    def require_words(self) -> None:
        if not self.count:
            raise ElmanError(f"No words in {self.origin}. Give one word a line, or a table.")

    def log_summary(self) -> None:
        if self.origin != "the list":
            log.info(self.summary())

    def summary(self, distinct: int | None = None, *details: str) -> str:
        table = self.table
        where = self.origin
        if table is not None:
            where += f" ({table.form})" if table.form else ""
            where += f", {table.label(self.column)}" if len(table.used) > 1 else ""
        counted = f"{self.count:,} {self.noun}{'s' * (self.count != 1)}"
        counted += "" if distinct is None else f" ({distinct:,} distinct)"
        return "; ".join([f"Read {counted} from {where}", *details, *self.changes.phrases()]) + "."

    def _item(self, item: Any, number: int) -> Entry:
        if isinstance(item, str):
            return self._entry(item, number)
        is_list = isinstance(item, Iterable) and not isinstance(item, bytes)
        symbols = list(item) if is_list else [item]
        if not all(isinstance(symbol, str) and len(symbol.split()) == 1 for symbol in symbols):
            raise ElmanError(
                f"{self._source} {number} is {item!r:.60}. "
                "A word is a string, or a list of symbols that are strings without spaces."
            )
        written = " ".join(symbols)
        text = self.transcription.clean(written, number)
        return Entry(text, True, self._source, number, written=written)

    def _entry(self, raw: str, number: int, cells: Sequence[Any] = ()) -> Entry:
        if self.is_looked_up:
            return Entry(
                self.transcription.visible(raw, number), False, self._source, number, cells
            )
        if self.transcription.is_plain(raw):
            is_cut = " " in raw or self._reading["spacing"] == "spaced"
            return Entry(raw, is_cut, self._source, number, cells, "", raw)
        written = self.transcription.visible(raw, number)
        text, is_cut = self.transcription.symbols(written, number)
        return Entry(text, is_cut, self._source, number, cells, written=written)
