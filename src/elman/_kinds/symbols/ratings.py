"""How well scores agree with people's ratings, which may have a row for each trial."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import zscore

from elman._common.arrays import Integers, Reals
from elman._common.errors import ElmanError, warn
from elman._kinds.symbols.dictionary import headword
from elman._kinds.symbols.entries import Entries
from elman._kinds.symbols.likelihood import spread
from elman._kinds.symbols.scoring import Scores
from elman._kinds.symbols.statistics import bootstrapped, pearson, reliability, spearman


@dataclass(frozen=True)
class Ratings:
    """What a table says of each row, beside its word."""

    values: Reals
    average: bool | None  # whether the rows of one word are trials of one item; None is as True
    raters: Integers | None
    rivals: Mapping[str, Reals]  # other predictors

    @staticmethod
    def read(
        entries: Entries,
        ratings: object,
        average: bool | None,
        participant: object,
        z_score: bool,
        against: Mapping[str, object],
    ) -> "Ratings":
        values = entries.numbers(ratings, "ratings")
        rivals = {name: _rival(entries, given) for name, given in against.items()}
        if participant is None:
            if z_score:
                raise ElmanError(
                    "`z_score=` needs `participant=`, to know whose ratings are whose."
                )
            return Ratings(values, average, None, rivals)
        if average is False:
            raise ElmanError("`participant=` makes the rows trials, so they must be averaged.")
        participants = entries.labels(participant, "participant")
        for entry, name, value in zip(entries.keep(), participants, values, strict=True):
            if not (name or math.isnan(value)):
                raise ElmanError(
                    f"{entry.place} (`{entry.name[:40]}`) has a rating, but no participant. "
                    "Fill that in, or remove the rating."
                )
        names, raters = np.unique(participants, return_inverse=True)
        return Ratings(
            _z_scores(values, raters, names) if z_score else values, True, raters, rivals
        )


def _rival(entries: Entries, given: object) -> Reals:
    """A rival's score for each entry. A minus before a column's name negates it."""
    if isinstance(given, str) and given.startswith("-"):
        return -entries.numbers(given[1:], "against")
    return entries.numbers(given, "against")


def _z_scores(values: Reals, raters: Integers, names: Iterable[str]) -> Reals:
    scores = np.full(len(values), np.nan)
    for rater, name in enumerate(names):
        rows = (raters == rater) & ~np.isnan(values)
        if (distinct := len(set(values[rows]))) > 1:
            scores[rows] = zscore(values[rows], ddof=1)
        elif distinct:
            warn(f"Participant {name} gave only one value, has no z-scores and is left out.")
    return scores


class Agreement:
    """A model's scores beside the ratings of the same rows.

    `log_probs` has the model's and any of its "members". Each row has columns that name it, and a
    form, which the trials of one item share.
    """

    def __init__(
        self,
        log_probs: Mapping[str, Reals],
        lengths: Integers,
        names: Sequence[Mapping[str, str]],
        forms: Iterable[Hashable],
        ratings: Ratings,
        seed: int,
    ) -> None:
        self._ratings = ratings
        self._seed = seed
        self._log_probs = log_probs
        self._lengths = lengths
        self._names = names
        self.is_usable = ~np.isnan(log_probs["model"] + ratings.values)
        numbers: dict[Hashable, int] = {}
        items = range(len(names)) if ratings.average is False else forms
        self._items = np.array([numbers.setdefault(item, len(numbers)) for item in items])
        for name, theirs in ratings.rivals.items():
            lacks = self.is_usable & np.isnan(_means(theirs, self._items)[self._items])
            if lacks.any():
                warn(
                    f"Left out {len(set(self._items[lacks])):,} of the items, for which `{name}` "
                    f"has no score. The first is `{' '.join(names[lacks.argmax()].values())[:40]}`."
                )
            self.is_usable &= ~lacks

    @staticmethod
    def of_words(scores: Sequence[Scores], ratings: Ratings, seed: int) -> "Agreement":
        """Equal words are one item, unless they are spelled apart."""
        log_probs = {
            name: np.concatenate([part.log_probs(name) for part in scores], axis=-1)
            for name in scores[0].surprisal
        }
        lengths = np.concatenate([part.lengths for part in scores])
        names = [{"word": entry.name} for part in scores for entry in part.entries]
        forms = (
            (headword(entry.spelling), tuple(word), tuple(unknown))
            for part in scores
            for entry, word, unknown in zip(part.entries, part.words, part.unknown, strict=True)
        )
        return Agreement(log_probs, lengths, names, forms, ratings, seed)

    def measures(self, groups: Mapping[str, NDArray[np.bool_]]) -> dict[str, Any]:
        """Over all the rows and for each group, and then the items."""
        result = self.among(self.is_usable)
        if math.isnan(result["spearman"]):
            raise ElmanError(
                "A correlation needs three words with ratings and scores that vary. "
                f"There are {result['rated']:,} with both."
            )
        for rival in result.get("against", []):
            if rival["spearman"] * result["spearman"] < 0:
                warn(
                    f"`{rival['name']}` runs against the model's scores, which inflates the "
                    "difference. If it is a penalty, put a minus before its name in `against=`."
                )
        if groups:
            result["groups"] = {
                name: self.among(rows)
                for name, rows in groups.items()
                if name or (rows & self.is_usable).any()
            }
        return result | {"items": self.items()}

    def among(self, chosen: NDArray[np.bool_]) -> dict[str, Any]:
        """The measures over the items of some rows."""
        rows = np.flatnonzero(chosen & self.is_usable)
        seed = self._seed
        firsts, item_of = self._grouped(rows)
        scores = self._log_probs["model"][firsts]
        ratings = _means(self._ratings.values[rows], item_of)
        result: dict[str, Any] = {"rated": len(firsts)}
        for suffix, predictor in (("", scores), ("_per_symbol", scores / self._lengths[firsts])):
            result |= bootstrapped(f"spearman{suffix}", spearman, (predictor, ratings), seed)
            result |= bootstrapped(f"pearson{suffix}", pearson, (predictor, ratings), seed)
        if "members" in self._log_probs and not math.isnan(result["spearman"]):
            result |= spread("spearman", spearman(self._log_probs["members"][:, firsts], ratings))
        if self._ratings.average or len(rows) > len(firsts):
            result["trials"] = len(rows)
        if self._ratings.raters is not None:
            result |= self._ceiling(rows, self._ratings.raters[rows], item_of)
        if self._ratings.rivals:
            result["against"] = [
                {"name": name, **_comparison(scores, self._by_item(theirs, rows), ratings, seed)}
                for name, theirs in self._ratings.rivals.items()
            ]
        return result

    def items(self) -> list[dict[str, Any]]:
        firsts, item_of = self._grouped(rows := np.flatnonzero(self.is_usable))
        ratings = _means(self._ratings.values[rows], item_of).tolist()
        columns = zip(firsts, self._log_probs["model"][firsts].tolist(), ratings, strict=True)
        return [{**self._names[row], "log_prob": p, "rating": r} for row, p, r in columns]

    def _grouped(self, rows: Integers) -> tuple[Integers, Integers]:
        """The first of these rows for each item, and the item of each."""
        _, firsts, item_of = np.unique(self._items[rows], return_index=True, return_inverse=True)
        return rows[firsts], item_of

    def _by_item(self, values: Reals, rows: Integers) -> Reals:
        """Each item's mean over these rows or, if they have no value, over all of its rows."""
        firsts, item_of = self._grouped(rows)
        means = _means(values[rows], item_of)
        return np.where(np.isnan(means), _means(values, self._items)[self._items[firsts]], means)

    def _ceiling(self, rows: Integers, raters: Integers, item_of: Integers) -> dict[str, float]:
        """No predictor can be expected to correlate above the root of the means' reliability."""
        sums, counts = np.zeros((2, len(set(raters)), item_of.max(initial=0) + 1))
        cells = np.unique(raters, return_inverse=True)[1], item_of
        np.add.at(sums, cells, self._ratings.values[rows])
        np.add.at(counts, cells, 1)
        if math.isnan(found := reliability(sums, counts, self._seed)):
            message = "A ceiling needs two participants who rated three items in common."
            warn(message)
        return {"reliability": found, "ceiling": math.sqrt(found)}


def _means(values: Reals, item_of: Integers) -> Reals:
    """Each item's mean of the values that are not missing. Equal values have an exact mean."""
    import pandas as pd

    grouped = pd.Series(values).groupby(item_of)
    return np.asarray(grouped.mean().where(grouped.nunique() > 1, grouped.first()))


def _comparison(ours: Reals, theirs: Reals, ratings: Reals, seed: int) -> dict[str, float]:
    def difference(ours: Reals, theirs: Reals, ratings: Reals, axis: int) -> Reals:
        return spearman(ours, ratings, axis) - spearman(theirs, ratings, axis)

    their_spearman = float(spearman(theirs, ratings)) if len(theirs) > 2 else math.nan
    return {
        "rated": len(ours),
        "spearman": their_spearman,
        **bootstrapped("difference", difference, (ours, theirs, ratings), seed),
    }
