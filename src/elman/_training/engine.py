"""The one way that a state changes: a group's updates are tried on a copy, and kept if sound."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from threading import Event
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers, Reals
from elman._common.errors import ElmanError
from elman._common.processes import cores
from elman._compiler.backends.extents import require_memory
from elman._compiler.backends.native import examples_in_cache
from elman._training import divergence, optimisers
from elman._training.dataset import Dataset
from elman._training.lanes import Group, grouped
from elman._training.objective import SEED, Objective
from elman._training.options import Settings
from elman._training.parameters import parameter_count
from elman._training.samplers import Block, Sampler
from elman._training.state import Layout, State
from elman._training.step import step_for
from elman._training.tracing import Tracer, in_small_batches
from elman._training.worker import Ran, Room, Worker

_Result = TypeVar("_Result")

# By default a thread is added for each so many multiply-adds in one batch's forward pass.
_WORK_PER_THREAD = 8_000_000
_MOST_DEFAULT_THREADS = 4


class Engine:
    """The compiled step for an objective, with the threads and the memory that a sampler needs.

    It serves one sampler after another, and keeps its workers for as long as their batches fit.
    """

    sampler: Sampler
    settings: Settings  # in which the rate, the decay and the epochs may each be a list, by member
    threads: int

    def __init__(
        self, objective: Objective, settings: Settings, layout: Layout, lanes: int
    ) -> None:
        self.objective = objective
        self.step = step_for(objective, settings, lanes, layout.dtype)
        self.is_interrupted = Event()
        self._layout = layout
        self._idle: deque[Worker] = deque()

    def serve(self, sampler: Sampler, settings: Settings, threads: int | None) -> None:
        """Makes ready for a sampler. It allocates nothing, and refuses what would not fit."""
        self.sampler = sampler
        self.settings = settings
        self.is_interrupted.clear()
        members = len(sampler.updates)
        self.rates = np.full(members, settings["learning_rate"])
        self.epochs = np.full(members, settings["epochs"])
        # Threads share the batches of a lone network. Otherwise they take whole groups.
        self._room = self._room_for(self._threads_in_a_batch(threads) if members == 1 else 1)
        self._workers = (
            1 if members == 1 else min(threads or cores(), -(-members // self.step.lanes))
        )
        self.threads = self._workers * self._room.threads
        if not (self._idle and all(worker.room.holds(self._room) for worker in self._idle)):
            self._idle.clear()
            in_workers = self._workers * self._room.bytes_needed(self.step, self._layout)
            require_memory(members * self._layout.bytes_per_member + in_workers, "Training")

    @cached_property
    def tracer(self) -> Tracer:
        cut = self.step.cut or self.settings["update_every"]
        return Tracer(self.objective, self.step.trained, cut, self._layout.dtype)

    def groups(self, members: Integers, state: State) -> list[Group]:
        """These members, in groups that can run side by side, and that have about equal work."""
        if 1 < self.step.lanes < len(members):
            members = members[np.argsort(self.sampler.data.steps[members], kind="stable")]
        return grouped(members, self.step.lanes, 2 * self.sampler.layouts + state.is_streaming)

    def for_each(self, work: Callable[[Group], _Result], groups: Sequence[Group]) -> list[_Result]:
        """Works on the groups in as many threads as there are. The work heeds `is_interrupted`."""
        if self._workers == 1 or len(groups) == 1:
            return list(map(work, groups))
        with ThreadPoolExecutor(self._workers) as pool:
            try:
                return list(pool.map(work, groups))
            except BaseException:
                self.is_interrupted.set()
                raise

    @contextmanager
    def attempt(self, state: State, group: Group, earlier: int, epochs: int) -> Iterator["Attempt"]:
        """A group's next `epochs`, after so many `earlier` ones of the schedule."""
        worker = None
        with suppress(IndexError):  # taking it is atomic, so no two threads get the same one
            worker = self._idle.pop()
        if worker is None:
            constants = {**self.objective.constants, **optimisers.constants(self.settings)}
            worker = Worker(self.step, self._layout, self._room, constants)
        yield Attempt(self, worker, state, group, earlier, epochs)
        self._idle.append(worker)

    def _threads_in_a_batch(self, asked: int | None) -> int:
        """The threads that were asked for or, by default, as many as pay."""
        objective = self.objective
        sampler = self.sampler
        if objective.mixes_examples and asked and asked > 1:
            raise ElmanError("This network or its loss mixes examples, so `threads=` must be 1.")
        if asked or objective.mixes_examples:
            return min(asked or 1, sampler.batch_size)
        parameters = parameter_count(objective.program, objective.sizes)
        worthwhile = int(parameters * sampler.batch_size * sampler.mean_steps) // _WORK_PER_THREAD
        return max(1, min(cores(), _MOST_DEFAULT_THREADS, worthwhile, sampler.batch_size))

    def _room_for(self, threads: int) -> Room:
        steps = self.sampler.longest
        share = -(-self.sampler.batch_size // threads)
        examples = share
        if not (self.objective.mixes_examples or self.step.carried):
            examples = examples_in_cache(self.step.executable.plan, steps, share)
        return Room(steps, examples, -(-share // examples), threads)


class Attempt:
    """Iterate to run the updates, and then `keep` those that are sound. The rest leave no trace."""

    def __init__(
        self, engine: Engine, worker: Worker, state: State, group: Group, earlier: int, epochs: int
    ) -> None:
        self._engine = engine
        self._worker = worker
        self._state = state
        self._group = group
        self._epochs = epochs
        self._per_epoch = int(engine.sampler.updates[group.members[0]])
        self._earlier = earlier * self._per_epoch
        self._last_block: Block | None = None
        self._blocks = deque[tuple[int, Block]](maxlen=2)  # the latest, and the updates before each
        self.total = epochs * self._per_epoch
        self.done = 0
        self.losses = np.zeros((self.total, group.lanes))
        self._targets = np.zeros(self.losses.shape)
        self.failures: dict[int, str] = {}  # by place in the group

    def __iter__(self) -> Iterator[int]:
        """Yields how many updates have run, about every 50 ms. It ends early if all overflow."""
        engine = self._engine
        group = self._group
        self._load()
        randoms = list(map(self._state.randoms.__getitem__, group.members.tolist()))
        for block in engine.sampler.blocks(group, self._epochs, randoms, engine.step.inputs):
            self._blocks.append((self.done, block))
            for latest, losses, norms in self._run(block):
                here = slice(self.done, self.done + len(losses))
                self.losses[here] = losses
                self._targets[here] = block.target_counts[latest]
                if not (is_sound := np.isfinite(losses) & np.isfinite(norms)).all():
                    self._note_overflows(self.losses[here], is_sound)
                self.done = here.stop
                if len(self.failures) == len(group):
                    return
                yield self.done

    @cached_property
    def values(self) -> NDArray[Any]:
        """Each member's weights and moments after the updates, as rows of `State.values`."""
        return self._worker.unload()[: len(self._group)]

    def mean_losses(self) -> Reals:
        """For each member and epoch, in the metric's unit. One that has not begun gets NaN."""
        objective = self._engine.objective
        shape = (self._epochs, self._per_epoch, -1)
        with np.errstate(invalid="ignore"):
            errors = self.losses if objective.is_summed else self.losses * self._targets
            means = errors.reshape(shape).sum(axis=1) / self._targets.reshape(shape).sum(axis=1)
        return np.asarray(means.T[: len(self._group)] / objective.metric.divisor)

    def last_rates(self) -> Reals:
        """For each member and epoch, the rate of its last update."""
        rates = self._rates(np.arange(self._per_epoch - 1, self.total, self._per_epoch))
        return rates.reshape(self._epochs, -1).T[: len(self._group)]

    def check_values(self) -> None:
        """Notes a failure if a last update, whose loss was finite, left a weight that is not."""
        if not (is_finite := np.isfinite(self.values)).all():
            for row in np.flatnonzero(~is_finite.all(axis=1)).tolist():
                if row not in self.failures:
                    batches = self._batches(row, self.done - 1)
                    self.failures[row] = self.blame(row, "the weights overflowed", batches)

    def blame(self, row: int, what: str, batches: Iterable[Dataset], has_moved: bool = True) -> str:
        """The message for an overflow, from a trace of these batches with the kept weights."""
        member = self._group.members[row]
        weights = {name: values[member] for name, values in self._state.weights.items()}
        culprits = (self._engine.tracer(weights, batch) for batch in batches)
        has_learned = bool(self._state.updates[member])
        return divergence.overflow(what, next(filter(None, culprits), None), has_learned, has_moved)

    def keep(self) -> Integers:
        """Writes what the members that have not failed have learned, and gives their places."""
        state = self._state
        rows = np.arange(len(self._group))
        if self.failures:
            rows = np.delete(rows, list(self.failures))
        members = self._group.members[rows]
        state.values[members] = self.values[rows] if self.failures else self.values
        state.updates[members] += self.done
        if self._last_block and self._engine.sampler.keeps_state and len(rows):
            self._store_carried(self._last_block, rows)
            state.is_streaming[members] = True
        state.revision = revision = object()
        if not self.failures:  # so the group's next attempt here need not load them again
            self._worker.holds = revision, members.tobytes()
        return rows

    def _load(self) -> None:
        engine = self._engine
        group = self._group
        by_member = {**self._state.frozen, **engine.sampler.data.pool.shared}
        if isinstance(decays := engine.settings["weight_decay"], list):
            by_member[optimisers.DECAY] = np.array(decays)
        self._worker.fill({name: group.pick(values) for name, values in by_member.items()})
        if self._worker.holds != (self._state.revision, group.members.tobytes()):
            self._worker.load(self._state.values, group.by_lane)
        self._worker.holds = None

    def _run(self, block: Block) -> Iterator[Ran]:
        engine = self._engine
        group = self._group
        rates = self._rates(np.arange(self.done, self.done + len(block.batches)))
        updates = group.pick(self._state.updates) + self.done
        feeds = {**block.dataset.feeds, **block.feeds}
        feeds |= optimisers.scheduled(engine.settings, rates, updates)
        if engine.settings["update_every"]:
            is_first = self._last_block is None
            self._last_block = block
            was_streaming = self._state.is_streaming[group.members[0]]
            is_under_way = engine.sampler.keeps_state and (was_streaming or not is_first)
            if block.is_start and not is_under_way:
                self._check_first_chunk(block)
                return self._worker.open(block, feeds, group)
            if is_first:
                self._load_carried(block)
        return self._worker.run(block, feeds, group, range(len(block.batches)))

    def _check_first_chunk(self, block: Block) -> None:
        least = self._engine.step.shortest_first
        lengths = block.dataset.lengths[: block.batches.bounds[1]]
        if lengths[lengths > 0].min() < least:
            raise ElmanError(
                "A stream's first chunk must get past the base cases, so `update_every=` and the "
                f"stream need at least {least} steps for this network."
            )

    def _rates(self, updates: Integers) -> Reals:
        engine = self._engine
        peak = self._group.pick(engine.rates)
        total = self._group.pick(engine.epochs) * self._per_epoch
        return optimisers.rates(engine.settings["schedule"], peak, self._earlier + updates, total)

    def _load_carried(self, block: Block) -> None:
        members = self._group.by_lane
        for name, view, sequences in self._worker.carried(block.batches):
            stored = self._state.carried[name]
            if sequences is None:
                view[...] = stored[members]
            else:
                view[...] = stored[members[:, None], block.streams[sequences]]

    def _store_carried(self, block: Block, rows: Integers) -> None:
        members = self._group.members[rows]
        count = self._engine.sampler.stream_count
        for name, view, sequences in self._worker.carried(block.batches):
            shape = view.shape[1:] if sequences is None else (count, *view.shape[2:])
            if name not in self._state.carried:
                self._state.carried.setdefault(
                    name, np.zeros((len(self._state), *shape), view.dtype)
                )
            stored = self._state.carried[name]
            if sequences is None:
                stored[members] = view[rows]
            else:
                row, example = np.nonzero(block.dataset.lengths[sequences[rows]])
                streams = block.streams[sequences[rows[row], example]]
                stored[members[row], streams] = view[rows[row], example]

    def _note_overflows(self, losses: Reals, is_sound: NDArray[np.bool_]) -> None:
        """Notes why each member failed whose first overflow is among the latest batches."""
        for row in np.flatnonzero(~is_sound[:, : len(self._group)].all(axis=0)).tolist():
            if row not in self.failures:
                at = int(is_sound[:, row].argmin())
                loss = losses[at, row]
                what = "the gradient overflowed" if np.isfinite(loss) else f"the loss became {loss}"
                update = int(self._state.updates[self._group.members[row]]) + self.done + at + 1
                what = f"{what} at update {update}"
                self.failures[row] = self.blame(
                    row, what, self._batches(row, self.done + at), update > 1
                )

    def _batches(self, row: int, last: int) -> Iterator[Dataset]:
        """A member's batches for the update `last` of this attempt, and for the one before.

        Without clipping, a gradient that is not finite shows only in the next loss.
        """
        data = self._engine.sampler.data.of_member(int(self._group.members[row]))
        if self._engine.settings["update_every"]:  # a state may have grown over many chunks
            yield next(in_small_batches(data))
        for update in (last, last - 1):
            for earlier, block in self._blocks:
                if 0 <= (number := update - earlier) < len(block.batches):
                    first, stop = block.batches.bounds[number : number + 2]
                    chosen = np.arange(first + row, stop, self._group.lanes)
                    chosen = chosen[block.dataset.lengths[chosen] > 0]
                    seeds = {SEED: block.feeds[SEED][chosen]} if SEED in block.feeds else {}
                    batch = block.dataset.take(chosen)
                    yield replace(
                        batch, shared=data.shared, per_sequence={**batch.per_sequence, **seeds}
                    )
