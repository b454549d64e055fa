"""A model of running text, which reads each line that it is asked about from a fresh state."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from elman._common.archive import Arrays, Header, Part
from elman._common.arrays import Integers
from elman._common.checks import whole_number
from elman._kinds.base.trained import Trained
from elman._kinds.symbols.inventory import END, Encoded, Inventory, Word
from elman._kinds.symbols.model import LONGEST_SHOWN, SymbolModel
from elman._kinds.text.reading import Lines, Vocabulary
from elman._kinds.text.repeats import are_among


class TextModel(SymbolModel):
    """A model of running text, which predicts each next character or word.

    Its methods treat a line as those of a model of words treat a word, so read "line" for "word"
    in them. Each line is read from a fresh state.

    >>> model = elman.train(["ba", "do"], kind="text", hidden=4, epochs=2)
    >>> model.score("bo", per_symbol=True)["symbol"].tolist()
    ['b', 'o', '<eol>']
    """

    kind = "text"
    stand_in: str | None = "lines that the model has made up"
    _reader = Lines
    _inventory_class = Vocabulary

    def __init__(
        self, trained: Trained, inventory: Inventory, frequencies: Integers, longest: int
    ) -> None:
        super().__init__(trained, inventory)
        self._frequencies = frequencies
        self._longest = longest

    @property
    def frequencies(self) -> Integers:
        return self._frequencies

    @property
    def longest(self) -> int:
        return min(self._longest, LONGEST_SHOWN + 1)  # a text may be all one line

    @property
    def _vowels(self) -> list[str]:
        return [] if self.inventory.is_spaced else super()._vowels

    def _has_learned(self, words: Encoded) -> NDArray[np.bool_]:
        return are_among(words, self.trained.record.sequences)

    def _prefix(self, prefix: str | Sequence[str]) -> Word:
        # A line's own end is not part of it, but a prefix that has one asks for the next line.
        ends_line = isinstance(prefix, str) and prefix.endswith(("\n", "\r"))
        return (*super()._prefix(prefix), END) if ends_line else super()._prefix(prefix)

    def _pack(self) -> Part:
        header, _ = super()._pack()
        return {**header, "longest": self._longest}, {"frequencies": self._frequencies}

    @classmethod
    def _unpack(cls, trained: Trained, header: Header, arrays: Arrays) -> Self:
        trained.require_task()
        inventory = cls._stored_inventory(trained, header)
        frequencies = arrays["frequencies"].astype(np.int64).reshape(len(inventory.symbols))
        return cls(trained, inventory, frequencies, whole_number("Its longest", header["longest"]))
