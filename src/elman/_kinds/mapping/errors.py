"""Predictions beside the right targets: error rates, and which symbols are confused."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rapidfuzz.distance import Levenshtein

from elman._kinds.mapping.networks import Networks, Prediction
from elman._kinds.mapping.pairs import Pair, Symbols

NONE = ""  # in an edit, what stands opposite a symbol that was dropped or added


@dataclass(frozen=True)
class Item:
    """A source with its tags, its right targets, and what the model makes of them."""

    question: Pair
    targets: Sequence[Symbols]
    log_probs: Sequence[float]  # of those
    prediction: Prediction | None  # there is none if a symbol is unknown, which counts as an error

    @cached_property
    def nearest(self) -> tuple[Symbols, list[tuple[str, str]]]:
        """The target that the prediction is closest to, and the edits that lead from it."""
        predicted = self.prediction.target if self.prediction else ()
        return min(((t, edits(t, predicted)) for t in self.targets), key=lambda each: len(each[1]))

    @property
    def is_wrong(self) -> bool:
        return bool(self.nearest[1])


def items_of(networks: Networks, pairs: Sequence[Pair]) -> list[Item]:
    """One for each distinct question, in order."""
    distinct = list(dict.fromkeys(pairs))
    answers: dict[Pair, dict[Symbols, float]] = defaultdict(dict)
    for pair, log_prob in zip(distinct, networks.log_probs(distinct).tolist(), strict=True):
        answers[pair.question][pair.target] = log_prob
    predictions = networks.predictions(list(answers))
    return [
        Item(question, list(scores), list(scores.values()), next(iter(best), None))
        for (question, scores), best in zip(answers.items(), predictions, strict=True)
    ]


def error_rates(items: Sequence[Item]) -> dict[str, float]:
    errors = sum(item.is_wrong for item in items)
    symbols = sum(len(item.nearest[0]) for item in items)
    targets = [target for item in items for target in item.targets]
    return {
        "words": len(items),
        "errors": errors,
        "word_error_rate": errors / len(items),
        "symbol_error_rate": sum(len(item.nearest[1]) for item in items) / symbols,
        "bits_per_symbol": bits_per_symbol(targets, [p for item in items for p in item.log_probs]),
    }


def bits_per_symbol(targets: Sequence[Symbols], log_probs: Iterable[float]) -> float:
    """Over the targets that could be scored. The end of each counts as a symbol."""
    nats = -np.fromiter(log_probs, float)
    symbols = np.array([len(target) + 1 for target in targets]) @ ~np.isnan(nats)
    return float(np.nansum(nats) / symbols / math.log(2)) if symbols else math.nan


def confusions(items: Iterable[Item], most: int) -> list[tuple[str, str, int]]:
    """The commonest edits: the right symbol, what was predicted in its place, and how often."""
    counts = Counter(edit for item in items if item.prediction for edit in item.nearest[1])
    return [(right, predicted, count) for (right, predicted), count in counts.most_common(most)]


def edits(right: Symbols, predicted: Symbols) -> list[tuple[str, str]]:
    """The fewest substitutions, deletions and insertions that turn one word into the other."""
    return [
        (
            NONE if edit.tag == "insert" else right[edit.src_pos],
            NONE if edit.tag == "delete" else predicted[edit.dest_pos],
        )
        for edit in Levenshtein.editops(right, predicted)
    ]
