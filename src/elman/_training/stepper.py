"""The updates of some epochs: the samplers' batches, the schedule, and the state of a stream."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._common.errors import ElmanError
from elman._training import optimisers
from elman._training.lanes import all_abreast
from elman._training.learner import Learner
from elman._training.objective import Objective
from elman._training.options import Settings
from elman._training.samplers import Block, Sampler
from elman._training.step import step_for


@dataclass(frozen=True)
class Updates:
    """The progress through some epochs. The batches `latest` of `block` have just run."""

    block: Block
    latest: slice
    losses: NDArray[np.float32]  # of those batches, and in each lane
    squared_norms: NDArray[np.float32]  # of their gradients; without clipping, the losses again
    done: int
    # For each lane, epoch and update: the sum of the errors, and the number of targets.
    errors: Reals
    targets: Reals

    def mean_losses(self) -> Reals:
        """For each lane and epoch. One that has not begun gets NaN."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.errors.sum(axis=2) / self.targets.sum(axis=2))


class Stepper:
    """Runs updates on what `learner` holds. Each member has a sampler, and all are of one size."""

    def __init__(
        self,
        objective: Objective,
        settings: Settings,
        samplers: Sequence[Sampler],
        learner: Learner,
        threads: int,
    ) -> None:
        self._objective, self._settings, self._samplers = objective, settings, samplers
        self._learner, self._lanes = learner, learner.lanes
        self._step = step = step_for(objective, settings, learner.lanes)
        longest = max(sampler.longest for sampler in samplers)
        if longest < step.shortest_first:
            raise ElmanError(
                "A stream's first chunk must get past the base cases, so `update_every=` and the "
                f"stream need at least {step.shortest_first} steps for this network."
            )
        steps = (each for each in (step, step.opening) if each)
        self._fed = [name for each in steps for name in each.executable.ports.feeds]
        shared = all_abreast([sampler.probe.shared for sampler in samplers], learner.lanes)
        room = (longest, samplers[0].batch_size, threads)
        self._workers, self._openers = learner.new_workers(objective, settings, shared, room)
        # A short stream has the same block in every epoch.
        self._abreast = lru_cache(1)(lambda blocks: Block.abreast(blocks, learner.lanes))

    def state(self) -> dict[str, NDArray[Any]]:
        """All that the next epoch depends on. `restore` takes it back."""
        return {name: np.array(view, order="C") for name, view in self._views().items()}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        for name, view in self._views().items():
            view[...] = state[name]

    def run(
        self, earlier: int, epochs: int, randoms: Sequence[np.random.Generator]
    ) -> Iterator[Updates]:
        """Runs so many `epochs` after the `earlier` ones, and yields about every 50 ms."""
        sampler, settings, learner = self._samplers[0], self._settings, self._learner
        done, total = 0, settings["epochs"] * sampler.updates
        errors, targets = np.zeros((2, self._lanes, epochs, sampler.updates))
        flat_errors, flat_targets = (each.reshape(self._lanes, -1).T for each in (errors, targets))
        pairs = zip(self._samplers, randoms, strict=True)
        for own in zip(*(each.blocks(epochs, r, self._fed) for each, r in pairs), strict=True):
            block, first = self._abreast(own), earlier * sampler.updates + done
            count = len(block.batches)
            rates = optimisers.rates(settings, np.arange(first, first + count), total)
            feeds = {**block.dataset.feeds, **block.feeds}
            feeds |= optimisers.scheduled(settings, rates, learner.updates)
            counts = block.target_counts.reshape(count, -1)
            is_start = not first or (sampler.restarts and not done % sampler.updates)
            for latest, losses, norms in self._run(block, feeds, is_start):
                here, is_summed = slice(done, done + len(losses)), settings["reduction"] == "sum"
                flat_targets[here] = counts[latest]
                with np.errstate(invalid="ignore"):
                    flat_errors[here] = losses if is_summed else losses * counts[latest]
                learner.count_updates(len(losses))
                done = here.stop
                yield Updates(block, latest, losses, norms, done, errors, targets)

    def _run(
        self, block: Block, feeds: Mapping[str, NDArray[Any]], is_start: bool
    ) -> Iterator[tuple[slice, NDArray[np.float32], NDArray[np.float32]]]:
        """Runs a block. At the start of a stream, its base cases give the first state."""
        workers, openers, carried = self._workers, self._openers, self._step.carried
        remaining = range(len(block.batches))
        if is_start and openers:
            openers.fill(workers.learned)
            (opened,) = openers.run(block.batches, feeds, remaining[:1])
            workers.fill(openers.learned)
            for own, opener in zip(workers.workspaces, openers.workspaces, strict=True):
                own.fill({before: opener[after] for after, before in carried.items()})
            remaining = remaining[1:]
            yield opened
        elif is_start and carried:
            members = ({**w, **self._objective.constants} for w in self._learner.weights())
            states = [self._step.first_state(arrays, workers.share) for arrays in members]
            for workspace in workers.workspaces:
                workspace.fill(all_abreast(states, self._lanes))
        yield from workers.run(block.batches, feeds, remaining)

    def _views(self) -> dict[str, NDArray[Any]]:
        return self._workers.learned | {
            f"{rank}/{name}": workspace[name]
            for rank, workspace in enumerate(self._workers.workspaces)
            for name in self._step.carried.values()
        }
