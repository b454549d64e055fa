"""A model's parts as one predictor, which averages their probabilities for each next symbol."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._data.inventory import Encoded
from elman._errors import ElmanError
from elman._model.contents import Contents
from elman._model.ngram import KneserNey
from elman._model.predictor import Predictor

_Reals: TypeAlias = NDArray[np.float64]


def log_softmax(logits: _Reals) -> _Reals:
    with np.errstate(all="ignore"):
        shifted = logits - logits.max(axis=-1, keepdims=True)
    if np.isnan(shifted).any():
        raise ElmanError("The network overflows on a word this long, so it gives no probabilities.")
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


class Mixture:
    def __init__(self, contents: Contents) -> None:
        self._weights, self._mix = [member.weights for member in contents.members], contents.mix
        self._predictor = Predictor(contents.task) if contents.task else None
        self._ngram = None
        if contents.order:
            symbols = len(contents.inventory.symbols)
            self._ngram = KneserNey(contents.words, contents.counts, symbols, contents.order)

    def surprisal(self, words: Encoded) -> dict[str, _Reals]:
        """In nats, for each prediction: of the whole `model`, and of any parts that it has.

        `members` has a row for each network of an ensemble.
        """
        members = [-p.surprisal(w, words) for w in self._weights if (p := self._predictor)]
        ngram = -self._ngram.surprisal(words) if self._ngram else None
        found = {"model": self._mixed(members, ngram)}
        if len(members) > 1:
            found["members"] = np.array(members)
        if members and ngram is not None:
            found |= {"network": self._mixed(members, None), "kneser_ney": ngram}
        return {name: -log_chances for name, log_chances in found.items()}

    def next_log_chances(self, prefixes: Encoded) -> _Reals:
        """[prefix, symbol]"""
        logits = (p.next_logits(w, prefixes) for w in self._weights if (p := self._predictor))
        ngram = self._ngram.next_logits(prefixes) if self._ngram else None
        return self._mixed(list(map(log_softmax, logits)), ngram)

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
