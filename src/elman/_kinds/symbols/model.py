"""A model that predicts each next symbol: all that models of words and of text have in common."""

from __future__ import annotations

import math
from abc import ABC
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from elman._common.archive import Arrays, Header, Part, expect
from elman._common.arrays import Reals
from elman._common.checks import real_number, seed_number, whole_number
from elman._common.errors import ElmanError
from elman._common.options import checked, warn_unused
from elman._kinds.base.model import Model
from elman._kinds.base.trained import Trained
from elman._kinds.symbols import scoring
from elman._kinds.symbols.data import word_dataset
from elman._kinds.symbols.entries import Entries, WordSource
from elman._kinds.symbols.evaluation import Evaluation
from elman._kinds.symbols.inventory import END, MAX_WORD_LENGTH, Encoded, Inventory, Word, describe
from elman._kinds.symbols.mixture import Mixture
from elman._kinds.symbols.options import ReadingOptions
from elman._kinds.symbols.sampling import Generator, Wanted
from elman._kinds.task.layer import TARGET
from elman._training.dataset import Dataset

if TYPE_CHECKING:
    import pandas as pd

_EXCERPT_SYMBOLS = 50_000
_EXAMPLES, _LONGEST_EXAMPLE = 3, 40


class SymbolModel(Model, ABC):
    """Where a method takes `words`, pass a list of words, one word, a DataFrame or a path.

    For a model of text, read "line" for "word". `reading` stands for the options that override
    how a table is read, such as `column`.
    """

    _uses = "score, eval, predict and sample"
    _report_sections = "elman._kinds.symbols.figures:report_sections"
    _reader: ClassVar[type[Entries]]
    _inventory_class: ClassVar[type[Inventory]]

    def __init__(
        self, trained: Trained, inventory: Inventory, words: Encoded, counts: Reals
    ) -> None:
        super().__init__(trained)
        self._inventory = inventory
        self._words, self._counts = words, counts  # from training, and how much each counted

    @property
    def symbols(self) -> list[str]:
        return list(self._inventory.symbols)

    def score(
        self, words: WordSource, *, per_symbol: bool = False, **reading: Unpack[ReadingOptions]
    ) -> pd.DataFrame:
        """A row for each word: `word`, `log_prob` (natural log), `bits_per_symbol`, other cells.

        With `per_symbol`, a row for each symbol and word end: `word`, `position`, `symbol` and
        `surprisal` in bits. A word with an unknown symbol gets NaN, and a warning names it.
        """
        import pandas as pd

        entries = self._entries(words, reading)
        parts = self._score_tables(entries, per_symbol, typed=True)
        table = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
        table.attrs["read"] = entries.summary()
        return table

    def score_in_parts(
        self,
        words: WordSource,
        *,
        per_symbol: bool = False,
        typed: bool = True,
        **reading: Unpack[ReadingOptions],
    ) -> Iterator[dict[str, list[Any]]]:
        """The table of `score` as dicts of columns, a few thousand words at a time.

        Unless `typed`, the cells of a file's other columns stay the text that they were.
        """
        return self._score_tables(self._entries(words, reading), per_symbol, typed)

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
        nonwords: Entries | tuple[str, Encoded] | None = None
        if isinstance(negatives, str) and negatives in ("random", "edit"):
            nonwords = negatives, self._lexicon(f'negatives="{negatives}"')
        elif negatives is not None:
            nonwords = self._reader(negatives, self._reading(reading))
        entries = self._entries(words, reading, nonwords if isinstance(nonwords, Entries) else None)
        evaluation = Evaluation(
            self._inventory, self._mixture, self._known_words, seed_number(seed)
        )
        result = evaluation(entries, ratings, by, nonwords)
        return result | self._successor_measures() if successors else result

    def predict(self, prefix: str | Sequence[str] = "") -> pd.DataFrame:
        """Each `symbol` that may follow `prefix` and its `probability`, the likeliest first.

        For words, `lexicon_count` and `lexicon_share` say how often it follows in training.
        """
        import pandas as pd

        start = self._prefix(prefix)
        (chances,) = np.exp(self._mixture.next_log_chances(Encoded.of([start])))
        columns = {"symbol": self.symbols, "probability": chances, **self._attested_after(start)}
        order = np.argsort(-chances, kind="stable")
        return pd.DataFrame(columns).take(order).reset_index(drop=True)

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
        inventory, start = self._inventory, self._prefix(prefix)
        left_out = set(self._lexicon("new=") if new else ())
        if exclude is not None:
            cut = list(map(inventory.cut, self._entries(exclude, reading)))
            left_out.update(inventory.encode(cut))
        else:
            warn_unused(
                ReadingOptions, checked(ReadingOptions, reading), (), "a sample without `exclude=`"
            )
        wanted = Wanted.of(length, min_log_prob, max_log_prob, left_out, new, len(start))
        if max_length is None:
            asked = 0 if length is None else int(wanted.lengths[1])
            longest = max(int(self._words.lengths.max()), asked)
            max_length = min(MAX_WORD_LENGTH, len(start) + max(50, 2 * longest))
        generator = Generator(
            self._mixture,
            random=np.random.default_rng(None if seed is None else seed_number(seed)),
            prefix=start,
            temperature=real_number("temperature", temperature),
            max_length=whole_number("max_length", max_length, max(1, len(start)), MAX_WORD_LENGTH),
        )
        words = generator.sample(whole_number("n", n, least=0, most=10**7), wanted)
        return [inventory.spell(word) for word in words]

    # A model of words has its whole lexicon, and so overrides these.

    @property
    def _known_words(self) -> frozenset[Word]:
        return frozenset()

    def _lexicon(self, option: str) -> Encoded:
        raise self._needs_lexicon(option)

    def _successor_measures(self) -> dict[str, float]:
        raise self._needs_lexicon("successors=")

    def _attested_after(self, prefix: Word) -> dict[str, Reals]:
        return {}

    @property
    def _mixture(self) -> Mixture:
        return Mixture(self._trained)

    @property
    def _symbols_are_letters(self) -> bool:
        """Whether it makes sense to ask which symbols are vowels."""
        return True

    def _needs_lexicon(self, option: str) -> ElmanError:
        return ElmanError(f"`{option}` needs a lexicon, which a model of {self.kind} lacks.")

    def _reading(self, given: Mapping[str, Any]) -> ReadingOptions:
        reading: ReadingOptions = checked(ReadingOptions, given)
        reading["stress"] = reading["stress"] or self._trained.settings.get("stress")
        return reading

    def _entries(
        self, words: object, reading: Mapping[str, Any], other: Entries | None = None
    ) -> Entries:
        """The words to read. An option that bears neither on them nor on `other` gets a warning."""
        entries = self._reader.of_words(words, self._reading(reading))
        used = entries.options | (other.options if other else set())
        warn_unused(ReadingOptions, checked(ReadingOptions, reading), used, entries.origin)
        return entries

    def _score_tables(
        self, entries: Entries, per_symbol: bool, typed: bool
    ) -> Iterator[scoring.Columns]:
        scores = scoring.score(self._inventory, self._mixture.surprisal, entries)
        yield from scoring.tables(scores, entries, per_symbol, typed)
        entries.log_summary()

    def _prefix(self, prefix: str | Sequence[str]) -> Word:
        (word,) = self._encoded(self._reader([prefix], self._reading({}), "the prefix"))
        return word

    def _encoded(self, entries: Entries) -> Encoded:
        """The entries as numbers. Unlike scoring, this takes an unknown symbol for an error."""
        inventory, words = self._inventory, []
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

    def _examples(self, words: Any) -> Encoded:
        """The given words, or else a few of training's that are of a usual length."""
        if words is not None:
            return self._encoded(self._entries(words, {}))
        known = self._words
        usual = np.flatnonzero(np.abs(known.lengths - np.median(known.lengths)) <= 1)
        usual = usual if len(usual) else np.arange(len(known))
        chosen = np.unique(usual[np.linspace(0, len(usual) - 1, _EXAMPLES + 2).astype(int)[1:-1]])
        return known.take(chosen, np.minimum(known.lengths[chosen], _LONGEST_EXAMPLE))

    def _labelled(self, data: Any, reading: dict[str, Any]) -> tuple[Dataset, dict[str, Any]]:
        entries = self._entries(data, reading)
        texts, words = [entry.text for entry in entries.keep()], self._encoded(entries)
        return word_dataset(words), {
            "word": np.repeat(np.array(texts, object), words.lengths),
            "position": words.depths,
            "symbol": np.array(self.symbols, object)[words.stream[:-1]],
        }

    def _excerpt(self) -> Dataset:
        every = len(self._words.stream) // _EXCERPT_SYMBOLS + 1
        return word_dataset(self._words.take(np.arange(0, len(self._words), every)))

    def _paths(self, data: Any) -> tuple[Dataset, list[str], list[str]]:
        words, inventory = self._examples(data), self._inventory
        marks = [inventory.symbols[number] for number in words.stream]
        return word_dataset(words), marks, list(map(inventory.spell, words))

    def _held_input(self, held: Any, data: Any) -> Reals:
        symbols = self.symbols
        if held is not None and not (isinstance(held, str) and held in symbols):
            known = " ".join(symbols[:100])
            raise ElmanError(f"`held=` must be one symbol, not {held!r}. The model knows: {known}")
        number = END if held is None else symbols.index(held)
        return np.asarray(np.arange(len(symbols)) == number, np.float64)

    def _labels_along(self, axis: str) -> Sequence[str]:
        if axis == TARGET:
            return self.symbols
        is_input = axis == self._trained.require_task().input_axis
        return list(self._trained.settings.get("features", self.symbols)) if is_input else []

    def _held_out_measure(self) -> dict[str, float | None]:
        (loss,) = super()._held_out_measure().values()
        is_in_bits = self._trained.settings.get("loss") != "squared"
        return {"bits_per_symbol" if is_in_bits else "valid_loss": loss}

    def _facts(self) -> list[str]:
        return [f"{len(self.symbols):,} symbols", *super()._facts()]

    def _export_details(self) -> tuple[dict[str, Reals], dict[str, Any]]:
        return {}, {"symbols": self.symbols}

    def _pack(self) -> Part:
        symbols, settings = self._inventory.symbols, self._trained.settings
        header = {"symbols": symbols, "spaced": self._inventory.is_spaced}
        header |= {"order": settings.get("order"), "mix": settings.get("mix", 0.0)}
        arrays = {"words": self._words.stream.astype(np.min_scalar_type(len(symbols)))}
        return header, arrays | ({"counts": self._counts} if (self._counts != 1).any() else {})

    @classmethod
    def _unpack(cls, trained: Trained, header: Header, arrays: Arrays) -> Self:
        inventory = cls._inventory_class(
            tuple(expect("symbols", header["symbols"], [str])), bool(header["spaced"])
        )
        symbols, stream = len(inventory.symbols), arrays["words"].astype(np.int32)
        if len(set(inventory.symbols) - {""}) != symbols:
            raise ValueError("its symbols are not distinct")
        if stream.ndim != 1 or stream[0] != END or stream[-1] != END:
            raise ValueError("it holds no words")
        words = Encoded(stream)
        counts = arrays.get("counts", np.ones(len(words))).astype(np.float64)
        is_known = 0 <= stream.min() <= stream.max() < symbols
        if counts.shape != (len(words),) or counts.min() < 0 or not counts.any() or not is_known:
            raise ValueError("its words do not fit their counts or symbols")
        if (task := trained.task) and not (task.spec.is_one_hot and task.spec.targets == symbols):
            raise ValueError("its network does not fit its symbols")
        if not (task or header["order"]):
            raise ValueError("it holds nothing that predicts")
        return cls(trained, inventory, words, counts)
