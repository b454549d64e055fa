"""A model's parts as one predictor, which averages their probabilities for each next symbol."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from elman._common.arrays import Integers, Reals, log_mean_exp
from elman._common.errors import ElmanError
from elman._kinds.base.trained import Trained
from elman._kinds.symbols.data import word_dataset
from elman._kinds.symbols.inventory import Encoded, Word
from elman._kinds.symbols.prefixes import Prefixes, PrefixReader, Trie


class Ngrams(Protocol):
    order: int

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
        self._task = trained.task
        self._members = trained.members
        self._ngram = ngram
        self._mix = mix

    def surprisal(self, words: Encoded) -> dict[str, Reals]:
        """In nats, for each prediction: of the whole `model`, and of any parts that it has.

        `members` has a row for each network of an ensemble.
        """
        members = [-nats for nats in self._surprisal_by_member(words)]
        ngram = -self._ngram.surprisal(words) if self._ngram else None
        found = {"model": self._mixed(members, ngram)}
        if len(members) > 1:
            found["members"] = np.array(members)
        if members and ngram is not None:
            found |= {"network": self._mixed(members, None), "kneser_ney": ngram}
        return {name: -log_chances for name, log_chances in found.items()}

    def log_probs(self, words: Sequence[Word]) -> Reals:
        encoded = Encoded.of(words)
        return -np.add.reduceat(self.surprisal(encoded)["model"], encoded.starts)

    def next_log_chances(self, prefixes: Encoded) -> Reals:
        """The log-probability of each symbol after each prefix, as [prefix, symbol]."""
        task = self._task
        dataset = word_dataset(prefixes)
        nats = [
            task.compute(m.weights, dataset, task.next_surprisal) for m in self._members if task
        ]
        return self._next(nats, prefixes)

    def reader(self) -> Callable[[Prefixes], Reals]:
        """Like `next_log_chances`, for prefixes that each extend one of the call before."""
        readers = [PrefixReader(self._task, m.weights) for m in self._members if self._task]
        order = self._ngram.order if self._ngram else 1
        return lambda prefixes: self._next(
            [reader.surprisal(prefixes).astype(np.float64) for reader in readers],
            prefixes.last(order),
        )

    def entropy(self, words: Encoded) -> Reals:
        """In nats, for each prediction: of the distribution that it is made from."""
        nats = np.empty(len(words.stream) - 1)
        for places, log_chances in self._distributions(words):
            nats[places] = -(np.exp(log_chances) * np.nan_to_num(log_chances)).sum(axis=1)
        return nats

    def likeliest(self, words: Encoded) -> Integers:
        """For each prediction, the symbol that the model expects most."""
        symbols = np.empty(len(words.stream) - 1, np.int64)
        for places, log_chances in self._distributions(words):
            symbols[places] = log_chances.argmax(axis=1)
        return symbols

    def _distributions(self, words: Encoded) -> Iterator[tuple[Integers, Reals]]:
        """For each position in turn: which predictions are made there, and [prediction, symbol]."""
        read = self.reader()
        starts = words.starts
        lengths = words.lengths
        for depth in range(int(lengths.max(initial=0))):
            parents = np.flatnonzero(lengths > depth)
            starts = starts[parents]
            lengths = lengths[parents]
            yield starts + depth, read(Prefixes(words.stream, starts, depth + 1, parents))

    def _next(self, by_member: Sequence[Reals], prefixes: Encoded) -> Reals:
        ngram = self._ngram.next_logits(prefixes) if self._ngram else None
        return self._mixed([log_softmax(-nats) for nats in by_member], ngram)

    def _surprisal_by_member(self, words: Encoded) -> list[Reals]:
        if (task := self._task) is None:
            return []
        if trie := Trie.if_it_pays(words, task):
            return [trie.surprisal(PrefixReader(task, m.weights)) for m in self._members]
        return [task.compute(m.weights, word_dataset(words), task.surprisal) for m in self._members]

    def _mixed(self, members: Sequence[Reals], ngram: Reals | None) -> Reals:
        """The log-probabilities of the whole, from those of its parts."""
        if not members and ngram is not None:
            return ngram
        if len(members) == 1 and ngram is None:
            return members[0]
        networks = log_mean_exp(members)
        if ngram is None:
            return networks
        with np.errstate(invalid="ignore"):  # NaN where a network overflows
            shares = np.log([1 - self._mix, self._mix])
            return np.asarray(np.logaddexp(networks + shares[0], ngram + shares[1]))
