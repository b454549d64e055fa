"""The measures of `elman eval`, from one pass over a list of words."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import compress, islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._common.errors import ElmanError, warn
from elman._kinds.symbols.acceptance import TIE, Items, acceptance, make_nonwords
from elman._kinds.symbols.breakdown import Breakdown
from elman._kinds.symbols.comparison import Candidate, Source, shared_scores
from elman._kinds.symbols.entries import Entries
from elman._kinds.symbols.groups import groups_of
from elman._kinds.symbols.inventory import Word
from elman._kinds.symbols.likelihood import likelihood
from elman._kinds.symbols.options import AS_FOUND
from elman._kinds.symbols.ratings import Agreement, Ratings
from elman._kinds.symbols.scoring import Scores
from elman._kinds.symbols.statistics import proportion

_Negatives: TypeAlias = Source | str  # non-words, or the name of a rule that makes them


@dataclass(frozen=True)
class Evaluation:
    model: Candidate
    others: Sequence[Candidate]  # only the words that all of these can score are counted
    seed: int
    classes: Mapping[str, str] | None  # for a `Breakdown`, if one is wanted

    def __call__(
        self,
        source: Source,
        ratings: Ratings | None,
        by: object,
        negatives: _Negatives | None,
        frequency: object,
    ) -> dict[str, Any]:
        entries = source.entries
        if by is not None and ratings is None:
            raise ElmanError("`by=` needs `ratings=` or `pairs=`: it splits them into groups.")
        frequencies = None if frequency is None else entries.numbers(frequency, "frequency")
        scores: Iterable[Scores] = self._scores(source)
        if ratings is None and negatives is None:  # so the list may be too long for memory
            breakdown = self._breakdown(frequencies, None)
            result = self._prediction(breakdown.watching(scores) if breakdown else scores, entries)
            return result | (breakdown.tables() if breakdown else {})
        entries.keep()
        groups = groups_of(entries, by)
        scores = list(scores)
        result = self._prediction(scores, entries)
        if ratings is not None:
            result |= Agreement.of_words(scores, ratings, self.seed).measures(groups)
        if negatives is not None:
            result |= acceptance(_items(scores), self._nonwords(negatives, source, scores))
        if breakdown := self._breakdown(frequencies, result.get("threshold")):
            result |= breakdown.of(scores)
        return result

    def _breakdown(self, frequencies: Reals | None, threshold: float | None) -> Breakdown | None:
        if self.classes is None:
            return None
        return Breakdown(self.model.score, self.classes, frequencies, threshold)

    def choices(self, sources: Sequence[Source], by: object) -> dict[str, Any]:
        """How often the first column's word is the likeliest of its row. Words that tie share."""
        columns = [source.entries for source in sources]
        if len({tuple(entry.number for entry in entries.keep()) for entries in columns}) > 1:
            raise ElmanError("`pairs=` needs one word in each cell, and some have variants.")
        groups = groups_of(columns[0], by)
        log_probs = np.array([_log_probs(self._scores(source)) for source in sources])
        columns[0].log_summary()
        if not (is_usable := ~np.isnan(log_probs).any(axis=0)).any():
            raise ElmanError(f"No row of {columns[0].origin} has words that can all be scored.")
        is_best = np.isclose(log_probs, log_probs.max(axis=0), rtol=TIE, atol=0)
        credits = is_best[0] / np.maximum(is_best.sum(axis=0), 1)

        def among(chosen: NDArray[np.bool_]) -> dict[str, Any]:
            counted = credits[chosen & is_usable]
            ties = int((counted % 1 > 0).sum())
            left_out = int((chosen & ~is_usable).sum())
            accuracy = proportion("accuracy", counted)
            return {"pairs": len(counted), **accuracy, "ties": ties, "unscorable": left_out}

        result = among(np.ones(len(credits), bool))
        return result | (
            {"groups": {n: among(rows) for n, rows in groups.items()}} if groups else {}
        )

    def _scores(self, source: Source) -> Iterator[Scores]:
        return shared_scores(self.model.score, source, self.others)

    def _prediction(self, scores: Iterable[Scores], entries: Entries) -> dict[str, Any]:
        familiar: list[str] = []
        of_new: list[dict[str, Any]] = []

        def noting_familiar() -> Iterator[Scores]:
            for part in scores:
                is_learned = self.model.has_learned(part.encoded) & ~np.isnan(part.log_probs())
                familiar.extend(entry.name for entry in compress(part.entries, is_learned))
                of_new.append(likelihood([part.only(~is_learned)]))
                yield part

        result = likelihood(noting_familiar())
        entries.log_summary()
        if not result["words"]:
            raise ElmanError(f"None of the {entries.count:,} words can be scored by this model.")
        if familiar:
            examples = (f"`{word[:40]}`" for word in islice(dict.fromkeys(familiar), 5))
            warn(
                f"{len(familiar):,} of the {entries.count:,} {entries.noun}s in {entries.origin} "
                f"were in the training data, such as {', '.join(examples)}."
            )
        counts = {"unscorable": entries.count - result["words"], "in_training": len(familiar)}
        first = {
            name: result[name] for name in ("words", "symbols", "bits_per_symbol", "perplexity")
        }
        # To another model, other words are new.
        if 0 < len(familiar) < result["words"] and not self.others:
            symbols = sum(part["symbols"] for part in of_new)
            bits = sum(
                part["symbols"] * part["bits_per_symbol"] for part in of_new if part["words"]
            )
            result["new_bits_per_symbol"] = bits / symbols
        return first | counts | result

    def _nonwords(self, negatives: _Negatives, source: Source, scores: Sequence[Scores]) -> Items:
        words = _scorable(scores)
        real = self.model.learned.union(words)
        if isinstance(negatives, Source):
            entries = negatives.entries
            scored = list(self._scores(negatives))
            entries.log_summary()
        else:
            self._require_one_cut(source, scores)
            entries = self._made(negatives, words, real)
            scored = list(self.model.score(entries))
        if not (nonwords := _scorable(scored)):
            raise ElmanError(f"None of the non-words in {entries.origin} can be scored.")
        if count := sum(word in real for word in nonwords):
            warn(f"{count:,} of the non-words are in the training data or among the words.")
        return _items(scored)

    def _made(self, rule: str, words: list[Word], real: Set[Word]) -> Entries:
        """Non-words. They do not depend on which of the models that are compared asks for them."""
        inventory = self.model.score.inventory
        symbols = self.model.attested
        for other in self.others:
            theirs = other.score.inventory.symbols
            symbols = sorted(set(symbols).intersection(other.attested))
            real |= set(inventory.encode([[theirs[n] for n in word] for word in other.learned]))
        made = make_nonwords(rule, words, [inventory.numbers[s] for s in symbols], real, self.seed)
        return Entries(([inventory.symbols[n] for n in word] for word in made), AS_FOUND)

    def _require_one_cut(self, source: Source, scores: Sequence[Scores]) -> None:
        rows = [row for part in scores for row in zip(part.entries, part.words, strict=True)]
        for other in self.others:
            pairs = zip(rows, other.scored(source), strict=True)
            for (entry, ours), theirs in compress(pairs, ~np.isnan(_log_probs(scores))):
                if theirs and theirs.symbols != ours:
                    raise ElmanError(
                        f"The models read {entry.place} as different symbols, so the same "
                        "non-words cannot be made for all. Give `negatives=` a file of them."
                    )


def _log_probs(scores: Iterable[Scores]) -> Reals:
    return np.concatenate([part.log_probs() for part in scores])


def _scorable(scores: Sequence[Scores]) -> list[Word]:
    return [word for part in scores for word in part.encoded.subset(~np.isnan(part.log_probs()))]


def _items(scores: Sequence[Scores]) -> Items:
    counted = ((part.surprisal["model"] * part.is_counted, part.encoded.starts) for part in scores)
    worst = np.concatenate([np.maximum.reduceat(nats, starts) for nats, starts in counted])
    lengths = np.concatenate([part.encoded.lengths for part in scores])
    fine = ~np.isnan(_log_probs(scores))
    means = np.concatenate([part.log_probs() / part.lengths for part in scores])
    return Items(np.exp(-worst[fine]), lengths[fine] - 1, means[fine])
