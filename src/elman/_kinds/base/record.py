"""What a model has learned, and how it did on what it had not.

Every operation that makes a model from a model hands the record on. A figure is called held out
only if it is a `Score` from here, or was measured on data that the record shows to be new.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import pairwise
from math import isfinite
from statistics import fmean
from typing import Any

import numpy as np

from elman._common.archive import Arrays, Header, Part, expect
from elman._common.arrays import Integers
from elman._common.errors import warn
from elman._kinds.base.fingerprints import Digests, Stretch

NOTHING: Integers = np.zeros(0, np.int64)
IN_PYTHON = "Given in Python"  # stands for the name of data that came from no file


class Gap(StrEnum):
    """Why the weights may have learned data that the record does not list."""

    NONE = ""
    GIVEN_WEIGHTS = "given weights"
    STEPS = "steps"  # of a `Trainer`, which keeps no track of their data
    OLD_FILE = "old file"  # of format 1 or 2


@dataclass(frozen=True)
class Score:
    """What a model's `evaluate` gave, on so many things that it had not learned at the time."""

    measures: Mapping[str, float]
    count: int
    baselines: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # on the same split
    is_mean: bool = False  # over networks, each of which was tested on data of its own
    # Of a mapping: the right symbol, what was predicted in its place, and how often.
    confusions: Sequence[tuple[str, str, int]] = ()

    @staticmethod
    def of(
        result: Mapping[str, Any], count: int, baselines: Mapping[str, Any] | None = None
    ) -> "Score":
        """From results of `evaluate`, of which it keeps the finite numbers."""
        others = {name: _numbers(each) for name, each in (baselines or {}).items()}
        return Score(_numbers(result), count, others)

    @staticmethod
    def mean(scores: Sequence["Score | None"]) -> "Score | None":
        known = [score for score in scores if score]
        if len(known) < len(scores):
            return None
        if len(known) == 1:
            return known[0]
        baselines = {
            name: _means([score.baselines.get(name, {}) for score in known])
            for name in known[0].baselines
        }
        measures = _means([score.measures for score in known])
        return Score(measures, round(fmean(score.count for score in known)), baselines, True)


@dataclass(frozen=True, eq=False)
class Split:
    """What was kept from one network, or from n-grams, to choose an epoch or an order.

    The scores are of that network alone.
    """

    held_out: Integers = field(default_factory=NOTHING.copy)  # in the kind's own numbering
    is_refitted: bool = False  # if so, it went on to learn that data, after `score` was taken
    score: Score | None = None
    fold_score: Score | None = None


@dataclass(frozen=True)
class Stage:
    """A run of training that a later one went on from."""

    data: str  # its name, if that was recorded
    size: str  # in words, if that was recorded
    epochs: int  # behind the weights that were kept; of an ensemble, the most
    was_damaged: bool  # by a lesion, before training went on


@dataclass(frozen=True, eq=False)
class Record:
    """The scores here are of the whole model, and from before any lesion."""

    unit: str  # what is held out: words, tokens, lines, pairs, sequences or steps
    splits: tuple[Split, ...] = (Split(),)  # one for each member, or just one for n-grams
    score: Score | None = None
    fold: Integers = field(default_factory=NOTHING.copy)  # left out, with no say in anything
    fold_score: Score | None = None
    # A model of words holds its words, and has learned all but those held out and those `idle`,
    # which only an earlier model was given, and held out.
    idle: Integers = field(default_factory=NOTHING.copy)
    # Other kinds know their data by these. The first `sequences` are those of the latest training,
    # in the order that `Split.held_out` counts them.
    sequences: Digests = field(default_factory=lambda: np.zeros(0, np.uint64))
    stretches: tuple[Stretch, ...] = ()
    gap: Gap = Gap.NONE
    lesions: tuple[Mapping[str, Any], ...] = ()
    before_lesions: Score | None = None  # on the data that shows what they have cost
    summary: Mapping[str, str] = field(default_factory=dict)  # of the data, in words, for display
    earlier: tuple[Stage, ...] = ()  # the oldest first
    holds_data: bool = True  # False in an exported copy, which keeps the scores but not their data

    @property
    def gap_handed_on(self) -> Gap:
        """The gap of a model that goes on from this one."""
        return self.gap or (Gap.NONE if self.holds_data else Gap.GIVEN_WEIGHTS)

    @cached_property
    def has_one_split(self) -> bool:
        first, *others = (split.held_out for split in self.splits)
        return all(np.array_equal(first, other) for other in others)

    @property
    def is_refitted(self) -> bool:
        return any(split.is_refitted for split in self.splits)

    @property
    def unlearned(self) -> Integers:
        """The held-out data, if no part of the model has learned it."""
        return self.splits[0].held_out if self.has_one_split and not self.is_refitted else NOTHING

    @property
    def learned_sequences(self) -> Digests:
        return np.delete(self.sequences, self.unlearned if self.unit == "sequences" else NOTHING)

    def of_member(self, number: int) -> "Record":
        split = self.splits[number]
        return replace(
            self,
            splits=(split,),
            score=split.score,
            fold_score=split.fold_score,
            before_lesions=None,
        )

    def after(self, lesion: Mapping[str, Any], before: Score | None) -> "Record":
        first = self.before_lesions if self.lesions else before
        return replace(self, lesions=(*self.lesions, lesion), before_lesions=first)

    def without_data(self) -> "Record":
        splits = tuple(replace(split, held_out=NOTHING) for split in self.splits)
        bare = replace(self, splits=splits, fold=NOTHING, idle=NOTHING, stretches=())
        return replace(bare, sequences=self.sequences[:0], holds_data=False)

    def in_training(self, recognised: int) -> int | None:
        """The count to report of test items that were learned. It is None if that is unknown."""
        if not self.holds_data:
            warn("This exported copy cannot tell whether it was trained on any of these.")
        return recognised if self.holds_data else None

    def pack(self) -> Part:
        header = {
            "unit": self.unit,
            "splits": [
                {"held_out": len(split.held_out), "is_refitted": split.is_refitted}
                | _packed(score=split.score, fold_score=split.fold_score)
                for split in self.splits
            ],
            **_packed(
                score=self.score, fold_score=self.fold_score, before_lesions=self.before_lesions
            ),
            "stretches": [{**vars(each), "windows": len(each.windows)} for each in self.stretches],
            "gap": self.gap.value,
            "lesions": list(self.lesions),
            "earlier": [asdict(stage) for stage in self.earlier],
            "holds_data": self.holds_data,
        }
        arrays = {
            "record/held out": np.concatenate([split.held_out for split in self.splits]),
            "record/fold": self.fold,
            "record/idle": self.idle,
            "record/sequences": self.sequences,
            "record/windows": np.concatenate(
                [np.zeros((0, 3), np.uint64), *(each.windows for each in self.stretches)]
            ),
        }
        return {"record": header, "summary": dict(self.summary)}, arrays

    @staticmethod
    def unpack(header: Header, arrays: Arrays) -> "Record":
        stretch = {"name": str, "windows": int, "learned": int, "given": int, "is_whole": bool}
        form = {"unit": str, "gap": str, "lesions": [dict], "stretches": [stretch]}
        form["splits"] = [{"held_out": int, "is_refitted": bool}]
        found = expect("record", header["record"], form)
        expect("summary", list(header["summary"].values()), [str])
        stage = {"data": str, "size": str, "epochs": int, "was_damaged": bool}
        earlier = expect("record", found.get("earlier", []), [stage])
        held_out = _parts(arrays["record/held out"].astype(np.int64), found["splits"], "held_out")
        windows = _parts(arrays["record/windows"].reshape(-1, 3), found["stretches"], "windows")
        if not all(each[:, 1].all() for each in windows):
            raise ValueError("its record has an empty window")
        return Record(
            splits=tuple(
                Split(part, each["is_refitted"], _score(each, "score"), _score(each, "fold_score"))
                for each, part in zip(found["splits"], held_out, strict=True)
            ),
            unit=found["unit"],
            score=_score(found, "score"),
            fold=arrays["record/fold"].astype(np.int64).ravel(),
            fold_score=_score(found, "fold_score"),
            idle=arrays["record/idle"].astype(np.int64).ravel(),
            sequences=arrays["record/sequences"].astype(np.uint64).ravel(),
            stretches=tuple(
                Stretch(**{**each, "windows": part.astype(np.uint64)})
                for each, part in zip(found["stretches"], windows, strict=True)
            ),
            gap=Gap(found["gap"]),
            lesions=tuple(found["lesions"]),
            before_lesions=_score(found, "before_lesions"),
            summary=header["summary"],
            earlier=tuple(Stage(**each) for each in earlier),
            holds_data=expect("holds_data", found.get("holds_data", True), bool),
        )


def _numbers(result: Mapping[str, Any]) -> dict[str, float]:
    return {n: v for n, v in result.items() if isinstance(v, int | float) and isfinite(v)}


def _means(results: Sequence[Mapping[str, float]]) -> dict[str, float]:
    names = [name for name in results[0] if all(name in result for result in results)]
    return {name: fmean(result[name] for result in results) for name in names}


def _packed(**scores: Score | None) -> dict[str, Any]:
    return {name: asdict(score) for name, score in scores.items() if score}


def _score(header: Header, name: str) -> Score | None:
    if name not in header:
        return None
    score = Score(**expect(name, header[name], {"count": int, "is_mean": bool}))
    for measures in (score.measures, *score.baselines.values()):
        expect(name, list(measures.values()), [int | float])
    for right, predicted, count in score.confusions:
        expect(name, [right, predicted], [str])
        expect(name, count, int)
    return score


def _parts(array: Any, headers: Sequence[Header], length: str) -> list[Any]:
    """An array cut into a part for each header, which gives that part's length."""
    ends = np.cumsum([0, *(header[length] for header in headers)])
    if ends[-1] != len(array):
        raise ValueError("its record does not fit its arrays")
    return [array[start:stop] for start, stop in pairwise(ends)]
