"""A model that predicts each next symbol: all that models of words and of text have in common."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.archive import Header, Part, expect
from elman._common.arrays import Integers, Reals
from elman._common.checks import as_list, real_number, seed_number, whole_number
from elman._common.errors import ElmanError, log, warn
from elman._common.files import Snapshot
from elman._common.options import checked, refuse_given, refuse_idle, split_names
from elman._kinds.base.task_model import Paths, TaskModel
from elman._kinds.base.trained import Trained
from elman._kinds.symbols.comparison import Candidate, Source
from elman._kinds.symbols.data import word_dataset
from elman._kinds.symbols.entries import Entries, WordSource
from elman._kinds.symbols.hints import exclusion_hint, spelling_hint
from elman._kinds.symbols.inventory import END, MAX_WORD_LENGTH, Encoded, Inventory, Word, describe
from elman._kinds.symbols.likelihood import likelihood
from elman._kinds.symbols.mixture import Mixture
from elman._kinds.symbols.options import TRANSCRIPTION, ReadingOptions
from elman._kinds.symbols.rivals import named_rivals
from elman._kinds.symbols.sampling import Generator, Wanted
from elman._kinds.symbols.scoring import Columns, Scorer, UnknownTokens, position_range
from elman._kinds.symbols.successors import against_lexicon
from elman._kinds.symbols.vowels import known_vowels, listed_vowels, vowel_classes
from elman._kinds.task.layer import TARGET
from elman._tables.segments import STRESS
from elman._tables.sources import LEXICONS, bundled, read_source
from elman._training.dataset import Dataset

if TYPE_CHECKING:
    import pandas as pd

    from elman._kinds.symbols.covariates import Covariates

Positions: TypeAlias = int | str | Sequence[int] | None

_EXCERPT_SYMBOLS = 50_000
_EXAMPLES = 3
_SAMPLES = 240
LONGEST_EXAMPLE = 40
LONGEST_SHOWN = 200
MOST_SHOWN = 60  # symbols, in a picture


class SymbolModel(TaskModel, ABC):
    """The methods that models of words and of text share."""

    _reader: ClassVar[type[Entries]]
    _inventory_class: ClassVar[type[Inventory]]

    def __init__(self, trained: Trained, inventory: Inventory) -> None:
        super().__init__(trained)
        self.inventory = inventory
        self._shown: Encoded | None = None

    @property
    def symbols(self) -> list[str]:
        """The boundary, then the inventory: the order of the weights' rows and columns."""
        return list(self.inventory.symbols)

    def score(
        self,
        words: WordSource,
        *,
        per_symbol: bool = False,
        entropy: bool = False,
        covariates: bool = False,
        positions: Positions = None,
        **reading: Unpack[ReadingOptions],
    ) -> pd.DataFrame:
        """How probable the model finds each word or, for a model of text, each line.

        Args:
            words: A list of words, one word, a DataFrame or a path. A string is a path only if it
                has a dot or a slash, and that file exists.
            per_symbol: Gives a row for each symbol and each word's end instead, with `word`,
                `position` (from 1), `symbol`, and `surprisal` in bits.
            entropy: With `per_symbol`, adds `item`, the word's number, and `entropy`: how
                uncertain the model was before that symbol, in bits.
            covariates: Adds measures from the training words, such as `length` and `neighbours`.
            positions: Scores only this position or range, such as (1, 2). The end of a word of n
                symbols is position n + 1.
            reading: The options for reading a table, such as `column`, as for `elman.train`.

        Returns:
            A row for each word, in order: `word`, `log_prob` (a natural logarithm),
            `bits_per_symbol`, and then a table's other columns. The word's end counts as a symbol.
            A word with an unknown symbol gets NaN, and a warning names it.

        >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
        >>> list(model.score(["b o", "d a"]).columns)
        ['word', 'log_prob', 'bits_per_symbol']
        >>> model.score("b o", per_symbol=True)["symbol"].tolist()
        ['b', 'o', '#']
        """
        import pandas as pd

        entries = self._entries(words, reading)
        parts = self._tables(entries, per_symbol, True, entropy, covariates, positions)
        table = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
        table.attrs["read"] = entries.summary()
        return table

    def score_in_parts(
        self,
        words: WordSource,
        *,
        per_symbol: bool = False,
        typed: bool = True,
        entropy: bool = False,
        covariates: bool = False,
        positions: Positions = None,
        **reading: Unpack[ReadingOptions],
    ) -> Iterator[dict[str, list[Any]]]:
        """The table of `score`, a part at a time, for a list that is too long for memory.

        Args:
            words, per_symbol, entropy, covariates, positions, reading: As for `score`.
            typed: If False, the cells of a file's other columns stay the text that they were.

        Returns:
            An iterator of dicts. Each has a list for each column, for a few thousand words.

        >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
        >>> [part["word"] for part in model.score_in_parts(["b o", "d a"])]
        [['b o', 'd a']]
        """
        entries = self._entries(words, reading)
        return self._tables(entries, per_symbol, typed, entropy, covariates, positions)

    def evaluate(
        self,
        words: WordSource,
        *,
        ratings: str | int | ArrayLike | None = None,
        by: str | int | ArrayLike | None = None,
        average: bool | None = None,
        participant: str | int | ArrayLike | None = None,
        z_score: bool = False,
        against: str | Sequence[Any] | Mapping[str, Any] = (),
        beside: SymbolModel | Sequence[SymbolModel] = (),
        pairs: str | Sequence[str | int] | None = None,
        negatives: WordSource | None = None,
        successors: bool = False,
        breakdown: bool = False,
        frequency: str | int | ArrayLike | None = None,
        positions: Positions = None,
        seed: int = 0,
        **reading: Unpack[ReadingOptions],
    ) -> dict[str, Any]:
        """Measures how well the model predicts some words, or people's judgements of them.

        Args:
            words: A list of words, one word, a DataFrame or a path. For text, they are lines.
            ratings: A column's name, or a number for each row, to correlate with `log_prob`. It
                adds `spearman` and `pearson`, each with a 95% interval from `_low` to `_high`.
            by: A column's name, or a label for each row. The measures of `ratings` or `pairs` are
                also given for each group, under `groups`.
            average: Rows that repeat a word are trials of one item, which gets their mean rating.
                If False, each row is an item of its own.
            participant: A column's name, or a label for each row. It adds `reliability` and
                `ceiling`.
            z_score: Standardises each participant's ratings before they are averaged.
            against: Other predictors of the ratings to compare with: names of columns, or a dict
                from names to scores or models. Put a minus before a column of penalties.
                Only the items that all of them have a score for are correlated.
            beside: Other models, beside whose figures these are to stand. Only the words that all
                can score are counted, and any non-words that are made are the same for all.
            pairs: The column of good words, then one or more of bad ones. The result is then the
                `accuracy`: the share of rows in which the good word is the likeliest.
            negatives: Non-words, or "random" or "edit" to have some made. It adds the
                `equal_error_rate` of telling them from the words, its `threshold`, and the `auc`.
            successors: Compares the predictions with what really follows in the training words.
                It adds `successor_distance`, `successor_cosine` and `successor_curve`.
            breakdown: For words, adds `by_position` and `by_syllable_part`, which list the
                surprisal and the errors in each place.
            frequency: A column's name, or a number for each row. It adds those and `by_frequency`.
            positions: Scores only this position or range, as for `score`.
            seed: Fixes whatever is drawn at random: resamples and non-words.
            reading: The options for reading a table, such as `column`, as for `elman.train`.

        Returns:
            A dict with `bits_per_symbol`, `perplexity`, and what the options add. It counts the
            `words` and `symbols` scored, and the words that are `unscorable` or `in_training`.
            If only some are in training, `new_bits_per_symbol` is taken on the rest.
            `word_mean_bits_per_symbol` counts each word alike, whatever its length.

        >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
        >>> result = model.evaluate(["b o", "d a"])
        >>> result["words"], result["symbols"], result["in_training"]
        (2, 6, 0)
        """
        from elman._kinds.symbols.evaluation import Evaluation  # SciPy is slow to load
        from elman._kinds.symbols.ratings import Ratings

        others = [self._peer(model, positions) for model in as_list(beside)]
        classes = self._classes if breakdown or frequency is not None else None
        if classes is None:
            refuse_given("is for a model of words", breakdown=breakdown, frequency=frequency)
        evaluation = Evaluation(self._candidate(positions), others, seed_number(seed), classes)
        rivals = named_rivals(against)
        if ratings is None:
            trials = {"average": average, "participant": participant, "z_score": z_score}
            refuse_given("needs `ratings=`", **trials, against=rivals or None)
        if pairs is not None:
            unfit = {"ratings": ratings, "negatives": negatives, "successors": successors}
            unfit |= {"breakdown": breakdown, "frequency": frequency}
            refuse_given("does not go with `pairs=`", **unfit, column=reading.get("column"))
            return evaluation.choices(self._paired(words, pairs, reading), by)
        nonwords = self._nonwords(negatives, reading)
        used = set() if ratings is frequency is None else {"na_values"}
        used |= nonwords.entries.options if isinstance(nonwords, Source) else set()
        words = _reusable(words) if others or rivals else words
        source = Source(self._entries(words, reading, used), words, reading)
        rated = None
        if ratings is not None:
            scores = {name: self._rival(each, source, positions) for name, each in rivals.items()}
            rated = Ratings.read(source.entries, ratings, average, participant, z_score, scores)
        result = evaluation(source, rated, by, nonwords, frequency)
        result["in_training"] = self.trained.record.in_training(result["in_training"])
        if successors:
            result |= self._successors()
        return result

    def predict(self, prefix: str | Sequence[str] = "") -> pd.DataFrame:
        """The probability of each symbol that may come next.

        Args:
            prefix: The symbols so far, as a string or a list. By default there are none.

        Returns:
            A row for each `symbol` with its `probability`, the likeliest first. `#` is the end of
            a word, or `<end>` where `#` is a phone, and `<eol>` is the end of a line. For words,
            `lexicon_count` and `lexicon_share` say how often the symbol follows that prefix in the
            training data.

        >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
        >>> table = model.predict("b")
        >>> sorted(table["symbol"]), round(float(table["probability"].sum()), 3)
        (['#', 'a', 'b', 'd', 'o'], 1.0)
        """
        import pandas as pd

        start = self._prefix(prefix)
        (chances,) = np.exp(self._mixture.next_log_chances(Encoded.of([start])))
        columns = {"symbol": self.symbols, "probability": chances, **self._attested_after(start)}
        order = np.argsort(-chances, kind="stable")
        return pd.DataFrame(columns).take(order).reset_index(drop=True)

    @overload
    def sample(self, n: int = 10, *, like: WordSource, **options: Any) -> pd.DataFrame: ...
    @overload
    def sample(self, n: int = 10, *, like: None = None, **options: Any) -> list[str]: ...

    def sample(  # type: ignore[misc]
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
        like: WordSource | None = None,
        vowels: str | Sequence[str] | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> list[str] | pd.DataFrame:
        """Draws words from the model or, for a model of text, lines.

        Args:
            n: How many to draw.
            prefix: Every word starts with these symbols.
            temperature: Divides the logits. At 0, each next symbol is the likeliest one.
            seed: Makes the draws repeatable.
            new: Keeps only distinct words that training was not given.
            length: Keeps only words of so many symbols: a number, or the least and the most.
            min_log_prob, max_log_prob: Keep only words whose `log_prob` is within these limits.
            exclude: Words to leave out, as `score` takes them, or "english".
            max_length: Cuts words off at so many symbols, with a warning. By default it is twice
                the longest training word, and at least 50.
            like: Words that each get `n` pseudowords. These have the word's pattern of consonants
                and vowels, and are near it in `log_prob` and in its number of neighbours. The
                options for the prefix, the temperature, lengths and limits do not go with it.
            vowels: For `like`, which symbols are vowels, if the model cannot tell.
            reading: The options for reading `like` or `exclude`, as for `elman.train`.

        Returns:
            A list of strings. With `like`, it is a table with `template`, `word`, `log_prob` and
            `neighbours`, the gaps from the template's, and the `reason` why a row has no word.

        >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
        >>> words = model.sample(3, prefix="b", length=2, seed=0)
        >>> len(words), all(word.startswith("b ") for word in words)
        (3, True)
        """
        random = np.random.default_rng(None if seed is None else seed_number(seed))
        if like is not None:
            limits = {"min_log_prob": min_log_prob != -math.inf, "max_length": max_length}
            limits |= {"max_log_prob": max_log_prob != math.inf, "length": length is not None}
            refuse_given(
                "does not go with `like=`",
                **limits,
                prefix=prefix or None,
                temperature=temperature != 1,
            )
            return self._matched(
                like, whole_number("n", n, most=1_000), vowels, exclude, reading, random
            )
        refuse_given("needs `like=`", vowels=vowels)
        start = self._prefix(prefix)
        left_out = set(self._lexicon("new=")[0] if new else ())
        if exclude is not None:
            left_out.update(self._excluded(exclude, reading))
        else:
            refuse_idle(
                ReadingOptions, checked(ReadingOptions, reading), (), "a sample without `exclude=`"
            )
        wanted = Wanted.of(length, min_log_prob, max_log_prob, left_out, new, len(start))
        if max_length is None:
            asked = 0 if length is None else int(wanted.lengths[1])
            longest = max(self.longest, asked)
            max_length = min(MAX_WORD_LENGTH, len(start) + max(50, 2 * longest))
        generator = Generator(
            self._mixture,
            random=random,
            prefix=start,
            temperature=real_number("temperature", temperature),
            max_length=whole_number("max_length", max_length, max(1, len(start)), MAX_WORD_LENGTH),
        )
        words = generator.sample(whole_number("n", n, least=0, most=10**7), wanted)
        return [self.inventory.spell(word) for word in words]

    # What elman's other packages use.

    @property
    def headline(self) -> tuple[str, ...]:
        return ("bits_per_symbol",)

    def evaluate_encoded(self, words: Encoded, rival: Mixture | None = None) -> dict[str, Any]:
        """What `evaluate` gives for words that have been read already, or gives a rival."""
        return likelihood(Scorer(self.inventory, rival or self._mixture).of_encoded(words))

    @property
    def shown_words(self) -> Encoded:
        """Those that pictures are drawn from."""
        return self._usual_words if self._shown is None else self._shown

    # What each kind must define.

    @property
    @abstractmethod
    def frequencies(self) -> Integers:
        """How often each symbol occurred in training."""

    @property
    @abstractmethod
    def longest(self) -> int:
        """The steps of the longest training word, from which samples get their limit."""

    # A model of words has its whole lexicon, and so overrides these.

    @property
    def _usual_words(self) -> Encoded:
        """Words like training's, for pictures that are given no data."""
        return self._cache.get("made up", self._made_up_words)

    def _made_up_words(self) -> Encoded:
        random = np.random.default_rng(0)
        words = Generator(self._mixture, random, (), 1.0, LONGEST_SHOWN - 1).draw(_SAMPLES)
        # A model that has learned little may draw none of a common symbol.
        commonest = np.argsort(-self.frequencies, kind="stable")[: MOST_SHOWN + 1]
        absent = set(commonest.tolist()).difference([END], *words)
        return Encoded.of([*words, *((symbol,) for symbol in sorted(absent))])

    @property
    def learned_words(self) -> frozenset[Word]:
        return frozenset()

    @property
    def _counted_words(self) -> tuple[Encoded, Reals] | None:
        return None

    def _has_learned(self, words: Encoded) -> NDArray[np.bool_]:
        return np.fromiter(map(self.learned_words.__contains__, words), bool)

    def _attested_after(self, prefix: Word) -> dict[str, Reals]:
        return {}

    @property
    def _mixture(self) -> Mixture:
        return Mixture(self.trained)

    @property
    def _vowels(self) -> list[str]:
        return known_vowels(self.symbols[1:])

    @property
    def _classes(self) -> Mapping[str, str] | None:
        """Whether each symbol is a vowel or a consonant, if this kind has syllables."""
        return None

    def _successors(self, every: int = 1) -> dict[str, Any]:
        lexicon, counts = self._lexicon("successors=")
        log_chances = self._mixture.next_log_chances
        return against_lexicon(lexicon, counts, len(self.symbols), log_chances, every)

    def _lexicon(self, option: str) -> tuple[Encoded, Reals]:
        """All the training words and how much each counts, for an option that needs them."""
        if (lexicon := self._counted_words) is None:
            holds_data = self.trained.record.holds_data
            what = f"a model of {self.kind}" if holds_data else "an exported copy"
            raise ElmanError(f"`{option}` needs a lexicon, which {what} lacks.")
        return lexicon

    def _covariates(self, option: str) -> Covariates:
        from elman._kinds.symbols.covariates import Covariates, log_frequencies

        words, counts = self._lexicon(option)
        by_weight = {"token": log_frequencies(counts), "log": counts}
        weights = by_weight.get(self.trained.settings.get("weight", "row"))
        return Covariates(words, weights, len(self.symbols))

    def _reading(self, given: Mapping[str, Any]) -> ReadingOptions:
        kept = {n: self.trained.settings.get(n) for n in TRANSCRIPTION if given.get(n) is None}
        reading: ReadingOptions = checked(ReadingOptions, {**given, **kept})
        usual = self.trained.settings.get("stress")
        if reading["dictionary"] is not None and not any(map(STRESS.search, self.symbols)):
            usual = "drop"
        reading["stress"] = reading["stress"] or usual
        return reading

    def _read(self, words: object, reading: Mapping[str, Any], origin: str = "") -> Entries:
        """The words, as this model's were transcribed. An `origin` names a list in messages."""
        how = self._reading(reading)
        entries = self._reader(words, how, origin) if origin else self._reader.of_words(words, how)
        entries.transcription.suit(self.trained.settings, self.inventory.spaced_symbols)
        return entries

    def _entries(
        self, words: object, reading: Mapping[str, Any], used: Collection[str] = ()
    ) -> Entries:
        """The words to read. An option that neither bears on them nor is `used` is refused."""
        entries = self._read(words, reading)
        given = checked(ReadingOptions, reading)
        refuse_idle(ReadingOptions, given, entries.options.union(used), entries.origin)
        return entries

    def _candidate(self, positions: Positions) -> Candidate:
        lexicon = partial(self._lexicon, "negatives=")
        return Candidate(
            self._scorer(positions), self._read, self.learned_words, self._has_learned, lexicon
        )

    def _peer(self, model: object, positions: Positions) -> Candidate:
        if not (isinstance(model, SymbolModel) and model.kind == self.kind):
            raise ElmanError(f"`beside=` takes other models of {self.kind}, and nothing else.")
        return model._candidate(positions)

    def _rival(self, given: object, source: Source, positions: Positions) -> object:
        """A rival model's score for each entry. Any other rival stays as it was given."""
        if not isinstance(given, SymbolModel):
            return given
        rival = given._candidate(positions)
        if given.kind != self.kind:  # it would find other rows in the same file
            rival = replace(rival, read=lambda *_: source.entries)
        return rival.log_probs(source)

    def _nonwords(self, negatives: object, reading: Mapping[str, Any]) -> Source | str | None:
        """The non-words, or the name of the rule by which to make them."""
        if isinstance(negatives, str):
            if negatives in ("random", "edit"):
                return negatives
            content, origin = read_source(negatives)  # a file or a lexicon, and never one word
            negatives = Snapshot(origin, content)
        if negatives is None:
            return None
        negatives = _reusable(negatives)
        return Source(self._read(negatives, reading), negatives, reading)

    def _scorer(self, positions: Positions) -> Scorer:
        return Scorer(self.inventory, self._mixture, position_range(positions))

    def _tables(
        self,
        entries: Entries,
        per_symbol: bool,
        typed: bool,
        entropy: bool,
        covariates: bool,
        positions: Positions,
    ) -> Iterator[Columns]:
        refuse_given("needs `per_symbol=True`", entropy=entropy and not per_symbol)
        measures = self._covariates("covariates=") if covariates else None
        return self._scorer(positions).tables(entries, per_symbol, typed, entropy, measures)

    def _paired(self, words: object, pairs: object, reading: Mapping[str, Any]) -> list[Source]:
        names = split_names(pairs) if isinstance(pairs, str) else as_list(pairs)
        readings = ({**reading, "column": name} for name in names)
        columns = [Source(self._entries(words, each), words, each) for each in readings]
        tables = (column.entries.require_table("`pairs=`") for column in columns)
        found = {table.find(name) for table, name in zip(tables, names, strict=True)}
        if len(found) < max(2, len(names)):
            raise ElmanError(
                "`pairs=` names different columns: the good word's, then the bad one's."
            )
        return columns

    def _excluded(self, exclude: object, reading: Mapping[str, Any]) -> Encoded:
        if isinstance(exclude, str) and exclude in LEXICONS:
            exclude = Snapshot(exclude, bundled(exclude))
        entries = self._entries(exclude, reading)
        words = list(map(self.inventory.cut, entries.keep()))
        if hint := exclusion_hint(self.inventory, words, entries.origin):
            warn(hint)
        return self.inventory.encode(words)

    def _matched(
        self,
        like: object,
        count: int,
        vowels: object,
        exclude: object,
        reading: Mapping[str, Any],
        random: np.random.Generator,
    ) -> pd.DataFrame:
        """The options for reading are those of `like`, but for how symbols are written."""
        import pandas as pd

        from elman._kinds.symbols.matching import COLUMNS, Matcher

        covariates = self._covariates("like=")
        inventory = self.inventory
        known = self._vowels if vowels is None else listed_vowels(vowels, inventory)
        if not vowel_classes(self.symbols[1:], known):
            raise ElmanError("Cannot tell this model's vowels from its consonants. Give `vowels=`.")
        entries = self._entries(like, reading)
        taken = set(self._lexicon("like=")[0])
        if exclude is not None:
            taken.update(self._excluded(exclude, {"stress": reading.get("stress")}))
        templates = entries.keep()
        entries.require_words()
        if hint := spelling_hint(inventory, templates):
            warn(hint)
        log.info(f"The vowels are {' '.join(known)}.")
        are_vowels = np.isin(self.symbols, known)
        matcher = Matcher(inventory, self._mixture, covariates, are_vowels, taken, random)
        table = pd.DataFrame(matcher.rows(templates, count), columns=COLUMNS)
        return table.astype({"neighbours": "Int64", "neighbours_gap": "Int64"})

    def _prefix(self, prefix: str | Sequence[str]) -> Word:
        (word,) = self._encoded(self._read([prefix], {}, "the prefix"))
        return word

    def _encoded(self, entries: Entries) -> Encoded:
        """The entries as numbers. Unlike scoring, this takes an unknown symbol for an error."""
        inventory = self.inventory
        words = []
        stand_ins = UnknownTokens()
        for entry in entries:
            words.append(inventory.cut(entry))
            stand_ins.add([entry], [inventory.read_as_unknown(entry, words[-1])])
            if unknown := [symbol for symbol in words[-1] if symbol not in inventory.numbers]:
                place = "The prefix" if entries.origin == "the prefix" else entry.place
                raise ElmanError(
                    f"{place} has the unknown symbol {describe(unknown[0])}. "
                    f"The model knows: {' '.join(inventory.symbols[1:101])}"
                )
        entries.require_words()
        stand_ins.warn()
        return inventory.encode(words)

    def _examples(self, words: Any) -> Encoded:
        """The given words, or else a few of the shown ones that are of a usual length."""
        if words is not None:
            return self._encoded(self._entries(words, {}))
        known = self.shown_words
        usual = np.flatnonzero(np.abs(known.lengths - np.median(known.lengths)) <= 1)
        usual = usual if len(usual) else np.arange(len(known))
        chosen = np.unique(usual[np.linspace(0, len(usual) - 1, _EXAMPLES + 2).astype(int)[1:-1]])
        return known.take(chosen, np.minimum(known.lengths[chosen], LONGEST_EXAMPLE))

    def _labelled(self, data: Any, reading: Mapping[str, Any]) -> tuple[Dataset, dict[str, Any]]:
        entries = self._entries(data, reading)
        texts = [entry.text for entry in entries.keep()]
        words = self._encoded(entries)
        return word_dataset(words), {
            "word": np.repeat(np.array(texts, object), words.lengths),
            "position": words.depths,
            "symbol": np.array(self.symbols, object)[words.stream[:-1]],
        }

    def excerpt(self) -> Dataset:
        words = self.shown_words
        every = len(words.stream) // _EXCERPT_SYMBOLS + 1
        return word_dataset(words.take(np.arange(0, len(words), every)))

    def _show(self, data: Any, reading: Mapping[str, Any]) -> None:
        words = self._encoded(self._entries(data, reading))
        self._shown = words.take(np.arange(len(words)), np.minimum(words.lengths, LONGEST_SHOWN))

    def _paths(self, data: Any) -> Paths:
        words = self._examples(data)
        inventory = self.inventory
        marks = [inventory.symbols[number] for number in words.stream]
        return Paths(word_dataset(words), marks, list(map(inventory.spell, words)), self.excerpt())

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
        is_input = axis == self.trained.require_task().input_axis
        return list(self.trained.settings.get("features", self.symbols)) if is_input else []

    def _facts(self) -> list[str]:
        return [f"{len(self.symbols):,} symbols", *super()._facts()]

    def _export_details(self) -> tuple[dict[str, Reals], dict[str, Any]]:
        usage = (
            "X is one symbol, one-hot. Begin with symbol 0, the boundary. The prediction has the "
            "probability of each symbol to come next."
        )
        return {}, {"usage": usage, "symbols": self.symbols}

    def _pack(self) -> Part:
        return {"symbols": self.inventory.symbols, "spaced": self.inventory.is_spaced}, {}

    @classmethod
    def _stored_inventory(cls, trained: Trained, header: Header) -> Inventory:
        symbols = tuple(expect("symbols", header["symbols"], [str]))
        if len(set(symbols) - {""}) != len(symbols):
            raise ValueError("its symbols are not distinct")
        task = trained.task
        if task and not (task.spec.is_one_hot and task.spec.targets == len(symbols)):
            raise ValueError("its network does not fit its symbols")
        return cls._inventory_class(symbols, bool(header["spaced"]))


def _reusable(words: Any) -> Any:
    """The words in a form that each of several models can go through."""
    return list(words) if isinstance(words, Iterator) else words
