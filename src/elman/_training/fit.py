"""The one loop over epochs: validation, early stopping, the best weights, and checkpoints."""

from collections.abc import Callable, Collection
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
from elman._training.tracing import in_small_batches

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
        self._periods = self._epochs_between_checks()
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
        try:
            self._stop_finished()
            while len(running := np.flatnonzero(~state.is_stopped)):
                self._advance_all(running, is_watched=watch is not None)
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

    def _epochs_between_checks(self) -> Integers:
        """For each member, from its own data alone. A loss may rise in between, and fall again."""
        sampler = self._engine.sampler
        if self._held_out:
            return np.ones_like(sampler.updates)
        work = sampler.data.steps * max(1, self._state.layout.weight_count)
        affordable = np.maximum(
            _FEWEST_UPDATES_UNCHECKED // sampler.updates, _WORK_UNCHECKED // work
        )
        return np.asarray(
            np.minimum(_MOST_UPDATES_UNCHECKED // sampler.updates, affordable).clip(1)
        )

    def _advance_all(self, running: Integers, is_watched: bool) -> None:
        """Takes each member to its next check or, if it is watched, through one epoch."""
        engine = self._engine
        done = self._state.epochs - self._earlier
        until_check = np.minimum(self._periods - done % self._periods, engine.epochs - done)
        counts = np.ones_like(done) if is_watched else until_check
        self._state.make_room(int(counts[running].max()))
        alike = (running[until_check[running] == n] for n in np.unique(until_check[running]))
        groups = [group for members in alike for group in engine.groups(members, self._state)]
        shares = dict.fromkeys(groups, 0.0)  # of each group's updates that have run

        def show(group: Group, attempt: Attempt) -> None:
            shares[group] = attempt.done / attempt.total
            losses = attempt.mean_losses()[0]
            first = group.members[0]
            position = done[first] + counts[first] * sum(shares.values()) / len(groups)
            latest = losses[~np.isnan(losses)][-1:].sum()
            self._reporter.advance(position, int(engine.epochs.max()), latest)

        def advance(group: Group) -> None:
            first = group.members[0]
            self._advance(group, int(counts[first]), counts[first] == until_check[first], show)

        engine.for_each(advance, groups)

    def _advance(
        self, group: Group, epochs: int, is_check: bool, show: Callable[[Group, Attempt], None]
    ) -> None:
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
                valid_losses, rises = self._examine(attempt, group)
            except KeyboardInterrupt:
                self._keep_unfinished(attempt, group)
                raise
            if is_check:
                attempt.failures = rises | attempt.failures
            self._record(attempt, group, valid_losses, rises.keys())
        for row in attempt.failures:
            generators[row].state = before[row]
        failed = group.members[sorted(attempt.failures)]
        if epochs == 1:
            for member, row in zip(failed.tolist(), sorted(attempt.failures), strict=True):
                number = state.epochs[member] + 1
                state.failures[member] = f"diverged in epoch {number}: {attempt.failures[row]}"
            state.stop(failed)
            return
        # One epoch at a time shows when it went wrong, and keeps what came before.
        for _ in range(epochs):
            if len(failed := failed[~state.is_stopped[failed]]):
                self._advance(Group(failed, group.lanes), 1, True, lambda *_: None)

    def _examine(self, attempt: Attempt, group: Group) -> tuple[Reals, dict[int, str]]:
        """The validation losses, or NaN; and by place in the group, any loss that has gone wild."""
        valid_losses = np.full(len(group), np.nan)
        rises: dict[int, str] = {}
        attempt.check_values()
        if len(attempt.failures) == len(group):
            return valid_losses, rises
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
                    rises[row] = divergence.rise(metric, first[row], probed[row])
                elif self._held_out and not np.isfinite(valid_losses[row]):
                    batches = in_small_batches(self._held_out.of_member(group.members[row]))
                    rises[row] = attempt.blame(row, "the held-out loss is not finite", batches)
        return valid_losses, rises

    def _record(
        self, attempt: Attempt, group: Group, valid_losses: Reals, risen: Collection[int]
    ) -> None:
        state = self._state
        rows = attempt.keep()
        members = group.members[rows]
        is_better = ~self._has_best_loss(members) | (
            valid_losses[rows] < state.best_losses(members)
        )
        if risen:
            is_better &= ~np.isin(rows, list(risen))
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
        done = int(self._done(running).min())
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
