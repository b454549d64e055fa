"""Networks of one design that train together: in groups that fill the vector lanes, or in turns."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Weights
from elman._common.processes import cores
from elman._compiler.backends.native import vector_lanes
from elman._compiler.graph.members import can_have_members
from elman._compiler.language.ir import NOISE_INPUTS, Program, Sizes
from elman._training.dataset import Dataset
from elman._training.fit import Fit, Trainee
from elman._training.lanes import padded
from elman._training.learner import Learner
from elman._training.objective import Objective, parameter_count, seeds
from elman._training.options import Settings
from elman._training.samplers import feeds_abreast

_Result = TypeVar("_Result")

# Past this many parameters, a group's weights leave the fastest cache, and the register tile wins.
_MOST_PARAMETERS_IN_LANES = 2_000
_PARAMETERS_A_LANE_PAYS_FOR = 150
# Up to this size a step is so short that latency and calls dominate. A wide group hides both.
_MOST_PARAMETERS_IN_WIDE_GROUPS, _MOST_VECTORS_IN_A_GROUP = 50, 8


def lanes_for(program: Program, sizes: Sizes, members: int, threads: int | None) -> int:
    """How many of so many networks should run side by side. With 1, they take turns."""
    parameters, vectors = parameter_count(program, sizes), -(-members // vector_lanes())
    if not (_is_small(parameters, members / vectors) and can_have_members(program)):
        return 1
    if parameters > _MOST_PARAMETERS_IN_WIDE_GROUPS:
        return vector_lanes()
    groups = max(threads or cores(), -(-vectors // _MOST_VECTORS_IN_A_GROUP))
    return vector_lanes() * -(-vectors // groups)


def _is_small(parameters: int, lanes_used: float) -> bool:
    paid_for = _PARAMETERS_A_LANE_PAYS_FOR * (lanes_used - 2)
    return parameters <= min(_MOST_PARAMETERS_IN_LANES, paid_for)


@dataclass(frozen=True)
class Datasets:
    """A dataset for each member, all of one size, held as one.

    Its sequences come member by member, and its shared arrays have a first axis of members.
    """

    whole: Dataset
    count: int

    def of(self, member: int) -> Dataset:
        return self.abreast([member], 1)

    def abreast(self, members: Sequence[int], lanes: int) -> Dataset:
        """Like `Dataset.abreast`, for some of the members."""
        size, chosen = len(self.whole) // self.count, np.array(padded(members, lanes))
        part = self.whole.take(np.add.outer(np.arange(size), size * chosen).ravel())
        shared = {
            name: values[chosen[0], ...] if lanes == 1 else np.moveaxis(values[chosen], 0, -1)
            for name, values in part.shared.items()
        }
        return replace(part, shared=shared)


class Population:
    """The members' weights and optimisers. A lone network is a population of one.

    In `settings`, the rate and the decay may each be a list, with a value for each member.
    """

    def __init__(self, members: Sequence[Weights], lanes: int, threads: int | None) -> None:
        numbers = range(len(members))
        self._groups = [numbers[first : first + lanes] for first in numbers[::lanes]]
        self._learners = [Learner([members[n] for n in own], lanes) for own in self._groups]
        self._lanes = lanes
        # Threads share the batches of a lone network. Otherwise they take whole groups.
        is_lone = len(members) == 1
        self._threads_within = threads if is_lone else 1
        self.threads = 1 if is_lone else min(threads or cores(), len(self._groups))

    @property
    def updates(self) -> int:
        return max(int(learner.updates.max()) for learner in self._learners)

    def stacked(self) -> dict[str, NDArray[np.float32]]:
        """A copy of each parameter, with a first axis of members."""
        parts = [learner.stacked() for learner in self._learners]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def weights(self) -> list[Weights]:
        return [weights for learner in self._learners for weights in learner.weights()]

    def step(
        self,
        objective: Objective,
        settings: Settings,
        batches: Datasets,
        randoms: Sequence[np.random.Generator],
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Like `Learner.step`."""
        noise, size = objective.program.tensors.keys() & NOISE_INPUTS, len(batches.whole)

        def update(number: int) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
            group, drawn = self._groups[number], {}
            if noise:
                own = [seeds(randoms[n], noise, size // batches.count, 1) for n in group]
                drawn = feeds_abreast(padded(own, self._lanes))
            batch, learner = batches.abreast(group, self._lanes), self._learners[number]
            own_settings = self._settings_of(group, settings)
            return learner.step(objective, own_settings, batch, drawn, self._threads_within)

        losses, are_sound = zip(*self._each_group(update), strict=True)
        return np.concatenate(losses), np.concatenate(are_sound)

    def fits(
        self, objective: Objective, settings: Settings, trainees: Sequence[Trainee]
    ) -> list[Fit]:
        return [
            Fit(
                objective,
                self._settings_of(group, settings),
                trainees[group.start : group.stop],
                learner,
                self._threads_within,
            )
            for group, learner in zip(self._groups, self._learners, strict=True)
        ]

    def adopt(self, trainees: Sequence[Trainee]) -> None:
        """Takes each trainee's best weights. One that has diverged starts its optimiser afresh."""
        for group, learner in zip(self._groups, self._learners, strict=True):
            learner.set_weights([trainees[n].member.weights for n in group])
            for lane, trainee in enumerate(padded([trainees[n] for n in group], self._lanes)):
                if trainee.failure:
                    learner.forget_moments(lane)

    def _settings_of(self, group: range, settings: Settings) -> Settings:
        """The settings with a rate and a decay for each lane."""
        own: dict[str, Any] = dict(settings)
        for name in ("learning_rate", "weight_decay"):
            if isinstance(values := own[name], list):
                chosen = padded([values[n] for n in group], self._lanes)
                own[name] = chosen[0] if self._lanes == 1 else tuple(chosen)
            elif self._lanes > 1 and values:
                own[name] = (values,) * self._lanes
        return cast(Settings, own)

    def _each_group(self, work: Callable[[int], _Result]) -> list[_Result]:
        if self.threads == 1:
            return list(map(work, range(len(self._groups))))
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(work, range(len(self._groups))))
