"""The likelihood of many members' sequences, each under its member's parameters, in one call.

Every pair of a member and one of its sequences takes a vector lane. Pairs are sorted by length, so
no lane idles, and no result depends on its neighbours.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers, Reals, spans
from elman._compiler.backends.native import vector_lanes
from elman._compiler.graph.compose import supply
from elman._compiler.graph.differentiate import differentiate
from elman._compiler.graph.members import can_have_members, with_ends_as_sums
from elman._studies.fitting.roles import COUNTED, LOSS, SHARE, Parameters, Roles, stored_roles
from elman._studies.fitting.trials import Trials
from elman._training.forward import Forward

_VECTORS = 2  # side by side, which hides the wait from one step to the next
_MOST_STEPS_IN_LANES = 25_000  # of one sequence. Each lane has memory for all of them


@dataclass(frozen=True)
class Members:
    """Each member is a subject, with some of its sequences. Those of all lie end to end."""

    subjects: Integers
    sequences: Integers
    counts: Integers  # how many each member has

    @staticmethod
    def of(subjects: Sequence[int], sequences: Sequence[Integers]) -> "Members":
        counts = np.array(list(map(len, sequences)), np.int64)
        listed = np.concatenate([np.zeros(0, np.int64), *sequences])
        return Members(np.array(subjects, np.int64), listed, counts)

    def __len__(self) -> int:
        return len(self.subjects)

    @cached_property
    def starts(self) -> Integers:
        return np.cumsum(self.counts) - self.counts

    def take(self, numbers: Integers) -> "Members":
        places = spans(self.starts[numbers], self.counts[numbers])
        return Members(self.subjects[numbers], self.sequences[places], self.counts[numbers])

    def each(self) -> list[Integers]:
        """Each member's sequences."""
        return np.split(self.sequences, self.starts[1:])


class Likelihood:
    """It raises KeyboardInterrupt once `is_interrupted` is set, which ends a thread's search."""

    def __init__(self, roles: Roles, trials: Trials, is_interrupted: Event) -> None:
        sizes = trials.form.sizes
        self.parameters = Parameters(roles.program, sizes)
        self._trials = trials
        self._is_interrupted = is_interrupted
        lengths = trials.dataset.lengths
        self._dataset = replace(trials.dataset, steps=int(lengths.max()))
        ranks = np.argsort(np.argsort(-lengths, kind="stable"))
        self._ranks = ranks.astype(np.min_scalar_type(len(ranks)))  # which sorts in linear time
        is_short = lengths.max() <= _MOST_STEPS_IN_LANES
        text = roles.network.with_parts
        self._forward, self._gradients, self._lanes = _compiled(
            text, tuple(sizes.items()), trials.gaps, bool(is_short)
        )

    def loss(
        self, members: Members, points: Reals, with_priors: bool = True
    ) -> tuple[Reals, Reals]:
        """Minus each member's log-likelihood and log-prior, and the gradient of that."""
        if self._is_interrupted.is_set():
            raise KeyboardInterrupt
        lanes = self._lanes
        order = np.argsort(self._ranks[members.sequences], kind="stable")
        filled = np.append(order, order[-1:].repeat(-len(order) % lanes))
        owners = np.arange(len(members)).repeat(members.counts)[filled]
        dataset = self._dataset.take(members.sequences[filled])
        shares = with_priors / members.counts[owners]
        dataset = replace(dataset, per_sequence={**dataset.per_sequence, SHARE: shares})

        def by_batch(values: NDArray[Any]) -> NDArray[Any]:
            grouped = values.reshape(-1, lanes, *values.shape[1:])
            return np.moveaxis(grouped, 1, -1) if lanes > 1 else values

        fixed = {n: v[members.subjects[owners]] for n, v in self._trials.by_subject.items()}
        varying = {**self.parameters.split(points.take(owners, axis=0)), **fixed}
        arrays = {name: by_batch(values) for name, values in varying.items()}
        found = self._forward.run(arrays, dataset, dataset.batches(lanes))
        outputs = (LOSS, *(self._gradients[name] for name in self.parameters.shapes))
        columns = (found[name].reshape(len(filled) // lanes, -1, lanes) for name in outputs)
        by_pair = np.hstack(list(columns)).mT.reshape(len(filled), -1)
        # Each member's sequences are added up in their own order.
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        with np.errstate(invalid="ignore", over="ignore"):
            sums = np.add.reduceat(by_pair.take(places, axis=0), members.starts)
        return sums[:, 0], sums[:, 1:]

    def __call__(self, members: Members, points: Reals) -> Reals:
        """Each member's log-likelihood, without priors."""
        return -self.loss(members, points, with_priors=False)[0] if len(members) else np.zeros(0)


@lru_cache(maxsize=16)
def _compiled(
    text: str, listed_sizes: tuple[tuple[str, int], ...], gaps: tuple[str, ...], is_short: bool
) -> tuple[Forward, dict[str, str], int]:
    """The code, the tensor that is each parameter's gradient, and the number of lanes."""
    roles = stored_roles(text)
    sizes = roles.network.axis_sizes(dict(listed_sizes))
    program = supply(roles.with_loss(gaps), COUNTED, 1)
    lanes = _VECTORS * vector_lanes() if is_short and can_have_members(program) else 1
    if lanes > 1:
        program = with_ends_as_sums(program)
    backward = differentiate(program, sizes, LOSS, program.named("param"), None)
    outputs = (LOSS, *backward.gradients.values())
    varying = list(filter(program.is_static, program.named("param", "input")))
    forward = Forward(backward.program, sizes, outputs, lanes, np.float64, varying)
    return forward, dict(backward.gradients), lanes
