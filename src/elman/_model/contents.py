"""What a model consists of."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._data.inventory import Encoded, Inventory, Word
from elman._model.predictor import Weights
from elman._model.task import WordTask


@dataclass(frozen=True)
class Member:
    """One trained network."""

    seed: int
    weights: Weights
    history: list[dict[str, Any]]
    best_epoch: int


@dataclass(frozen=True)
class Contents:
    """Networks of one task, an n-gram model of `order`, or a mixture of the two."""

    inventory: Inventory
    words: Encoded  # every word that training was given, held-out ones too
    counts: NDArray[np.float64]  # how much each of them counted
    settings: Mapping[str, Any]
    task: WordTask | None = None
    members: tuple[Member, ...] = ()
    order: int | None = None
    mix: float = 0.0  # the n-gram model's share of each probability

    @cached_property
    def known_words(self) -> frozenset[Word]:
        return frozenset(self.words)
