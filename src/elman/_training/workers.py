"""A compiled step with its memory, run over batches on one thread or several."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.errors import ElmanError
from elman._common.processes import cores
from elman._compiler.backends.native import Batches, Job, Team, examples_in_cache
from elman._compiler.language.ir import MEMBER_LENGTHS
from elman._training.lanes import abreast
from elman._training.objective import BATCH_SIZE, THREADS, Objective, parameter_count
from elman._training.optimisers import SQUARED_NORM
from elman._training.step import Step

_SECONDS_PER_CALL = 0.05  # Ctrl-C and the progress bar wait for native code to return
# By default a thread is added for each so many multiply-adds in one batch's forward pass.
_WORK_PER_THREAD = 8_000_000
_MOST_DEFAULT_THREADS = 4


def thread_count(
    objective: Objective, batch_size: int, mean_steps: float, asked: int | None
) -> int:
    """The threads that were asked for or, by default, as many as pay."""
    if objective.mixes_examples:
        if asked and asked > 1:
            raise ElmanError("This network or its loss mixes examples, so `threads=` must be 1.")
        return 1
    parameters = parameter_count(objective.program, objective.sizes)
    worthwhile = int(parameters * batch_size * mean_steps) // _WORK_PER_THREAD
    usual = max(1, min(cores(), _MOST_DEFAULT_THREADS, worthwhile))
    return min(asked or usual, batch_size)


class Workers:
    """Holds the weights and the optimiser's state, and a workspace for each thread.

    Examples are isolated, so threads split each batch by rows. Each has its own activations and
    gradients; these are added in a fixed order, which keeps results reproducible.
    """

    def __init__(
        self,
        objective: Objective,
        step: Step,
        steps: int,
        batch_size: int,
        threads: int,
        fixed: Mapping[str, ArrayLike],
    ) -> None:
        """`fixed` has the first weights, and every input that is not fed with each batch."""
        self.step, self.steps, self._stride = step, steps, 1
        self.share = -(-batch_size // threads)  # the most sequences that one thread gets
        can_split = not (objective.mixes_examples or step.carried)
        room = (
            min(self.share, examples_in_cache(step.executable.plan, steps))
            if can_split
            else self.share
        )
        self._turns = -(-self.share // room)
        self._team: tuple[Batches, dict[str, NDArray[Any]], Team] | None = None
        self.workspaces = [step.executable.workspace(steps, room) for _ in range(threads)]
        leader, *helpers = self.workspaces
        program = step.executable.plan.program
        own = {*step.executable.ports.feeds, *step.carried.values(), MEMBER_LENGTHS}
        for helper in helpers:
            for name in {
                *program.named("input", "param")
            } - own & step.executable.plan.buffers.keys():
                helper.share(name, leader)
        self.fill({**fixed, THREADS: threads * self._turns})
        # Views of all that an update changes: parameters, and the optimiser's state.
        self.learned = {name: leader[name] for name in (*step.trained, *step.optimiser_state)}

    def fill(self, arrays: Mapping[str, ArrayLike]) -> None:
        """Sets weights, the optimiser's state or fixed inputs, which all threads share."""
        self.workspaces[0].fill(arrays)

    def run(
        self, batches: Batches, feeds: Mapping[str, NDArray[Any]], chosen: range
    ) -> Iterator[tuple[slice, NDArray[np.float32], NDArray[np.float32]]]:
        """Updates on the chosen batches. Yields which have just run, their losses and norms."""
        team = self._team_for(batches, feeds)
        losses = team.jobs[0].drains[self.step.loss].reshape(len(batches), -1)
        norms = team.jobs[0].drains.get(SQUARED_NORM, losses).reshape(losses.shape)
        first = chosen.start
        while first < chosen.stop:
            latest, began = slice(first, min(first + self._stride, chosen.stop)), perf_counter()
            team.run(first, latest.stop)
            pace = (latest.stop - first) / max(perf_counter() - began, 1e-6)
            self._stride = max(1, min(16 * self._stride, int(pace * _SECONDS_PER_CALL)))
            yield latest, losses[latest], norms[latest]
            first = latest.stop

    def _team_for(self, batches: Batches, feeds: Mapping[str, NDArray[Any]]) -> Team:
        """The threads' jobs. Those of the last call serve again for the same batches."""
        executable, lanes = self.step.executable, self.step.lanes
        with np.errstate(over="ignore"):
            if self._team is None or self._team[0] is not batches:
                sizes = {BATCH_SIZE: abreast([batches.counts // lanes], lanes).astype(np.float32)}
                parts = zip(self.workspaces, _split(batches, len(self.workspaces)), strict=True)
                jobs = [Job(executable, *part, {**feeds, **sizes}, self._turns) for part in parts]
                self._team = batches, sizes, Team(jobs)
            else:
                for job in self._team[2].jobs:
                    job.feed({**feeds, **self._team[1]})
        return self._team[2]


def _split(batches: Batches, parts: int) -> list[Batches]:
    """Deals out each batch from its longest sequence down, so that the parts take equal time.

    Equal lengths keep their order, so a stream's lane stays with the thread that has its state.
    """
    if parts == 1:
        return [batches]
    batch_of = np.repeat(np.arange(len(batches)), batches.counts)
    order = batches.order[np.lexsort((-batches.lengths[batches.order], batch_of))]
    turn = (np.arange(len(order)) - batches.bounds[batch_of]) % (2 * parts)
    part_of = np.minimum(turn, 2 * parts - 1 - turn)  # 0 1 1 0 0 1 1 0 …
    return [
        replace(batches, order=order[mine], bounds=np.append(0, np.cumsum(mine))[batches.bounds])
        for mine in (part_of == part for part in range(parts))
    ]
