"""Sequences of input vectors with targets: many of them, or one endless stream."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._common.progress import Reporter
from elman._kinds.base import suitable
from elman._kinds.base.data import (
    TrainingData,
    cannot_change,
    held_out_note,
    held_out_share,
    random_streams,
)
from elman._kinds.base.folds import left_out
from elman._kinds.base.numeric import EXCERPT_STEPS, Scaling, vector_dataset
from elman._kinds.base.trained import Trained
from elman._kinds.task.spec import TaskSpec
from elman._kinds.task.task import WANTED
from elman._kinds.vectors import VectorOptions
from elman._kinds.vectors.model import Coding, VectorModel
from elman._kinds.vectors.reading import Inputs, Targets, read_inputs, read_targets, weighted
from elman._kinds.vectors.scaling import scaled_columns, scaling_for
from elman._training.dataset import HAS_TARGET, Dataset
from elman._training.options import Settings
from elman._training.samplers import Sampler, Shuffled, Streamed

_SHARE, _FEWEST = 0.1, 10  # of the sequences that are held out by default


class VectorData(TrainingData):
    splits_evenly = True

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
        targets = weighted(targets, inputs, options["target_weights"])
        _check_reach(targets, self.spec)
        self.settings = {} if options["standardise"] else {"standardise": False}
        inputs, targets = self._without_fold(inputs, targets, options["fold"])
        scalings = _scalings(inputs, targets, self.spec, options["standardise"], base)
        self._coding = coding = Coding(*scalings, targets.classes, targets.is_flat)
        rows = coding.inputs.apply(inputs.rows), coding.targets.apply(targets.rows)
        self._dataset = vector_dataset(*rows, inputs.lengths, targets.weights)
        self._steps = len(inputs.rows)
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
        if columns := scaled_columns(*scalings):
            reporter.note(f"Standardising {columns}. The model's `scaling` has the figures.")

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

    def measures(self, model: VectorModel) -> dict[str, Any]:
        result = model._evaluated(*self._fold) if self._fold else {}
        return {f"fold_{name}": value for name, value in result.items()}

    def summary(self, seed: int) -> dict[str, str]:
        dataset, spec = self._dataset, self.spec
        found = {
            "Size": f"{len(dataset):,} sequences, {self._steps:,} steps of {spec.inputs:,} values"
        }
        is_held = self._is_held(random_streams(seed)[0])
        wanted, weights = dataset.rows[WANTED], dataset.rows[HAS_TARGET]
        if weights[is_held].any() and weights[~is_held].any():
            mean = np.average(wanted[~is_held], axis=0, weights=weights[~is_held])
            held = wanted[is_held]
            if spec.loss == "squared":
                errors = (held - mean) ** 2 / 2
            else:
                mean = mean.astype(np.float64).clip(1e-9, 1 - 1e-9)
                misses = (1 - held) * np.log2(1 - mean) * (spec.output == "sigmoid")
                errors = -held * np.log2(mean) - misses
            loss = np.average(errors.sum(axis=1), weights=weights[is_held])
            found["Baseline"] = f"{loss:.4g} {spec.loss_unit}, from always giving the mean target"
        return found

    def _is_held(self, random: np.random.Generator) -> NDArray[np.bool_]:
        """For each step, whether `split` holds it out."""
        if self._is_stream:
            return np.arange(self._steps) >= self._steps - self.held_out
        return (random.permutation(len(self._dataset)) < self.held_out).repeat(
            self._dataset.lengths
        )

    def _without_fold(
        self, inputs: Inputs, targets: Targets, fold: object
    ) -> tuple[Inputs, Targets]:
        self._fold: tuple[Inputs, Targets] | None = None
        if fold is None:
            return inputs, targets
        is_left_out = left_out(fold, len(inputs.lengths))
        self._fold, rest = (
            (inputs.take(chosen), targets.take(chosen.repeat(inputs.lengths)))
            for chosen in (is_left_out, ~is_left_out)
        )
        if not all(part.is_known.any() for _, part in (self._fold, rest)):
            raise ElmanError(f"Fold {fold} has no targets, or all of them. Use fewer folds.")
        self.settings = {**self.settings, "fold": fold}
        return rest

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


def _scalings(
    inputs: Inputs, targets: Targets, spec: TaskSpec, standardise: bool, base: VectorModel | None
) -> tuple[Scaling, Scaling]:
    if base:
        own = base._coding.inputs, base._coding.targets
        if not standardise and scaled_columns(*own):
            raise cannot_change("standardise")
        return own
    if not standardise:
        return Scaling.none(spec.inputs), Scaling.none(spec.targets)
    # Other readouts have targets within ±1, which stay as they are.
    return scaling_for(inputs.rows, "inputs"), scaling_for(
        targets.rows[targets.is_known], "targets"
    )


def _check_reach(targets: Targets, spec: TaskSpec) -> None:
    """Raises unless the readout can reach the targets."""
    known = targets.rows[targets.is_known]
    if known.shape[1] != spec.targets:
        raise ElmanError(f"A target has {known.shape[1]} values, and the model's {spec.targets}.")
    if spec.output != "linear" and not 0 <= known.min() <= known.max() <= 1:
        raise ElmanError(
            f"A {spec.output} readout lies between 0 and 1, and the targets run from "
            f'{known.min():g} to {known.max():g}. Give `readout="linear"`.'
        )
    if spec.output == "softmax" and not np.allclose(known.sum(axis=1), 1, atol=1e-3):
        raise ElmanError("For a softmax readout, each target is a class or adds up to 1.")
