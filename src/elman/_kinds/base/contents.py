"""What a model of each kind consists of."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._kinds.symbols.inventory import Encoded, Inventory, Word
from elman._kinds.task.predictor import Weights
from elman._kinds.task.task import Task
from elman._kinds.vectors.reading import Label, Reals, Scaling


@dataclass(frozen=True)
class Member:
    """One trained network."""

    seed: int
    weights: Weights
    history: list[dict[str, Any]]
    best_epoch: int

    @property
    def best_loss(self) -> float:
        return float(self.history[self.best_epoch - 1]["valid_loss"])


@dataclass(frozen=True, kw_only=True)
class Contents:
    """Networks of one task. Only an n-gram model has none."""

    kind: str
    settings: Mapping[str, Any]
    task: Task | None = None
    members: tuple[Member, ...] = ()

    def require_task(self, purpose: str = "run") -> Task:
        if self.task is None:
            raise ElmanError(f"This is an n-gram model, which has no network to {purpose}.")
        return self.task


@dataclass(frozen=True, kw_only=True)
class SymbolContents(Contents):
    """Of words or text: networks, an n-gram model of `order`, or a mixture of the two."""

    inventory: Inventory
    words: Encoded  # every word that training was given, held-out ones too; of text, a few lines
    counts: NDArray[np.float64]  # how much each of them counted
    order: int | None = None
    mix: float = 0.0  # the n-gram model's share of each probability

    @cached_property
    def known_words(self) -> frozenset[Word]:
        return frozenset(self.words if self.kind == "words" else ())


@dataclass(frozen=True, kw_only=True)
class VectorContents(Contents):
    inputs: Scaling
    targets: Scaling
    classes: tuple[Label, ...] | None
    is_flat: bool  # a target is one number, not a vector of one
    excerpt: Reals  # [step, feature]: the start of the first sequence, as the network sees it


@dataclass(frozen=True)
class Seen:
    """What training kept of one series."""

    scaling: Scaling
    last_time: float | None  # None with no time column
    last_values: Reals  # [step, column]


@dataclass(frozen=True, kw_only=True)
class SeriesContents(Contents):
    columns: tuple[str, ...]
    differenced: tuple[bool, ...]  # for each column, whether the network sees its changes
    series: Mapping[str, Seen]
    window: int
    reading: Mapping[str, Any]  # the options that training's file needed
    excerpt: Reals
