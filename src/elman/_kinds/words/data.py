"""A lexicon, ready for training. Some words are held out whole."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from elman._common.arrays import Integers, Reals
from elman._common.errors import ElmanError
from elman._common.options import picked, refuse_idle
from elman._common.progress import Reporter
from elman._kinds.base import suitable
from elman._kinds.base.data import (
    Datasets,
    Refit,
    TrainingData,
    cannot_change,
    no_new_fold,
    random_streams,
)
from elman._kinds.base.folds import left_out
from elman._kinds.base.record import Gap, Record, Score, Split
from elman._kinds.base.trained import Trained
from elman._kinds.symbols.data import symbol_spec, unknown_symbols, word_dataset
from elman._kinds.symbols.dictionary import ENGLISH
from elman._kinds.symbols.held_out import refit_on
from elman._kinds.symbols.inventory import Encoded, Inventory, Word, describe
from elman._kinds.symbols.options import TRANSCRIPTION, ReadingOptions
from elman._kinds.symbols.transcription import REPLACES_INSIDE
from elman._kinds.symbols.vowels import listed_vowels
from elman._kinds.words import KNESER_NEY, WordOptions
from elman._kinds.words.features import Features, read_features
from elman._kinds.words.held_out import Division, Earlier, Splitter, splitter_for
from elman._kinds.words.ipa import IPA, ipa_features
from elman._kinds.words.lexicon import IN_CONTEXT, Lexicon, read_lexicon
from elman._kinds.words.model import WordModel, as_stream, as_words
from elman._kinds.words.tier import on_tier, warn_of_unheard
from elman._tables.segments import CONTEXTUAL
from elman._training.options import Settings

# A large lexicon gets only so many multiply-adds in its forward passes: a few minutes' worth.
_LARGE_LEXICON = 50_000
_MOST_WORK = 3.6e12
_ORDER_WITHOUT_HELD_OUT = 3
_OF_ANY_FILE = ("encoding", "quoting", "decimal", "na_values")  # a table of features takes them


class WordData(TrainingData):
    settings: dict[str, Any]

    def __init__(
        self, source: Any, options: WordOptions, base: WordModel | None, reporter: Reporter
    ) -> None:
        order = options["order"]
        is_baseline = options["network"] == KNESER_NEY
        self.has_ngrams = has_ngrams = bool(options["mix"]) or is_baseline
        if order is not None and not has_ngrams:
            raise ElmanError(f'`order=` works only with `network="{KNESER_NEY}"` or with `mix=`.')
        order = order or (base.order if base and has_ngrams else None)
        self._base = base
        reading = picked(ReadingOptions, options)
        usual = "drop" if options["dictionary"] == ENGLISH else "keep"
        reading["stress"] = options["stress"] or (base.settings["stress"] if base else usual)
        earlier = base.settings if base else {}
        reading |= {name: reading[name] or earlier.get(name) for name in TRANSCRIPTION}
        is_old = (
            base and CONTEXTUAL.intersection("".join(base.symbols)) and IN_CONTEXT not in earlier
        )
        lexicon = read_lexicon(
            source,
            reading,
            options["weight"],
            options["frequency"],
            in_context=not is_old,
            replaces_inside=REPLACES_INSIDE in earlier,
        )
        lexicon = on_tier(lexicon, options["tier"], base.inventory if base else None)
        reading |= picked(ReadingOptions, lexicon.settings)
        reporter.note(*lexicon.notes)
        self.settings = {
            "weight": options["weight"],
            "stress": reading["stress"],
            **lexicon.settings,
        }
        self.settings |= {name: earlier[name] for name in (IN_CONTEXT, IPA) if name in earlier}
        lexicon = self._renumbered(lexicon, options, reporter)
        warn_of_unheard(lexicon.inventory)
        known = _known_to(base, lexicon.inventory)
        self._lexicon, fold = self._without_fold(lexicon, options["fold"], known)
        lexicon = self._lexicon
        symbols = len(lexicon.inventory.symbols)
        self._splitter = splitter = splitter_for(lexicon, options["valid"], reading, known)
        self._dataset = word_dataset(lexicon.words)
        self._divisions: dict[int, Division] = {}
        idle = sorted(known.given - known.learned - set(lexicon.words)) if base else []
        unit = "tokens" if splitter.tokens else "words"
        gap = base.trained.record.gap_handed_on if base else Gap.NONE
        self.record = Record(unit, fold=as_stream(fold), idle=as_stream(Encoded.of(idle)), gap=gap)
        used = {*lexicon.options, *splitter.options}
        used.update(_OF_ANY_FILE if isinstance(options["features"], str | os.PathLike) else ())
        refuse_idle(ReadingOptions, options, used, lexicon.origin)
        width = symbols if self.features is None else self.features.shape[1]
        self.spec = symbol_spec(width, symbols, options, base)
        self._steps = round(lexicon.distinct * lexicon.words.lengths.mean())
        self.hidden = suitable.units(self._steps**0.25)
        self.held_out = len(splitter)
        self.note = splitter.note
        self.refits = _refits(options, splitter, is_baseline)
        self.settings["refit"] = False  # until one has run
        if vowels := options["vowels"] or (base and base.settings.get("vowels")):
            self.settings["vowels"] = " ".join(listed_vowels(vowels, lexicon.inventory))
        self.arrays = {
            "symbols": np.array(lexicon.inventory.symbols),
            "words": lexicon.words.stream,
            "counts": lexicon.counts,
            "held out": splitter.given.stream if splitter.given else np.array(splitter.forms),
            "features": np.zeros(0) if self.features is None else self.features,
        }
        self.settings |= {"order": order or (_ORDER_WITHOUT_HELD_OUT if has_ngrams else None)}
        self.settings["mix"] = options["mix"]
        if is_baseline:
            reporter.note(_for_ngrams(splitter.note, order))
        if has_ngrams and self.held_out and not order:
            record = replace(self.record, splits=(Split(self.held_out_by(options["seed"])),))
            if best := self.model(Trained(self.settings, record)).baseline():
                self.settings["order"] = best[0]
                reporter.note(f"Kneser-Ney is best at order {best[0]}.")

    def defaults(self, parameters: int) -> dict[str, Any]:
        words = int(np.count_nonzero(self._lexicon.counts))
        epochs = suitable.within(1, 26 * (40_000 / words) ** 0.25, 150)
        if words > _LARGE_LEXICON:
            epochs = suitable.within(4, _MOST_WORK / (parameters * self._steps), 12)
        dropout = suitable.dropout(parameters * epochs / 22, self._steps)
        return {
            "epochs": epochs,
            "batch_size": 16 * 2 ** sum(words >= step for step in (1_000, 8_000, 30_000)),
            "weight_decay": round(min(max(300 / words, 0.02), 0.1), 3) if dropout else 0.01,
            "dropout": dropout,
            "recurrent_dropout": dropout,
            "precision": "auto",
        }

    def held_out_by(self, seed: int) -> Integers:
        return as_stream(self._division(seed).held_out)

    def datasets(self, seed: int, settings: Settings) -> Datasets:
        division = self._division(seed)
        training = self._dataset.take(division.is_trained)
        return Datasets(training, word_dataset(division.held_out), division.counts)

    def refit(self, settings: Settings, best_epochs: Sequence[int]) -> Refit:
        distinct = self._lexicon.distinct
        return refit_on(
            self._dataset, self._lexicon.counts, distinct, "words", settings, best_epochs
        )

    def model(self, trained: Trained) -> WordModel:
        return WordModel(trained, self._lexicon.inventory, *self._all_words)

    def score(self, model: WordModel, held_out: Integers) -> Score | None:
        return model.score_on(as_words(held_out))

    def fold_score(self, model: WordModel) -> Score | None:
        return self.score(model, self.record.fold)

    def _division(self, seed: int) -> Division:
        if seed not in self._divisions:
            self._divisions[seed] = self._splitter.split(random_streams(seed)[0])
        return self._divisions[seed]

    @cached_property
    def _all_words(self) -> tuple[Encoded, Reals]:
        """The lexicon's words and their counts, and then any others of the earlier model."""
        words = self._lexicon.words
        if (base := self._base) is None:
            return words, self._lexicon.counts
        # Its words stay known. They go on counting only in n-grams, which have no other memory.
        counts = base.ngram_counts if base.order and self.has_ngrams else 0 * base.counts
        totals = Counter[Word]()
        for word, count in zip(base._words_in(self._lexicon.inventory), counts, strict=True):
            totals[word] += count
        kept = sorted(totals.keys() - set(words))
        return Encoded.of([*words, *kept]), np.append(
            self._lexicon.counts, [totals[w] for w in kept]
        )

    def _renumbered(self, lexicon: Lexicon, options: WordOptions, reporter: Reporter) -> Lexicon:
        """The lexicon in the symbols of an earlier model or of a feature table, if there is one."""
        base = self._base
        table = None
        further = _further_phones(options, lexicon.inventory)
        if options["features"] is not None:
            boundary, *needed = lexicon.inventory.symbols
            if base:
                boundary = base.symbols[0]
                needed += base.symbols[1:]
            source = options["features"]
            how = {name: value for name, value in options.items() if name in _OF_ANY_FILE}
            if is_ipa := isinstance(source, str) and source == IPA:
                source = ipa_features([*needed, *further])
                how = {}
                self.settings[IPA] = True
            table = read_features(source, needed, boundary, how, further)
            found = f"PanPhon has features for all {len(table.symbols) - 1:,} phones."
            reporter.note(found if is_ipa else table.note)
            if tier := lexicon.inventory.tier:
                table = table.of_phones(tier)
        elif further:  # of n-grams, which need no features
            boundary, *heard = lexicon.inventory.symbols
            lexicon = lexicon.with_symbols((boundary, *sorted({*heard, *further})))
        if further:
            self.settings["inventory"] = " ".join(further)
        if base:
            table = _table_for(base, table)
        if table:
            self.features = table.vectors
            self.settings["features"] = list(table.names)
        known = table.symbols if table else base.inventory.symbols if base else None
        if known and (unknown := [s for s in lexicon.inventory.symbols[1:] if s not in known[1:]]):
            raise unknown_symbols("The data", unknown)
        return lexicon.with_symbols(known) if known else lexicon

    def _without_fold(
        self, lexicon: Lexicon, fold: object, known: Earlier
    ) -> tuple[Lexicon, Encoded]:
        """The rest of the lexicon, and the fold's words that are new to any earlier model."""
        if fold is None:
            return lexicon, Encoded.of([])
        is_left_out = lexicon.with_forms(left_out(fold, lexicon.distinct))
        self.settings["fold"] = fold
        words = lexicon.words.subset(is_left_out & (lexicon.counts > 0))
        if not (new := [word for word in words if word not in known.learned]):
            raise no_new_fold(fold)
        return lexicon.subset(~is_left_out), Encoded.of(new)


def _for_ngrams(note: str, order: int | None) -> str:
    """The note on what is held out, for a model that has no epochs."""
    purpose = "measure the model" if order else "decide the order"
    return note.replace("decide when to stop", purpose).replace(", so every epoch runs", "")


def _further_phones(options: WordOptions, inventory: Inventory) -> list[str]:
    further = str(options["inventory"] or "").split()
    if further and options["features"] is None and options["network"] != KNESER_NEY:
        raise ElmanError(
            "`inventory=` needs `features=`, by which a network knows phones that it never heard."
        )
    if inventory.symbols[0] in further:
        raise ElmanError(f"`inventory=` lists {describe(inventory.symbols[0])}.")
    if outside := [phone for phone in further if inventory.tier and phone not in inventory.tier]:
        raise ElmanError(f"`inventory=` lists {describe(outside[0])}, which is not on the tier.")
    return further


def _known_to(base: WordModel | None, inventory: Inventory) -> Earlier:
    if base is None:
        return Earlier()
    words = list(base._words_in(inventory))
    is_learned = map(base.learned_words.__contains__, base.training_words)
    return Earlier(frozenset(words), frozenset(compress(words, is_learned)))


def _refits(options: WordOptions, splitter: Splitter, is_baseline: bool) -> bool:
    """Words that a user asked to hold out stay so, unless `refit` says otherwise."""
    if options["refit"] and splitter.given:
        raise ElmanError("`refit=` does not learn a file of `valid=`. Add its words to the data.")
    if options["refit"] is None:
        return options["valid"] is None and (len(splitter) if is_baseline else splitter.forms) > 0
    return options["refit"] and len(splitter) > 0


def _table_for(model: WordModel, given: Features | None) -> Features | None:
    """The features to train a model further with: the given ones, if its weights fit them."""
    if (vectors := model.trained.require_task("go on training").design.features) is None:
        if given:
            raise cannot_change("features")
        return None
    names = tuple(model.settings["features"])
    if given and set(given.names) == set(names):
        columns = list(map(given.names.index, names))
        return replace(given, names=names, vectors=given.vectors[:, columns])
    if given:
        others = ", ".join(sorted(set(given.names) ^ set(names))[:10])
        raise ElmanError(
            f"The model's weights are for other features than those of `features=`: {others} are "
            "in only one of the two tables. Leave it out, to keep the model's own table."
        )
    return Features(tuple(model.symbols), names, vectors, "")
