"""The compiled training step, run over an epoch's batches on one thread or several."""

from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._backends.native.driver import Batches, Driver, Job
from elman._backends.native.frame import Ports
from elman._backends.native.plan.lower import Routine
from elman._backends.native.team import Team
from elman._graph.differentiate import differentiate
from elman._model.predictor import Weights
from elman._model.task import (
    DROPOUT,
    LOSS,
    NEXT,
    RECURRENT_DROPOUT,
    SEED,
    SEEN,
    SHARE,
    SHIFT,
    WordTask,
    with_symbols,
)
from elman._training import optimisers
from elman._training.optimisers import SQUARED_NORM
from elman._training.presentations import Presentations
from elman._training.settings import Settings

_SECONDS_PER_CALL = 0.05  # Ctrl-C and the progress bar wait for native code to return


@dataclass(frozen=True)
class Updates:
    """An epoch so far. The updates in `latest` have just run."""

    batches: Batches
    latest: slice
    losses: NDArray[np.float32]  # of each batch, in nats per symbol
    squared_norms: NDArray[np.float32]  # of each gradient; zero without clipping

    @property
    def mean_bits(self) -> float:
        counts = np.diff(self.batches.bounds[: self.latest.stop + 1])
        return float(np.average(self.losses[: self.latest.stop], weights=counts) / np.log(2))

    def words_of(self, batch: int) -> NDArray[np.int64]:
        return self.batches.order[self.batches.bounds[batch] : self.batches.bounds[batch + 1]]


class Stepper:
    """Holds the weights and the optimiser's state.

    Examples are isolated, so threads split each batch by rows. Each has its own activations and
    gradients; these are added in a fixed order, which keeps results reproducible.
    """

    def __init__(
        self,
        task: WordTask,
        settings: Settings,
        shown: Presentations,
        weights: Weights,
        threads: int,
    ) -> None:
        self._settings, self._shown, self._names, words = (
            settings,
            shown,
            list(weights),
            shown.words,
        )
        self._size = min(settings.batch_size, len(words))
        self.updates_per_epoch = -(-len(words) // self._size)
        self._done = 0
        self._stride = 1

        forward = task.equations(
            settings.dropout > 0,
            settings.recurrent_dropout > 0,
            rows=self._size * words.lengths.mean() / threads,
        )
        derived = differentiate(forward, task.sizes, LOSS, self._names, settings.bptt, [SHIFT])
        gradient = Routine(with_symbols(derived.program), (LOSS, *derived.gradients.values()))
        update = optimisers.update_routine(forward, derived.gradients, settings)
        feeds = (
            SEEN,
            NEXT,
            SHARE,
            *([SEED] if SEED in gradient.program.tensors else []),
            *self._schedule(),
        )
        drains = (LOSS, *([SQUARED_NORM] if settings.clip else []))
        self._driver = Driver(
            [gradient, update], task.sizes, Ports(feeds, drains, gradient.outputs)
        )

        steps, examples = int(words.lengths.max()), -(-self._size // threads)
        self._workspaces = [self._driver.workspace(steps, examples) for _ in range(threads)]
        leader, *helpers = self._workspaces
        for name, values in {
            **weights,
            **task.constants,
            **optimisers.constants(settings),
            DROPOUT: settings.dropout,
            RECURRENT_DROPOUT: settings.recurrent_dropout,
        }.items():
            if name in self._driver.plan.buffers:
                with np.errstate(over="ignore"):
                    leader[name][...] = values
                for helper in helpers:
                    helper.share(name, leader)

    def weights(self) -> Weights:
        return {name: np.array(self._workspaces[0][name], order="C") for name in self._names}

    def epoch(self, random: np.random.Generator) -> Iterator[Updates]:
        """One pass in a new order. Yields after each run of updates."""
        words, emphasis = self._shown.words, self._shown.emphasis
        batches = Batches.of(
            self._size, random.permutation(len(words)), words.starts, words.lengths
        )
        # Dividing by the mean length, not the batch's own, gives each symbol the same weight.
        shares, counts = np.empty(len(words)), np.diff(batches.bounds)
        shares[batches.order] = 1 / (np.repeat(counts, counts) * (emphasis * words.lengths).mean())
        seeds = random.integers(2**31, size=len(words))
        feeds: dict[str, NDArray[Any]] = {
            SEEN: words.stream,
            NEXT: words.stream[1:],
            SHARE: shares * emphasis,
            SEED: seeds,
            **self._schedule(),
        }
        parts = _split(batches, len(self._workspaces))
        with np.errstate(over="ignore"):
            jobs = [
                Job(self._driver, w, part, feeds)
                for w, part in zip(self._workspaces, parts, strict=True)
            ]
        losses = jobs[0].drains[LOSS]
        norms = jobs[0].drains.get(SQUARED_NORM, np.zeros_like(losses))
        with Team(jobs) as team:
            first = 0
            while first < len(batches):
                stop, began = min(first + self._stride, len(batches)), perf_counter()
                team.run(first, stop)
                pace = (stop - first) / max(perf_counter() - began, 1e-6)
                self._stride = max(1, min(16 * self._stride, int(pace * _SECONDS_PER_CALL)))
                yield Updates(batches, slice(first, stop), losses, norms)
                first = stop
        self._done += len(batches)

    def _schedule(self) -> dict[str, NDArray[np.float64]]:
        updates = np.arange(self._done, self._done + self.updates_per_epoch)
        return optimisers.per_update(self._settings, updates, self._settings.epochs * len(updates))


def _split(batches: Batches, parts: int) -> list[Batches]:
    """Deals out each batch from its longest word down, so that the parts take equal time."""
    if parts == 1:
        return [batches]
    counts = np.diff(batches.bounds)
    batch_of = np.repeat(np.arange(len(batches)), counts)
    order = batches.order[np.lexsort((-batches.lengths[batches.order], batch_of))]
    turn = (np.arange(len(order)) - batches.bounds[batch_of]) % (2 * parts)
    part_of = np.minimum(turn, 2 * parts - 1 - turn)  # 0 1 1 0 0 1 1 0 …
    return [
        Batches(
            order[mine],
            np.append(0, np.cumsum(mine))[batches.bounds],
            batches.starts,
            batches.lengths,
        )
        for mine in (part_of == part for part in range(parts))
    ]
