"""`elman.Model` and `elman.load`."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._checks import as_path, real_number, seed_number, whole_number
from elman._data.entries import BOUNDARY, Entries, WordSource
from elman._data.inventory import MAX_WORD_LENGTH, Encoded, Word, describe
from elman._data.reading import Reading, ReadingOptions
from elman._errors import ElmanError
from elman._measures.successors import distance, successors
from elman._model import file, scoring
from elman._model.contents import Contents
from elman._model.evaluation import Evaluation, nonwords_from
from elman._model.mixture import Mixture
from elman._model.sampling import Sampler, Wanted
from elman._network.network import Network

if TYPE_CHECKING:
    import pandas as pd


class Model:
    """A trained predictor of the next symbol. Get one from `elman.train` or `elman.load`.

    Where a method takes `words`, pass a list of words, one word, a DataFrame or a path. `reading`
    stands for the options that override how a table is read, such as `column`.
    """

    __module__ = "elman"

    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    def __reduce__(self) -> tuple[type[Model], tuple[Contents]]:
        return Model, (self._contents,)  # compiled code cannot be pickled

    def __repr__(self) -> str:
        contents, parts = self._contents, [f"{len(self.symbols)} symbols"]
        if contents.task:
            copies = f"{len(contents.members)} × " if contents.members[1:] else ""
            parts.append(f"{copies}{contents.task.parameter_count:,} parameters")
        if contents.order:
            parts.append(f"Kneser-Ney of order {contents.order}")
        return f"<elman.Model: {', '.join(parts)}>"

    @property
    def network(self) -> Network | None:
        """None for an n-gram model."""
        return self._contents.task.network if self._contents.task else None

    @property
    def members(self) -> list[Model]:
        """Each network as a model of its own: one, unless this is an ensemble."""
        contents, alone = self._contents, {"ensemble": 1, "order": None, "mix": 0.0}
        return [
            Model(
                replace(
                    contents,
                    members=(member,),
                    order=None,
                    mix=0.0,
                    settings={
                        **contents.settings,
                        **alone,
                        "seed": member.seed,
                        "best_epoch": member.best_epoch,
                    },
                )
            )
            for member in contents.members
        ]

    @property
    def symbols(self) -> list[str]:
        """The word boundary "#", then the inventory: the order of the weights' rows and columns."""
        return list(self._contents.inventory.symbols)

    @property
    def weights(self) -> dict[str, NDArray[np.float32]]:
        """A copy of each parameter, by name. In an ensemble, a name starts like `seed0.`."""
        members = self._contents.members
        return {
            f"seed{member.seed}.{name}" if members[1:] else name: values.copy()
            for member in members
            for name, values in member.weights.items()
        }

    @property
    def settings(self) -> dict[str, Any]:
        """The options that training used, with every default filled in."""
        return deepcopy(dict(self._contents.settings))

    @property
    def history(self) -> list[dict[str, Any]]:
        """For each epoch: `seed`, `epoch`, `train_bits`, `valid_bits` and `learning_rate`."""
        members = self._contents.members
        return [{"seed": m.seed, **record} for m in members for record in m.history]

    def score(
        self, words: WordSource, *, per_symbol: bool = False, **reading: Unpack[ReadingOptions]
    ) -> pd.DataFrame:
        """A row for each word: `word`, `log_prob` (natural log), `bits_per_symbol`, other cells.

        With `per_symbol`, a row for each symbol and word end: `word`, `position`, `symbol` and
        `surprisal` in bits. A word with an unknown symbol gets NaN, and a warning names it.
        """
        import pandas as pd

        entries = Entries.of_words(words, self._reading(reading))
        parts = scoring.tables(self._score(entries), entries, per_symbol, typed=True)
        table = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
        table.attrs["read"] = entries.summary()
        return table

    def evaluate(
        self,
        words: WordSource,
        *,
        ratings: str | int | ArrayLike | None = None,
        by: str | int | ArrayLike | None = None,
        negatives: WordSource | None = None,
        successors: bool = False,
        seed: int = 0,
        **reading: Unpack[ReadingOptions],
    ) -> dict[str, Any]:
        """`words`, `symbols`, `bits_per_symbol`, and the other measures of `elman eval`.

        `ratings` and `by` name a column, or give a value for each word. `negatives` are non-words,
        or "random" or "edit" to have some made.
        """
        how = self._reading(reading)
        entries, nonwords = Entries.of_words(words, how), nonwords_from(negatives, how)
        return self._evaluate(entries, ratings, by, nonwords, successors, seed)

    def predict(self, prefix: str | Sequence[str] = "") -> pd.DataFrame:
        """Each `symbol` that may follow `prefix` and its `probability`, the likeliest first.

        `lexicon_count` and `lexicon_share` say how often it does follow in the training words.
        """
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
        length: int | tuple[int, int] | None = None,
        min_log_prob: float = -math.inf,
        max_log_prob: float = math.inf,
        exclude: WordSource | None = None,
        max_length: int | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> list[str]:
        """`n` independent draws or, with `new`, distinct words that training was not given.

        Draws are kept only if they have `length` symbols (a number, or the least and the most),
        a `log_prob` within the limits, and are not among the words of `exclude`.
        """
        contents, start, how = self._contents, self._prefix(prefix), self._reading(reading)
        left_out = contents.known_words if new else frozenset()
        if exclude is not None:
            cut = list(map(contents.inventory.cut, Entries.of_words(exclude, how)))
            left_out = left_out.union(contents.inventory.encode(cut))
        wanted = Wanted.of(length, min_log_prob, max_log_prob, left_out, new, len(start))
        if max_length is None:
            longest = max(
                int(contents.words.lengths.max()), 0 if length is None else int(wanted.lengths[1])
            )
            max_length = min(MAX_WORD_LENGTH, len(start) + max(50, 2 * longest))
        sampler = Sampler(
            self._mixture,
            random=np.random.default_rng(None if seed is None else seed_number(seed)),
            prefix=start,
            temperature=real_number("temperature", temperature, positive=True),
            max_length=whole_number("max_length", max_length, max(1, len(start)), MAX_WORD_LENGTH),
        )
        words = sampler.sample(whole_number("n", n, least=0, most=10**7), wanted)
        return [contents.inventory.spell(word) for word in words]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained file. If that fails, whatever was there before still is."""
        file.write(as_path("A model", path), self._contents)

    @cached_property
    def _mixture(self) -> Mixture:
        return Mixture(self._contents)

    def _reading(self, options: Mapping[str, Any]) -> Reading:
        return Reading.of(options, stress=self._contents.settings.get("stress", "keep"))

    def _score(self, entries: Entries) -> Iterator[scoring.Scores]:
        return scoring.score(self._contents.inventory, self._mixture.surprisal, entries)

    def _evaluate(
        self,
        entries: Entries,
        ratings: object,
        by: object,
        negatives: Entries | str | None,
        successors: bool,
        seed: int,
    ) -> dict[str, Any]:
        contents, mixture = self._contents, self._mixture
        result = Evaluation(contents, mixture, seed_number(seed))(entries, ratings, by, negatives)
        if successors:
            result |= distance(
                contents.words, contents.counts, len(self.symbols), mixture.next_log_chances
            )
        return result

    def _predict(self, prefix: str | Sequence[str]) -> scoring.Columns:
        contents, start, symbols = self._contents, self._prefix(prefix), self.symbols
        (chances,) = np.exp(self._mixture.next_log_chances(Encoded.of([start])))
        counts = successors(contents.words, contents.counts, start, len(symbols))
        order = np.argsort(-chances, kind="stable")
        return {
            "symbol": [symbols[n] for n in order],
            "probability": chances[order].tolist(),
            "lexicon_count": counts[order].tolist(),
            "lexicon_share": (counts[order] / (counts.sum() or math.nan)).tolist(),
        }

    def _prefix(self, prefix: str | Sequence[str]) -> Word:
        inventory = self._contents.inventory
        if isinstance(prefix, str):
            prefix = prefix.strip().removeprefix(BOUNDARY)
            if prefix.endswith(BOUNDARY):
                raise ElmanError(f"The prefix ends with `{BOUNDARY}`, after which nothing follows.")
        (entry,) = Entries([prefix], self._reading({}), "the prefix")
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
