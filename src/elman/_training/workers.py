"""A compiled step with its memory, run over batches on one thread or several."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.arrays import Weights
from elman._compiler.backends.native import Batches, Job, Team
from elman._training.optimisers import SQUARED_NORM
from elman._training.step import Step

_SECONDS_PER_CALL = 0.05  # Ctrl-C and the progress bar wait for native code to return


class Workers:
    """Holds the weights and the optimiser's state, and a workspace for each thread.

    Examples are isolated, so threads split each batch by rows. Each has its own activations and
    gradients; these are added in a fixed order, which keeps results reproducible.
    """

    def __init__(
        self, step: Step, steps: int, batch_size: int, threads: int, fixed: Mapping[str, ArrayLike]
    ) -> None:
        """`fixed` has the first weights, and every input that is not fed with each batch."""
        self.step, self._stride = step, 1
        self.share = -(-batch_size // threads)  # the most sequences that one thread gets
        self.workspaces = [step.driver.workspace(steps, self.share) for _ in range(threads)]
        leader, *helpers = self.workspaces
        leader.fill(fixed)
        for helper in helpers:
            for name in fixed.keys() & step.driver.plan.buffers.keys():
                helper.share(name, leader)

    def weights(self) -> Weights:
        """A copy of the parameters that learn."""
        return {name: np.array(self.workspaces[0][name], order="C") for name in self.step.trained}

    def learned(self) -> dict[str, NDArray[Any]]:
        """Views of all that an update changes: those parameters, and the optimiser's state."""
        return {n: self.workspaces[0][n] for n in (*self.step.trained, *self.step.optimiser_state)}

    def run(
        self, batches: Batches, feeds: Mapping[str, NDArray[Any]], chosen: range
    ) -> Iterator[tuple[slice, NDArray[np.float32], NDArray[np.float32]]]:
        """Updates on the chosen batches. Yields which have just run, their losses and norms."""
        parts = zip(self.workspaces, _split(batches, len(self.workspaces)), strict=True)
        with np.errstate(over="ignore"):
            jobs = [Job(self.step.driver, workspace, part, feeds) for workspace, part in parts]
        losses = jobs[0].drains[self.step.loss]
        norms = jobs[0].drains.get(SQUARED_NORM, np.zeros_like(losses))
        with Team(jobs) as team:
            first = chosen.start
            while first < chosen.stop:
                latest, began = slice(first, min(first + self._stride, chosen.stop)), perf_counter()
                team.run(first, latest.stop)
                pace = (latest.stop - first) / max(perf_counter() - began, 1e-6)
                self._stride = max(1, min(16 * self._stride, int(pace * _SECONDS_PER_CALL)))
                yield latest, losses[latest], norms[latest]
                first = latest.stop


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
