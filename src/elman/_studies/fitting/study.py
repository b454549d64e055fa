"""Fitting some subjects, wherever that runs. Subjects, folds and restarts make one population."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import NamedTuple

import numpy as np

from elman._common.arrays import Integers, Reals
from elman._common.cache import Cache
from elman._compiler.network.network import Network
from elman._studies.fitting.curvature import Curvature, Verdict
from elman._studies.fitting.early_stopping import trained
from elman._studies.fitting.likelihood import Likelihood, Members
from elman._studies.fitting.roles import Parameters, Roles
from elman._studies.fitting.starts import starting_points
from elman._studies.fitting.trials import Trials
from elman._training.quasi_newton import Function, Search, minimise

ADAMW, BFGS = "adamw", "bfgs"
# Trials times members, for a task of a few seconds.
_WORK_OF_A_TASK = {BFGS: 2_000_000, ADAMW: 250_000}
# In nats. Every start is followed roughly, and only the best of them to the end.
_ROUGH, _FINE = 1e-2, 1e-9
_NO_FIT = {
    BFGS: "Its likelihood is zero, or is no number, from every start.",
    ADAMW: "It has too few trials to hold some out, or its training overflows.",
}


class Settings(NamedTuple):
    optimizer: str
    restarts: int
    folds: int | None
    seed: int


class Result(NamedTuple):
    """Of one subject. `message` says why it has no fit."""

    point: Reals
    log_likelihood: float = np.nan
    held_out: float = np.nan
    verdict: Verdict | None = None  # there is none for a fit that stopped early
    message: str = ""


@dataclass(frozen=True)
class Study:
    network: Network
    trials: Trials
    settings: Settings
    _cache: Cache = field(default_factory=Cache)  # which is empty in a worker's copy

    @property
    def is_interrupted(self) -> Event:
        return self._cache.get("event", Event)

    @property
    def roles(self) -> Roles:
        return self._cache.get("roles", lambda: Roles(self.network))

    @property
    def parameters(self) -> Parameters:
        return Parameters(self.roles.program, self.trials.form.sizes)

    def tasks(self, workers: int) -> list[list[int]]:
        """The subjects, in equal parts that keep so many workers busy."""
        work = (
            np.cumsum(self.trials.given_rows) * self.settings.restarts * (self.settings.folds or 1)
        )
        count = workers * -(-int(work[-1]) // (workers * _WORK_OF_A_TASK[self.settings.optimizer]))
        parts = (work - 1) * count // work[-1]
        return [np.flatnonzero(parts == part).tolist() for part in np.unique(parts)]

    def __call__(self, subjects: Sequence[int]) -> list[Result]:
        counted = self.trials.counted
        usable = [subject for subject in subjects if counted[subject]]
        found = (
            dict(zip(usable, self._results(self.trials.of(usable)), strict=True)) if usable else {}
        )
        return [
            found.get(subject) or self.failure("It has no trial that counts.")
            for subject in subjects
        ]

    def failure(self, message: str) -> Result:
        return Result(np.full(len(self.parameters), np.nan), message=message)

    def _results(self, trials: Trials) -> Iterator[Result]:
        likelihood = Likelihood(self.roles, trials, self.is_interrupted)
        count = len(trials.subjects)
        training, tests = self._members(trials)
        whole = training.take(np.arange(count))
        verdicts: Sequence[Verdict | None] = [None] * count
        if self.settings.optimizer == ADAMW:
            points = trained(
                self.roles, trials, training, self.settings.restarts, self.settings.seed
            )
        else:
            search = self._searched(likelihood, training)
            points = np.where(np.isfinite(search.losses)[:, None], search.points, np.nan)
            ends = Search(search.points[:count], search.losses[:count], search.gradients[:count])
            curvature = Curvature(_function(likelihood, whole), ends, likelihood.parameters.box)
            verdicts = [Verdict(*each) for each in zip(*curvature.verdict(), strict=True)]
        log_likelihoods = likelihood(whole, points[:count])
        by_fold = np.where(np.isnan(points[count:, 0]), np.nan, likelihood(tests, points[count:]))
        for subject in range(count):
            if np.isnan(points[subject]).any() or not np.isfinite(log_likelihoods[subject]):
                yield self.failure(_NO_FIT[self.settings.optimizer])
                continue
            own = by_fold[tests.subjects == subject]
            held_out = own.sum() if len(own) else np.nan
            yield Result(points[subject], log_likelihoods[subject], held_out, verdicts[subject])

    def _members(self, trials: Trials) -> tuple[Members, Members]:
        """Each subject with all its sequences, and then without each fold. And those folds.

        A subject's sequences are dealt to the folds in turn.
        """
        sequences = np.split(np.arange(len(trials.owners)), np.cumsum(trials.sequence_counts)[:-1])
        count = self.settings.folds
        folds = [
            (subject, np.arange(len(own)) % count == fold)
            for subject, own in enumerate(sequences)
            if count and len(own) > 1
            for fold in range(min(count, len(own)))
        ]
        owners = [subject for subject, _ in folds]
        rest = [sequences[subject][~is_in] for subject, is_in in folds]
        training = Members.of([*range(len(sequences)), *owners], [*sequences, *rest])
        return training, Members.of(owners, [sequences[subject][is_in] for subject, is_in in folds])

    def _searched(self, likelihood: Likelihood, members: Members) -> Search:
        parameters = likelihood.parameters
        box = parameters.box
        starts = starting_points(
            self.network, parameters, self.settings.restarts, self.settings.seed
        )
        everyone = np.arange(len(members))
        population = members.take(everyone.repeat(self.settings.restarts))
        rough = minimise(
            _function(likelihood, population), np.tile(starts, (len(members), 1)), box, _ROUGH
        )
        best = (
            rough.losses.reshape(len(members), -1).argmin(axis=1)
            + self.settings.restarts * everyone
        )
        search = Search(rough.points[best], rough.losses[best], rough.gradients[best])
        function = _function(likelihood, members)
        hessians = Curvature(function, search, box).positive_definite()
        return minimise(function, search.points, box, _FINE, hessians)


def _function(likelihood: Likelihood, members: Members) -> Function:
    def loss(numbers: Integers, points: Reals) -> tuple[Reals, Reals]:
        return likelihood.loss(members.take(numbers), points)

    return loss
