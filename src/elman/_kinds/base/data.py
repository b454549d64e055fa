"""What training needs to know of any kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers, Reals
from elman._common.checks import real_number
from elman._common.errors import ElmanError
from elman._kinds.base.model import Model
from elman._kinds.base.record import Record, Score
from elman._kinds.base.trained import Trained
from elman._kinds.task.harness import Harness
from elman._kinds.task.spec import TaskSpec
from elman._kinds.task.task import Task
from elman._training.dataset import Dataset
from elman._training.options import Settings

NOTHING_NEW = (
    "The earlier model has learned this data, so nothing is held out and every epoch runs."
)
NOTHING_KNOWN = (
    "The earlier model's file does not say what it has learned, so nothing is held out and every "
    "epoch runs. If this data is new to it, give `valid=`."
)


@dataclass(frozen=True)
class Datasets:
    """What one seed trains on, and what chooses its epoch."""

    training: Dataset
    validation: Dataset
    counts: Reals | None = None  # how much each training sequence counts, unless all count alike


@dataclass(frozen=True)
class Refit:
    """A last stage of training, on all the data, once the held-out part has done its work."""

    dataset: Dataset
    counts: Reals
    is_afresh: bool  # whether it starts from the first weights, and not from the best
    learning_rate: float
    planned: Sequence[int]  # for each member, the epochs over which the rate falls
    epochs: Sequence[int]  # and how many of those it runs
    note: str


class TrainingData(ABC):
    """A kind's data, read and checked.

    It is made from `train`'s data, the kind's options, the model to train further or None, and a
    Reporter for its notes. What it holds out is new to that model.
    """

    harness: type[Harness] = Task
    network = "elman"  # unless another is asked for
    spec: TaskSpec
    features: NDArray[np.float32] | None = None
    hidden: int  # how many units suit so much data
    layers = 1  # and how many layers
    held_out: int  # how many sequences or steps, if any
    note: str  # says what is held out
    record: Record  # of the model to come, with no splits or scores yet
    arrays: Mapping[str, NDArray[Any]]  # everything that training depends on, for a checksum
    settings: Mapping[str, Any] = {}  # what the model records of this kind's options
    wraps = False  # whether, as a stream, it runs on from one epoch into the next
    has_ngrams = False  # whether the model is more than its networks
    refits = False

    @abstractmethod
    def defaults(self, parameters: int) -> dict[str, Any]:
        """Options that suit this data and such a network: epochs and batch_size at least."""

    @abstractmethod
    def held_out_by(self, seed: int) -> Integers:
        """What this seed holds out, for its `Split`."""

    @abstractmethod
    def datasets(self, seed: int, settings: Settings) -> Datasets: ...

    @abstractmethod
    def model(self, trained: Trained) -> Model: ...

    @abstractmethod
    def score(self, model: Any, held_out: Integers) -> Score | None:
        """What the model's `evaluate` gives for a split's held-out data."""

    def fold_score(self, model: Any) -> Score | None:
        """The same for the fold, if this kind has folds."""
        return None

    def refit(self, settings: Settings, best_epochs: Sequence[int]) -> Refit | None:
        """The refit of networks with these best epochs, if this kind has one."""
        return None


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


def no_new_fold(fold: object) -> ElmanError:
    return ElmanError(
        f"`fold=` cannot test on fold {fold}: none of it is known to be new to the earlier model. "
        "Start from a model that this release has trained with the same `fold=`."
    )
