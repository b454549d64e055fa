"""What the kinds of real-valued data share: scaling, datasets of vectors, and their model."""

from abc import ABC
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from elman._common.arrays import Integers, Reals, spans
from elman._kinds.base.task_model import Paths, TaskModel
from elman._kinds.base.trained import Trained
from elman._kinds.task.task import PREDICTION, WANTED, Task
from elman._training.dataset import HAS_TARGET, Dataset

_EXCERPT_SEQUENCES = 64
_EXCERPT_STEPS = 200
_EXAMPLES = 3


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
    stand_in: str | None = "random inputs"

    def __init__(self, trained: Trained) -> None:
        super().__init__(trained)
        if trained.task is None or trained.task.spec.is_one_hot:
            raise ValueError("its networks do not fit its kind")
        self._shown: Dataset | None = None

    @property
    def _task(self) -> Task:
        return self.trained.require_task()

    def _unlabelled(self, rows: Reals, lengths: Integers) -> Dataset:
        return vector_dataset(rows, np.full((len(rows), self._task.spec.targets), np.nan), lengths)

    def _mean_prediction(self, dataset: Dataset) -> Reals:
        each = [self._task.compute(m.weights, dataset, PREDICTION) for m in self.trained.members]
        return np.asarray(np.mean(each, axis=0))

    def excerpt(self) -> Dataset:
        if self._shown is not None:
            return self._shown
        # The network reads standard scores, so these have about the size of its data.
        rows = np.random.default_rng(0).normal(size=(_EXCERPT_STEPS, self._task.spec.inputs))
        return self._unlabelled(rows, np.array([_EXCERPT_STEPS]))

    def _show(self, data: Any, reading: Mapping[str, Any]) -> None:
        self._shown = self._first(self._labelled(data, reading)[0])

    def _first(self, dataset: Dataset, count: int = _EXCERPT_SEQUENCES) -> Dataset:
        """The starts of the first sequences, packed."""
        lengths = np.minimum(dataset.lengths[:count], _EXCERPT_STEPS)
        return self._unlabelled(dataset.rows["X"][spans(dataset.starts[:count], lengths)], lengths)

    def _paths(self, data: Any) -> Paths:
        if data is None:
            backdrop = self.excerpt()
            dataset = self._first(backdrop, _EXAMPLES)
        else:
            dataset = backdrop = self._labelled(data, {})[0]
        marks = ["" if step % 5 else str(step) for n in dataset.lengths for step in range(n)]
        if data is None and self.stand_in:
            return Paths(dataset, marks, [self.stand_in], backdrop)
        return Paths(dataset, marks, [f"sequence {n}" for n in range(len(dataset))], backdrop)
