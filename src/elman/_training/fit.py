"""The loop over epochs: held-out loss, early stopping, and keeping the best weights."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from elman._data.inventory import Encoded
from elman._model.contract import TARGET
from elman._model.predictor import Predictor, Weights
from elman._model.task import WordTask
from elman._training import divergence
from elman._training.presentations import Presentations
from elman._training.progress import Reporter
from elman._training.settings import Settings
from elman._training.stepper import Stepper


@dataclass
class Fit:
    """A training run. Whenever it stops, `weights` are the best so far, and finite."""

    task: WordTask
    settings: Settings
    shown: Presentations
    held_out: Encoded
    patience: int
    threads: int
    weights: Weights
    history: list[dict[str, Any]] = field(default_factory=list)
    best_epoch: int = 0
    has_begun: bool = False

    def run(self, random: np.random.Generator, reporter: Reporter) -> str | None:
        """Returns the cause if training diverged."""
        stepper = Stepper(self.task, self.settings, self.shown, self.weights, self.threads)
        try:
            return self._epochs(stepper, random, reporter)
        except KeyboardInterrupt:
            # Where no held-out loss has said otherwise, the latest weights are the best.
            if not (len(self.held_out) and self.history) and divergence.are_finite(
                stepper.weights()
            ):
                self.weights = stepper.weights()
            raise

    def _epochs(
        self, stepper: Stepper, random: np.random.Generator, reporter: Reporter
    ) -> str | None:
        epochs, per_epoch, predictor = (
            self.settings.epochs,
            stepper.updates_per_epoch,
            Predictor(self.task),
        )

        def bits_on(words: Encoded, weights: Weights) -> float:
            return float(predictor.surprisal(weights, words).mean()) / math.log(2)

        # An epoch's own loss says nothing of its last update, so a few words are scored afresh.
        words = self.shown.words
        probe = words.subset(np.arange(len(words)) % (len(words) // 64 + 1) == 0)
        first_bits, best_bits = bits_on(probe, self.weights), math.inf
        for epoch in range(1, epochs + 1):
            for updates in stepper.epoch(random):
                self.has_begun = True
                if cause := divergence.non_finite(self.task, self.weights, words, updates):
                    return cause
                reporter.advance(epoch, epochs, updates.latest.stop / per_epoch, updates.mean_bits)

            weights = stepper.weights()
            if cause := divergence.runaway(
                weights, bits_on(probe, weights), first_bits, self.task.sizes[TARGET]
            ):
                return cause
            valid_bits = bits_on(self.held_out, weights) if len(self.held_out) else None
            if valid_bits is not None and not math.isfinite(valid_bits):
                return (
                    "the network overflows on a held-out word. Bound its state, with tanh for "
                    "instance."
                )
            (rate,) = self.settings.rates(
                np.array([epoch * per_epoch - 1]), epochs * per_epoch
            ).tolist()
            self.history.append(
                {
                    "epoch": epoch,
                    "train_bits": updates.mean_bits,
                    "valid_bits": valid_bits,
                    "learning_rate": rate,
                }
            )
            if valid_bits is None or valid_bits < best_bits:
                self.weights, self.best_epoch, best_bits = weights, epoch, valid_bits or 0.0
            reporter.epoch(self.history[-1], epochs)
            if epoch - self.best_epoch >= self.patience and epoch < epochs:
                reporter.note(
                    f"Stopped at epoch {epoch}: no better held-out loss since epoch "
                    f"{self.best_epoch}."
                )
                break
        return None
