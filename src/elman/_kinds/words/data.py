"""A lexicon, ready for training. Some words are held out whole."""

import os
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from elman._common.errors import ElmanError
from elman._common.options import picked, refuse_idle
from elman._common.progress import Reporter
from elman._kinds.base import suitable
from elman._kinds.base.data import Refit, TrainingData, cannot_change, random_streams
from elman._kinds.base.folds import left_out
from elman._kinds.base.trained import Trained
from elman._kinds.symbols.data import symbol_spec, unknown_symbols, word_dataset
from elman._kinds.symbols.dictionary import ENGLISH
from elman._kinds.symbols.inventory import Encoded, Word
from elman._kinds.symbols.options import TRANSCRIPTION, ReadingOptions
from elman._kinds.symbols.vowels import listed_vowels
from elman._kinds.words import KNESER_NEY, WordOptions
from elman._kinds.words.baseline import choose_order
from elman._kinds.words.features import Features, read_features
from elman._kinds.words.held_out import SHORT_LIST, Splitter, splitter_for
from elman._kinds.words.ipa import IPA, ipa_features
from elman._kinds.words.lexicon import IN_CONTEXT, Lexicon, read_lexicon
from elman._kinds.words.model import WordModel
from elman._tables.segments import CONTEXTUAL
from elman._training.dataset import Dataset
from elman._training.options import Settings
from elman._training.samplers import Sampler, Shuffled

# A large lexicon gets only so many multiply-adds in its forward passes: a few minutes' worth.
_LARGE_LEXICON, _MOST_WORK = 50_000, 3.6e12
_OF_ANY_FILE = ("encoding", "quoting", "decimal", "na_values")  # a table of features takes them
_CLOSING_SHARE = 0.1  # of the epochs and of the rate, in the refit of a long list


class WordData(TrainingData):
    settings: dict[str, Any]

    def __init__(
        self, source: Any, options: WordOptions, base: WordModel | None, reporter: Reporter
    ) -> None:
        order, has_ngrams = options["order"], options["mix"] or options["network"] == KNESER_NEY
        if order is not None and not has_ngrams:
            raise ElmanError(f'`order=` works only with `network="{KNESER_NEY}"` or with `mix=`.')
        order = order or (base._order if base and has_ngrams else None)
        self._base, reading = base, picked(ReadingOptions, options)
        usual = "drop" if options["dictionary"] == ENGLISH else "keep"
        reading["stress"] = options["stress"] or (base.settings["stress"] if base else usual)
        earlier = base.settings if base else {}
        reading |= {name: reading[name] or earlier.get(name) for name in TRANSCRIPTION}
        is_old = (
            base and CONTEXTUAL.intersection("".join(base.symbols)) and IN_CONTEXT not in earlier
        )
        lexicon = read_lexicon(source, reading, options["weight"], options["frequency"], not is_old)
        reading |= picked(ReadingOptions, lexicon.settings)
        reporter.note(*lexicon.notes)
        self.settings = {
            "weight": options["weight"],
            "stress": reading["stress"],
            **lexicon.settings,
        }
        self.settings |= {name: earlier[name] for name in (IN_CONTEXT, IPA) if name in earlier}
        lexicon = self._without_fold(self._renumbered(lexicon, options, reporter), options["fold"])
        self._lexicon, symbols = lexicon, len(lexicon.inventory.symbols)
        self._splitter = splitter = splitter_for(lexicon, options["valid"], reading)
        used = {*lexicon.options, *splitter.options}
        used.update(_OF_ANY_FILE if isinstance(options["features"], str | os.PathLike) else ())
        refuse_idle(ReadingOptions, options, used, lexicon.origin)
        width = symbols if self.features is None else self.features.shape[1]
        self.spec = symbol_spec(width, symbols, options, base)
        self._steps = round(lexicon.distinct * lexicon.words.lengths.mean())
        self.hidden = suitable.units(self._steps**0.25)
        self.held_out, self.note = len(splitter), splitter.note
        self.settings["refit"] = _refits(options, splitter)
        if vowels := options["vowels"] or (base and base.settings.get("vowels")):
            self.settings["vowels"] = " ".join(listed_vowels(vowels, lexicon.inventory))
        self.arrays = {
            "symbols": np.array(lexicon.inventory.symbols),
            "words": lexicon.words.stream,
            "counts": lexicon.counts,
            "held out": splitter.given.stream if splitter.given else np.array(splitter.forms),
            "features": np.zeros(0) if self.features is None else self.features,
        }
        # N-grams learn from the same words as a network would.
        self._ngrams_omit = has_ngrams and splitter.forms and not self.settings["refit"]
        if has_ngrams:
            parts = splitter.split(random_streams(options["seed"])[0])
            if options["network"] == KNESER_NEY:
                reporter.note(splitter.note.replace("when to stop", "the order"))
            order, bits = choose_order(order, parts, symbols)
            self.settings["kneser_ney_valid_loss"] = bits
            if bits is not None:
                reporter.note(f"Kneser-Ney of order {order}: held-out {bits:.3f} bits per symbol.")
        self.settings |= {"order": order, "mix": options["mix"]}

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

    def split(self, random: np.random.Generator, settings: Settings) -> tuple[Sampler, Dataset]:
        parts = self._splitter.split(random)
        sampler = Shuffled(word_dataset(parts.training), settings, parts.counts)
        return sampler, word_dataset(parts.held_out)

    def refit(self, settings: Settings, best_epoch: int) -> Refit:
        """A short list is learned afresh. For a long one that would double the time, for little."""
        lexicon, settings = self._lexicon, settings.copy()
        sampler = Shuffled(word_dataset(lexicon.words), settings, lexicon.counts)
        is_afresh, epochs = lexicon.distinct < SHORT_LIST, best_epoch
        if not is_afresh:
            settings["epochs"] = epochs = max(1, round(_CLOSING_SHARE * best_epoch))
            settings["learning_rate"] *= _CLOSING_SHARE
        note = (
            f"Training {'afresh' if is_afresh else 'on'} for {epochs} epoch{'s' * (epochs > 1)} "
            f"on all {lexicon.distinct:,} words, so that the held-out ones are learned too."
        )
        return Refit(sampler, settings, epochs, is_afresh, note)

    def model(self, trained: Trained) -> WordModel:
        words, counts = self._lexicon.words, self._lexicon.counts
        seeds = [member.seed for member in trained.members] or [trained.settings["seed"]]
        held_out = {seed: self._splitter.split(random_streams(seed)[0]).held_out for seed in seeds}
        if self._ngrams_omit:
            omitted = set(held_out[seeds[0]])
            counts = np.where([word in omitted for word in words], 0, counts)
        if base := self._base:
            # Its words stay known. They go on counting only in n-grams, which have no other memory.
            earlier = base._words_in(self._lexicon.inventory)
            totals = Counter[Word]()
            for word, count in zip(earlier, base._counts, strict=True):
                totals[word] += count if base._order and self.settings["order"] else 0
            kept = sorted(totals.keys() - set(words))
            words, counts = (
                Encoded.of([*words, *kept]),
                np.append(counts, [totals[w] for w in kept]),
            )
        return WordModel(trained, self._lexicon.inventory, words, counts, held_out)

    def measures(self, model: WordModel) -> dict[str, Any]:
        if self._fold is None:
            return {}
        nats = model._mixture.surprisal(self._fold)["model"]
        return {"fold_bits_per_symbol": float(nats.mean() / np.log(2))}

    def _renumbered(self, lexicon: Lexicon, options: WordOptions, reporter: Reporter) -> Lexicon:
        """The lexicon in the symbols of an earlier model or of a feature table, if there is one."""
        base, table = self._base, None
        if options["features"] is not None:
            boundary, *needed = lexicon.inventory.symbols
            needed += base.symbols[1:] if base else []
            source, how = (
                options["features"],
                {n: v for n, v in options.items() if n in _OF_ANY_FILE},
            )
            if isinstance(source, str) and source == IPA:
                source, how, self.settings[IPA] = ipa_features(needed), {}, True
            table = read_features(source, needed, boundary, how)
            reporter.note(table.note)
        if base:
            table = _table_for(base, table)
        if table:
            self.features, self.settings["features"] = table.vectors, list(table.names)
        known = table.symbols if table else base._inventory.symbols if base else None
        if known and (unknown := [s for s in lexicon.inventory.symbols if s not in known]):
            raise unknown_symbols("The data", unknown)
        return lexicon.with_symbols(known) if known else lexicon

    def _without_fold(self, lexicon: Lexicon, fold: object) -> Lexicon:
        self._fold: Encoded | None = None
        if fold is None:
            return lexicon
        is_left_out = lexicon.with_forms(left_out(fold, lexicon.distinct))
        self.settings["fold"] = fold
        self._fold = lexicon.words.subset(is_left_out & (lexicon.counts > 0))
        return lexicon.subset(~is_left_out)


def _refits(options: WordOptions, splitter: Splitter) -> bool:
    """Words that a user asked to hold out stay so, unless `refit` says otherwise."""
    if options["refit"] and splitter.given:
        raise ElmanError("`refit=` does not learn a file of `valid=`. Add its words to the data.")
    if options["refit"] is None:
        return options["valid"] is None and splitter.forms > 0
    return options["refit"] and len(splitter) > 0


def _table_for(model: WordModel, given: Features | None) -> Features | None:
    """The features to train a model further with: the given ones, if its weights fit them."""
    if (vectors := model._trained.require_task("go on training").design.features) is None:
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
