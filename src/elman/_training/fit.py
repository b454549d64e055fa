"""Epoch after epoch: held-out loss, early stopping, and keeping the best weights."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from elman._common.arrays import Weights
from elman._training import divergence, optimisers
from elman._training.checkpoint import Paused
from elman._training.dataset import Dataset
from elman._training.divergence import DivergenceError
from elman._training.learner import Learner
from elman._training.members import Member
from elman._training.objective import Objective, parameter_count
from elman._training.options import Settings
from elman._training.samplers import Sampler
from elman._training.stepper import Stepper, Updates
from elman._training.workers import thread_count

# Short epochs run together, until they have so many updates or so many multiply-adds.
_MOST_UPDATES_UNCHECKED, _FEWEST_UPDATES_UNCHECKED, _WORK_UNCHECKED = 512, 16, 10**10


@dataclass
class Trainee:
    """One network in training. Whenever it stops, `member` has the best finite weights."""

    member: Member
    sampler: Sampler
    held_out: Dataset
    random: np.random.Generator
    first_loss: float = 0.0
    failure: DivergenceError | None = None

    @property
    def divergence(self) -> str:
        return f"diverged in epoch {len(self.member.history) + 1}: {self.failure}"

    def record(self, weights: Weights, epochs: list[dict[str, Any]]) -> None:
        """Adds to the history. `weights` are those after the last of these epochs."""
        member, valid, best = self.member, epochs[-1]["valid_loss"], self.member.best_loss
        history = [*member.history, *epochs]
        if valid is None or best is None or valid < best:
            member = replace(member, weights=weights, best_epoch=len(history))
        self.member = replace(member, history=history)


class Fit:
    """The training of one network or, side by side, of one in each of the learner's lanes."""

    def __init__(
        self,
        objective: Objective,
        settings: Settings,
        trainees: Sequence[Trainee],
        learner: Learner,
        threads: int | None,
    ) -> None:
        self.objective, self.settings, self._learner = objective, settings, learner
        self.trainees, self._sampler = trainees, trainees[0].sampler
        self.epochs_done, self.has_begun = 0, False
        sampler, samplers = self._sampler, [trainee.sampler for trainee in trainees]
        self.threads = thread_count(objective, sampler.batch_size, sampler.mean_steps, threads)
        self._stepper = Stepper(objective, settings, samplers, learner, self.threads)
        # An epoch's own loss says nothing of its last update, so a few examples are scored afresh.
        for trainee, loss in zip(trainees, self._probed(learner.weights()), strict=True):
            trainee.first_loss = loss

    @property
    def epochs_at_once(self) -> int:
        """How many epochs may run with nothing looked at between them."""
        sampler, program = self._sampler, self.objective.program
        if self.trainees[0].held_out:
            return 1
        rows = sampler.batch_size * sampler.mean_steps
        affordable = int(_WORK_UNCHECKED / rows / parameter_count(program, self.objective.sizes))
        updates = min(_MOST_UPDATES_UNCHECKED, max(_FEWEST_UPDATES_UNCHECKED, affordable))
        return max(1, updates // sampler.updates)

    @property
    def has_active(self) -> bool:
        return any(map(self._is_active, self.trainees))

    def _is_active(self, trainee: Trainee) -> bool:
        member, patience = trainee.member, self.settings["patience"]
        return not trainee.failure and len(member.history) - member.best_epoch < patience

    def latest(self) -> list[Member]:
        """Each network as the last epoch left it or, if it had stopped before, at its best."""
        return [
            replace(trainee.member, weights=weights, best_epoch=self.epochs_done)
            if len(trainee.member.history) == self.epochs_done
            else trainee.member
            for trainee, weights in zip(self.trainees, self._learner.weights(), strict=True)
        ]

    def keep_unmeasured(self) -> None:
        """Where no held-out loss has said otherwise, takes the latest weights for the best."""
        for trainee, latest in zip(self.trainees, self._learner.weights(), strict=True):
            is_unmeasured = not trainee.failure and trainee.member.best_loss is None
            if is_unmeasured and divergence.are_finite(latest):
                trainee.member = replace(trainee.member, weights=latest)

    def pause(self) -> Paused:
        (trainee,) = self.trainees
        random = dict(trainee.random.bit_generator.state)
        return Paused(trainee.member, self._stepper.state(), random, self.threads)

    def resume(self, paused: Paused) -> None:
        (trainee,) = self.trainees
        trainee.member, trainee.random.bit_generator.state = paused.member, paused.random
        self.epochs_done, self.has_begun = len(paused.member.history), True
        self._stepper.restore(paused.state)
        self._learner.count_updates(self.epochs_done * self._sampler.updates)

    def advance(self, epochs: int) -> Iterator[tuple[float, Updates]]:
        """Runs so many epochs. Yields how many have run in all, about every 50 ms."""
        active = {n: each for n, each in enumerate(self.trainees) if self._is_active(each)}
        if not active:
            return
        randoms = [trainee.random for trainee in self.trainees]
        rewind = self._rewinder(randoms) if epochs > 1 else None
        failures: dict[int, DivergenceError] = {}
        for updates in self._stepper.run(self.epochs_done, epochs, randoms):
            self.has_begun = True
            failures |= self._overflows(updates, active.keys() - failures.keys())
            if len(failures) == len(active) or (failures and rewind):
                break
            yield self.epochs_done + updates.done / self._sampler.updates, updates
        weights = self._learner.weights()
        valid: Sequence[float | None] = ()
        if len(failures) < len(active):
            valid, late = self._examined(weights, active.keys() - failures.keys())
            failures |= late
        if (
            failures and rewind
        ):  # one epoch at a time shows when it went wrong, and what came before
            rewind()
            for _ in range(epochs):
                yield from self.advance(1)
            return
        for lane, trainee in active.items():
            trainee.failure = failures.get(lane)
        self._record(updates, weights, valid, {n for n in active if n not in failures})
        self.epochs_done += epochs

    def _rewinder(self, randoms: Sequence[np.random.Generator]) -> Callable[[], None]:
        state, updates = self._stepper.state(), self._learner.updates.copy()
        seeds = [random.bit_generator.state for random in randoms]

        def rewind() -> None:
            self._stepper.restore(state)
            self._learner.updates = updates
            for random, seed in zip(randoms, seeds, strict=True):
                random.bit_generator.state = seed

        return rewind

    def _overflows(self, updates: Updates, lanes: set[int]) -> dict[int, DivergenceError]:
        is_wrong = ~(np.isfinite(updates.losses) & np.isfinite(updates.squared_norms))
        errors = {}
        for lane in lanes.intersection(np.flatnonzero(is_wrong.any(axis=0)).tolist()):
            trainee, at = self.trainees[lane], int(is_wrong[:, lane].argmax())
            batch = updates.block.sequences_of(updates.latest.start + at, lane, self._learner.lanes)
            batch = replace(batch, shared=trainee.sampler.probe.shared)
            number, loss = updates.done - len(is_wrong) + at + 1, updates.losses[at, lane]
            weights = trainee.member.weights
            errors[lane] = divergence.overflow(self.objective, weights, batch, loss, number)
        return errors

    def _examined(
        self, weights: Sequence[Weights], lanes: set[int]
    ) -> tuple[Sequence[float | None], dict[int, DivergenceError]]:
        """The held-out losses, and what is wrong with any of these lanes."""
        metric, trainees = self.objective.metric, self.trainees
        valid: Sequence[float] = ()
        if trainees[0].held_out:
            held_out = [trainee.held_out for trainee in trainees]
            valid = metric.measure(weights, held_out, self._sampler.batch_size)
        # A sound loss on held-out data saves the probe.
        first = [trainee.first_loss for trainee in trainees]
        is_sound = valid and not any(
            divergence.has_risen(metric, valid[n], first[n]) for n in lanes
        )
        losses = valid if is_sound else self._probed(weights)
        known: Sequence[float | None] = valid if valid else [None] * len(first)
        found = {
            n: divergence.after_epoch(metric, weights[n], first[n], losses[n], known[n])
            for n in lanes
        }
        return known, {lane: error for lane, error in found.items() if error}

    def _probed(self, weights: Sequence[Weights]) -> Sequence[float]:
        probes = [trainee.sampler.probe for trainee in self.trainees]
        return self.objective.metric.measure(weights, probes, self._sampler.batch_size)

    def _record(
        self,
        updates: Updates,
        weights: Sequence[Weights],
        valid: Sequence[float | None],
        lanes: set[int],
    ) -> None:
        losses, per_epoch = updates.mean_losses(), self._sampler.updates
        numbers = self.epochs_done + 1 + np.arange(losses.shape[1])
        total = self.settings["epochs"] * per_epoch
        rates = optimisers.rates(self.settings, numbers * per_epoch - 1, total)
        columns = (losses / self.objective.metric.divisor).tolist()
        by_lane = rates.reshape(len(numbers), -1).T.tolist()
        for lane in lanes:
            records = [
                {"epoch": n, "train_loss": loss, "valid_loss": valid[lane], "learning_rate": rate}
                for n, loss, rate in zip(
                    numbers.tolist(), columns[lane], by_lane[lane], strict=True
                )
            ]
            self.trainees[lane].record(weights[lane], records)
