"""What training needs to know of any kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.checks import real_number
from elman._common.errors import ElmanError
from elman._kinds.base.model import Model
from elman._kinds.base.trained import Trained
from elman._kinds.task.spec import TaskSpec
from elman._training.dataset import Dataset
from elman._training.options import Settings
from elman._training.samplers import Sampler


@dataclass(frozen=True)
class Refit:
    """A last stage of training, on all the data, once the held-out part has done its work."""

    sampler: Sampler
    settings: Settings
    epochs: int  # of those that `settings` plan
    is_afresh: bool  # whether it starts from the first weights, and not from the best
    note: str


class TrainingData(ABC):
    """A kind's data, read and checked.

    It is made from `train`'s data, the kind's options, the model to train further or None, and a
    Reporter for its notes.
    """

    spec: TaskSpec
    features: NDArray[np.float32] | None = None
    hidden: int  # how many units suit so much data
    held_out: int  # how many sequences or steps, if any
    note: str  # says what is held out
    arrays: Mapping[str, NDArray[Any]]  # everything that training depends on, for a checksum
    splits_evenly = False  # whether `split` gives every seed equally many sequences
    settings: Mapping[str, Any] = {}  # what the model records of this kind's options

    @abstractmethod
    def defaults(self, parameters: int) -> dict[str, Any]:
        """Options that suit this data and such a network: epochs and batch_size at least."""

    @abstractmethod
    def split(self, random: np.random.Generator, settings: Settings) -> tuple[Sampler, Dataset]:
        """What to train on, and what to hold out."""

    @abstractmethod
    def model(self, trained: Trained) -> Model: ...

    def summary(self, seed: int) -> dict[str, str]:
        """The data's `Size`, and perhaps a `Baseline` on what this seed holds out."""
        return {}

    def refit(self, settings: Settings, best_epoch: int) -> Refit:
        """Only a kind that has the option `refit` is asked for this."""
        raise NotImplementedError

    def measures(self, model: Any) -> dict[str, Any]:
        """Figures to keep in the settings of the finished model."""
        return {}


def random_streams(seed: int) -> list[np.random.Generator]:
    """Generators for the split, the first weights and the order. None disturbs another."""
    return np.random.default_rng(seed).spawn(3)


def is_fraction(valid: object) -> bool:
    return isinstance(valid, Real | int)


def held_out_share(valid: object) -> float | None:
    if valid is not None and not is_fraction(valid):
        raise ElmanError(
            "For this kind of data, `valid=` is the fraction to hold out, such as 0.1."
        )
    return None if valid is None else real_number("`valid=`, as a fraction,", valid, below=1)


def held_out_note(count: int, what: str) -> str:
    if not count:
        return "Nothing is held out, so every epoch runs."
    return f"Holding out {count:,} {what}, to decide when to stop."


def cannot_change(*options: str) -> ElmanError:
    names = ", ".join(f"`{name}=`" for name in options)
    return ElmanError(f"Going on from a model, training cannot change its {names}.")
