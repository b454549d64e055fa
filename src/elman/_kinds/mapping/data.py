"""Pairs, ready for training. Some sources are held out, each with all of its rows."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers
from elman._common.errors import ElmanError, warn
from elman._common.options import picked
from elman._common.progress import Reporter
from elman._kinds.base import suitable
from elman._kinds.base.data import (
    NOTHING_NEW,
    Datasets,
    Refit,
    TrainingData,
    held_out_note,
    is_fraction,
    no_new_fold,
    random_streams,
)
from elman._kinds.base.folds import left_out
from elman._kinds.base.record import Gap, Record, Score
from elman._kinds.base.trained import Trained
from elman._kinds.mapping import MappingOptions, PairOptions
from elman._kinds.mapping.model import MappingModel
from elman._kinds.mapping.pairs import Alphabets, Pair
from elman._kinds.mapping.reading import Reader
from elman._kinds.mapping.transducer import MappingSpec, Transducer
from elman._kinds.symbols.cutting import inventory_notes
from elman._kinds.symbols.data import unknown_symbols
from elman._kinds.symbols.held_out import FEWEST, held_out_count, refit_on, too_few
from elman._training.options import Settings

# These, and the rules of `defaults`, were chosen on development data. See docs/mappings.md.
_EMBEDDING = 64
_JOINT = 128
_MANY_PAIRS = 3_000
_MOST_CELLS = 3e8  # a few minutes' worth
_MOST_CELLS_IN_A_BATCH = 100_000


class MappingData(TrainingData):
    """Its pairs are the data's, then any of `valid=`, then any others of an earlier model."""

    harness = Transducer
    network = "lstm"

    def __init__(
        self, source: object, options: MappingOptions, base: MappingModel | None, reporter: Reporter
    ) -> None:
        reading = picked(PairOptions, options)
        reader = Reader(source, options["targets"], reading, base.settings if base else None)
        _leave_out_incomplete(reader)
        self._alphabets = alphabets = base.alphabets if base else reader.new_alphabets()
        self.settings = {**reader.settings, "refit": False}
        pairs = reader.pairs(alphabets)
        if unknown := [symbol for pair in pairs for _, symbol in alphabets.unknown(pair)]:
            raise unknown_symbols("The data", list(dict.fromkeys(unknown)))
        reporter.note(*_notes(reader, alphabets, pairs))

        earlier = base.learned_pairs if base else []
        numbers = {each: n for n, each in enumerate(dict.fromkeys(p.source for p in pairs))}
        self._sources = np.array([numbers[pair.source] for pair in pairs])  # for each row
        self._is_new = np.ones(len(numbers), bool)  # for each source
        self._is_new[[numbers[p.source] for p in earlier if p.source in numbers]] = False
        self._is_kept = np.ones(len(numbers), bool)  # and not in the fold
        fold = self._leave_out_fold(options["fold"])
        self._rows = np.flatnonzero(self._is_kept[self._sources])

        valid = options["valid"]
        self._given: Integers | None = None
        if valid is None or is_fraction(valid):
            self._choose_count(valid)
            reader.refuse_idle()
        else:
            is_two_lists = isinstance(valid, tuple) and len(valid) == 2
            words, targets = valid if is_two_lists else (valid, None)
            others = Reader(words, targets, reading, self.settings)
            reader.refuse_idle(others.used_options)
            learned = [*earlier, *(pairs[row] for row in self._rows)]
            given = self._new_among(others, learned)
            self._given = np.arange(len(pairs), len(pairs) + len(given))
            pairs = [*pairs, *given]
        if options["refit"] and self._given is not None:
            raise ElmanError(
                "`refit=` does not learn a file of `valid=`. Add its pairs to the data."
            )
        wants_refit = valid is None if options["refit"] is None else options["refit"]
        self.refits = wants_refit and self.held_out > 0

        self._dataset = dataset = alphabets.dataset(pairs)
        present = set(pairs)
        self._pairs = alphabets.encode([*pairs, *(p for p in earlier if p not in present)])
        self.spec = base.transducer.spec if base else _spec(alphabets)
        self.hidden = suitable.within(64, suitable.units(len(self._rows) ** 0.5 / 9), 224)
        self.layers = 1 if len(self._rows) < _MANY_PAIRS else 2
        self.record = Record(
            "pairs",
            fold=fold,
            gap=base.trained.record.gap_handed_on if base else Gap.NONE,
            summary={
                "Size": f"{len(self._sources):,} pairs, with {len(numbers):,} distinct sources"
            },
        )
        symbols = list(chain.from_iterable(inventory.symbols for inventory in alphabets))
        self.arrays = {**dataset.feeds, "lengths": dataset.lengths, "symbols": np.array(symbols)}

    def defaults(self, parameters: int) -> dict[str, Any]:
        count = len(self._rows)
        # Attention pairs each step with each, so long words get fewer epochs and smaller batches.
        cells = int((self._dataset.lengths[self._rows] ** 2).sum())
        epochs = min(24 * (8_000 / count) ** 0.6, _MOST_CELLS / cells)
        batch_size = 8 * 2 ** sum(count >= step for step in (200, _MANY_PAIRS, 30_000))
        dropout = round(min(max(0.25 - 0.065 * math.log(count / 8_000), 0.1), 0.4), 2)
        return {
            "epochs": suitable.within(6, epochs, 200),
            "batch_size": suitable.within(2, _MOST_CELLS_IN_A_BATCH * count / cells, batch_size),
            "learning_rate": 0.01 if count < _MANY_PAIRS else 0.005,
            "weight_decay": round(min(0.08 * (8_000 / count) ** 0.6, 0.3), 2),
            "dropout": dropout,
            "recurrent_dropout": min(dropout, 0.3),
            "precision": "auto",
        }

    def held_out_by(self, seed: int) -> Integers:
        if self._given is not None:
            return self._given
        order = random_streams(seed)[0].permutation(len(self._is_new))
        chosen = order[(self._is_new & self._is_kept)[order]][: self.held_out]
        return np.flatnonzero(np.isin(self._sources, chosen))

    def datasets(self, seed: int, settings: Settings) -> Datasets:
        held_out = self.held_out_by(seed)
        training = np.setdiff1d(self._rows, held_out)
        return Datasets(self._dataset.take(training), self._dataset.take(held_out))

    def refit(self, settings: Settings, best_epochs: Sequence[int]) -> Refit:
        count = len(self._rows)
        dataset = self._dataset.take(self._rows)
        refit = refit_on(dataset, np.ones(count), count, "pairs", settings, best_epochs)
        # Errors go on falling after the loss has ceased to, so the rate falls all the way.
        return replace(refit, planned=refit.epochs)

    def model(self, trained: Trained) -> MappingModel:
        return MappingModel(trained, self._pairs)

    def score(self, model: MappingModel, held_out: Integers) -> Score | None:
        return model.score_on(held_out)

    def fold_score(self, model: MappingModel) -> Score | None:
        return model.score_on(self.record.fold)

    def _leave_out_fold(self, fold: object) -> Integers:
        """The rows to test on, which are those of the fold that are new to any earlier model."""
        if fold is not None:
            self._is_kept = ~left_out(fold, len(self._is_kept))
            self.settings = {**self.settings, "fold": fold}
        is_tested: NDArray[np.bool_] = ~self._is_kept & self._is_new
        if fold is not None and not is_tested.any():
            raise no_new_fold(fold)
        return np.flatnonzero(is_tested[self._sources])

    def _choose_count(self, valid: object) -> None:
        distinct = int(self._is_kept.sum())
        new = int((self._is_kept & self._is_new).sum())
        count, share = held_out_count(distinct, valid)
        self.held_out = count
        if count and new < distinct:  # most of the new sources must be left to learn from
            self.held_out = min(count, math.ceil(share * new))
            if self.held_out < (FEWEST if valid is None else 1):
                warn(NOTHING_NEW)
                self.held_out = 0
        self.note = held_out_note(self.held_out, f"of the {distinct:,} distinct sources")
        if valid is None and not count:
            self.note = too_few(distinct)

    def _new_among(self, reader: Reader, learned: Sequence[Pair]) -> list[Pair]:
        """The pairs of `valid=` that can be scored, and that training does not ask about."""
        pairs = reader.pairs(self._alphabets)
        is_unusable = [not (pair.target and self._alphabets.knows(pair)) for pair in pairs]
        reader.warn_of_failures(self._alphabets, pairs, is_unusable, "cannot be held out")
        usable = list(compress(pairs, np.logical_not(is_unusable)))
        if not usable:
            raise ElmanError(f"No pair of {reader.entries.origin} can be held out.")
        asked = {pair.question for pair in learned}
        new = [pair for pair in usable if pair.question not in asked]
        if shared := len(usable) - len(new):
            warn(
                f"{shared:,} sources of {reader.entries.origin} are in the training data too, "
                "and so are not held out."
            )
        self.held_out = len(new)
        self.note = held_out_note(len(new), f"pairs of {reader.entries.origin}")
        return new


def _leave_out_incomplete(reader: Reader) -> None:
    is_whole = [bool(row.source.text and row.target and row.target.text) for row in reader.rows]
    if not any(is_whole):
        raise ElmanError(f"No row of {reader.entries.origin} has both a source and a target.")
    if not all(is_whole):
        first = reader.rows[is_whole.index(False)].source.place
        warn(
            f"Left out {is_whole.count(False):,} with no source or no target, "
            f"the first being {first}."
        )
    reader.rows = list(compress(reader.rows, is_whole))


def _spec(alphabets: Alphabets) -> MappingSpec:
    numbers = alphabets.target.numbers
    return MappingSpec(
        inputs=_EMBEDDING,
        targets=len(alphabets.target.symbols),
        twins=(0, *(numbers.get(symbol, -1) for symbol in alphabets.source.symbols[1:])),
        tags=len(alphabets.tags.numbers),
        joint=_JOINT,
    )


def _notes(reader: Reader, alphabets: Alphabets, pairs: Sequence[Pair]) -> list[str]:
    notes = [reader.entries.summary(len({pair.source for pair in pairs}))]
    for field, inventory in alphabets._asdict().items():
        symbols = (symbol for pair in pairs for symbol in getattr(pair, field))
        if counts := Counter(symbol.replace(" ", "␣") for symbol in symbols):
            how = ", with symbols between spaces" if inventory.is_spaced else ", unspaced"
            title = {"source": f"Sources{how}", "tags": "Tags", "target": f"Targets{how}"}[field]
            title = "Labels" if field == "target" and reader.is_label else title
            first, *others = inventory_notes(counts)
            notes += [f"{title}. {first}", *others]
    return notes
