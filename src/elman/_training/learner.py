"""What training has learned so far, kept from one call to the next."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Weights
from elman._compiler.backends.native import Batches
from elman._training import optimisers
from elman._training.dataset import Dataset
from elman._training.lanes import abreast, all_abreast, by_member
from elman._training.objective import Objective
from elman._training.options import Settings
from elman._training.step import step_for
from elman._training.workers import Workers, thread_count


class Learner:
    """The weights, the optimiser's state and the number of updates, of a network in each lane.

    They live in the workspace that last updated them, and move to any that takes over.
    """

    def __init__(self, members: Sequence[Weights], lanes: int = 1) -> None:
        self.count, self.lanes, self._names = len(members), lanes, list(members[0])
        self.updates = abreast([0], lanes)
        self.arrays = {name: np.array(w) for name, w in all_abreast(members, lanes).items()}
        self._workers: Workers | None = None
        self._batches: Batches | None = None

    def __getstate__(self) -> dict[str, Any]:
        arrays = {name: np.array(values) for name, values in self.arrays.items()}
        return {**vars(self), "arrays": arrays, "_workers": None}  # code cannot be copied

    def stacked(self) -> dict[str, NDArray[np.float32]]:
        """A copy of each parameter, with a first axis of members."""
        views = {name: by_member(self.arrays[name], self.lanes) for name in self._names}
        return {name: np.array(view[: self.count], order="C") for name, view in views.items()}

    def weights(self) -> list[Weights]:
        stacked = self.stacked().items()
        return [{name: w[lane, ...] for name, w in stacked} for lane in range(self.count)]

    def set_weights(self, members: Sequence[Weights]) -> None:
        for name, values in all_abreast(members, self.lanes).items():
            self.arrays[name][...] = values

    def forget_moments(self, lane: int) -> None:
        """Starts one member's optimiser afresh, as is needed after an overflow."""
        by_member(self.updates, self.lanes)[lane] = 0
        for name in self.arrays.keys() - self._names:
            by_member(self.arrays[name], self.lanes)[lane] = 0

    def count_updates(self, done: int | NDArray[np.bool_]) -> None:
        self.updates += np.reshape(done, self.updates.shape) if np.ndim(done) else done

    def new_workers(
        self, objective: Objective, settings: Settings, shared: Weights, room: tuple[int, int, int]
    ) -> tuple[Workers, Workers | None]:
        """Workers that take over, and any that open a stream. `room` is steps, batch, threads."""
        step = step_for(objective, settings, self.lanes)
        constants = all_abreast([objective.constants], self.lanes)
        fixed = {**self.arrays, **constants, **optimisers.constants(settings), **shared}
        self._workers = workers = Workers(objective, step, *room, fixed)
        self.arrays |= workers.learned
        return workers, Workers(objective, step.opening, *room, fixed) if step.opening else None

    def step(
        self,
        objective: Objective,
        settings: Settings,
        batch: Dataset,
        seeds: Mapping[str, NDArray[Any]],
        threads: int | None,
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """One update on all of `batch`. Gives each member's loss, and whether its update stands.

        An update that overflows is undone.
        """
        workers = self._workers_for(objective, settings, batch, threads)
        workers.fill(batch.shared)
        rates = optimisers.rates(settings, np.zeros(1, np.int64), 1)
        feeds = {**batch.feeds, **seeds, **optimisers.scheduled(settings, rates, self.updates)}
        memory = workers.workspaces[0].lasting
        before = memory.copy()
        ((_, (losses,), (norms,)),) = workers.run(self._as_batch(batch), feeds, range(1))
        is_sound = np.isfinite(losses) & np.isfinite(norms)
        if not (is_sound.all() and np.isfinite(memory).all()):
            after = {name: by_member(w, self.lanes).copy() for name, w in workers.learned.items()}
            for values in after.values():
                is_sound &= np.isfinite(values).reshape(self.lanes, -1).all(axis=1)
            memory[:] = before
            for name, values in after.items():
                by_member(workers.learned[name], self.lanes)[is_sound] = values[is_sound]
        self.count_updates(is_sound)
        return losses[: self.count].copy(), is_sound[: self.count]

    def _as_batch(self, dataset: Dataset) -> Batches:
        """All of a dataset as one batch: if possible the last, which needs no second check."""
        old = self._batches
        if not (
            old
            and (old.steps, old.stride) == (dataset.steps, dataset.stride)
            and old.starts.tobytes() == dataset.starts.tobytes()
            and old.lengths.tobytes() == dataset.lengths.tobytes()
        ):
            old = self._batches = dataset.batches(len(dataset))
        return old

    def _workers_for(
        self, objective: Objective, settings: Settings, batch: Dataset, threads: int | None
    ) -> Workers:
        """The workers of the last update, unless this batch needs others or does not fit."""
        step, old = step_for(objective, settings, self.lanes), self._workers
        steps, size = batch.steps, len(batch) // self.lanes
        if threads != 1:
            threads = thread_count(objective, size, float(batch.lengths.mean()), threads)
        if old and old.step is step and len(old.workspaces) == threads:
            if steps <= old.steps and size <= old.share * threads:
                return old
            steps, size = max(steps, old.steps), max(size, old.share * threads)
        return self.new_workers(objective, settings, batch.shared, (steps, size, threads))[0]
