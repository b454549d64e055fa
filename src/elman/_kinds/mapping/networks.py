"""A model's networks together, as functions of pairs: scores, predictions and alignments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from elman._common.arrays import Integers, Reals, Weights, log_mean_exp
from elman._compiler.runtime.arguments import Arguments
from elman._compiler.runtime.runtime import Runtime
from elman._kinds.mapping.pairs import MAX_LENGTH, Alphabets, Pair, Symbols
from elman._kinds.mapping.search import beam_width, search
from elman._kinds.mapping.stepping import Stepper
from elman._kinds.mapping.transducer import ALIGNMENT, Transducer

_PLACES_AT_A_TIME = 8_192  # of sources, for all the targets in their beams
_PAIRS_AT_A_TIME = 10_000


class Prediction(NamedTuple):
    target: Symbols
    log_prob: float


@dataclass(frozen=True)
class Networks:
    """An ensemble gives each next symbol the mean of its networks' probabilities."""

    transducer: Transducer
    weights: Sequence[Weights]
    alphabets: Alphabets
    is_label: bool  # so that a target is one symbol

    def log_probs(self, pairs: Sequence[Pair]) -> Reals:
        """Of each target and its end, given its source. It is NaN where a symbol is unknown."""
        found = np.full(len(pairs), np.nan)
        known = np.flatnonzero([bool(p.target) and self.alphabets.knows(p) for p in pairs])
        for first in range(0, len(known), _PAIRS_AT_A_TIME):
            part = known[first : first + _PAIRS_AT_A_TIME]
            dataset = self.alphabets.dataset([pairs[number] for number in part])
            error = self.transducer.error
            each = [-self.transducer.compute(w, dataset, error) for w in self.weights]
            found[part] = np.add.reduceat(log_mean_exp(each), dataset.starts)
        return np.where(np.isfinite(found), found, np.nan)

    def predictions(self, pairs: Sequence[Pair], best: int = 1) -> list[list[Prediction]]:
        """The likeliest targets for each pair's source. There are none if a symbol is unknown."""
        distinct = list(dict.fromkeys(pair.question for pair in pairs))
        known = list(compress(distinct, map(self.alphabets.knows, distinct)))
        symbols = self.alphabets.target.symbols
        longest = 1 if self.is_label else MAX_LENGTH
        space = self.alphabets.target.numbers.get(" ")
        answers = {}
        for part in _in_parts(np.array([len(pair.source) + 1 for pair in known]), best):
            questions = [known[number] for number in part]
            sources = self.alphabets.dataset(questions)
            networks = [Stepper(self.transducer, weights, sources) for weights in self.weights]
            found = search(networks, len(questions), best, longest, space)
            for question, listed in zip(questions, found, strict=True):
                answers[question] = [
                    Prediction(tuple(symbols[number] for number in target), log_prob)
                    for target, log_prob in listed
                ]
        return [answers.get(pair.question, []) for pair in pairs]

    def alignment(self, pair: Pair) -> Reals:
        """Where the first network looked for each symbol, as [target, source], with their ends."""
        transducer = self.transducer
        program = transducer.forward
        dataset = self.alphabets.dataset([pair])
        arrays = {name: rows[:, None] for name, rows in dataset.rows.items()}
        arrays |= {**dataset.per_sequence, **self.weights[0], **transducer.constants}
        rows = {str(program.time): int(dataset.lengths[0]), str(program.batch): 1}
        arguments = Arguments.of(
            program, arrays, np.dtype(np.float32), {**transducer.sizes, **rows}
        )
        runtime = transducer.cache.get("runtime", lambda: Runtime(program))
        found = runtime.values([ALIGNMENT], arguments)(arguments)[ALIGNMENT]
        return found[: len(pair.target) + 1, : len(pair.source) + 1, 0]


def _in_parts(lengths: Integers, best: int) -> Iterator[Integers]:
    """The numbers of sources that are searched together, which are of like length."""
    order = np.argsort(lengths, kind="stable")
    parts = np.cumsum(lengths[order]) * beam_width(best) // _PLACES_AT_A_TIME
    yield from (part for part in np.split(order, np.flatnonzero(np.diff(parts)) + 1) if len(part))
