"""A model of running text, which reads each line that it is asked about from a fresh state."""

from collections.abc import Sequence

from elman._kinds.symbols.inventory import END, Word
from elman._kinds.symbols.model import SymbolModel
from elman._kinds.text.reading import Lines, Vocabulary


class TextModel(SymbolModel):
    """A model of running text, which predicts each next character or word.

    Its methods treat a line as those of a model of words treat a word, so read "line" for "word"
    in them. Each line is read from a fresh state.

    >>> model = elman.train(["ba", "do"], kind="text", hidden=4, epochs=2)
    >>> model.score("bo", per_symbol=True)["symbol"].tolist()
    ['b', 'o', '<eol>']
    """

    kind = "text"
    _has_lexicon = False
    _reader = Lines
    _inventory_class = Vocabulary

    @property
    def _vowels(self) -> list[str]:
        return [] if self.inventory.is_spaced else super()._vowels

    def _prefix(self, prefix: str | Sequence[str]) -> Word:
        # A line's own end is not part of it, but a prefix that has one asks for the next line.
        ends_line = isinstance(prefix, str) and prefix.endswith(("\n", "\r"))
        return (*super()._prefix(prefix), END) if ends_line else super()._prefix(prefix)
