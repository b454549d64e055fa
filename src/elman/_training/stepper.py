"""The compiled step, run over an epoch's batches on one thread or several."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Weights
from elman._compiler.backends.native import Batches, Job, Team
from elman._training import optimisers
from elman._training.dataset import Dataset
from elman._training.objective import SAMPLE_WEIGHT, SEED, Objective
from elman._training.options import Settings
from elman._training.samplers import Block, Sampler
from elman._training.step import step_for

_SECONDS_PER_CALL = 0.05  # Ctrl-C and the progress bar wait for native code to return


@dataclass(frozen=True)
class Updates:
    """The progress through a block. The updates in `latest` have just run."""

    block: Block
    latest: slice
    losses: NDArray[np.float32]  # of each batch
    squared_norms: NDArray[np.float32]  # of each gradient; zero without clipping
    done: int  # in this epoch
    mean_loss: float  # for each target of this epoch

    def sequences_of(self, batch: int) -> Dataset:
        batches = self.block.batches
        chosen = batches.order[batches.bounds[batch] : batches.bounds[batch + 1]]
        return self.block.dataset.take(chosen)


class Stepper:
    """Holds the weights, the optimiser's state and a stream's.

    Examples are isolated, so threads split each batch by rows. Each has its own activations and
    gradients; these are added in a fixed order, which keeps results reproducible.
    """

    def __init__(
        self,
        objective: Objective,
        settings: Settings,
        sampler: Sampler,
        weights: Weights,
        threads: int,
    ) -> None:
        self._objective, self._settings, self._sampler = objective, settings, sampler
        self._first_weights = weights
        self._step = step = step_for(objective, settings)
        self._stride, self._share = 1, -(-sampler.batch_size // threads)
        self._workspaces = [
            step.driver.workspace(sampler.longest, self._share) for _ in range(threads)
        ]
        shared = {**weights, **objective.constants, **optimisers.constants(settings)}
        leader, *helpers = self._workspaces
        leader.fill(shared)
        for helper in helpers:
            for name in shared.keys() & step.driver.plan.buffers.keys():
                helper.share(name, leader)

    def weights(self) -> Weights:
        leader = self._workspaces[0]
        trained = {name: np.array(leader[name], order="C") for name in self._step.trained}
        return {**self._first_weights, **trained}

    def state(self) -> dict[str, NDArray[Any]]:
        """All that the next epoch depends on. `restore` takes it back."""
        return {name: np.array(view, order="C") for name, view in self._views().items()}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        for name, view in self._views().items():
            view[...] = state[name]

    def epoch(self, number: int, random: np.random.Generator) -> Iterator[Updates]:
        """Runs an epoch, counted from 1, and yields about every 50 ms."""
        sampler, settings = self._sampler, self._settings
        if self._step.carried and (sampler.restarts or number == 1):
            arrays = {**self.weights(), **self._objective.constants}
            state = self._step.first_state(arrays, self._share)
            for workspace in self._workspaces:
                workspace.fill(state)
        done, earlier = 0, np.zeros(2)
        for block in sampler.epoch(random):
            updates = (number - 1) * sampler.updates + done + np.arange(len(block.batches))
            feeds = {
                **block.dataset.rows,
                **optimisers.scheduled(settings, updates, settings["epochs"] * sampler.updates),
                SAMPLE_WEIGHT: block.sample_weights,
                SEED: random.integers(2**31, size=len(block.dataset)),
            }
            counts = block.target_counts
            scales = np.ones(len(updates)) if settings["reduction"] == "sum" else counts
            for latest, losses, norms in self._run(block.batches, feeds):
                # Summed afresh, so that the rounding does not depend on where the calls ended.
                so_far = slice(latest.stop)
                own = np.array([(losses[so_far] * scales[so_far]).sum(), counts[so_far].sum()])
                total, targets = (earlier + own).tolist()
                yield Updates(block, latest, losses, norms, done + latest.stop, total / targets)
            done, earlier = done + len(updates), earlier + own

    def _run(
        self, batches: Batches, feeds: Mapping[str, NDArray[Any]]
    ) -> Iterator[tuple[slice, NDArray[np.float32], NDArray[np.float32]]]:
        parts = zip(self._workspaces, _split(batches, len(self._workspaces)), strict=True)
        with np.errstate(over="ignore"):
            jobs = [Job(self._step.driver, workspace, part, feeds) for workspace, part in parts]
        losses = jobs[0].drains[self._objective.loss]
        norms = jobs[0].drains.get(optimisers.SQUARED_NORM, np.zeros_like(losses))
        with Team(jobs) as team:
            first = 0
            while first < len(batches):
                stop, began = min(first + self._stride, len(batches)), perf_counter()
                team.run(first, stop)
                pace = (stop - first) / max(perf_counter() - began, 1e-6)
                self._stride = max(1, min(16 * self._stride, int(pace * _SECONDS_PER_CALL)))
                yield slice(first, stop), losses, norms
                first = stop

    def _views(self) -> dict[str, NDArray[Any]]:
        step, leader = self._step, self._workspaces[0]
        return {name: leader[name] for name in (*step.trained, *step.optimiser_state)} | {
            f"{rank}/{name}": workspace[name]
            for rank, workspace in enumerate(self._workspaces)
            for name in step.carried.values()
        }


def _split(batches: Batches, parts: int) -> list[Batches]:
    """Deals out each batch from its longest sequence down, so that the parts take equal time.

    Equal lengths keep their order, so a stream's lane stays with the thread that has its state.
    """
    if parts == 1:
        return [batches]
    counts = np.diff(batches.bounds)
    batch_of = np.repeat(np.arange(len(batches)), counts)
    order = batches.order[np.lexsort((-batches.lengths[batches.order], batch_of))]
    turn = (np.arange(len(order)) - batches.bounds[batch_of]) % (2 * parts)
    part_of = np.minimum(turn, 2 * parts - 1 - turn)  # 0 1 1 0 0 1 1 0 …
    return [
        replace(batches, order=order[mine], bounds=np.append(0, np.cumsum(mine))[batches.bounds])
        for mine in (part_of == part for part in range(parts))
    ]
