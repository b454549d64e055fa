"""A model's parts as one predictor, which averages their probabilities for each next symbol."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from elman._common.arrays import Reals
from elman._common.errors import ElmanError
from elman._kinds.base.trained import Trained
from elman._kinds.symbols.data import word_dataset
from elman._kinds.symbols.inventory import Encoded
from elman._kinds.task.task import LAST_LOGIT


class Ngrams(Protocol):
    def surprisal(self, words: Encoded) -> Reals: ...

    def next_logits(self, prefixes: Encoded) -> Reals: ...


def log_softmax(logits: Reals) -> Reals:
    with np.errstate(all="ignore"):
        shifted = logits - logits.max(axis=-1, keepdims=True)
    if np.isnan(shifted).any():
        raise ElmanError("The network overflows on a word this long, so it gives no probabilities.")
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


class Mixture:
    """A model's networks, and perhaps n-grams that get the share `mix` of each probability."""

    def __init__(self, trained: Trained, ngram: Ngrams | None = None, mix: float = 0.0) -> None:
        self._task, self._members = trained.task, trained.members
        self._ngram, self._mix = ngram, mix

    def surprisal(self, words: Encoded) -> dict[str, Reals]:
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

    def next_log_chances(self, prefixes: Encoded) -> Reals:
        """The log-probability of each symbol after each prefix, as [prefix, symbol]."""
        logits = self._of_each_member(prefixes, last_only=True)
        ngram = self._ngram.next_logits(prefixes) if self._ngram else None
        return self._mixed(list(map(log_softmax, logits)), ngram)

    def _of_each_member(self, words: Encoded, last_only: bool) -> list[Reals]:
        if (task := self._task) is None:
            return []
        output, dataset = LAST_LOGIT if last_only else task.surprisal, word_dataset(words)
        return [task.compute(member.weights, dataset, output) for member in self._members]

    def _mixed(self, members: Sequence[Reals], ngram: Reals | None) -> Reals:
        """The log-probabilities of the whole, from those of its parts."""
        if not members and ngram is not None:
            return ngram
        with np.errstate(invalid="ignore"):  # NaN where a network overflows
            networks: Reals = np.logaddexp.reduce(members) - np.log(len(members))
            if ngram is None:
                return networks
            shares = np.log([1 - self._mix, self._mix])
            return np.asarray(np.logaddexp(networks + shares[0], ngram + shares[1]))
