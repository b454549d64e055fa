"""A model that turns one word into another, or gives it a label."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from elman._common.archive import Arrays, Header, Part, expect
from elman._common.arrays import Integers
from elman._common.checks import seed_number, whole_number
from elman._common.errors import ElmanError
from elman._common.options import checked, refuse_given
from elman._kinds.base.model import Model, Pictured, Trace
from elman._kinds.base.record import Score
from elman._kinds.base.trained import Trained
from elman._kinds.mapping import PairOptions, evaluation
from elman._kinds.mapping.errors import confusions, error_rates, items_of
from elman._kinds.mapping.networks import Networks, Prediction
from elman._kinds.mapping.pairs import EncodedPairs, Pair
from elman._kinds.mapping.reading import REMEMBERED, Reader
from elman._kinds.mapping.states import state_named, traces
from elman._kinds.mapping.transducer import SOURCE, TAG, MappingSpec, Transducer
from elman._kinds.symbols.entries import WordSource
from elman._kinds.symbols.inventory import Encoded
from elman._kinds.symbols.rivals import named_rivals
from elman._kinds.symbols.scoring import Columns, with_other_columns
from elman._kinds.task.design import Design
from elman._kinds.task.layer import TARGET

if TYPE_CHECKING:
    import pandas as pd

_MOST_CONFUSIONS = 15
_MOST_BEST = 1_000
_MOST_TESTED = 1_000  # of the training pairs, for a lesion


class Sample(NamedTuple):
    """Pairs that show how a model does."""

    pairs: Sequence[Pair]
    what: str


class MappingModel(Model, Pictured):
    """A model that reads a word, its source, and writes another word or a label, its target.

    Get one from `elman.train` or `elman.load`. Begin with `predict`, `score` and `evaluate`.

    >>> model = elman.train(["ba", "do"], targets=["bad", "dod"], hidden=16, epochs=2)
    >>> model.kind, model.symbols["target"]
    ('mapping', ['#', 'a', 'b', 'd', 'o'])
    """

    kind = "mapping"

    def __init__(self, trained: Trained, pairs: EncodedPairs) -> None:
        super().__init__(trained)
        self.alphabets = pairs.alphabets
        self._encoded = pairs
        self._shown: Sample | None = None

    @property
    def symbols(self) -> dict[str, list[str]]:
        """The symbols of the `source` and the `target`, each after its boundary, and the `tags`."""
        source, tags, target = (list(inventory.symbols) for inventory in self.alphabets)
        return {"source": source, "target": target, "tags": tags[1:]}

    @property
    def held_out(self) -> list[str]:
        """The sources that decided when to stop. Each of an ensemble's `members` has its own."""
        return self._sources_at(super().held_out)

    @property
    def fold(self) -> list[str]:
        """The sources that the figures of `fold=` were measured on."""
        return self._sources_at(super().fold)

    def predict(
        self, words: WordSource, *, best: int = 1, **reading: Unpack[PairOptions]
    ) -> pd.DataFrame:
        """The likeliest target of each word, found by beam search.

        Args:
            words: A list of words, one word, a DataFrame or a path. A table has the columns that
                training's had, unless `source=` or `tags=` names others.
            best: How many targets to give for each word. The beam is four times as wide.
            reading: The options for reading a table, as for `elman.train`. With a list of words,
                `tags` is a list too, or one string for them all.

        Returns:
            For each word in order, up to `best` rows, the likeliest first: `source`, `prediction`,
            `log_prob` as `score` gives it, and then a table's other columns. A word with an unknown
            symbol has one row with no prediction, and a warning names the symbol.

        >>> model = elman.train(["ba", "do"], targets=["bad", "dod"], hidden=16, epochs=80)
        >>> model.predict(["ba"])["prediction"].tolist()
        ['bad']
        """
        import pandas as pd

        best = whole_number("`best=`", best, most=_MOST_BEST)
        reader = self._reader(words, None, reading, is_needed=False)
        pairs = reader.pairs(self.alphabets)
        found = self.networks.predictions(pairs, best)
        has_failed = [not listed for listed in found]
        reader.warn_of_failures(self.alphabets, pairs, has_failed, "have no prediction")
        missing = [Prediction((), math.nan)]
        rows = [(row, each) for row, listed in enumerate(found) for each in listed or missing]
        spelled = (self.alphabets.spelled(Pair((), (), each.target))["target"] for _, each in rows)
        columns: Columns = {
            "source": [reader.rows[row].source.name for row, _ in rows],
            "prediction": [text or None for text in spelled],
            "log_prob": [each.log_prob for _, each in rows],
        }
        others = reader.other_columns(typed=True, with_target=True)
        repeated = ((name, [cells[row] for row, _ in rows]) for name, cells in others)
        reader.entries.log_summary()
        return pd.DataFrame(with_other_columns(columns, repeated))

    def score(
        self, words: WordSource, targets: Any = None, **reading: Unpack[PairOptions]
    ) -> pd.DataFrame:
        """How probable the model finds each target, given its source.

        Args:
            words: A DataFrame or a path, with the columns that training's had. Or else the sources
                alone: a list, or one word.
            targets: For sources alone, a target for each.
            reading: The options for reading a table, such as `source`, `target` and `tags`.

        Returns:
            A row for each pair, in order: `source`, `target`, `log_prob`, which is the natural
            logarithm of the probability of the target and its end, and a table's other columns.
            A pair with an unknown symbol gets NaN, and a warning names the symbol.

        >>> model = elman.train(["ba", "do"], targets=["bad", "dod"], hidden=16, epochs=80)
        >>> good, bad = model.score(["ba", "ba"], ["bad", "dob"])["log_prob"]
        >>> good > bad
        True
        """
        import pandas as pd

        return pd.DataFrame(next(self.score_in_parts(words, targets, **reading)))

    def score_in_parts(
        self,
        words: WordSource,
        targets: Any = None,
        *,
        typed: bool = True,
        **reading: Unpack[PairOptions],
    ) -> Iterator[dict[str, list[Any]]]:
        """The table of `score` as plain lists, in the form that a model of words gives it.

        Args:
            words, targets, reading: As for `score`.
            typed: If False, the cells of a file's other columns stay the text that they were.

        Returns:
            An iterator of one dict, which has a list for each column.

        >>> model = elman.train(["ba", "do"], targets=["bad", "dod"], hidden=16, epochs=2)
        >>> [part["target"] for part in model.score_in_parts(["bo"], ["bod"])]
        [['bod']]
        """
        reader = self._reader(words, targets, reading)
        pairs = reader.pairs(self.alphabets)
        log_probs = self.networks.log_probs(pairs)
        has_failed = np.isnan(log_probs).tolist()
        reader.warn_of_failures(self.alphabets, pairs, has_failed, "cannot be scored")
        columns: Columns = {
            "source": [row.source.name for row in reader.rows],
            "target": [row.target and row.target.name for row in reader.rows],
            "log_prob": log_probs.tolist(),
        }
        reader.entries.log_summary()
        return iter([with_other_columns(columns, reader.other_columns(typed, with_target=False))])

    def evaluate(
        self,
        words: WordSource,
        targets: Any = None,
        *,
        by: str | int | ArrayLike | None = None,
        ratings: str | int | ArrayLike | None = None,
        average: bool | None = None,
        participant: str | int | ArrayLike | None = None,
        z_score: bool = False,
        against: str | Sequence[Any] | Mapping[str, Any] = (),
        seed: int = 0,
        **reading: Unpack[PairOptions],
    ) -> dict[str, Any]:
        """Measures the model's errors or, with `ratings`, how well it agrees with people.

        Rows that share a source and its tags are one word, and any of their targets is right.

        Args:
            words, targets, reading: As for `score`.
            by: A column's name, or a label for each row. The measures are also given for each
                group, under `groups`.
            ratings: A column's name, or a number for each row, to correlate with `log_prob`. Each
                row is then a candidate, as in a wug test, and no errors are counted.
            average, participant, z_score, against, seed: For `ratings`, as with a model of words.

        Returns:
            A dict with `word_error_rate`; `symbol_error_rate`, which is the edits for each symbol
            of the targets; and `bits_per_symbol`. It counts the `words`, their `errors`, and those
            that are `unscorable` or `in_training`. `items` lists the words, with the errors first.
            With `ratings` it has `spearman` and `pearson` in place of the errors.

        >>> model = elman.train(["ba", "do"], targets=["bad", "dod"], hidden=16, epochs=2)
        >>> result = model.evaluate(["bo", "bo", "da"], ["bod", "bad", "dad"])
        >>> result["words"], len(result["items"])
        (2, 2)
        """
        reader = self._reader(words, targets, reading)
        learned = self._cache.get("asked", lambda: {pair.question for pair in self.learned_pairs})
        rivals = named_rivals(against)
        rated = {"average": average, "participant": participant, "z_score": z_score}
        if ratings is None:
            refuse_given("needs `ratings=`", **rated, against=rivals or None)
            result = evaluation.errors(self.networks, reader, by, learned)
        else:
            for name, rival in rivals.items():
                if isinstance(rival, MappingModel):
                    theirs = rival._reader(words, targets, reading).pairs(rival.alphabets)
                    rivals[name] = rival.networks.log_probs(theirs)
            arguments = {"ratings": ratings, **rated, "against": rivals}
            seed = seed_number(seed)
            result = evaluation.agreement(self.networks, reader, by, learned, arguments, seed)
        result["in_training"] = self.trained.record.in_training(result["in_training"])
        reader.entries.log_summary()
        return result

    # What elman's other packages use.

    @property
    def headline(self) -> tuple[str, ...]:
        return evaluation.RATES

    @property
    def transducer(self) -> Transducer:
        if not isinstance(wiring := self.trained.wiring, Transducer):
            raise TypeError("a model of a mapping needs a transducer")
        return wiring

    @property
    def networks(self) -> Networks:
        weights = [member.weights for member in self.trained.members]
        return Networks(self.transducer, weights, self.alphabets, self.trained.settings["is_label"])

    @property
    def learned_pairs(self) -> list[Pair]:
        record = self.trained.record
        is_learned = np.ones(len(self._encoded), bool)
        is_learned[np.concatenate([record.unlearned, record.fold])] = False
        return list(compress(self._pairs, is_learned))

    def score_on(self, rows: Integers) -> Score | None:
        """Its errors on some of the pairs that it holds."""
        return self.score_of([self._pairs[row] for row in rows])

    def score_of(self, pairs: Sequence[Pair]) -> Score | None:
        if not pairs:
            return None
        items = items_of(self.networks, pairs)
        score = Score.of(error_rates(items), len(pairs))
        return replace(score, confusions=confusions(items, _MOST_CONFUSIONS))

    def held_out_score(self) -> Score | None:
        record = self.trained.record
        if record.score or record.lesions:
            return record.score
        return self.score_on(record.unlearned)  # as for a snapshot

    def score_for_lesions(self) -> Score | None:
        return self._cache.get("score", lambda: self.score_of(self.own_sample.pairs))

    @property
    def own_sample(self) -> Sample:
        """Pairs that it has not learned, if it holds any. Otherwise some that it has."""
        record = self.trained.record
        for rows, what in (
            (record.unlearned, "held-out pairs"),
            (record.fold, "pairs of the fold"),
        ):
            if len(rows):
                return Sample([self._pairs[row] for row in rows], f"the {len(rows):,} {what}")
        pairs = self._pairs[:: 1 + len(self._pairs) // _MOST_TESTED]
        return Sample(pairs, f"{len(pairs):,} training pairs, which it has learned")

    @property
    def shown(self) -> Sample | None:
        """The data that a report was given."""
        return self._shown

    def showing(self, data: Any, reading: Mapping[str, Any]) -> Self:
        reader = self._reader(data, None, reading)
        pairs = [pair for pair in reader.pairs(self.alphabets) if pair.target]
        shown = copy(self)
        shown._shown = Sample(pairs, f"the {len(pairs):,} pairs of {reader.entries.origin}")
        return shown

    def questions(self, words: Any, reading: Mapping[str, Any]) -> list[Pair]:
        """Sources with their tags. Unlike `predict`, this takes an unknown symbol for an error."""
        reader = self._reader(words, None, reading, is_needed=False)
        pairs = reader.pairs(self.alphabets)
        for row, pair in zip(reader.rows, pairs, strict=True):
            if not self.alphabets.knows(pair):
                raise ElmanError(
                    f"{row.source.place} has {reader.causes(self.alphabets, pair)[0]}."
                )
        return pairs

    @classmethod
    def unpack(cls, header: Header, arrays: Arrays) -> Self:
        pairs = EncodedPairs.unpack(header, arrays)
        design = Design.unpack(header["network"], arrays)
        own = expect("network", header["network"], {"twins": [int], "tags": int})
        joint = whole_number("Its joint", own["joint"])
        spec = MappingSpec(
            **vars(design.spec), twins=tuple(own["twins"]), tags=own["tags"], joint=joint
        )
        sizes = (len(spec.twins), spec.tags + 1, spec.targets)
        if sizes != tuple(len(inventory.symbols) for inventory in pairs.alphabets):
            raise ValueError("its network does not fit its symbols")
        trained = Trained.unpack(header, arrays, Transducer.of(replace(design, spec=spec)))
        expect("settings", trained.settings, {"is_label": bool})
        checked(PairOptions, {name: trained.settings.get(name) for name in REMEMBERED})
        rows = np.concatenate([trained.record.fold, *(s.held_out for s in trained.record.splits)])
        if not ((rows >= 0) & (rows < len(pairs))).all():
            raise ValueError("its record does not fit its pairs")
        return cls(trained, pairs)

    # How its data goes in and out.

    @property
    def _pairs(self) -> list[Pair]:
        return self._cache.get("pairs", self._encoded.decoded)

    def _sources_at(self, rows: Iterable[int]) -> list[str]:
        return list(dict.fromkeys(self.alphabets.spelled(self._pairs[n])["source"] for n in rows))

    def _reader(
        self, words: Any, targets: Any, reading: Mapping[str, Any], is_needed: bool = True
    ) -> Reader:
        reader = Reader(words, targets, reading, self.trained.settings, is_needed)
        reader.refuse_idle()
        return reader

    def _without_data(self) -> Self:
        bare = super()._without_data()
        bare._encoded = EncodedPairs(self.alphabets, *[Encoded.of([])] * 3)
        return bare

    def _pack(self) -> Part:
        return self._encoded.pack()

    def _state_named(self, name: str) -> str:
        return state_named(self.transducer, name)

    def _traces(
        self, data: Any, names: Sequence[str], reading: Mapping[str, Any]
    ) -> Iterator[Trace]:
        (name,) = names
        return traces(self.networks, self.questions(data, reading), name)

    def _labels_along(self, axis: str) -> Sequence[str]:
        symbols = self.symbols
        return {SOURCE: symbols["source"], TARGET: symbols["target"], TAG: symbols["tags"]}.get(
            axis, ()
        )

    def _facts(self) -> list[str]:
        source, _, target = (len(inventory.numbers) for inventory in self.alphabets)
        return [f"{source:,} symbols to {target:,}", *super()._facts()]
