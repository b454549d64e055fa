"""Sequences of input vectors with targets: many of them, or one endless stream."""

import numpy as np

from elman._common.errors import ElmanError
from elman._kinds.base.contents import Contents, VectorContents
from elman._kinds.base.data import EXCERPT_STEPS, Material, Request
from elman._kinds.task.spec import Form
from elman._kinds.vectors.reading import Scaling, Targets, read_inputs, read_targets
from elman._training import defaults
from elman._training.dataset import Examples
from elman._training.options import Settings
from elman._training.samplers import Lessons, Shuffled, Streamed

_SHARE, _FEWEST = 0.1, 10  # of the sequences that are held out by default


class Vectors(Material):
    own_options = ("targets", "per", "update_every", "readout", "loss")

    def __init__(self, request: Request) -> None:
        if request.reading:
            raise ElmanError(f"{min(request.reading)} is an option of files, and these are arrays.")
        if request["targets"] is None:
            raise ElmanError(
                "Vectors are trained from Python, as in train(inputs, targets=targets)."
            )
        base = request.base if isinstance(request.base, VectorContents) else None
        inputs = read_inputs(request["data"], len(base.inputs.centre) if base else None)
        if base:
            self.form = base.require_task().form
            targets = read_targets(request["targets"], inputs, self.form.aim, base.classes or False)
        else:
            has_classes = {None: None, "softmax": True}.get(request["readout"], False)
            targets = read_targets(request["targets"], inputs, request["per"], has_classes)
            self.form = _form(request, inputs.rows.shape[1], targets)
        known = _checked(targets, self.form)
        plain = Scaling.none(self.form.targets)
        scaled = Scaling.of(known, leave_small=True) if self.form.output == "linear" else plain
        self._inputs = base.inputs if base else Scaling.of(inputs.rows, leave_small=True)
        self._scaling, self._targets = base.targets if base else scaled, targets
        self._examples = Examples.of_vectors(
            self._inputs.apply(inputs.rows), self._scaling.apply(targets.rows), inputs.lengths
        )
        self.steps, self.arrays = (
            len(inputs.rows),
            {**self._examples.rows, "lengths": inputs.lengths},
        )
        self._is_stream = request["update_every"] is not None
        self._hold_out(request.valid_share())
        aim = (
            f"{len(targets.classes):,} classes"
            if targets.classes
            else f"{self.form.targets:,} values"
        )
        request.reporter.note(
            f"Read {len(inputs.lengths):,} sequences, {self.steps:,} steps of {self.form.inputs:,} "
            f"values in all; the target is {aim} for each {targets.per}, through a "
            f"{self.form.output} readout."
        )

    def defaults(self, parameters: int) -> defaults.Defaults:
        return defaults.for_vectors(len(self._examples), self._is_stream)

    def split(self, random: np.random.Generator, settings: Settings) -> tuple[Lessons, Examples]:
        examples = self._examples
        if self._is_stream:
            kept = self.steps - self.held_out
            rows = {name: values[:kept] for name, values in examples.rows.items()}
            end = Examples(examples.rows, np.array([kept]), np.array([self.held_out]))
            return Streamed(rows, settings, restarts=False), end.take(end.lengths > 0)
        is_held = random.permutation(len(examples)) < self.held_out
        if not examples.targets[~is_held].any():
            raise ElmanError("Every sequence with a target was held out. Give valid=0.")
        return Shuffled(examples.take(~is_held), settings), examples.take(is_held).copied()

    def contents(self) -> Contents:
        steps = min(int(self._examples.lengths[0]), EXCERPT_STEPS)
        return VectorContents(
            kind="vectors",
            settings={},
            inputs=self._inputs,
            targets=self._scaling,
            classes=self._targets.classes,
            is_flat=self._targets.is_flat,
            excerpt=self._examples.rows["X"][:steps],
        )

    def _hold_out(self, share: float | None) -> None:
        """Whole sequences, or the end of a stream."""
        count, what = (
            (self.steps, "steps") if self._is_stream else (len(self._examples), "sequences")
        )
        if share is None:
            share = _SHARE if _SHARE * count >= _FEWEST and not self._is_stream else 0
        self.held_out = min(int(np.ceil(share * count)), count - 1)
        self.note = (
            f"Holding out {self.held_out:,} of the {count:,} {what}, to decide when to stop."
            if self.held_out
            else "Nothing is held out, so every epoch runs."
        )


def _form(request: Request, inputs: int, targets: Targets) -> Form:
    by_loss = "sigmoid" if request["loss"] == "cross-entropy" else "linear"
    output = request["readout"] or ("softmax" if targets.classes else by_loss)
    loss = request["loss"] or ("squared" if output == "linear" else "cross-entropy")
    return Form(inputs, targets.rows.shape[1], targets.per, output, loss)


def _checked(targets: Targets, form: Form) -> np.typing.NDArray[np.float64]:
    """The targets that are not missing, if the readout can reach them."""
    known = targets.rows[~np.isnan(targets.rows[:, 0])]
    if known.shape[1] != form.targets:
        raise ElmanError(f"A target has {known.shape[1]} values, and the model's {form.targets}.")
    if form.output != "linear" and not 0 <= known.min() <= known.max() <= 1:
        raise ElmanError(
            f"A {form.output} readout lies between 0 and 1, and the targets run from "
            f'{known.min():g} to {known.max():g}. Give readout="linear".'
        )
    if form.output == "softmax" and not np.allclose(known.sum(axis=1), 1, atol=1e-3):
        raise ElmanError("For a softmax readout, each target is a class or adds up to 1.")
    return np.asarray(known)
