"""What the kinds of real-valued data share: scaling, datasets of vectors, and their model."""

from abc import ABC
from dataclasses import dataclass

import numpy as np

from elman._common.arrays import Integers, Reals
from elman._kinds.base.task_model import TaskModel
from elman._kinds.base.trained import Trained
from elman._kinds.task.task import PREDICTION, WANTED, Task
from elman._training.dataset import HAS_TARGET, Dataset

EXCERPT_STEPS = 200  # which a model keeps for its report


@dataclass(frozen=True)
class Scaling:
    """To and from standard scores, in float64, so that a large offset costs no precision."""

    centre: Reals
    spread: Reals

    @staticmethod
    def of(rows: Reals, leave_small: bool = False) -> "Scaling":
        """The scaling of these rows. With `leave_small`, a column within ±1 stays as it is."""
        if leave_small and -1 <= rows.min() <= rows.max() <= 1:
            return Scaling.none(rows.shape[1])
        centre = rows.mean(axis=0)
        spread = rows.std(axis=0)
        is_left = leave_small & (np.abs(rows).max(axis=0) <= 1)
        is_constant = np.ptp(rows, axis=0) <= 1e-14 * np.abs(centre)
        return Scaling(np.where(is_left, 0, centre), np.where(is_left | is_constant, 1, spread))

    @staticmethod
    def none(width: int) -> "Scaling":
        return Scaling(np.zeros(width), np.ones(width))

    def apply(self, rows: Reals) -> Reals:
        return (rows - self.centre) / self.spread if self.changed_columns.size else rows

    def undo(self, rows: Reals) -> Reals:
        return rows * self.spread + self.centre if self.changed_columns.size else rows

    @property
    def stacked(self) -> Reals:
        return np.stack([self.centre, self.spread])

    @staticmethod
    def unstack(stacked: Reals, width: int) -> "Scaling":
        centre, spread = stacked.reshape(2, width).astype(np.float64)
        if not (spread > 0).all():
            raise ValueError("its scaling has a spread that is not positive")
        return Scaling(centre, spread)

    @property
    def changed_columns(self) -> Integers:
        return np.flatnonzero((self.centre != 0) | (self.spread != 1))


def vector_dataset(
    inputs: Reals, targets: Reals, lengths: Integers, weights: Reals | float = 1.0
) -> Dataset:
    """Packed sequences of inputs and targets. A step whose target is NaN has none."""
    is_missing = np.isnan(targets[:, 0])
    given = {"X": inputs, WANTED: targets, HAS_TARGET: np.where(is_missing, 0, weights)}
    with np.errstate(over="ignore"):
        rows = {name: values.astype(np.float32) for name, values in given.items()}
    rows[WANTED][is_missing] = 0
    return Dataset.packed(rows, lengths)


class NumericModel(TaskModel, ABC):
    """`excerpt` is the start of the first training sequence, as the network sees it."""

    def __init__(self, trained: Trained, excerpt: Reals) -> None:
        super().__init__(trained)
        if trained.task is None or trained.task.spec.is_one_hot or not excerpt.size:
            raise ValueError("its networks do not fit its kind")
        self._first_steps = excerpt.reshape(-1, trained.task.spec.inputs)

    @property
    def _task(self) -> Task:
        return self.trained.require_task()

    def _unlabelled(self, rows: Reals, lengths: Integers) -> Dataset:
        return vector_dataset(rows, np.full((len(rows), self._task.spec.targets), np.nan), lengths)

    def _mean_prediction(self, dataset: Dataset) -> Reals:
        each = [self._task.compute(m.weights, dataset, PREDICTION) for m in self.trained.members]
        return np.asarray(np.mean(each, axis=0))

    def excerpt(self) -> Dataset:
        return self._unlabelled(self._first_steps, np.array([len(self._first_steps)]))
