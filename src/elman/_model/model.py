"""`elman.Model` and `elman.load`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from elman._checks import as_path, real_number, seed_number, whole_number
from elman._data.entries import BOUNDARY, Entries, WordSource
from elman._data.inventory import MAX_WORD_LENGTH, Encoded, describe
from elman._errors import ElmanError
from elman._model import file, scoring
from elman._model.predictor import Predictor
from elman._model.sampling import Sampler, Word, softmax
from elman._network.network import Network

if TYPE_CHECKING:
    import pandas as pd


class Model:
    """A trained predictor of the next symbol. Get one from `elman.train` or `elman.load`.

    Where a method takes `words`, pass a list of words, one word, or the path of a word list.
    """

    __module__ = "elman"

    def __init__(self, contents: file.Contents) -> None:
        self._contents = contents

    def __reduce__(self) -> tuple[type[Model], tuple[file.Contents]]:
        return Model, (self._contents,)  # compiled code cannot be pickled

    def __repr__(self) -> str:
        task = self._contents.task
        return f"<elman.Model: {len(self.symbols)} symbols, {task.parameter_count:,} parameters>"

    @property
    def network(self) -> Network:
        return self._contents.task.network

    @property
    def symbols(self) -> list[str]:
        """The word boundary "#", then the inventory: the order of the weights' rows and columns."""
        return list(self._contents.inventory.symbols)

    @property
    def weights(self) -> dict[str, NDArray[np.float32]]:
        """A copy of each parameter, by name."""
        return {name: values.copy() for name, values in self._contents.weights.items()}

    @property
    def settings(self) -> dict[str, Any]:
        """The options that training used, with every default filled in."""
        return deepcopy(dict(self._contents.settings))

    @property
    def history(self) -> list[dict[str, Any]]:
        """For each epoch: `epoch`, `train_bits`, `valid_bits` and `learning_rate`."""
        return deepcopy(self._contents.history)

    def score(self, words: WordSource, *, per_symbol: bool = False) -> pd.DataFrame:
        """A row for each word: `word`, `log_prob` (natural log) and `bits_per_symbol`.

        With `per_symbol`, a row for each symbol and word end: `word`, `position`, `symbol` and
        `surprisal` in bits. A word with an unknown symbol gets NaN, and a warning names it.
        """
        import pandas as pd

        parts = self._score(Entries.of_words(words))
        tables = [
            pd.DataFrame(part.by_symbol() if per_symbol else part.by_word()) for part in parts
        ]
        return pd.concat(tables, ignore_index=True)

    def evaluate(self, words: WordSource) -> dict[str, Any]:
        """`words`, `symbols`, `bits_per_symbol` and `perplexity`; and how many are `unscorable`."""
        return scoring.evaluate(self._score(Entries.of_words(words)))

    def predict(self, prefix: str | Sequence[str] = "") -> pd.DataFrame:
        """Each `symbol` that may follow `prefix` and its `probability`, the likeliest first."""
        import pandas as pd

        return pd.DataFrame(self._predict(prefix))

    def sample(
        self,
        n: int = 10,
        *,
        prefix: str | Sequence[str] = "",
        temperature: float = 1.0,
        seed: int | None = None,
        new: bool = False,
        max_length: int | None = None,
    ) -> list[str]:
        """`n` independent draws or, with `new`, distinct words that training was not given."""
        contents, start = self._contents, self._prefix(prefix)
        if max_length is None:
            longest = int(contents.words.lengths.max())
            max_length = min(MAX_WORD_LENGTH, len(start) + max(50, 2 * longest))
        sampler = Sampler(
            next_logits=partial(self._predictor.next_logits, contents.weights),
            random=np.random.default_rng(None if seed is None else seed_number(seed)),
            prefix=start,
            temperature=real_number("temperature", temperature, positive=True),
            max_length=whole_number("max_length", max_length, max(1, len(start)), MAX_WORD_LENGTH),
        )
        count = whole_number("n", n, least=0, most=10**7)
        words = sampler.new(count, set(contents.words)) if new else sampler.independent(count)
        return [contents.inventory.spell(word) for word in words]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained file. If that fails, whatever was there before still is."""
        file.write(as_path("A model", path), self._contents)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._contents.task)

    def _score(self, entries: Entries) -> Iterator[scoring.Scores]:
        surprisal = partial(self._predictor.surprisal, self._contents.weights)
        return scoring.score(self._contents.inventory, surprisal, entries)

    def _predict(self, prefix: str | Sequence[str]) -> scoring.Columns:
        encoded = Encoded.of([self._prefix(prefix)])
        (chances,) = softmax(self._predictor.next_logits(self._contents.weights, encoded))
        order, symbols = np.argsort(-chances, kind="stable"), self._contents.inventory.symbols
        return {"symbol": [symbols[n] for n in order], "probability": chances[order].tolist()}

    def _prefix(self, prefix: str | Sequence[str]) -> Word:
        inventory = self._contents.inventory
        if isinstance(prefix, str):
            prefix = prefix.strip().removeprefix(BOUNDARY)
            if prefix.endswith(BOUNDARY):
                raise ElmanError(f"The prefix ends with `{BOUNDARY}`, after which nothing follows.")
        (entry,) = Entries("the prefix", [prefix])
        symbols = inventory.cut(entry)
        if unknown := [symbol for symbol in symbols if symbol not in inventory.numbers]:
            raise ElmanError(
                f"The prefix has the unknown symbol {describe(unknown[0])}. "
                f"The model knows: {' '.join(inventory.symbols[1:101])}"
            )
        return tuple(inventory.numbers[symbol] for symbol in symbols)


def load(path: str | os.PathLike[str]) -> Model:
    """Opens a model file, after checking that it is whole."""
    return Model(file.read(as_path("A model", path)))
