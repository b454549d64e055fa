"""Pairs from a table or from lists. Each side is read as words are, and cut in its own way."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from statistics import fmean
from typing import Any, NamedTuple

from elman._common.checks import as_list
from elman._common.errors import ElmanError
from elman._common.options import checked, picked, refuse_idle
from elman._kinds.mapping import PairOptions
from elman._kinds.mapping.pairs import MAX_LENGTH, Alphabets, Pair, Symbols
from elman._kinds.symbols.cutting import inventory_of, is_spaced_list
from elman._kinds.symbols.entries import Entries, Entry
from elman._kinds.symbols.hints import symbol_hint
from elman._kinds.symbols.inventory import Inventory, describe
from elman._kinds.symbols.options import TRANSCRIPTION, ReadingOptions
from elman._kinds.symbols.scoring import Failures
from elman._tables.segments import segment
from elman._tables.table import as_label

COLUMNS = ("source", "target", "label", "tags")
REMEMBERED = (*COLUMNS, *TRANSCRIPTION, "stress")  # in a model's settings

_LONGEST_PHONE = 2.5  # letters, on average
_FEWEST_USES = 10  # of each longer symbol, on average


class Row(NamedTuple):
    source: Entry
    tags: Symbols
    target: Entry | None
    number: int  # of its source among the entries, of which several rows may share one


class Reader:
    """The rows of a table, or of a list of words and a list of `targets`.

    `settings` are a model's, and fill in what is not `given`. A target is read if it `is_needed`.
    """

    def __init__(
        self,
        data: object,
        targets: object,
        given: Mapping[str, Any],
        settings: Mapping[str, Any] | None = None,
        is_needed: bool = True,
    ) -> None:
        self._given = checked(PairOptions, given)
        self.options = options = _with_remembered(self._given, settings or {})
        self.is_label = bool(settings["is_label"]) if settings else options["label"] is not None
        target = options["target"] if options["label"] is None else options["label"]
        tags = options["tags"]
        besides = [n for n in (None if targets is not None else target, tags) if _is_column(n)]
        reading: Any = {
            **picked(ReadingOptions, options),
            "column": options["source"],
            "spacing": "auto",
        }
        reading["dictionary"] = None
        # In training a string is always a file. To a model it may be one word.
        if settings:
            self.entries = entries = Entries.of_words(data, reading, besides)
        else:
            self.entries = entries = Entries(data, reading, besides=besides)
        entries.keep()
        entries.require_words()
        if targets is not None and (self._given["target"], self._given["label"]) != (None, None):
            raise ElmanError("Give the targets as `targets=` or in a column, but not both.")
        if isinstance(targets, str):
            targets = [targets]
        if is_needed and targets is None and (target is None or not self._has_columns):
            raise ElmanError(
                f"There are no targets for {entries.origin}. Give a table, with its column of "
                "them as `target=` or `label=`. From Python, `targets=` takes a list."
            )
        self._target = (target if targets is None else targets) if is_needed else None
        self._are_listed = {"source": _has_lists(data), "target": _has_lists(targets)}
        self.rows = list(self._rows(self._tags(tags)))

    @property
    def used_options(self) -> set[str]:
        """The options for reading that bore on the data."""
        return {*self.entries.options, *COLUMNS, "na_values"} - {"dictionary"}

    def refuse_idle(self, used: Collection[str] = ()) -> None:
        refuse_idle(PairOptions, self._given, self.used_options.union(used), self.entries.origin)

    @property
    def settings(self) -> dict[str, Any]:
        """How the pairs were written, for a model to remember."""
        kept = {name: self.options[name] for name in REMEMBERED}
        if self._has_columns and (table := self.entries.table):
            column = self.entries.column
            kept["source"] = kept["source"] or table.headings[column] or column + 1
        kept["tags"] = kept["tags"] if self._has_columns else None
        columns = {name: value for name, value in kept.items() if _is_column(value)}
        return {**columns, "is_label": self.is_label}

    def other_columns(self, typed: bool, with_target: bool) -> Iterator[tuple[str, list[Any]]]:
        """The table's columns but for the source's and, unless `with_target`, the target's."""
        table = self.entries.table
        is_shown = with_target or not (table and _is_column(self._target))
        hidden = None if is_shown or table is None else table.name(table.find(self._target))
        columns = self.entries.other_columns([row.source for row in self.rows], typed)
        return ((name, cells) for name, cells in columns if name != hidden)

    def new_alphabets(self) -> Alphabets:
        """The symbols that the rows have, and whether spaces divide those of each side."""
        inventories = {}
        for side in ("source", "target"):
            words = [word for row in self.rows if (word := getattr(row, side)) and word.text]
            is_whole = side == "target" and self.is_label
            is_spaced = is_whole or self._is_spaced(words, side)
            cut = (
                [word.text] if is_whole else word.text.split() if is_spaced else segment(word.text)
                for word in words
            )
            counts = Counter(chain.from_iterable(cut))
            inventories[side] = inventory_of(counts, self.entries.origin, is_spaced)
        tags = Counter(tag for row in self.rows for tag in row.tags)
        return Alphabets(tags=inventory_of(tags, self.entries.origin, True), **inventories)

    def pairs(self, alphabets: Alphabets) -> list[Pair]:
        """One for each row. A side that is missing is empty."""
        if bool(alphabets.tags.numbers) != (self.options["tags"] is not None):
            raise ElmanError(
                f"The model reads tags, such as `{alphabets.tags.symbols[1]}`. Give `tags=`."
                if alphabets.tags.numbers
                else "`tags=` has no use here, since there are no tags in the training data."
            )

        def target(entry: Entry | None) -> Symbols:
            if entry is None or not entry.text:
                return ()
            return (entry.text,) if self.is_label else _cut(alphabets.target, entry)

        return [Pair(_cut(alphabets.source, r.source), r.tags, target(r.target)) for r in self.rows]

    def warn_of_failures(
        self, alphabets: Alphabets, pairs: Sequence[Pair], has_failed: Sequence[bool], what: str
    ) -> None:
        """Names the causes. `what` is said of the rows, as in "cannot be scored"."""
        failures = Failures()
        for row, pair, is_failure in zip(self.rows, pairs, has_failed, strict=True):
            if is_failure:
                failures.add(row.source.place, self.causes(alphabets, pair))
        failures.warn(f"of {len(pairs):,} rows {what}")

    @property
    def _has_columns(self) -> bool:
        return bool(self.entries.table and len(self.entries.table.used) > 1)

    def _tags(self, given: object) -> list[Symbols]:
        entries = self.entries
        if given is None:
            return [()] * entries.count
        if _is_column(given) and not self._has_columns:
            if self._given["tags"] is None:
                raise ElmanError(
                    f"The model reads tags, and {entries.origin} has no column of them. Add one, "
                    'or give the same to every word, as in `tags="V;PST"`.'
                )
            given = [given] * entries.count
        elif not _is_column(given):
            given = [";".join(t) if isinstance(t, list | tuple) else t for t in as_list(given)]
        listed = (map(as_label, text.split(";")) for text in entries.labels(given, "tags"))
        return [tuple(sorted(set(filter(None, tags)))) for tags in listed]

    def _rows(self, tags: Sequence[Symbols]) -> Iterator[Row]:
        sources = self.entries.keep()
        targets: Sequence[Sequence[Entry | None]] = [[None]] * len(sources)
        if self._target is not None:
            self._require_other_column()
            targets = self.entries.beside(self._target, "targets", are_labels=self.is_label)
        for number, source in enumerate(sources):
            yield from (Row(source, tags[number], target, number) for target in targets[number])

    def _require_other_column(self) -> None:
        table = self.entries.table
        if table and _is_column(self._target) and table.find(self._target) == self.entries.column:
            raise ElmanError(
                f"The sources and the targets are both {table.label(self.entries.column)}. "
                "To learn to copy, give the table a second such column."
            )

    def _is_spaced(self, words: list[Entry], side: str) -> bool:
        """Spaces divide symbols if most words have them, between parts that are short or recur.

        So they do in `k æ t`, and do not in a column that has `habe gemacht`.
        """
        spacing = self.options["spacing"]
        spaced = [word for word in words if word.is_cut]
        if self._are_listed[side] or spacing != "auto" or not spaced:
            return self._are_listed[side] or (spacing == "spaced" and bool(spaced))
        parts = Counter(part for word in spaced for part in word.text.split())
        solid = [word for word in words if not word.is_cut and word.text not in parts]
        letters = fmean([len(segment(part.rstrip("012"))) for part in parts], [*parts.values()])
        are_symbols = letters <= _LONGEST_PHONE or parts.total() >= _FEWEST_USES * len(parts)
        return len(spaced) > len(solid) and are_symbols and is_spaced_list(words)

    def causes(self, alphabets: Alphabets, pair: Pair) -> list[str]:
        if not pair.source:
            return ["an empty source"]
        causes = [
            f"unknown tag `{symbol[:40]}`"
            if field == "tags"
            else f"unknown label `{symbol[:40]}`"
            if field == "target" and self.is_label
            else f"unknown {field} symbol {describe(symbol)}"
            + symbol_hint(getattr(alphabets, field), symbol)
            for field, symbol in alphabets.unknown(pair)
        ]
        lacks_target = self._target is not None and not pair.target
        return causes or ["an empty target" if lacks_target else "the network overflows"]


def _with_remembered(given: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    for one, other in (("source", "column"), ("target", "label")):
        if given[one] is not None and given[other] is not None:
            raise ElmanError(f"Give `{one}=` or `{other}=`, but not both.")
    options = {**given, "source": given["column"] if given["source"] is None else given["source"]}
    has_target = (options["target"], options["label"]) != (None, None)
    for name in REMEMBERED:
        if options[name] is None and not (has_target and name in ("target", "label")):
            options[name] = settings.get(name)
    return options


def _cut(inventory: Inventory, entry: Entry) -> Symbols:
    """In an unspaced column a space is a symbol."""
    entry = entry._replace(is_cut=entry.is_cut and inventory.is_spaced)
    if len(entry.text) <= 10 * MAX_LENGTH and len(symbols := inventory.cut(entry)) <= MAX_LENGTH:
        return tuple(symbols)
    raise ElmanError(
        f"{entry.place} has a word of more than {MAX_LENGTH} symbols, which is the limit for a "
        "mapping. Put one pair on each line."
    )


def _is_column(given: object) -> bool:
    return isinstance(given, str | int)


def _has_lists(words: object) -> bool:
    """Whether the words were given as lists of symbols."""
    return isinstance(words, Sequence) and any(isinstance(word, list | tuple) for word in words)
