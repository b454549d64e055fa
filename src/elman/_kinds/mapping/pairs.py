"""Pairs of words as symbols, and as the arrays that a transducer reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.archive import Arrays, Header, Part, expect
from elman._common.arrays import spans
from elman._kinds.mapping.transducer import LENGTH, PREVIOUS, SYMBOL, TAGS, WANTED
from elman._kinds.symbols.inventory import END, Encoded, Inventory
from elman._training.dataset import HAS_TARGET, Dataset

Symbols: TypeAlias = tuple[str, ...]

# Training takes time and memory for the square of the longer word of a pair.
MAX_LENGTH = 250


class Pair(NamedTuple):
    source: Symbols
    tags: Symbols = ()  # sorted
    target: Symbols = ()

    @property
    def question(self) -> "Pair":
        """The pair without its target. Rows that share a question have several right answers."""
        return Pair(self.source, self.tags)


class Alphabets(NamedTuple):
    """An inventory for each field of a `Pair`."""

    source: Inventory
    tags: Inventory
    target: Inventory

    def unknown(self, pair: Pair) -> Iterator[tuple[str, str]]:
        """Each field's name, with each symbol of it that its inventory lacks."""
        for field, inventory, symbols in zip(self._fields, self, pair, strict=True):
            yield from ((field, each) for each in symbols if each not in inventory.numbers)

    def knows(self, pair: Pair) -> bool:
        return bool(pair.source) and not any(self.unknown(pair))

    def spelled(self, pair: Pair) -> dict[str, str]:
        """As the data was written, by the name of the field. `tags` is there if any are known."""
        source, target = (
            (" " * inventory.is_spaced).join(symbols)
            for inventory, symbols in ((self.source, pair.source), (self.target, pair.target))
        )
        tags = {"tags": ";".join(pair.tags)} if self.tags.numbers else {}
        return {"source": source, **tags, "target": target}

    def encode(self, pairs: Sequence[Pair]) -> "EncodedPairs":
        fields = ([pair[n] for pair in pairs] for n in range(len(self)))
        return EncodedPairs(self, *map(Inventory.encode, self, fields))

    def dataset(self, pairs: Sequence[Pair]) -> Dataset:
        """Each pair has as many steps as its longer word, with its end. Zeros pad the other."""
        encoded = self.encode(pairs)
        source, tags, target = encoded.source, encoded.tags, encoded.target
        lengths = np.maximum(source.lengths, target.lengths)
        starts = np.cumsum(lengths) - lengths

        def padded(words: Encoded, values: NDArray[np.int32] | int) -> NDArray[np.int32]:
            rows = np.zeros(lengths.sum(), np.int32)
            rows[spans(starts, words.lengths)] = values
            return rows

        rows = {
            SYMBOL: padded(source, source.stream[1:]),
            PREVIOUS: padded(target, target.stream[:-1]),
            WANTED: padded(target, target.stream[1:]),
            HAS_TARGET: padded(target, 1).astype(np.float32),
        }
        has_tag = np.zeros((len(pairs), max(len(self.tags.symbols), 2)), np.float32)
        has_tag[np.arange(len(pairs)).repeat(tags.lengths), tags.stream[1:]] = 1
        per_pair = {LENGTH: source.lengths.astype(np.float32), TAGS: has_tag[:, END + 1 :]}
        return Dataset(rows, starts, lengths, per_pair)


@dataclass(frozen=True)
class EncodedPairs:
    """Pairs as a model file has them."""

    alphabets: Alphabets
    source: Encoded
    tags: Encoded
    target: Encoded

    def __len__(self) -> int:
        return len(self.source)

    def decoded(self) -> list[Pair]:
        fields = (
            [tuple(inventory.symbols[number] for number in word) for word in getattr(self, field)]
            for field, inventory in self.alphabets._asdict().items()
        )
        return list(map(Pair, *fields))

    def pack(self) -> Part:
        inventories = self.alphabets._asdict()
        header = {n: {"symbols": i.symbols, "spaced": i.is_spaced} for n, i in inventories.items()}
        arrays = {
            f"pairs/{name}": getattr(self, name).stream.astype(np.min_scalar_type(len(i.symbols)))
            for name, i in inventories.items()
        }
        return {"alphabets": header}, arrays

    @staticmethod
    def unpack(header: Header, arrays: Arrays) -> "EncodedPairs":
        inventories = []
        words = []
        for name in Alphabets._fields:
            found = expect(name, header["alphabets"][name], {"symbols": [str], "spaced": bool})
            symbols = tuple(found["symbols"])
            stream = arrays[f"pairs/{name}"]
            is_whole = stream.ndim == 1 and stream[0] == stream[-1] == END
            if not (is_whole and 0 <= stream.min() <= stream.max() < len(set(symbols) - {""})):
                raise ValueError("its pairs do not fit its symbols")
            inventories.append(Inventory(symbols, found["spaced"]))
            words.append(Encoded(stream.astype(np.int32)))
        if len(set(map(len, words))) > 1:
            raise ValueError("its sources do not fit their targets")
        return EncodedPairs(Alphabets(*inventories), *words)
