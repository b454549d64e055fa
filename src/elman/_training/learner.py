"""What training has learned so far, kept from one call to the next."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Weights
from elman._compiler.backends.native import Batches
from elman._training import divergence, optimisers
from elman._training.dataset import Dataset
from elman._training.objective import Objective, seeds
from elman._training.options import Settings
from elman._training.step import step_for
from elman._training.workers import Workers, thread_count


class Learner:
    """The weights, the optimiser's state and the number of updates.

    They live in the workspace that last updated them, and move to any that takes over.
    """

    def __init__(self, weights: Weights) -> None:
        self.updates = 0
        self._names = list(weights)
        self._arrays: dict[str, NDArray[Any]] = {n: np.array(w) for n, w in weights.items()}
        self._workers: Workers | None = None

    def __getstate__(self) -> dict[str, Any]:
        arrays = {name: np.array(values) for name, values in self._arrays.items()}
        return {**vars(self), "_arrays": arrays, "_workers": None}  # code cannot be copied

    def weights(self) -> dict[str, NDArray[np.float32]]:
        return {name: np.array(self._arrays[name], order="C") for name in self._names}

    def set_weights(self, weights: Weights) -> None:
        for name, values in weights.items():
            self._arrays[name][...] = values

    def forget_moments(self) -> None:
        """Starts the optimiser afresh, as is needed after an overflow."""
        self.updates = 0
        for name in self._arrays.keys() - self._names:
            self._arrays[name][...] = 0

    def move_to(self, workers: Workers) -> None:
        workers.fill(self._arrays)
        self._arrays, self._workers = self._arrays | workers.learned(), workers

    def step(
        self,
        objective: Objective,
        settings: Settings,
        batch: Dataset,
        random: np.random.Generator,
        threads: int | None,
    ) -> float:
        """One update on all of `batch`, and the loss before it. One that overflows is undone."""
        workers = self._workers_for(objective, settings, batch, threads)
        workers.fill(batch.shared)
        feeds = {**batch.feeds, **optimisers.scheduled(settings, np.array([self.updates]), 1)}
        feeds |= seeds(random, workers.step.driver.ports.feeds, len(batch), 1)
        learned = workers.learned()
        before = {name: values.copy() for name, values in learned.items()}
        batches = Batches.of(
            len(batch), np.arange(len(batch)), batch.starts, batch.lengths, batch.steps
        )
        ((_, (loss,), (norm,)),) = workers.run(batches, feeds, range(1))
        if not (np.isfinite([loss, norm]).all() and divergence.are_finite(learned)):
            workers.fill(before)
            raise divergence.overflow(objective, self.weights(), batch, loss, self.updates + 1)
        self.updates += 1
        return float(loss)

    def _workers_for(
        self, objective: Objective, settings: Settings, batch: Dataset, threads: int | None
    ) -> Workers:
        """The workers of the last update, unless this batch needs others or does not fit."""
        step, old = step_for(objective, settings), self._workers
        threads = thread_count(objective, len(batch), float(batch.lengths.mean()), threads)
        steps, size = batch.steps, len(batch)
        if old and old.step is step and len(old.workspaces) == threads:
            if steps <= old.steps and size <= old.share * threads:
                return old
            steps, size = max(steps, old.steps), max(size, old.share * threads)
        fixed: dict[str, Any] = {**self._arrays, **batch.shared, **optimisers.constants(settings)}
        self.move_to(workers := Workers(step, steps, size, threads, fixed))
        return workers
