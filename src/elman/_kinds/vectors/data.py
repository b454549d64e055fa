"""Sequences of input vectors with targets: many of them, or one endless stream."""

import math
from typing import Any

import numpy as np

from elman._common.arrays import Reals
from elman._common.errors import ElmanError
from elman._common.progress import Reporter
from elman._kinds.base import suitable
from elman._kinds.base.data import TrainingData, cannot_change, held_out_note, held_out_share
from elman._kinds.base.numeric import EXCERPT_STEPS, Scaling, vector_dataset
from elman._kinds.base.trained import Trained
from elman._kinds.task.spec import TaskSpec
from elman._kinds.vectors import VectorOptions
from elman._kinds.vectors.model import Coding, VectorModel
from elman._kinds.vectors.reading import Targets, read_inputs, read_targets
from elman._training.dataset import Dataset
from elman._training.options import Settings
from elman._training.samplers import Sampler, Shuffled, Streamed

_SHARE, _FEWEST = 0.1, 10  # of the sequences that are held out by default


class VectorData(TrainingData):
    def __init__(
        self, source: object, options: VectorOptions, base: VectorModel | None, reporter: Reporter
    ) -> None:
        if options["targets"] is None:
            raise ElmanError(
                "Vectors are trained from Python, as in train(inputs, targets=targets)."
            )
        inputs = read_inputs(source, base._task.spec.inputs if base else None)
        if base:
            self.spec, classes = base._task.spec, base._coding.classes
            if options["per"] not in (None, self.spec.aim):
                raise cannot_change("per")
            targets = read_targets(options["targets"], inputs, self.spec.aim, classes or False)
        else:
            has_classes = {None: None, "softmax": True}.get(options["readout"], False)
            targets = read_targets(options["targets"], inputs, options["per"], has_classes)
            self.spec = _spec(options, inputs.rows.shape[1], targets)
        known, is_linear = _checked(targets, self.spec), self.spec.output == "linear"
        if base:
            scalings = base._coding.inputs, base._coding.targets
        else:
            scaled = (
                Scaling.of(known, leave_small=True) if is_linear else Scaling.none(known.shape[1])
            )
            scalings = Scaling.of(inputs.rows, leave_small=True), scaled
        self._coding = coding = Coding(*scalings, targets.classes, targets.is_flat)
        rows = coding.inputs.apply(inputs.rows), coding.targets.apply(targets.rows)
        self._dataset, self._steps = vector_dataset(*rows, inputs.lengths), len(inputs.rows)
        self.hidden = suitable.units(self._steps**0.25 / 4)
        self.arrays = {**self._dataset.rows, "lengths": inputs.lengths}
        self._is_stream = options["update_every"] is not None
        self._hold_out(held_out_share(options["valid"]))
        aim = f"{self.spec.targets:,} {'classes' if targets.classes else 'values'}"
        reporter.note(
            f"Read {len(inputs.lengths):,} sequences, {self._steps:,} steps of "
            f"{self.spec.inputs:,} values in all; the target is {aim} for each {targets.per}, "
            f"through a {self.spec.output} readout."
        )

    def defaults(self, parameters: int) -> dict[str, Any]:
        if self._is_stream:
            return {"epochs": 20, "batch_size": 1}
        size = suitable.within(1, math.sqrt(len(self._dataset)), 32)
        epochs = suitable.within(10, 3_000 * size / len(self._dataset), 500)
        return {"epochs": epochs, "batch_size": size}

    def split(self, random: np.random.Generator, settings: Settings) -> tuple[Sampler, Dataset]:
        dataset = self._dataset
        if self._is_stream:
            kept = self._steps - self.held_out
            rows = {name: values[:kept] for name, values in dataset.rows.items()}
            end = Dataset(dataset.rows, np.array([kept]), np.array([self.held_out]))
            return Streamed(rows, settings, restarts=False), end.take(end.lengths > 0)
        is_held = random.permutation(len(dataset)) < self.held_out
        if not dataset.target_counts[~is_held].any():
            raise ElmanError("Every sequence with a target was held out. Give `valid=0`.")
        return Shuffled(dataset.take(~is_held), settings), dataset.take(is_held).copied()

    def model(self, trained: Trained) -> VectorModel:
        steps = min(int(self._dataset.lengths[0]), EXCERPT_STEPS)
        return VectorModel(trained, self._coding, self._dataset.rows["X"][:steps])

    def _hold_out(self, share: float | None) -> None:
        """Decides how much is held out: whole sequences, or the end of a stream."""
        count = self._steps if self._is_stream else len(self._dataset)
        what = "steps" if self._is_stream else "sequences"
        if share is None:
            share = _SHARE if _SHARE * count >= _FEWEST and not self._is_stream else 0
        self.held_out = min(int(np.ceil(share * count)), count - 1)
        self.note = held_out_note(self.held_out, f"of the {count:,} {what}")


def _spec(options: VectorOptions, inputs: int, targets: Targets) -> TaskSpec:
    by_loss = "sigmoid" if options["loss"] == "cross-entropy" else "linear"
    output = options["readout"] or ("softmax" if targets.classes else by_loss)
    loss = options["loss"] or ("squared" if output == "linear" else "cross-entropy")
    return TaskSpec(inputs, targets.rows.shape[1], targets.per, output, loss)


def _checked(targets: Targets, spec: TaskSpec) -> Reals:
    """The targets that are not missing, if the readout can reach them."""
    known = targets.rows[~np.isnan(targets.rows[:, 0])]
    if known.shape[1] != spec.targets:
        raise ElmanError(f"A target has {known.shape[1]} values, and the model's {spec.targets}.")
    if spec.output != "linear" and not 0 <= known.min() <= known.max() <= 1:
        raise ElmanError(
            f"A {spec.output} readout lies between 0 and 1, and the targets run from "
            f'{known.min():g} to {known.max():g}. Give `readout="linear"`.'
        )
    if spec.output == "softmax" and not np.allclose(known.sum(axis=1), 1, atol=1e-3):
        raise ElmanError("For a softmax readout, each target is a class or adds up to 1.")
    return np.asarray(known)
