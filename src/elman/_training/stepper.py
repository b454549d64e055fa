"""One epoch's updates: the sampler's batches, the schedule, and the state of a stream."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Weights
from elman._common.errors import ElmanError
from elman._training import optimisers
from elman._training.dataset import Dataset
from elman._training.objective import SAMPLE_WEIGHT, SEED, Objective
from elman._training.options import Settings
from elman._training.samplers import Block, Sampler
from elman._training.step import step_for
from elman._training.workers import Workers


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
    """Holds the weights, the optimiser's state and a stream's."""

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
        if sampler.longest < step.shortest_first:
            raise ElmanError(
                "A stream's first chunk must get past the base cases, so `update_every=` and the "
                f"stream need at least {step.shortest_first} steps for this network."
            )
        fixed = {**weights, **objective.constants, **optimisers.constants(settings)}
        room = (sampler.longest, sampler.batch_size, threads)
        self._workers = Workers(step, *room, fixed)
        self._openers = Workers(step.opening, *room, fixed) if step.opening else None

    def weights(self) -> Weights:
        return {**self._first_weights, **self._workers.weights()}

    def state(self) -> dict[str, NDArray[Any]]:
        """All that the next epoch depends on. `restore` takes it back."""
        return {name: np.array(view, order="C") for name, view in self._views().items()}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        for name, view in self._views().items():
            view[...] = state[name]

    def epoch(self, number: int, random: np.random.Generator) -> Iterator[Updates]:
        """Runs an epoch, counted from 1, and yields about every 50 ms."""
        sampler, settings = self._sampler, self._settings
        done, earlier = 0, np.zeros(2)
        for block in sampler.epoch(random):
            updates = (number - 1) * sampler.updates + done + np.arange(len(block.batches))
            feeds = {
                **block.dataset.rows,
                **optimisers.scheduled(settings, updates, settings["epochs"] * sampler.updates),
                SAMPLE_WEIGHT: block.sample_weights,
            }
            # A shuffled epoch always draws them, so that its order does not depend on dropout.
            if sampler.is_shuffled or self._objective.noise:
                feeds[SEED] = random.integers(2**31, size=len(block.dataset))
            counts = block.target_counts
            scales = np.ones(len(updates)) if settings["reduction"] == "sum" else counts
            losses, norms = np.zeros((2, len(updates)), np.float32)
            is_start = not done and (sampler.restarts or number == 1)
            for latest, *results in self._run(block, feeds, is_start):
                losses[latest], norms[latest] = results
                # Summed afresh, so that the rounding does not depend on where the calls ended.
                so_far = slice(latest.stop)
                own = np.array([(losses[so_far] * scales[so_far]).sum(), counts[so_far].sum()])
                total, targets = (earlier + own).tolist()
                yield Updates(block, latest, losses, norms, done + latest.stop, total / targets)
            done, earlier = done + len(updates), earlier + own

    def _run(
        self, block: Block, feeds: Mapping[str, NDArray[Any]], is_start: bool
    ) -> Iterator[tuple[slice, NDArray[np.float32], NDArray[np.float32]]]:
        """Runs a block. At the start of a stream, its base cases give the first state."""
        workers, openers, carried = self._workers, self._openers, self._step.carried
        remaining = range(len(block.batches))
        if is_start and openers:
            openers.workspaces[0].fill(workers.learned())
            (opened,) = openers.run(block.batches, feeds, remaining[:1])
            workers.workspaces[0].fill(openers.learned())
            for own, opener in zip(workers.workspaces, openers.workspaces, strict=True):
                own.fill({before: opener[after] for after, before in carried.items()})
            remaining = remaining[1:]
            yield opened
        elif is_start and carried:
            arrays = {**self._first_weights, **self._objective.constants}
            state = self._step.first_state(arrays, workers.share)
            for workspace in workers.workspaces:
                workspace.fill(state)
        yield from workers.run(block.batches, feeds, remaining)

    def _views(self) -> dict[str, NDArray[Any]]:
        return self._workers.learned() | {
            f"{rank}/{name}": workspace[name]
            for rank, workspace in enumerate(self._workers.workspaces)
            for name in self._step.carried.values()
        }
