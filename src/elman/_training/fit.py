"""The loop over epochs: held-out loss, early stopping, and keeping the best weights."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from elman._common.arrays import Weights
from elman._common.progress import Reporter
from elman._training import divergence, optimisers
from elman._training.checkpoint import Paused
from elman._training.dataset import Dataset
from elman._training.learner import Learner
from elman._training.members import Member
from elman._training.objective import Objective
from elman._training.options import Settings
from elman._training.samplers import Sampler
from elman._training.stepper import Stepper
from elman._training.workers import thread_count


class Fit:
    """The training of one network. Whenever it stops, `member` has the best finite weights."""

    def __init__(
        self,
        objective: Objective,
        settings: Settings,
        sampler: Sampler,
        held_out: Dataset,
        member: Member,
        random: np.random.Generator,
        threads: int | None,
        learner: Learner | None = None,
    ) -> None:
        """With a `learner`, the optimiser goes on from its state."""
        self._objective, self._settings, self._sampler = objective, settings, sampler
        self._held_out, self._random = held_out, random
        self.member, self.has_begun = member, False
        self.threads = thread_count(objective, sampler.batch_size, sampler.mean_steps, threads)
        learner = learner or Learner(member.weights)
        self._stepper = Stepper(objective, settings, sampler, learner, self.threads)
        # An epoch's own loss says nothing of its last update, so a few examples are scored afresh.
        self._first_loss = self._measure(member.weights, sampler.probe)

    def latest(self) -> Member:
        """The network as the last epoch left it, whether or not that was the best."""
        weights, epoch = self._stepper.weights(), len(self.member.history)
        return replace(self.member, weights=weights, best_epoch=epoch)

    def pause(self) -> Paused:
        random = dict(self._random.bit_generator.state)
        return Paused(self.member, self._stepper.state(), random, self.threads)

    def resume(self, paused: Paused) -> None:
        self.member, self.has_begun = paused.member, True
        self._stepper.restore(paused.state)
        self._random.bit_generator.state = paused.random

    def run(self, reporter: Reporter, after_epoch: Callable[[], bool]) -> None:
        """Trains until the last epoch, the end of patience, or until `after_epoch` is true."""
        epochs = self._settings["epochs"]
        try:
            while (done := len(self.member.history)) < epochs:
                if done - (best := self.member.best_epoch) >= self._settings["patience"]:
                    reason = f"no better held-out loss since epoch {best}"
                    reporter.note(f"Stopped at epoch {done}: {reason}.")
                    break
                self._epoch(done + 1, reporter)
                reporter.epoch(self.member.history[-1], epochs, self._objective.metric.unit)
                if after_epoch():
                    break
        except KeyboardInterrupt:
            # Where no held-out loss has said otherwise, the latest weights are the best.
            latest = self._stepper.weights()
            if self.member.best_loss is None and divergence.are_finite(latest):
                self.member = replace(self.member, weights=latest)
            raise

    def _epoch(self, epoch: int, reporter: Reporter) -> None:
        metric, per_epoch = self._objective.metric, self._sampler.updates
        epochs = self._settings["epochs"]
        for updates in self._stepper.epoch(epoch, self._random):
            self.has_begun, loss = True, updates.mean_loss / metric.divisor
            divergence.check_updates(self._objective, self.member.weights, updates)
            reporter.advance(epoch, epochs, updates.done / per_epoch, loss)

        weights = self._stepper.weights()
        probed = self._measure(weights, self._sampler.probe)
        divergence.check_epoch(metric, weights, probed, self._first_loss)
        valid = self._measure(weights, self._held_out) if self._held_out else None
        if valid is not None and not math.isfinite(valid):
            raise divergence.DivergenceError(
                "the network overflows on held-out data. Bound its state, with tanh for instance."
            )
        last = np.array([epoch * per_epoch - 1])
        rate = optimisers.rates(self._settings, last, epochs * per_epoch).item()
        self._record(weights, epoch=epoch, train_loss=loss, valid_loss=valid, learning_rate=rate)

    def _measure(self, weights: Weights, dataset: Dataset) -> float:
        return self._objective.metric.measure(weights, dataset, self._sampler.batch_size)

    def _record(self, weights: Weights, **record: float | None) -> None:
        member, valid, best = self.member, record["valid_loss"], self.member.best_loss
        history = [*member.history, record]
        if valid is None or best is None or valid < best:
            member = replace(member, weights=weights, best_epoch=len(history))
        self.member = replace(member, history=history)
