"""How well scores agree with people's ratings, which may have a row for each trial."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import zscore

from elman._common.arrays import Integers, Reals
from elman._common.errors import ElmanError, warn
from elman._kinds.symbols.likelihood import spread
from elman._kinds.symbols.scoring import Scores
from elman._kinds.symbols.statistics import bootstrapped, pearson, reliability, spearman


@dataclass(frozen=True)
class Ratings:
    """What a table says of each row, beside its word."""

    values: Reals
    is_averaged: bool  # whether the rows of one word are trials of one item
    raters: Integers | None
    rivals: Mapping[str, Reals]  # other predictors

    @staticmethod
    def of(
        values: Reals,
        average: bool,
        participants: Sequence[str] | None,
        z_score: bool,
        rivals: Mapping[str, Reals],
    ) -> "Ratings":
        if participants is None:
            if z_score:
                raise ElmanError(
                    "`z_score=` needs `participant=`, to know whose ratings are whose."
                )
            return Ratings(values, average, None, rivals)
        if "" in participants:
            raise ElmanError(f"Rated row {participants.index('') + 1} has no participant.")
        names, raters = np.unique(participants, return_inverse=True)
        values = values.copy()
        for rater, name in enumerate(names) if z_score else ():
            is_by_rater = (raters == rater) & ~np.isnan(values)
            if len(set(values[is_by_rater])) == 1:
                message = (
                    f"Participant {name} gave only one value, has no z-scores and is left out."
                )
                warn(message)
            values[is_by_rater] = (
                zscore(values[is_by_rater], ddof=1) if len(set(values[is_by_rater])) > 1 else np.nan
            )
        return Ratings(values, True, raters, rivals)


class Agreement:
    """A model's scores beside the ratings of the same rows."""

    def __init__(self, scores: Sequence[Scores], ratings: Ratings, seed: int) -> None:
        self._ratings = ratings
        self._seed = seed
        self._log_probs = {
            name: np.concatenate([part.log_probs(name) for part in scores], axis=-1)
            for name in scores[0].surprisal
        }
        self._lengths = np.concatenate([part.lengths for part in scores])
        self._names = np.array([entry.name for part in scores for entry in part.entries], object)
        self.is_usable = ~np.isnan(self._log_probs["model"] + ratings.values)
        numbers: dict[object, int] = {}
        words = (tuple(word) for part in scores for word in part.words)
        forms = np.array([numbers.setdefault(word, len(numbers)) for word in words])
        self._items = forms if ratings.is_averaged else np.arange(len(forms))
        repeats = self.is_usable.sum() - len(set(forms[self.is_usable]))
        if repeats and not ratings.is_averaged:
            warn(
                f"{repeats:,} rated rows repeat a word. The intervals take each row for an item "
                "of its own. To average each word's ratings, give `average=True`."
            )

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
        if self._ratings.is_averaged:
            result["trials"] = len(rows)
        if self._ratings.raters is not None:
            result |= self._ceiling(rows, self._ratings.raters[rows], item_of)
        if self._ratings.rivals:
            result["against"] = [
                {"name": name, **_comparison(scores, _means(theirs[rows], item_of), ratings, seed)}
                for name, theirs in self._ratings.rivals.items()
            ]
        return result

    def items(self) -> list[dict[str, Any]]:
        firsts, item_of = self._grouped(rows := np.flatnonzero(self.is_usable))
        ratings = _means(self._ratings.values[rows], item_of).tolist()
        columns = self._names[firsts], self._log_probs["model"][firsts].tolist(), ratings
        return [{"word": w, "log_prob": p, "rating": r} for w, p, r in zip(*columns, strict=True)]

    def _grouped(self, rows: Integers) -> tuple[Integers, Integers]:
        """The first of these rows for each item, and the item of each."""
        _, firsts, item_of = np.unique(self._items[rows], return_index=True, return_inverse=True)
        return rows[firsts], item_of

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
    """Over the items that both predictors have a value for."""

    def difference(ours: Reals, theirs: Reals, ratings: Reals, axis: int) -> Reals:
        return spearman(ours, ratings, axis) - spearman(theirs, ratings, axis)

    columns = ours, theirs, ratings = tuple(c[~np.isnan(theirs)] for c in (ours, theirs, ratings))
    their_spearman = float(spearman(theirs, ratings)) if len(theirs) > 2 else math.nan
    return {
        "rated": len(ours),
        "spearman": their_spearman,
        **bootstrapped("difference", difference, columns, seed),
    }
