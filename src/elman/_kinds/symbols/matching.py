"""Pseudowords that match real words in shape, in probability and in neighbours."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import warn
from elman._kinds.symbols.covariates import Covariates
from elman._kinds.symbols.entries import Entry
from elman._kinds.symbols.inventory import END, Inventory, Word, describe
from elman._kinds.symbols.mixture import Mixture
from elman._kinds.symbols.sampling import Generator

COLUMNS = ["template", "word", "log_prob", "log_prob_gap", "neighbours", "neighbours_gap", "reason"]

# The temperature of each round of draws: a likely template needs cold ones, and an odd one hot.
# Draws seldom have many neighbours, so a round with None edits the best words so far instead.
_ROUNDS = (1.0, 0.7, 1.5, None, None, 2.5, None, None)
_MOST_EDITED = 12
_DRAWS = 1_000
_DRAWS_FOR_EACH_WORD = 20
_LOG_PROB_UNIT = 0.3  # a gap of so much is as bad as one of a neighbour
_CLOSE_ENOUGH = 0.5  # in those units
_MOST_COMPARED = 300  # of a round's draws, those nearest in probability have neighbours counted


@dataclass(frozen=True)
class Matcher:
    """Every word that it gives joins `taken`, so that none is given twice."""

    inventory: Inventory
    mixture: Mixture
    covariates: Covariates
    is_vowel: NDArray[np.bool_]  # for each symbol
    taken: set[Word]
    random: np.random.Generator

    def rows(self, templates: list[Entry], count: int) -> list[dict[str, Any]]:
        """`count` rows for each template, the best first. A row without a word has a reason."""
        words = [self.inventory.cut(entry) for entry in templates]
        encoded = list(self.inventory.encode(words))
        self.taken.update(encoded)
        rows = []
        for entry, symbols, word in zip(templates, words, encoded, strict=True):
            reason = self._flaw(entry, symbols)
            found = [] if reason else self._matches(word, count)
            reason = reason or "no more non-words of this shape were found"
            found += [{"reason": reason}] * (count - len(found))
            rows += [{"template": entry.name, **row} for row in found]
        if empty := [row for row in rows if "reason" in row]:
            warn(
                f"{len(empty):,} of {len(rows):,} rows have no word. "
                f"The first is for `{empty[0]['template'][:40]}`: {empty[0]['reason']}."
            )
        return rows

    def _flaw(self, entry: Entry, symbols: list[str]) -> str:
        if not symbols:
            return "it is not in the dictionary" if entry.spelling else "it is empty"
        unknown = [symbol for symbol in symbols if symbol not in self.inventory.numbers]
        return f"it has the unknown symbol {describe(unknown[0])}" if unknown else ""

    def _matches(self, template: Word, count: int) -> list[dict[str, Any]]:
        allowed = self.is_vowel[list(template), None] == self.is_vowel
        allowed[:, END] = False
        (log_prob,) = self.mixture.log_probs([template])
        (neighbours,) = self.covariates.neighbours([template]).tolist()
        found: dict[Word, dict[str, Any]] = {}
        ranked: list[Word] = []
        edited: set[Word] = set()
        for temperature in _ROUNDS:
            if temperature:
                generator = Generator(self.mixture, self.random, (), temperature, len(template))
                drawn = generator.of_shape(_DRAWS + _DRAWS_FOR_EACH_WORD * count, allowed)
            else:
                edited.update(parents := [w for w in ranked if w not in edited][:_MOST_EDITED])
                edits = np.argwhere(allowed).tolist()[:_DRAWS]
                drawn = [(*w[:at], symbol, *w[at + 1 :]) for w in parents for at, symbol in edits]
            if not (
                new := [w for w in dict.fromkeys(drawn) if not (w in self.taken or w in found)]
            ):
                continue
            log_probs = self.mixture.log_probs(new)
            nearest = np.argsort(np.abs(log_probs - log_prob))[: _MOST_COMPARED + count]
            words = [new[n] for n in nearest]
            densities = self.covariates.neighbours(words).tolist()
            for word, score, density in zip(words, log_probs[nearest], densities, strict=True):
                found[word] = {"log_prob": score, "log_prob_gap": score - log_prob}
                found[word] |= {"neighbours": density, "neighbours_gap": density - neighbours}
            ranked = sorted(found, key=lambda word: _mismatch(found[word]))
            if len(ranked) >= count and _mismatch(found[ranked[count - 1]]) <= _CLOSE_ENOUGH:
                break
        self.taken.update(best := ranked[:count])
        return [{"word": self.inventory.spell(word), **found[word]} for word in best]


def _mismatch(row: dict[str, Any]) -> float:
    return math.hypot(row["log_prob_gap"] / _LOG_PROB_UNIT, row["neighbours_gap"])
