"""A model from sequences of vectors to numbers or classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._kinds.base.contents import Contents, VectorContents
from elman._kinds.base.model import Model
from elman._kinds.task.predictor import compute
from elman._kinds.task.templates import PREDICTION
from elman._kinds.vectors.reading import Inputs, Reals, read_inputs, read_targets
from elman._training.dataset import Examples


class VectorModel(Model):
    """`inputs` are a list or an array of sequences, each [steps] or [steps, features]."""

    _contents: VectorContents

    def predict(self, inputs: Any, *, probabilities: bool = False) -> Any:
        """In the form of training's targets: an array or, if lengths differ, a list of arrays.

        A classifier gives labels or, with `probabilities`, one for each of `classes`.
        """
        contents, read = self._contents, self._read(inputs)
        if probabilities and not contents.classes:
            raise ElmanError("This model has no classes to give the probabilities of.")
        rows: NDArray[Any] = self._outputs(read)
        if contents.classes and not probabilities:
            rows = np.array(contents.classes)[rows.argmax(axis=1)]
        elif contents.is_flat and not probabilities:
            rows = rows[:, 0]
        if contents.require_task().form.aim == "sequence":
            return rows[read.last_rows]
        if np.ptp(read.lengths):
            return np.split(rows, read.last_rows[:-1] + 1)
        return rows.reshape(len(read.lengths), -1, *rows.shape[1:])

    def evaluate(self, inputs: Any, targets: Any) -> dict[str, Any]:
        """The number of `targets`, `rmse`, `mae` and, unless the readout is linear, `accuracy`."""
        contents, read = self._contents, self._read(inputs)
        form = contents.require_task().form
        wanted = read_targets(targets, read, form.aim, contents.classes or False).rows
        if wanted.shape[1] != form.targets:
            raise ElmanError(f"A target has {wanted.shape[1]} values, not {form.targets}.")
        known = ~np.isnan(wanted[:, 0])
        wanted, given = wanted[known], self._outputs(read)[known]
        result = {
            "targets": len(wanted),
            "rmse": float(np.sqrt(np.mean((given - wanted) ** 2))),
            "mae": float(np.mean(np.abs(given - wanted))),
        }
        if form.output == "softmax" or contents.classes:
            result["accuracy"] = float(np.mean(given.argmax(axis=1) == wanted.argmax(axis=1)))
        elif form.output == "sigmoid":
            result["accuracy"] = float(np.mean(((given > 0.5) == (wanted > 0.5)).all(axis=1)))
        return result

    @property
    def classes(self) -> list[Any] | None:
        return list(self._contents.classes) if self._contents.classes else None

    def _read(self, inputs: object) -> Inputs:
        return read_inputs(inputs, len(self._contents.inputs.centre))

    def _outputs(self, inputs: Inputs) -> Reals:
        examples = unlabelled(
            self._contents, self._contents.inputs.apply(inputs.rows), inputs.lengths
        )
        return self._contents.targets.undo(mean_prediction(self._contents, examples))

    def _labelled(self, data: Any, reading: dict[str, Any]) -> tuple[Examples, dict[str, Any]]:
        if reading:
            raise ElmanError(f"{next(iter(reading))} is an option for files, and these are arrays.")
        read = self._read(data)
        examples = unlabelled(self._contents, self._contents.inputs.apply(read.rows), read.lengths)
        return examples, {
            "sequence": np.repeat(np.arange(len(examples)), read.lengths),
            "step": np.arange(len(read.rows)) - np.repeat(examples.starts, read.lengths),
        }

    def _excerpt(self) -> Examples:
        excerpt = self._contents.excerpt
        return unlabelled(self._contents, excerpt, np.array([len(excerpt)]))


def unlabelled(contents: Contents, rows: Reals, lengths: NDArray[np.int64]) -> Examples:
    nothing = np.full((len(rows), contents.require_task().form.targets), np.nan)
    return Examples.of_vectors(rows, nothing, lengths)


def mean_prediction(contents: Contents, examples: Examples) -> Reals:
    task = contents.require_task()
    each = [compute(task, member.weights, examples, PREDICTION) for member in contents.members]
    return np.asarray(np.mean(each, axis=0))
