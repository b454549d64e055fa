"""A model's parts as one predictor, which averages their probabilities for each next symbol."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._kinds.base.contents import SymbolContents
from elman._kinds.symbols.inventory import Encoded
from elman._kinds.task.predictor import compute
from elman._kinds.task.templates import LAST_LOGIT
from elman._kinds.words.ngram import KneserNey
from elman._training.dataset import Examples

_Reals: TypeAlias = NDArray[np.float64]


def log_softmax(logits: _Reals) -> _Reals:
    with np.errstate(all="ignore"):
        shifted = logits - logits.max(axis=-1, keepdims=True)
    if np.isnan(shifted).any():
        raise ElmanError("The network overflows on a word this long, so it gives no probabilities.")
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


class Mixture:
    def __init__(self, contents: SymbolContents) -> None:
        self._weights, self._mix = [member.weights for member in contents.members], contents.mix
        self._task = contents.task
        self._ngram = None
        if contents.order:
            symbols = len(contents.inventory.symbols)
            self._ngram = KneserNey(contents.words, contents.counts, symbols, contents.order)

    def surprisal(self, words: Encoded) -> dict[str, _Reals]:
        """In nats, for each prediction: of the whole `model`, and of any parts that it has.

        `members` has a row for each network of an ensemble.
        """
        members = [-nats for nats in self._of_each_member(words, last_only=False)]
        ngram = -self._ngram.surprisal(words) if self._ngram else None
        found = {"model": self._mixed(members, ngram)}
        if len(members) > 1:
            found["members"] = np.array(members)
        if members and ngram is not None:
            found |= {"network": self._mixed(members, None), "kneser_ney": ngram}
        return {name: -log_chances for name, log_chances in found.items()}

    def next_log_chances(self, prefixes: Encoded) -> _Reals:
        """[prefix, symbol]"""
        logits = self._of_each_member(prefixes, last_only=True)
        ngram = self._ngram.next_logits(prefixes) if self._ngram else None
        return self._mixed(list(map(log_softmax, logits)), ngram)

    def _of_each_member(self, words: Encoded, last_only: bool) -> list[_Reals]:
        if (task := self._task) is None:
            return []
        output, examples = (
            LAST_LOGIT if last_only else f"{task.choice}.error",
            Examples.of_words(words),
        )
        return [compute(task, weights, examples, output) for weights in self._weights]

    def _mixed(self, members: Sequence[_Reals], ngram: _Reals | None) -> _Reals:
        """Takes and returns logarithms."""
        if not members and ngram is not None:
            return ngram
        with np.errstate(invalid="ignore"):  # NaN where a network overflows
            networks: _Reals = np.logaddexp.reduce(members) - np.log(len(members))
            if ngram is None:
                return networks
            shares = np.log([1 - self._mix, self._mix])
            return np.asarray(np.logaddexp(networks + shares[0], ngram + shares[1]))
