"""A model of words: networks, Kneser-Ney n-grams, or a mixture of the two."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from elman._common.archive import Arrays, Header, Part, expect
from elman._common.arrays import Integers, Reals
from elman._common.checks import as_list, one_of, real_number, whole_number
from elman._common.errors import ElmanError
from elman._common.sorts import PAGE
from elman._kinds.base.record import NOTHING, Record, Score, Split
from elman._kinds.base.trained import Trained
from elman._kinds.symbols.breakdown import Breakdown
from elman._kinds.symbols.entries import Entries
from elman._kinds.symbols.inventory import END, Encoded, Inventory, Word
from elman._kinds.symbols.mixture import Mixture
from elman._kinds.symbols.model import SymbolModel
from elman._kinds.symbols.scoring import Scorer
from elman._kinds.symbols.successors import successors
from elman._kinds.symbols.transcription import BOUNDARY
from elman._kinds.symbols.vowels import vowel_classes
from elman._kinds.task.interface import Names
from elman._kinds.words import MAX_ORDER
from elman._kinds.words.ipa import IPA
from elman._kinds.words.lexicon import IN_CONTEXT
from elman._kinds.words.ngram import KneserNey
from elman._kinds.words.tier import with_stored_tier
from elman._tables.segments import plain_ipa

_SYLLABIC = ("+syl", "+syll", "+syllabic")
_MOST_TESTED = 1_000  # of the training words, for a lesion
_MOST_PICTURED = 10_000
_WORTHWHILE_BITS = 0.001  # the least gain for which the order of n-grams rises


class LesionTest(NamedTuple):
    """Words that show what a lesion costs, each list with the model to score it."""

    parts: Sequence[tuple["WordModel", Encoded]]
    what: str


class WordModel(SymbolModel):
    """A model that gives each word a probability, by predicting one symbol after another.

    Get one from `elman.train` or `elman.load`. Begin with `score`, `predict` and `sample`.

    >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
    >>> model.kind, model.symbols
    ('words', ['#', 'a', 'b', 'd', 'o'])
    """

    kind = "words"
    _reader = Entries
    _inventory_class = Inventory

    def __init__(
        self, trained: Trained, inventory: Inventory, words: Encoded, counts: Reals
    ) -> None:
        if trained.settings.get(IPA):
            inventory = replace(inventory, respell=plain_ipa)
        inventory = replace(inventory, in_context=bool(trained.settings.get(IN_CONTEXT)))
        super().__init__(trained, with_stored_tier(inventory, trained.settings))
        self.training_words = words  # those that were held out too
        self.counts = counts  # how much each of them counts
        self.stand_in = None if words else "words that the model has made up"

    @property
    def held_out(self) -> list[str]:
        """The words that decided when to stop. Each of an ensemble's `members` may have its own."""
        record = self.trained.record
        lists = [list(as_words(split.held_out)) for split in record.splits]
        if self.trained.settings["held_out"] and not any(lists):
            raise ElmanError("This model's file does not list any words that were held out.")
        words = lists[0] if record.has_one_split else dict.fromkeys(chain.from_iterable(lists))
        return list(map(self.inventory.spell, words))

    @property
    def fold(self) -> list[str]:
        """The words that the figures of `fold=` were measured on."""
        return list(map(self.inventory.spell, as_words(self.trained.record.fold)))

    # What elman's other packages use.

    @property
    def order(self) -> int | None:
        """Of the n-grams, if there are any."""
        return self.trained.settings.get("order")

    @property
    def mix(self) -> float:
        return float(self.trained.settings.get("mix", 0.0))

    @property
    def learned_words(self) -> frozenset[Word]:
        record = self.trained.record
        held_out = as_words(record.unlearned) if record.unit == "words" else ()
        unlearned = chain(held_out, as_words(record.idle))
        return self._cache.get(
            "learned", lambda: frozenset(self.training_words).difference(unlearned)
        )

    def score_on(self, words: Encoded) -> Score | None:
        result = self.evaluate_encoded(words)
        return Score.of(result, len(words)) if result["words"] == len(words) > 0 else None

    def held_out_score(self) -> Score | None:
        record = self.trained.record
        if record.score or record.lesions:
            return record.score
        return self.score_on(as_words(record.unlearned))  # as for a snapshot

    def score_for_lesions(self) -> Score | None:
        parts = self.lesion_test().parts
        return self._cache.get("score", lambda: Score.mean([m.score_on(w) for m, w in parts]))

    def lesion_test(self) -> LesionTest:
        """Words that it has not learned, if it has any. Otherwise some that it has."""
        record = self.trained.record
        held_out = [as_words(split.held_out) for split in record.splits]
        if len(record.unlearned):
            return LesionTest([(self, held_out[0])], f"the held-out {record.unit}")
        if len(record.fold):
            return LesionTest([(self, as_words(record.fold))], "the words of the fold")
        if all(held_out) and not (record.is_refitted or self.order):
            what = f"each network's held-out {record.unit}, as a mean over the networks"
            return LesionTest(list(zip(self.members, held_out, strict=True)), what)
        words = self.training_words
        sample = words.take(np.arange(0, len(words), 1 + len(words) // _MOST_TESTED))
        return LesionTest([(self, sample)], f"{len(sample):,} training words, which it has learned")

    def breakdown(self) -> tuple[dict[str, Any], str]:
        """Where it errs, on the words that a report was given or else on its own, and which."""
        model, words, what = self, self._shown, "the words that the report was given"
        if words is None:
            test = self.lesion_test()
            (model, words), *others = test.parts
            what = "the first network's held-out words" if others else test.what
        scorer = Scorer(self.inventory, model._mixture)
        return Breakdown(scorer, self._classes).of(scorer.of_encoded(words)), what

    def by_frequency(self) -> dict[str, Any]:
        """The breakdown of some training words, if they were weighted by their frequencies."""
        weight = self.trained.settings.get("weight")
        if weight not in ("token", "log") or not self.counts.any():
            return {}
        rows = np.flatnonzero(self.counts)
        rows = rows[:: 1 + len(rows) // _MOST_PICTURED]
        counts = self.counts[rows] if weight == "token" else np.expm1(self.counts[rows]).round(6)
        scorer = self._scorer(None)
        return Breakdown(scorer, {}, counts).of(scorer.of_encoded(self.training_words.take(rows)))

    def some_successors(self) -> dict[str, Any]:
        """What `successors=` gives, from no more contexts than a picture needs."""
        return self._successors(1 + len(self.training_words) // _MOST_PICTURED)

    def baseline(self, order: int | None = None) -> tuple[int, Score] | None:
        """Kneser-Ney on this model's own splits, and its order: as given, or else the best."""
        record = self.trained.record
        splits = record.splits[:1] if record.has_one_split else record.splits

        def score(split: Split, counts: Reals, order: int) -> Score | None:
            settings = {**self.trained.settings, "order": order}
            trained = Trained(settings, Record(record.unit))
            ngrams = WordModel(trained, self.inventory, self.training_words, counts)
            return ngrams.score_on(as_words(split.held_out))

        counts = self._counts_without(splits[0])
        if not (len(splits[0].held_out) and counts.any()):
            return None
        best: tuple[int, Score] | None = None
        for each in [order] if order else range(1, MAX_ORDER + 1):
            found = score(splits[0], counts, each)
            if not found or (best and _bits(found) > _bits(best[1]) - _WORTHWHILE_BITS):
                break
            best = each, found
        if best is None:
            return None
        others = (score(split, self._counts_without(split), best[0]) for split in splits[1:])
        mean = Score.mean([best[1], *others])
        return (best[0], mean) if mean else None

    @property
    def ngram_counts(self) -> Reals:
        """How much each word counts in the n-grams, which learn what the first network does."""
        first = self.trained.record.splits[0]
        return self.counts if first.is_refitted else self._counts_without(first)

    def _counts_without(self, split: Split) -> Reals:
        held_out = Counter(as_words(split.held_out))
        if not held_out:
            return self.counts
        words = list(self.training_words)
        drawn = np.array([held_out[word] for word in words])
        if self.trained.record.unit != "tokens":
            return np.where(drawn, 0, self.counts)
        totals: dict[Word, float] = defaultdict(float)
        for word, count in zip(words, self.counts, strict=True):
            totals[word] += count
        return np.asarray(self.counts * (1 - drawn / np.maximum([totals[w] for w in words], 1)))

    @property
    def _vowels(self) -> list[str]:
        """Those that were listed, or else those that the features call syllabic, if any."""
        settings = self.trained.settings
        task = self.trained.task
        if "vowels" in settings:
            return str(settings["vowels"]).split()
        for column, name in enumerate(settings.get("features", [])):
            if task and task.design.features is not None and name.lower() in _SYLLABIC:
                return list(compress(self.symbols, task.design.features[:, column]))
        return super()._vowels

    @property
    def _classes(self) -> Mapping[str, str]:
        return {} if self.inventory.tier else vowel_classes(self.symbols[1:], self._vowels)

    @property
    def frequencies(self) -> Integers:
        return np.bincount(self.training_words.stream[1:], minlength=len(self.symbols))

    @property
    def longest(self) -> int:
        return int(self.training_words.lengths.max(initial=0))

    @property
    def _usual_words(self) -> Encoded:
        return self.training_words or super()._usual_words

    @property
    def _counted_words(self) -> tuple[Encoded, Reals] | None:
        return (self.training_words, self.counts) if self.training_words else None

    @cached_property
    def _ngram(self) -> KneserNey:
        return KneserNey(self.training_words, self.ngram_counts, len(self.symbols), self.order or 1)

    @property
    def _mixture(self) -> Mixture:
        return Mixture(self.trained, self._ngram if self.order else None, self.mix)

    def _words_in(self, inventory: Inventory) -> Encoded:
        """The training words, numbered by an inventory that includes this model's."""
        numbers = np.array(list(map(inventory.symbols.index, self.symbols)), np.int32)
        return Encoded(numbers[self.training_words.stream])

    def _attested_after(self, prefix: Word) -> dict[str, Reals]:
        if not self.training_words:
            return {}
        counts = successors(self.training_words, self.counts, prefix, len(self.symbols))
        return {"lexicon_count": counts, "lexicon_share": counts / (counts.sum() or math.nan)}

    def _prefix(self, prefix: str | Sequence[str]) -> Word:
        if isinstance(prefix, str) and self.symbols[0] == BOUNDARY:
            prefix = prefix.strip().removeprefix(BOUNDARY)
            if prefix.endswith(BOUNDARY):
                raise ElmanError(f"The prefix ends with `{BOUNDARY}`, after which nothing follows.")
        return super()._prefix(prefix)

    def _facts(self) -> list[str]:
        return [*super()._facts(), *([f"Kneser-Ney of order {self.order}"] if self.order else [])]

    def _member(self, number: int) -> Trained:
        alone = super()._member(number)
        was_refitted = bool(alone.settings.get("refit")) and alone.record.is_refitted
        return alone.with_settings(order=None, mix=0.0, refit=was_refitted)

    def _export_details(self) -> tuple[dict[str, Reals], dict[str, Any]]:
        if self.order:
            raise ElmanError(
                "A mixture with n-grams cannot be run on arrays, or exported, since those are "
                "counts of the training words. "
                "Ask one of its `members`."
            )
        return super()._export_details()

    def _without_data(self) -> Self:
        if self.order:
            raise ElmanError(
                "N-grams are counts of the training words, so they cannot be exported."
                + " Export one of the model's `members`." * bool(self.trained.members)
            )
        return type(self)(
            super()._without_data().trained, self.inventory, Encoded.of([]), self.counts[:0]
        )

    def _for_browsers(self, file: Path, observe: Names) -> str:
        from elman._compiler.bridges.export import javascript
        from elman._kinds.words.browser import scoring_page, word_functions

        names = observe and list(dict.fromkeys([*as_list(observe), "prediction"]))
        module = javascript(self._as_function().portable(names))
        module += word_functions(self.inventory, self._read([], {}).transcription)
        return scoring_page(module, file.stem) if PAGE.suits_name(file) else module

    def _pack(self) -> Part:
        header, _ = super()._pack()
        settings = self.trained.settings
        header |= {"order": settings["order"], "mix": settings["mix"]}
        arrays = {"words": self.training_words.stream.astype(np.min_scalar_type(len(self.symbols)))}
        return header, arrays | ({"counts": self.counts} if (self.counts != 1).any() else {})

    @classmethod
    def _unpack(cls, trained: Trained, header: Header, arrays: Arrays) -> Self:
        order = header["order"] and whole_number("Its order", header["order"], most=MAX_ORDER)
        mix = real_number("Its mix", header["mix"], positive=bool(order and trained.task), below=1)
        expect("features", trained.settings.get("features", []), [str])
        one_of("Its stress", trained.settings["stress"], ("keep", "drop"))
        if (order, mix) != (trained.settings["order"], trained.settings["mix"]):
            raise ValueError("its n-grams do not fit its settings")
        if not (trained.task or order):
            raise ValueError("it holds nothing that predicts")
        inventory = cls._stored_inventory(trained, header)
        record = trained.record
        recorded = (record.fold, record.idle, *(split.held_out for split in record.splits))
        for stream in (arrays["words"], *filter(len, recorded)):
            is_whole = stream.ndim == 1 and stream[0] == stream[-1] == END
            if not (is_whole and 0 <= stream.min() <= stream.max() < len(inventory.symbols)):
                raise ValueError("its words do not fit its symbols")
        words = Encoded(arrays["words"].astype(np.int32))
        counts = arrays.get("counts", np.ones(len(words))).astype(np.float64)
        lacks_words = not counts.any() and (record.holds_data or order)
        if counts.shape != (len(words),) or lacks_words or (counts < 0).any():
            raise ValueError("its words do not fit their counts")
        return cls(trained, inventory, words, counts)


def as_words(stream: Integers) -> Encoded:
    """Words from a record, which has them as a stream, or has nothing."""
    return Encoded(stream.astype(np.int32)) if len(stream) else Encoded.of([])


def as_stream(words: Encoded) -> Integers:
    return words.stream.astype(np.int64) if len(words) else NOTHING


def _bits(score: Score) -> float:
    return score.measures["bits_per_symbol"]
