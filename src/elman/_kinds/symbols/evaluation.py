"""The measures of `elman eval`, from one pass over a list of words."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._kinds.symbols.acceptance import Items, acceptance, make_nonwords
from elman._kinds.symbols.entries import Entries
from elman._kinds.symbols.inventory import Encoded, Inventory, Word
from elman._kinds.symbols.mixture import Mixture
from elman._kinds.symbols.options import AS_FOUND
from elman._kinds.symbols.ratings import agreement, spearman
from elman._kinds.symbols.scoring import Scores, score

_MOST_GROUPS = 100
# Non-words, or the name of a rule that makes them and the lexicon whose symbols it draws on.
_Negatives: TypeAlias = Entries | tuple[str, Encoded]


@dataclass(frozen=True)
class Evaluation:
    inventory: Inventory
    mixture: Mixture
    known_words: frozenset[Word]  # those that training was given
    seed: int

    def __call__(
        self, entries: Entries, ratings: object, by: object, negatives: _Negatives | None
    ) -> dict[str, Any]:
        if by is not None and ratings is None:
            raise ElmanError("`by=` needs `ratings=`: it splits the ratings into groups.")
        if ratings is None and negatives is None:
            return self._prediction(self._score(entries), entries)
        entries.keep()
        rated = None if ratings is None else entries.numbers(ratings, "ratings")
        groups = None if by is None else entries.labels(by, "by")
        scores = list(self._score(entries))
        result = self._prediction(scores, entries)
        if rated is not None:
            result |= self._agreement(scores, rated, groups)
        if negatives is not None:
            result |= acceptance(_items(scores), self._nonwords(negatives, scores))
        return result

    def _score(self, entries: Entries) -> Iterable[Scores]:
        return score(self.inventory, self.mixture.surprisal, entries)

    def _prediction(self, scores: Iterable[Scores], entries: Entries) -> dict[str, Any]:
        words = symbols = familiar = 0
        nats: dict[str, Any] = defaultdict(float)
        examples: list[str] = []
        for part in scores:
            fine = ~np.isnan(part.log_probs())
            words, symbols = words + int(fine.sum()), symbols + int(part.encoded.lengths @ fine)
            for name in part.surprisal:
                nats[name] -= part.log_probs(name)[..., fine].sum(axis=-1)
            seen = list(compress(part.entries, map(self.known_words.__contains__, part.encoded)))
            familiar, examples = familiar + len(seen), [*examples, *(e.text for e in seen[:5])][:5]
        entries.log_summary()
        if not words:
            raise ElmanError(f"None of the {entries.count:,} words can be scored by this model.")
        if familiar:
            warnings.warn(
                f"{familiar:,} of the {entries.count:,} words in {entries.origin} were in the "
                f"training data, such as {', '.join(f'`{word[:40]}`' for word in examples)}.",
                stacklevel=4,
            )
        bits = {name: total / symbols / math.log(2) for name, total in nats.items()}
        overall, members = float(bits.pop("model")), bits.pop("members", None)
        return {
            "words": words,
            "symbols": symbols,
            "bits_per_symbol": overall,
            "perplexity": 2**overall if overall < 1000 else math.inf,
            "unscorable": entries.count - words,
            "in_training": familiar,
            **{f"{name}_bits_per_symbol": float(value) for name, value in bits.items()},
            **({} if members is None else _spread("bits_per_symbol", members)),
        }

    def _agreement(
        self, scores: Sequence[Scores], ratings: NDArray[np.float64], groups: list[str] | None
    ) -> dict[str, Any]:
        parts = {
            name: np.concatenate([part.log_probs(name) for part in scores], axis=-1)
            for name in scores[0].surprisal
        }
        lengths = np.concatenate([part.encoded.lengths for part in scores])
        usable = ~np.isnan(parts["model"] + ratings)
        words = list(compress((word for part in scores for word in part.encoded), usable))
        if repeats := len(words) - len(set(words)):
            warnings.warn(
                f"{repeats:,} rated rows repeat a word. The intervals take each row for an item "
                "of its own, so average each word's ratings first.",
                stacklevel=4,
            )

        def among(chosen: NDArray[np.bool_]) -> dict[str, Any]:
            found = agreement(parts["model"][chosen], lengths[chosen], ratings[chosen], self.seed)
            if "members" in parts and not math.isnan(found["spearman"]):
                found |= _spread("spearman", spearman(parts["members"][:, chosen], ratings[chosen]))
            return found

        result = among(usable)
        if math.isnan(result["spearman"]):
            raise ElmanError(
                "A correlation needs three words with ratings and scores that vary. "
                f"There are {result['rated']:,} with both."
            )
        if groups is not None:
            if len(names := sorted(set(groups))) > _MOST_GROUPS:
                raise ElmanError(
                    f"`by=` makes {len(names):,} groups, and the limit is {_MOST_GROUPS}."
                )
            labels = np.array(groups)
            result["groups"] = {name: among(usable & (labels == name)) for name in names}
        return result

    def _nonwords(self, negatives: _Negatives, scores: Sequence[Scores]) -> Items:
        words, inventory = _scorable(scores), self.inventory
        real = self.known_words.union(words)
        if isinstance(negatives, Entries):
            scored = list(self._score(negatives))
            negatives.log_summary()
        else:
            rule, lexicon = negatives
            made = make_nonwords(
                rule, words, np.unique(lexicon.stream)[1:].tolist(), real, self.seed
            )
            negatives = Entries(([inventory.symbols[n] for n in word] for word in made), AS_FOUND)
            scored = list(self._score(negatives))
        if not (nonwords := _scorable(scored)):
            raise ElmanError(f"None of the non-words in {negatives.origin} can be scored.")
        if count := sum(word in real for word in nonwords):
            message = f"{count:,} of the non-words are in the training data or among the words."
            warnings.warn(message, stacklevel=4)
        return _items(scored)


def _spread(measure: str, by_member: NDArray[np.float64]) -> dict[str, Any]:
    return {
        f"{measure}_sd": float(by_member.std(ddof=1)),
        f"{measure}_by_member": by_member.tolist(),
    }


def _scorable(scores: Sequence[Scores]) -> list[Word]:
    return [word for part in scores for word in part.encoded.subset(~np.isnan(part.log_probs()))]


def _items(scores: Sequence[Scores]) -> Items:
    worst = np.concatenate(
        [np.maximum.reduceat(part.surprisal["model"], part.encoded.starts) for part in scores]
    )
    lengths, fine = np.concatenate([part.encoded.lengths for part in scores]), ~np.isnan(worst)
    return Items(np.exp(-worst[fine]), lengths[fine] - 1)
