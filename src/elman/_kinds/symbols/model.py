"""A model of words or of text, which predicts each next symbol."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from elman._common.checks import real_number, seed_number, whole_number
from elman._common.errors import ElmanError
from elman._kinds.base.contents import Contents, Member, SymbolContents
from elman._kinds.base.model import Model
from elman._kinds.symbols import scoring
from elman._kinds.symbols.entries import BOUNDARY, Entries, WordSource
from elman._kinds.symbols.evaluation import Evaluation, nonwords_from
from elman._kinds.symbols.inventory import MAX_WORD_LENGTH, Encoded, Word, describe
from elman._kinds.symbols.mixture import Mixture
from elman._kinds.symbols.sampling import Sampler, Wanted
from elman._kinds.text.reading import Lines
from elman._kinds.words.successors import distance, successors
from elman._tables.reading import Reading, ReadingOptions
from elman._training.dataset import Examples

if TYPE_CHECKING:
    import pandas as pd

_EXCERPT_SYMBOLS = 50_000


class SymbolModel(Model):
    """Where a method takes `words`, pass a list of words, one word, a DataFrame or a path.

    For a model of text, read "line" for "word". `reading` stands for the options that override
    how a table is read, such as `column`.
    """

    _contents: SymbolContents

    @property
    def symbols(self) -> list[str]:
        return list(self._contents.inventory.symbols)

    def score(
        self, words: WordSource, *, per_symbol: bool = False, **reading: Unpack[ReadingOptions]
    ) -> pd.DataFrame:
        """A row for each word: `word`, `log_prob` (natural log), `bits_per_symbol`, other cells.

        With `per_symbol`, a row for each symbol and word end: `word`, `position`, `symbol` and
        `surprisal` in bits. A word with an unknown symbol gets NaN, and a warning names it.
        """
        import pandas as pd

        entries = self._reader.of_words(words, self._reading(reading))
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
        entries, nonwords = (
            self._reader.of_words(words, how),
            nonwords_from(negatives, how, self._reader),
        )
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
        if new:
            self._require_lexicon("new")
        left_out = contents.known_words if new else frozenset()
        if exclude is not None:
            cut = list(map(contents.inventory.cut, self._reader.of_words(exclude, how)))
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

    @property
    def _reader(self) -> type[Entries]:
        return Entries if self.kind == "words" else Lines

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
            self._require_lexicon("successors")
            result |= distance(
                contents.words, contents.counts, len(self.symbols), mixture.next_log_chances
            )
        return result

    def _predict(self, prefix: str | Sequence[str]) -> scoring.Columns:
        contents, start, symbols = self._contents, self._prefix(prefix), self.symbols
        (chances,) = np.exp(self._mixture.next_log_chances(Encoded.of([start])))
        order = np.argsort(-chances, kind="stable")
        columns: scoring.Columns = {
            "symbol": [symbols[n] for n in order],
            "probability": chances[order].tolist(),
        }
        if self.kind == "words":
            counts = successors(contents.words, contents.counts, start, len(symbols))[order]
            columns["lexicon_count"] = counts.tolist()
            columns["lexicon_share"] = (counts / (counts.sum() or math.nan)).tolist()
        return columns

    def _prefix(self, prefix: str | Sequence[str]) -> Word:
        if isinstance(prefix, str) and self.kind == "words":
            prefix = prefix.strip().removeprefix(BOUNDARY)
            if prefix.endswith(BOUNDARY):
                raise ElmanError(f"The prefix ends with `{BOUNDARY}`, after which nothing follows.")
        (word,) = self._encoded(self._reader([prefix], self._reading({}), "the prefix"))
        return word

    def _encoded(self, entries: Entries) -> Encoded:
        """Unlike scoring, this takes an unknown symbol for an error."""
        inventory, words = self._contents.inventory, []
        for entry in entries:
            words.append(inventory.cut(entry))
            if unknown := [symbol for symbol in words[-1] if symbol not in inventory.numbers]:
                place = "The prefix" if entries.origin == "the prefix" else entry.place
                raise ElmanError(
                    f"{place} has the unknown symbol {describe(unknown[0])}. "
                    f"The model knows: {' '.join(inventory.symbols[1:101])}"
                )
        entries.require_words()
        return inventory.encode(words)

    def _labelled(self, data: Any, reading: dict[str, Any]) -> tuple[Examples, dict[str, Any]]:
        entries = self._reader.of_words(data, self._reading(reading))
        texts, words = [entry.text for entry in entries.keep()], self._encoded(entries)
        return Examples.of_words(words), {
            "word": np.repeat(np.array(texts, object), words.lengths),
            "position": words.depths,
            "symbol": np.array(self.symbols, object)[words.stream[:-1]],
        }

    def _excerpt(self) -> Examples:
        words = self._contents.words
        chosen = np.arange(0, len(words), len(words.stream) // _EXCERPT_SYMBOLS + 1)
        return Examples.of_words(words.take(chosen))

    def _facts(self) -> list[str]:
        order = self._contents.order
        ngram = [f"Kneser-Ney of order {order}"] if order else []
        return [f"{len(self.symbols):,} symbols", *super()._facts(), *ngram]

    def _alone(self, member: Member) -> Contents:
        settings = {**super()._alone(member).settings, "order": None, "mix": 0.0}
        return replace(self._contents, members=(member,), order=None, mix=0.0, settings=settings)

    def _require_lexicon(self, option: str) -> None:
        if self.kind != "words":
            raise ElmanError(f"{option} needs the training words, which a model of text lacks.")


def of_symbols(model: Model, use: str) -> SymbolModel:
    """The model itself, or an error that says why a model of its kind has no such use."""
    if not isinstance(model, SymbolModel):
        model._lacks(use)
    return model
