"""A model from sequences of vectors to numbers or classes."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from elman._common.archive import Arrays, Header, Part, expect
from elman._common.arrays import Reals, log_mean_exp
from elman._common.errors import ElmanError
from elman._common.options import refuse_unknown
from elman._kinds.base.dynamics import held_vector
from elman._kinds.base.numeric import NumericModel, Scaling, vector_dataset
from elman._kinds.base.trained import Trained
from elman._kinds.task.task import Task
from elman._kinds.vectors.measures import measures
from elman._kinds.vectors.reading import (
    Inputs,
    Label,
    Targets,
    check_codes,
    read_inputs,
    read_targets,
)
from elman._kinds.vectors.scaling import scaled_columns
from elman._training.dataset import Dataset


@dataclass(frozen=True)
class Coding:
    """How the caller's inputs and targets become the network's."""

    inputs: Scaling
    targets: Scaling
    classes: tuple[Label, ...] | None
    is_flat: bool  # a target is one number, not a vector of one


class VectorModel(NumericModel):
    """A model from sequences of vectors to numbers or classes.

    Get one from `elman.train` with `targets=`, or from `elman.load`.

    >>> inputs = np.random.default_rng(0).normal(size=(8, 5, 2))
    >>> model = elman.train(inputs, targets=["up", "down"] * 4, hidden=4, epochs=2)
    >>> model.classes, model.predict(inputs, probabilities=True).shape
    (['down', 'up'], (8, 2))
    """

    kind = "vectors"

    def __init__(self, trained: Trained, coding: Coding) -> None:
        super().__init__(trained)
        self._coding = coding

    def predict(self, inputs: Any, *, probabilities: bool = False) -> Any:
        """Predicts the targets of some sequences, in the units or labels of training's.

        Args:
            inputs: A list or an array of sequences, each [step] or [step, feature].
            probabilities: A classifier gives the probability of each of `classes`, not a label.

        Returns:
            An array as [sequence, step], or as [sequence] if each had one target in training.
            Targets that are vectors, and probabilities, add a last axis. If the steps have
            targets and the lengths differ, it is a list with an array for each sequence.

        >>> inputs = np.random.default_rng(0).normal(size=(8, 5, 2))
        >>> model = elman.train(inputs, targets=inputs.sum(axis=2), hidden=4, epochs=2)
        >>> model.predict(inputs).shape
        (8, 5)
        >>> [each.shape for each in model.predict([inputs[0], inputs[1, :3]])]
        [(5,), (3,)]
        """
        classes = self._coding.classes
        read = self._read(inputs)
        if probabilities and not classes:
            raise ElmanError("This model has no classes to give the probabilities of.")
        rows: NDArray[Any] = self._outputs(read)
        if classes and not probabilities:
            rows = np.array(classes)[rows.argmax(axis=1)]
        elif self._coding.is_flat and not probabilities:
            rows = rows[:, 0]
        if self._task.spec.aim == "sequence":
            return rows[read.last_rows]
        if np.ptp(read.lengths):
            return np.split(rows, read.last_rows[:-1] + 1)
        return rows.reshape(len(read.lengths), -1, *rows.shape[1:])

    def evaluate(self, inputs: Any, targets: Any, target_weights: Any = None) -> dict[str, Any]:
        """Measures how near the predictions are to some targets.

        Args:
            inputs: A list or an array of sequences, each [step] or [step, feature].
            targets: In the form of training's. NaN, None or a mask marks a missing one.
            target_weights: How much each counts: a number for each target, or for each sequence.

        Returns:
            The number of `targets`, `rmse` and `mae`. Unless the readout is linear, there are also
            `accuracy`, `log_likelihood` (of all the targets, in nats) and `bits_per_target`.

        >>> inputs = np.random.default_rng(0).normal(size=(8, 5, 2))
        >>> model = elman.train(inputs, targets=inputs.sum(axis=2), hidden=4, epochs=2)
        >>> result = model.evaluate(inputs, inputs.sum(axis=2))
        >>> list(result), result["targets"]
        (['targets', 'rmse', 'mae'], 40)
        """
        spec = self._task.spec
        read = self._read(inputs)
        wanted = read_targets(
            targets, target_weights, read, spec.aim, self._coding.classes or False
        )
        if wanted.rows.shape[1] != spec.targets:
            raise ElmanError(f"A target has {wanted.rows.shape[1]} values, not {spec.targets}.")
        check_codes(wanted.rows[wanted.is_known], "targets", self._coding.targets)
        return self._evaluated(read, wanted)

    @property
    def scaling(self) -> dict[str, Reals]:
        """The network sees (value − centre) / spread. These are the figures for each column."""
        parts = {"input": self._coding.inputs, "target": self._coding.targets}
        return {
            f"{part}_{name}": getattr(scaling, name).copy()
            for part, scaling in parts.items()
            for name in ("centre", "spread")
        }

    @property
    def classes(self) -> list[Any] | None:
        """The labels, in the order of their probabilities. None unless it is a classifier."""
        return list(self._coding.classes) if self._coding.classes else None

    @property
    def headline(self) -> tuple[str, ...]:
        return ("rmse",) if self._task.spec.output == "linear" else ("bits_per_target", "accuracy")

    def _evaluated(self, inputs: Inputs, targets: Targets) -> dict[str, Any]:
        output = self._task.spec.output
        logs = None if output == "linear" else self._log_likelihoods(inputs, targets)
        return measures(targets, self._outputs(inputs), logs, output)

    def _log_likelihoods(self, inputs: Inputs, targets: Targets) -> Reals:
        """From the logits, since a probability may be too small for float32."""
        design = self._task.design
        members = self.trained.members
        task = Task.of(replace(design, spec=replace(design.spec, loss="cross-entropy")))
        rows = self._coding.inputs.apply(inputs.rows)
        dataset = vector_dataset(rows, targets.rows, inputs.lengths)
        logs = np.array([-task.compute(m.weights, dataset, task.error) for m in members], float)
        return log_mean_exp(logs)

    def _facts(self) -> list[str]:
        columns = scaled_columns(self._coding.inputs, self._coding.targets)
        return [*super()._facts(), *([f"{columns} standardised"] if columns else [])]

    def _read(self, inputs: object) -> Inputs:
        if isinstance(inputs, str | os.PathLike):
            raise ElmanError(
                "A model of vectors takes arrays. Use predict and evaluate, from Python."
            )
        read = read_inputs(inputs, self._task.spec.inputs)
        check_codes(read.rows, "inputs", self._coding.inputs)
        return read

    def _dataset(self, inputs: Inputs) -> Dataset:
        return self._unlabelled(self._coding.inputs.apply(inputs.rows), inputs.lengths)

    def _outputs(self, inputs: Inputs) -> Reals:
        return self._coding.targets.undo(self._mean_prediction(self._dataset(inputs)))

    def _labelled(self, data: Any, reading: Mapping[str, Any]) -> tuple[Dataset, dict[str, Any]]:
        dataset = self._dataset(read := self._read(data))
        refuse_unknown(reading, ["name"])
        return dataset, {
            "sequence": np.repeat(np.arange(len(dataset)), read.lengths),
            "step": np.arange(len(read.rows)) - np.repeat(dataset.starts, read.lengths),
        }

    def _held_input(self, held: Any, data: Any) -> Reals:
        return self._coding.inputs.apply(held_vector(held, self._task.spec.inputs))

    def _export_details(self) -> tuple[dict[str, Reals], dict[str, Any]]:
        inputs = self._coding.inputs
        targets = self._coding.targets
        scaling = {"input_centre": inputs.centre, "input_spread": inputs.spread}
        scaling |= {"centre": targets.centre, "spread": targets.spread}
        return scaling, {"classes": self.classes} if self.classes else {}

    def _pack(self) -> Part:
        return {"classes": self._coding.classes, "flat": self._coding.is_flat}, {
            "scaling/inputs": self._coding.inputs.stacked,
            "scaling/targets": self._coding.targets.stacked,
        }

    @classmethod
    def _unpack(cls, trained: Trained, header: Header, arrays: Arrays) -> Self:
        spec = trained.require_task().spec
        classes = header["classes"]
        expect("classes", classes or [], [str | int | float])
        if classes and len(classes) != spec.targets:
            raise ValueError("its network does not fit its classes")
        inputs = Scaling.unstack(arrays["scaling/inputs"], spec.inputs)
        targets = Scaling.unstack(arrays["scaling/targets"], spec.targets)
        coding = Coding(inputs, targets, classes and tuple(classes), bool(header["flat"]))
        return cls(trained, coding)
