"""A model of running text, which reads each line that it is asked about from a fresh state."""

from elman._kinds.symbols.model import SymbolModel
from elman._kinds.text.reading import Lines, Vocabulary


class TextModel(SymbolModel):
    __doc__ = SymbolModel.__doc__

    kind = "text"
    _reader, _inventory_class = Lines, Vocabulary

    @property
    def _symbols_are_letters(self) -> bool:
        return not self._inventory.is_spaced
