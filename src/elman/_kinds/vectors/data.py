"""Sequences of input vectors with targets: many of them, or one endless stream."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers, Reals
from elman._common.errors import ElmanError, warn
from elman._common.progress import Reporter
from elman._kinds.base import suitable
from elman._kinds.base.data import (
    NOTHING_KNOWN,
    NOTHING_NEW,
    Datasets,
    TrainingData,
    cannot_change,
    held_out_note,
    held_out_share,
    no_new_fold,
    random_streams,
)
from elman._kinds.base.fingerprints import (
    Digests,
    Stretch,
    extent_in,
    row_digests,
    sequence_digests,
)
from elman._kinds.base.folds import left_out
from elman._kinds.base.numeric import Scaling, vector_dataset
from elman._kinds.base.record import NOTHING, Gap, Record, Score
from elman._kinds.base.trained import Trained
from elman._kinds.task.spec import TaskSpec
from elman._kinds.vectors import VectorOptions
from elman._kinds.vectors.measures import of_the_mean
from elman._kinds.vectors.model import Coding, VectorModel
from elman._kinds.vectors.reading import (
    Inputs,
    Targets,
    check_codes,
    read_inputs,
    read_targets,
    warn_of_codes,
    warn_of_symbols,
)
from elman._kinds.vectors.scaling import scaled_columns, scaling_for
from elman._training.dataset import Dataset
from elman._training.options import Settings

_SHARE = 0.1  # of the sequences that are held out by default
_FEWEST = 10
_SHORTEST_WINDOW = 16  # of a stream's fingerprint


class VectorData(TrainingData):
    def __init__(
        self, source: object, options: VectorOptions, base: VectorModel | None, reporter: Reporter
    ) -> None:
        if options["targets"] is None:
            raise ElmanError(
                "Vectors are trained from Python, as in train(inputs, targets=targets)."
            )
        inputs = read_inputs(source, base.trained.require_task().spec.inputs if base else None)
        given = options["targets"], options["target_weights"]
        if base:
            self.spec = base.trained.require_task().spec
            classes = base._coding.classes
            if options["per"] not in (None, self.spec.aim):
                raise cannot_change("per")
            targets = read_targets(*given, inputs, self.spec.aim, classes or False)
        else:
            has_classes = {None: None, "softmax": True}.get(options["readout"], False)
            targets = read_targets(*given, inputs, options["per"], has_classes)
            self.spec = _spec(options, inputs.rows.shape[1], targets)
        known = targets.rows[targets.is_known]
        if known.shape[1] != self.spec.targets:
            raise ElmanError(
                f"A target has {known.shape[1]} values, and the model's {self.spec.targets}."
            )
        check_codes(inputs.rows, "inputs", base._coding.inputs if base else None)
        check_codes(known, "targets", base._coding.targets if base else None)
        _check_reach(known, self.spec)
        if not base:
            warn_of_symbols(inputs)
            warn_of_codes(known)
        self.settings = {} if options["standardise"] else {"standardise": False}
        self._is_stream = self.wraps = options["update_every"] is not None
        earlier = base.trained.record if base else Record("sequences")
        digests = sequence_digests(Dataset.packed(_as_digested(inputs, targets), inputs.lengths))
        is_new = ~np.isin(digests, earlier.learned_sequences)
        if earlier.unit == "steps" and not self._is_stream:  # it may have learned them as a stream
            steps = row_digests(_as_digested(inputs, targets).values())
            is_new &= (
                inputs.last_rows - inputs.lengths + 1 >= extent_in(earlier.stretches, steps).learned
            )
        is_known = earlier.gap != Gap.OLD_FILE
        is_kept, fold = self._fold_of(inputs, targets, options["fold"], is_new & is_known)
        self._positions = np.flatnonzero(is_kept)  # in the caller's data
        self._is_new = is_new[is_kept]
        self._inputs, self._targets = inputs, targets = _taken(inputs, targets, is_kept)
        scalings = _scalings(inputs, targets, self.spec, options["standardise"], base)
        self._coding = coding = Coding(*scalings, targets.classes, targets.is_flat)
        rows = coding.inputs.apply(inputs.rows), coding.targets.apply(targets.rows)
        self._dataset = vector_dataset(*rows, inputs.lengths, targets.weights)
        self._steps = len(inputs.rows)
        self.hidden = suitable.units(self._steps**0.25 / 4)
        self.arrays = {**self._dataset.rows, "lengths": inputs.lengths}
        stretches = earlier.stretches
        if self._is_stream:
            steps = row_digests(_as_digested(inputs, targets).values())
            self._hold_out_end(held_out_share(options["valid"]), steps, earlier)
            stretches += (Stretch.of(steps, self._steps - self.held_out, _SHORTEST_WINDOW),)
        else:
            self._hold_out_sequences(held_out_share(options["valid"]), earlier)
        size = f"{len(inputs.lengths):,} sequences, "
        size += f"{self._steps:,} steps of {self.spec.inputs:,} values"
        self.record = Record(
            "steps" if self._is_stream else "sequences",
            fold=fold,
            sequences=np.append(digests * is_kept, np.unique(earlier.learned_sequences)),
            stretches=stretches,
            gap=earlier.gap_handed_on,
            summary={"Size": size},
        )
        aim = f"{self.spec.targets:,} {'classes' if targets.classes else 'values'}"
        reporter.note(
            f"Read {size} in all; the target is {aim} for each {targets.per}, "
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

    def held_out_by(self, seed: int) -> Integers:
        if self._is_stream:
            return np.arange(self._steps - self.held_out, self._steps)
        order = np.argsort(random_streams(seed)[0].permutation(len(self._dataset)))
        return np.sort(self._positions[order[self._is_new[order]][: self.held_out]])

    def datasets(self, seed: int, settings: Settings) -> Datasets:
        dataset = self._dataset
        if chunk := settings["update_every"]:
            kept = self._steps - self.held_out
            training = Dataset.of_stream(self._stream_rows, settings["batch_size"], chunk)
            end = Dataset(dataset.rows, np.array([kept]), np.array([self.held_out]))
            return Datasets(training, end.take(end.lengths > 0))
        is_held = np.isin(self._positions, self.held_out_by(seed))
        if not dataset.target_counts[~is_held].any():
            raise ElmanError("Every sequence with a target was held out. Give `valid=0`.")
        return Datasets(dataset.take(~is_held), dataset.take(is_held))

    def model(self, trained: Trained) -> VectorModel:
        return VectorModel(trained, self._coding)

    def score(self, model: VectorModel, held_out: Integers) -> Score | None:
        if self._is_stream:
            is_held = np.isin(np.arange(self._steps), held_out)
            inputs = Inputs(self._inputs.rows[is_held], np.array([len(held_out)]))
        else:
            inputs = self._inputs.take(chosen := np.isin(self._positions, held_out))
            is_held = chosen.repeat(self._inputs.lengths)
        training = self._targets.take(~is_held)
        return self._score(model, training, inputs, self._targets.take(is_held), len(held_out))

    def fold_score(self, model: VectorModel) -> Score | None:
        return self._score(model, self._targets, *self._fold, len(self.record.fold))

    def _score(
        self, model: VectorModel, training: Targets, inputs: Inputs, targets: Targets, count: int
    ) -> Score | None:
        if not (targets.is_known.any() and training.is_known.any()):
            return None
        baselines = {
            "always giving the mean target": of_the_mean(training, targets, self.spec.output)
        }
        return Score.of(model._evaluated(inputs, targets), count, baselines)

    @cached_property
    def _stream_rows(self) -> dict[str, NDArray[Any]]:
        return {
            name: rows[: self._steps - self.held_out] for name, rows in self._dataset.rows.items()
        }

    def _fold_of(
        self, inputs: Inputs, targets: Targets, fold: object, is_new: NDArray[np.bool_]
    ) -> tuple[NDArray[np.bool_], Integers]:
        """Which sequences are not in the fold, and the positions of those that it is tested on."""
        if fold is None:
            return np.ones(len(inputs.lengths), bool), NOTHING
        is_left_out = left_out(fold, len(inputs.lengths))
        if not (is_tested := is_left_out & is_new).any():
            raise no_new_fold(fold)
        self._fold = _taken(inputs, targets, is_tested)
        has_rest = targets.is_known[~is_left_out.repeat(inputs.lengths)].any()
        if not (has_rest and self._fold[1].is_known.any()):
            raise ElmanError(f"Fold {fold} has no targets, or all of them. Use fewer folds.")
        self.settings = {**self.settings, "fold": fold}
        return ~is_left_out, np.flatnonzero(is_tested)

    def _hold_out_sequences(self, share: float | None, earlier: Record) -> None:
        count = len(self._dataset)
        fewest = _FEWEST if share is None else 1
        if share is None:
            share = _SHARE if _SHARE * count >= _FEWEST else 0
            if share and earlier.gap == Gap.OLD_FILE:
                warn(NOTHING_KNOWN)
                share = 0
        wanted = min(math.ceil(share * count), count - 1)
        new = int(self._is_new.sum())
        # Most of the new sequences must be left to learn from, unless they were held out before.
        most = count if new == count else min(new, len(earlier.unlearned) + math.ceil(share * new))
        self._hold_out(wanted, most, fewest, f"of the {count:,} sequences")

    def _hold_out_end(self, share: float | None, steps: Digests, earlier: Record) -> None:
        wanted = min(math.ceil((share or 0) * self._steps), self._steps - 1)
        ends = np.cumsum(self._inputs.lengths)[~self._is_new]
        learned = max(ends.max(initial=0), extent_in(earlier.stretches, steps).learned)
        self._hold_out(wanted, self._steps - int(learned), 1, f"of the {self._steps:,} steps")

    def _hold_out(self, wanted: int, most: int, fewest: int, what: str) -> None:
        self.held_out = min(wanted, most)
        if wanted and most < min(wanted, fewest):
            warn(NOTHING_NEW)
            self.held_out = 0
        self.note = held_out_note(self.held_out, what)


def _taken(inputs: Inputs, targets: Targets, chosen: NDArray[np.bool_]) -> tuple[Inputs, Targets]:
    if chosen.all():
        return inputs, targets
    return inputs.take(chosen), targets.take(chosen.repeat(inputs.lengths))


def _as_digested(inputs: Inputs, targets: Targets) -> dict[str, NDArray[np.float32]]:
    """In one precision, so that the same data is known again whichever it comes in."""
    with np.errstate(over="ignore"):
        known = np.where(targets.is_known[:, None], targets.rows, np.inf)
        return {"inputs": inputs.rows.astype(np.float32), "targets": known.astype(np.float32)}


def _spec(options: VectorOptions, inputs: int, targets: Targets) -> TaskSpec:
    by_loss = "sigmoid" if options["loss"] == "cross-entropy" else "linear"
    output = options["readout"] or ("softmax" if targets.classes else by_loss)
    loss = options["loss"] or ("squared" if output == "linear" else "cross-entropy")
    return TaskSpec(inputs, targets.rows.shape[1], targets.per, output, loss)


def _scalings(
    inputs: Inputs, targets: Targets, spec: TaskSpec, standardise: bool, base: VectorModel | None
) -> tuple[Scaling, Scaling]:
    if base:
        inherited = base._coding.inputs, base._coding.targets
        if not standardise and scaled_columns(*inherited):
            raise cannot_change("standardise")
        return inherited
    if not standardise:
        return Scaling.none(spec.inputs), Scaling.none(spec.targets)
    # Other readouts have targets within ±1, which stay as they are.
    return scaling_for(inputs.rows, "inputs"), scaling_for(
        targets.rows[targets.is_known], "targets"
    )


def _check_reach(known: Reals, spec: TaskSpec) -> None:
    """Raises unless the readout can reach the targets."""
    if spec.output != "linear" and not 0 <= known.min() <= known.max() <= 1:
        raise ElmanError(
            f"A {spec.output} readout lies between 0 and 1, and the targets run from "
            f'{known.min():g} to {known.max():g}. Give `readout="linear"`.'
        )
    if spec.output == "softmax" and not np.allclose(known.sum(axis=1), 1, atol=1e-3):
        raise ElmanError("For a softmax readout, each target is a class or adds up to 1.")
