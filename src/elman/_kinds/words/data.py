"""Words: each is read from a fresh state, and some are held out whole."""

import re
from typing import Any

import numpy as np

from elman._common.checks import real_number, seed_number
from elman._common.errors import ElmanError
from elman._kinds.base.contents import Contents, SymbolContents
from elman._kinds.base.data import Material, Request, unknown_symbols
from elman._kinds.symbols.inventory import Encoded
from elman._kinds.symbols.mixture import Mixture
from elman._kinds.task.templates import FEATURES
from elman._kinds.words import baseline
from elman._kinds.words.features import read_features
from elman._kinds.words.held_out import splitter_for
from elman._kinds.words.lexicon import Lexicon, read_lexicon
from elman._tables.reading import Reading
from elman._training import defaults
from elman._training.dataset import Examples
from elman._training.options import Settings, random_streams
from elman._training.samplers import Lessons, Shuffled


class Words(Material):
    own_options = ("weight", "frequency", "features", "order", "mix", "fold", "readout", "loss")

    def __init__(self, request: Request) -> None:
        self._base = base = request.base if isinstance(request.base, SymbolContents) else None
        mix, reporter = real_number("mix", request["mix"], below=1), request.reporter
        how = Reading.of(request.reading, stress=base.settings["stress"] if base else "keep")
        lexicon = read_lexicon(request["data"], how, request["weight"], request["frequency"])
        reporter.note(*lexicon.notes)
        self._record: dict[str, Any] = {"weight": request["weight"], "stress": how.stress}
        lexicon = self._without_fold(self._in_inventory(lexicon, request, how), request["fold"])
        self._lexicon, symbols = lexicon, len(lexicon.inventory.symbols)
        self._splitter = splitter = splitter_for(lexicon, request["valid"], how)
        width = symbols if self.features is None else self.features.shape[1]
        self.form = request.symbol_form(width, symbols)
        self.steps = round(lexicon.distinct * lexicon.words.lengths.mean())
        self.held_out, self.note = len(splitter), splitter.note
        self.arrays = {
            "symbols": np.array(lexicon.inventory.symbols),
            "words": lexicon.words.stream,
            "counts": lexicon.counts,
            "held out": splitter.given.stream if splitter.given else np.array(splitter.forms),
            "features": np.zeros(0) if self.features is None else self.features,
        }
        order = request["order"]
        if mix or request["network"] == baseline.NAME:
            parts = splitter.split(random_streams(seed_number(request["seed"]))[0])
            order, bits = baseline.choose_order(order, parts, symbols)
            self._record["kneser_ney_valid_loss"] = bits
            if bits is not None:
                reporter.note(f"Kneser-Ney of order {order}: held-out {bits:.3f} bits per symbol.")
        self._record |= {"order": order, "mix": mix}

    def defaults(self, parameters: int) -> defaults.Defaults:
        shown = int(np.count_nonzero(self._lexicon.counts))
        return defaults.for_words(shown, self.steps, parameters)

    def split(self, random: np.random.Generator, settings: Settings) -> tuple[Lessons, Examples]:
        parts = self._splitter.split(random)
        lessons = Shuffled(Examples.of_words(parts.training), settings, parts.counts)
        return lessons, Examples.of_words(parts.held_out)

    def contents(self) -> Contents:
        lexicon, record = self._lexicon, self._record
        words, counts = lexicon.words, lexicon.counts
        if self._base:  # its words stay known, but count no more
            earlier = sorted(self._base.known_words.difference(words))
            words, counts = Encoded.of([*words, *earlier]), np.append(counts, [0.0] * len(earlier))
        return SymbolContents(
            kind="words",
            settings=record,
            inventory=lexicon.inventory,
            words=words,
            counts=counts,
            order=record["order"],
            mix=record["mix"],
        )

    def measured(self, contents: Contents) -> dict[str, Any]:
        if self._fold is None or not isinstance(contents, SymbolContents):
            return {}
        nats = Mixture(contents).surprisal(self._fold)["model"]
        return {"fold_bits_per_symbol": float(nats.mean() / np.log(2))}

    def _in_inventory(self, lexicon: Lexicon, request: Request, how: Reading) -> Lexicon:
        """Numbered by an earlier model's symbols or a feature table's, if there are any."""
        if base := self._base:
            known = base.inventory.symbols
            if unknown := [symbol for symbol in lexicon.inventory.symbols if symbol not in known]:
                raise unknown_symbols("The data", unknown)
            self.features = base.require_task().constants.get(FEATURES)
            self._record |= {k: v for k, v in base.settings.items() if k == "features"}
            return lexicon.with_symbols(known)
        if request["features"] is None:
            return lexicon
        table = read_features(request["features"], lexicon.inventory.symbols, how.encoding)
        request.reporter.note(table.note)
        self.features, self._record["features"] = table.vectors, list(table.names)
        return lexicon.with_symbols(table.symbols)

    def _without_fold(self, lexicon: Lexicon, fold: object) -> Lexicon:
        self._fold: Encoded | None = None
        if fold is None:
            return lexicon
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", str(fold))
        number, folds = map(int, match.groups()) if match else (0, 0)
        if not (1 <= number <= folds and 2 <= folds <= lexicon.distinct):
            raise ElmanError(
                f"fold is written like 2/5, the second of five, and cannot be {fold!r}. "
                f"There may be from 2 to {lexicon.distinct:,} folds."
            )
        left_out, self._record["fold"] = lexicon.fold(number, folds), fold
        self._fold = lexicon.words.subset(left_out & (lexicon.counts > 0))
        return lexicon.subset(~left_out)
