"""One epoch's updates: the sampler's batches, the schedule, and the state of a stream."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Weights
from elman._common.errors import ElmanError
from elman._training import optimisers
from elman._training.learner import Learner
from elman._training.objective import SAMPLE_WEIGHT, SEED, Objective, seeds
from elman._training.options import Settings
from elman._training.samplers import Block, Sampler, Updates
from elman._training.step import step_for
from elman._training.workers import Workers


class Stepper:
    """Runs epochs of updates on what `learner` holds, and keeps the state of a stream."""

    def __init__(
        self,
        objective: Objective,
        settings: Settings,
        sampler: Sampler,
        learner: Learner,
        threads: int,
    ) -> None:
        self._objective, self._settings, self._sampler = objective, settings, sampler
        self._learner, self._earlier_updates = learner, learner.updates
        self._step = step = step_for(objective, settings)
        if sampler.longest < step.shortest_first:
            raise ElmanError(
                "A stream's first chunk must get past the base cases, so `update_every=` and the "
                f"stream need at least {step.shortest_first} steps for this network."
            )
        fixed = {**learner.weights(), **objective.constants, **optimisers.constants(settings)}
        fixed |= sampler.probe.shared
        self._fed = [
            name for each in (step, step.opening) if each for name in each.driver.ports.feeds
        ]
        room = (sampler.longest, sampler.batch_size, threads)
        self._workers = Workers(step, *room, fixed)
        self._openers = Workers(step.opening, *room, fixed) if step.opening else None
        learner.move_to(self._workers)

    def weights(self) -> Weights:
        return self._learner.weights()

    def state(self) -> dict[str, NDArray[Any]]:
        """All that the next epoch depends on. `restore` takes it back."""
        return {name: np.array(view, order="C") for name, view in self._views().items()}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        for name, view in self._views().items():
            view[...] = state[name]

    def epoch(self, number: int, random: np.random.Generator) -> Iterator[Updates]:
        """Runs an epoch, counted from 1, and yields about every 50 ms."""
        sampler, settings = self._sampler, self._settings
        done, earlier, total = 0, np.zeros(2), settings["epochs"] * sampler.updates
        for block in sampler.epoch(random):
            updates = (number - 1) * sampler.updates + done + np.arange(len(block.batches))
            feeds: dict[str, NDArray[Any]] = {
                **block.dataset.feeds,
                **optimisers.scheduled(settings, updates, total, self._earlier_updates),
                SAMPLE_WEIGHT: block.sample_weights,
            }
            # A shuffled epoch always draws them, so that its order does not depend on dropout.
            wanted = [*self._fed, SEED] if sampler.is_shuffled else self._fed
            feeds |= seeds(random, wanted, len(block.dataset), len(updates))
            counts = block.target_counts
            scales = np.ones(len(updates)) if settings["reduction"] == "sum" else counts
            losses, norms = np.zeros((2, len(updates)), np.float32)
            is_start = not done and (sampler.restarts or number == 1)
            for latest, *results in self._run(block, feeds, is_start):
                losses[latest], norms[latest] = results
                # Summed afresh, so that the rounding does not depend on where the calls ended.
                so_far = slice(latest.stop)
                own = np.array([(losses[so_far] * scales[so_far]).sum(), counts[so_far].sum()])
                summed, targets = (earlier + own).tolist()
                self._learner.updates = self._earlier_updates + int(updates[latest][-1]) + 1
                yield Updates(block, latest, losses, norms, done + latest.stop, summed / targets)
            done, earlier = done + len(updates), earlier + own

    def _run(
        self, block: Block, feeds: Mapping[str, NDArray[Any]], is_start: bool
    ) -> Iterator[tuple[slice, NDArray[np.float32], NDArray[np.float32]]]:
        """Runs a block. At the start of a stream, its base cases give the first state."""
        workers, openers, carried = self._workers, self._openers, self._step.carried
        remaining = range(len(block.batches))
        if is_start and openers:
            openers.fill(workers.learned())
            (opened,) = openers.run(block.batches, feeds, remaining[:1])
            workers.fill(openers.learned())
            for own, opener in zip(workers.workspaces, openers.workspaces, strict=True):
                own.fill({before: opener[after] for after, before in carried.items()})
            remaining = remaining[1:]
            yield opened
        elif is_start and carried:
            arrays = {**self.weights(), **self._objective.constants}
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
