"""The loop over epochs: held-out loss, early stopping, and keeping the best weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from elman._common.progress import Reporter
from elman._kinds.base.contents import Member
from elman._kinds.task.predictor import Weights, in_loss_unit, mean_loss
from elman._kinds.task.task import Task
from elman._training import divergence
from elman._training.checkpoint import Paused
from elman._training.dataset import Examples
from elman._training.options import Settings
from elman._training.samplers import Lessons
from elman._training.stepper import Stepper


@dataclass
class Fit:
    """A training run. Whenever it stops, `member` has the best weights so far, and finite ones."""

    task: Task
    settings: Settings
    lessons: Lessons
    held_out: Examples
    patience: int
    threads: int
    random: np.random.Generator
    member: Member
    has_begun: bool = False
    _stepper: Stepper = field(init=False)

    def __post_init__(self) -> None:
        weights = self.member.weights
        self._stepper = Stepper(self.task, self.settings, self.lessons, weights, self.threads)
        # An epoch's own loss says nothing of its last update, so a few examples are scored afresh.
        self._first_loss = mean_loss(self.task, weights, self.lessons.probe)

    def _pause(self) -> Paused:
        return Paused(
            self.member, self._stepper.state(), dict(self.random.bit_generator.state), self.threads
        )

    def resume(self, paused: Paused) -> None:
        self.member, self.has_begun = paused.member, True
        self._stepper.restore(paused.state)
        self.random.bit_generator.state = paused.random

    def run(
        self, reporter: Reporter, after_epoch: Callable[[Callable[[], Paused]], None]
    ) -> str | None:
        """Returns the cause if training diverged."""
        epochs = self.settings.epochs
        try:
            while (done := len(self.member.history)) < epochs:
                if done - self.member.best_epoch >= self.patience:
                    best = self.member.best_epoch
                    reporter.note(
                        f"Stopped at epoch {done}: no better held-out loss since epoch {best}."
                    )
                    break
                if cause := self._epoch(done + 1, reporter):
                    return cause
                reporter.epoch(self.member.history[-1], epochs, self.task.form.loss_unit)
                after_epoch(self._pause)
        except KeyboardInterrupt:
            # Where no held-out loss has said otherwise, the latest weights are the best.
            latest = self._stepper.weights()
            if not (self.held_out and self.member.history) and divergence.are_finite(latest):
                self.member = replace(self.member, weights=latest)
            raise
        return None

    def _epoch(self, epoch: int, reporter: Reporter) -> str | None:
        task, epochs, per_epoch = self.task, self.settings.epochs, self.lessons.updates
        for updates in self._stepper.epoch(epoch, self.random):
            self.has_begun, loss = True, in_loss_unit(task, updates.mean_loss)
            if cause := divergence.non_finite(task, self.member.weights, updates):
                return cause
            reporter.advance(epoch, epochs, updates.done / per_epoch, loss)

        weights = self._stepper.weights()
        probed = mean_loss(task, weights, self.lessons.probe)
        if cause := divergence.runaway(task, weights, probed, self._first_loss):
            return cause
        valid = mean_loss(task, weights, self.held_out) if self.held_out else None
        if valid is not None and not math.isfinite(valid):
            return (
                "the network overflows on held-out data. Bound its state, with tanh for instance."
            )
        (rate,) = self.settings.rates(
            np.array([epoch * per_epoch - 1]), epochs * per_epoch
        ).tolist()
        self._record(weights, epoch=epoch, train_loss=loss, valid_loss=valid, learning_rate=rate)
        return None

    def _record(self, weights: Weights, **record: float | None) -> None:
        member, valid = self.member, record["valid_loss"]
        history = [*member.history, record]
        if valid is None or not member.history or valid < member.best_loss:
            member = replace(member, weights=weights, best_epoch=len(history))
        self.member = replace(member, history=history)
