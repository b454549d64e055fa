"""The one loop over epochs: validation, early stopping, the best weights, and checkpoints."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common.archive import Arrays, Header
from elman._common.arrays import Integers, Reals
from elman._common.progress import Reporter
from elman._training import divergence
from elman._training.checkpoint import Checkpoint
from elman._training.dataset import MemberData
from elman._training.engine import Attempt, Engine
from elman._training.lanes import Group
from elman._training.members import VALID_LOSS
from elman._training.state import State

# It is called after each epoch, and says whether to stop: all members, or each.
Watcher: TypeAlias = Callable[[], bool | NDArray[np.bool_]]

# Short epochs run together, until they have so many updates or so many multiply-adds.
_MOST_UPDATES_UNCHECKED = 512
_FEWEST_UPDATES_UNCHECKED = 16
_WORK_UNCHECKED = 10**10
_PROBES = 64
_PROBE_STEPS = 2_000  # in all, of a stream


class Fit:
    """Some epochs, from a state as it is. Each member ends with its best finite weights."""

    def __init__(
        self, engine: Engine, state: State, held_out: MemberData | None, reporter: Reporter
    ) -> None:
        self._engine = engine
        self._state = state
        self._held_out = held_out
        self._reporter = reporter
        self._metric = engine.objective.metric
        self._earlier = state.epochs.copy()  # of other fits
        self.has_begun = False
        everyone = np.arange(len(state))
        state.go_on()
        state.reset_streams()
        state.mark_best(everyone)
        # An epoch's own loss says nothing of its last update, so a few sequences are scored afresh.
        self._probe = _probe(engine)
        self._first_losses = np.zeros(len(state))
        for group in engine.groups(everyone, state):
            weights = state.weights_in(state.best[group.members], group.members)
            self._first_losses[group.members] = self._metric.measure(weights, self._probe, group)

    def resume(self, header: Header, arrays: Arrays) -> None:
        """Takes up the state that a checkpoint of this very fit has."""
        self._state.restore(header, arrays)
        self.has_begun = True
        done = self._done(np.arange(len(self._state))).max()
        self._reporter.note(f"Taking up the checkpoint, after epoch {done}.")

    def run(self, watch: Watcher | None, checkpoint: Checkpoint | None, needs_all: bool) -> None:
        """Trains until every member has stopped or, with `needs_all`, until one has diverged."""
        engine = self._engine
        state = self._state
        most = 1 if watch else self._epochs_at_once()
        try:
            self._stop_finished()
            while len(running := np.flatnonzero(~state.is_stopped)):
                left = engine.epochs[running] - self._done(running)
                self._advance_all(running, min(most, int(left.min())))
                if state.failures and (needs_all or state.is_stopped[running].all()):
                    break
                self._report()
                # This comes before the checkpoint, so that a resumed run's watcher misses no epoch.
                if watch:
                    state.stop(np.flatnonzero(watch() & ~state.is_stopped))
                self._stop_finished()
                if checkpoint:
                    checkpoint.offer(state, engine.threads)
        finally:
            state.stop(np.flatnonzero(~state.is_stopped))
            state.reset_streams()

    def _done(self, members: Integers) -> Integers:
        return np.asarray(self._state.epochs[members] - self._earlier[members])

    def _epochs_at_once(self) -> int:
        """How many epochs may run with nothing looked at between them."""
        if self._held_out:
            return 1
        sampler = self._engine.sampler
        work = sampler.batch_size * sampler.mean_steps * max(1, self._state.layout.weight_count)
        affordable = max(_FEWEST_UPDATES_UNCHECKED, int(_WORK_UNCHECKED / work))
        return max(1, min(_MOST_UPDATES_UNCHECKED, affordable) // int(sampler.updates.max()))

    def _advance_all(self, running: Integers, epochs: int) -> None:
        self._state.make_room(epochs)
        groups = self._engine.groups(running, self._state)
        done = int(self._done(running)[0])
        shares = dict.fromkeys(groups, 0.0)  # of each group's updates that have run

        def show(group: Group, attempt: Attempt) -> None:
            shares[group] = attempt.done / attempt.total
            losses = attempt.mean_losses()[0]
            position = done + epochs * sum(shares.values()) / len(groups)
            latest = losses[~np.isnan(losses)][-1:].sum()
            self._reporter.advance(position, int(self._engine.epochs.max()), latest)

        self._engine.for_each(lambda group: self._advance(group, epochs, show), groups)

    def _advance(self, group: Group, epochs: int, show: Callable[[Group, Attempt], None]) -> None:
        engine = self._engine
        state = self._state
        if engine.is_interrupted.is_set():
            return
        generators = [state.randoms[member].bit_generator for member in group.members]
        before = [generator.state for generator in generators]
        with engine.attempt(state, group, int(self._done(group.members)[0]), epochs) as attempt:
            try:
                for _ in attempt:
                    self.has_begun = True
                    if engine.is_interrupted.is_set():
                        raise KeyboardInterrupt
                    if self._reporter.is_shown:
                        show(group, attempt)
                valid_losses = self._examine(attempt, group)
            except KeyboardInterrupt:
                self._keep_unfinished(attempt, group)
                raise
            # One epoch at a time shows when it went wrong, and keeps what came before.
            tries_again = epochs > 1 and bool(attempt.failures)
            if not tries_again:
                self._record(attempt, group, valid_losses)
        for row in range(len(group)) if tries_again else attempt.failures:
            generators[row].state = before[row]
        for _ in range(epochs if tries_again else 0):
            if len(running := group.members[~state.is_stopped[group.members]]):
                self._advance(Group(running, group.lanes), 1, lambda *_: None)

    def _examine(self, attempt: Attempt, group: Group) -> Reals:
        """The validation losses, or NaN. Whatever has gone wrong goes among the failures."""
        valid_losses = np.full(len(group), np.nan)
        attempt.check_values()
        if len(attempt.failures) == len(group):
            return valid_losses
        metric = self._metric
        weights = self._state.weights_in(attempt.values, group.members)
        first = self._first_losses[group.members]
        if self._held_out:
            valid_losses = metric.measure(weights, self._held_out, group)
        # A sound validation loss saves the probe.
        if (is_suspect := divergence.has_risen(metric, valid_losses, first)).any():
            probed = metric.measure(weights, self._probe, group)
            has_risen = divergence.has_risen(metric, probed, first)
            for row in np.flatnonzero(is_suspect).tolist():
                if has_risen[row]:
                    attempt.failures.setdefault(
                        row, divergence.rise(metric, first[row], probed[row])
                    )
                elif self._held_out and not np.isfinite(valid_losses[row]):
                    attempt.failures.setdefault(row, divergence.VALIDATION_OVERFLOWED)
        return valid_losses

    def _record(self, attempt: Attempt, group: Group, valid_losses: Reals) -> None:
        state = self._state
        for row, cause in attempt.failures.items():
            member = int(group.members[row])
            state.failures[member] = f"diverged in epoch {state.epochs[member] + 1}: {cause}"
            state.stop(group.members[[row]])
        rows = attempt.keep()
        members = group.members[rows]
        is_better = ~self._has_best_loss(members) | (
            valid_losses[rows] < state.best_losses(members)
        )
        columns = np.broadcast_arrays(
            attempt.mean_losses(), valid_losses[:, None], attempt.last_rates()
        )
        epochs = columns[0].shape[1]
        places = state.epochs[members, None] + np.arange(epochs)
        state.history[members[:, None], places] = np.stack(columns, axis=-1)[rows]
        state.epochs[members] += epochs
        state.mark_best(members[is_better])

    def _has_best_loss(self, members: Integers) -> NDArray[np.bool_]:
        """Whether this fit has measured a validation loss for each member."""
        return (self._done(members) > 0) & (self._held_out is not None)

    def _keep_unfinished(self, attempt: Attempt, group: Group) -> None:
        """Where no validation loss has said otherwise, the latest weights count as the best."""
        if attempt.done:
            attempt.check_values()
            rows = np.setdiff1d(
                np.flatnonzero(~self._has_best_loss(group.members)), [*attempt.failures]
            )
            self._state.best[group.members[rows]] = attempt.values[
                rows, : self._state.best.shape[1]
            ]

    def _stop_finished(self) -> None:
        state = self._state
        running = np.flatnonzero(~state.is_stopped)
        done = self._done(running)
        is_at_end = done >= self._engine.epochs[running]
        is_stale = (state.epochs - state.best_epoch)[running] >= self._engine.settings["patience"]
        state.stop(running[is_at_end | is_stale])
        if state.is_stopped.all() and not is_at_end.all():
            best = (state.best_epoch - self._earlier).max()
            self._reporter.note(
                f"Stopped at epoch {done.max()}: no better validation loss since epoch {best}."
            )

    def _report(self) -> None:
        """Shows the median losses of the members that have finished the latest epoch."""
        state = self._state
        running = np.flatnonzero(~state.is_stopped)
        losses = state.history[running, state.epochs[running] - 1]
        done = int(self._done(running)[0])
        self._reporter.epoch(
            done,
            int(self._engine.epochs.max()),
            losses[:, 0],
            losses[:, VALID_LOSS],
            self._metric.unit,
        )


def _probe(engine: Engine) -> MemberData:
    """A few of each member's training sequences, which show whether training has diverged."""
    data = engine.sampler.data
    places = np.arange(data.numbers.shape[1])
    probe = data.where(places % (data.sizes[:, None] // _PROBES + 1) == 0)
    if not engine.settings["update_every"]:
        return probe
    steps = _PROBE_STEPS // min(engine.settings["batch_size"], _PROBES)
    pool = data.pool
    pool = replace(pool, lengths=np.minimum(pool.lengths, steps), steps=min(pool.steps, steps))
    return replace(probe, pool=pool)
