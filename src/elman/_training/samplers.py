"""The order in which an epoch shows its data: shuffled, as a stream in chunks, or all at once.

A sampler serves every member. What it gives a member depends on that member's data and generator
alone. Members with fewer sequences than their neighbours get empty ones, which count for nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from elman._common.arrays import Integers, Reals
from elman._common.errors import ElmanError
from elman._compiler.backends.native import Batches
from elman._compiler.language.ir import SHARED_SEED
from elman._training.dataset import ABSENT, Dataset, MemberData, padded_table
from elman._training.lanes import Group
from elman._training.objective import SAMPLE_WEIGHT, SEED, Objective
from elman._training.side_by_side import SideBySide

_MOST_EMPHASIS = 2  # in units of the mean count
_STEPS_PER_BLOCK = 500_000  # a long stream is never copied whole
_SEEDS = 2**31


@dataclass(frozen=True, eq=False)
class Block:
    """Some consecutive batches of a group. Its lanes take the sequences in turn."""

    dataset: Dataset
    batches: Batches
    target_counts: Reals  # [batch, lane]: how many targets each has, on average
    feeds: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # sample weights, and seeds
    is_start: bool = False  # in a stream, whether the first batch begins its sequences
    # For each sequence of the first batch, its place among its member's in `State.carried`.
    streams: Integers = field(default_factory=lambda: np.zeros(0, np.int64))


class Sampler(ABC):
    batch_size: int
    longest: int  # the most steps that a sequence of a batch has
    updates: Integers  # for each member, in an epoch
    keeps_state = False  # whether a stream's state outlasts an epoch

    def __init__(self, data: MemberData, objective: Objective) -> None:
        self.data = data
        self._objective = objective
        self._side_by_side = SideBySide(data)

    @property
    def mean_steps(self) -> float:
        return min(float(self.data.lengths.sum() / self.data.sizes.sum()), self.longest)

    @property
    def stream_count(self) -> int:
        """How many places each member has in `State.carried`."""
        return len(self.data.pool) // len(self.data.numbers)

    @property
    def layouts(self) -> Integers:
        """A number for each member, which is equal for those whose batches can run side by side.

        Where examples are mixed an empty sequence would count, so the sizes must be equal too.
        """
        return self.data.sizes if self._objective.mixes_examples else self.updates

    @abstractmethod
    def blocks(
        self, group: Group, epochs: int, randoms: Sequence[Generator], inputs: Collection[str]
    ) -> Iterator[Block]:
        """The batches of so many epochs, with those seeds that are among the `inputs`.

        `randoms` has a generator for each member of the group.
        """


class Shuffled(Sampler):
    """Whole sequences in random order. Some may count for more than others."""

    def __init__(self, data: MemberData, objective: Objective, batch_size: int) -> None:
        data, self._emphasis = _with_copies(data)
        super().__init__(data, objective)
        self.batch_size = min(batch_size, int(data.sizes.max()))
        self.updates = -(-data.sizes // self.batch_size)
        self.longest = max(int(data.lengths.max()), data.pool.steps)
        # Dividing by the mean length, not the batch's own, gives each step the same weight.
        targets = self._emphasis * data.pool.target_counts[data.numbers]
        self._mean_targets = targets.sum(axis=1) / data.sizes

    def blocks(
        self, group: Group, epochs: int, randoms: Sequence[Generator], inputs: Collection[str]
    ) -> Iterator[Block]:
        sizes = self.data.sizes[group.members]
        width = int(sizes.max())
        updates = int(self.updates[group.members[0]])
        # A member with fewer sequences keeps the places past its own, where they are absent.
        places = np.empty((len(group), epochs, width), np.int64)
        # Order is nothing to a batch that has all the sequences, so one layout serves every epoch.
        is_whole = updates == 1 and not self._objective.mixes_examples
        places[...] = (
            self._side_by_side.longest_first(group)[:, None] if is_whole else np.arange(width)
        )
        seeds = {SEED: np.zeros(places.shape, np.int64)} if SEED in inputs else {}
        if SHARED_SEED in inputs:
            seeds[SHARED_SEED] = np.zeros((len(group), epochs, updates), np.int64)
        for row, (random, size) in enumerate(zip(randoms, sizes.tolist(), strict=True)):
            for epoch in range(epochs if seeds or not is_whole else 0):
                shuffled = random.permutation(size)
                order = places[row, epoch, :size]
                if not is_whole:
                    order[...] = shuffled
                # These are always drawn, so that the order does not depend on dropout.
                drawn = random.integers(_SEEDS, size=size)
                if SEED in seeds:
                    seeds[SEED][row, epoch, :size] = drawn[order]
                if SHARED_SEED in seeds:
                    seeds[SHARED_SEED][row, epoch] = random.integers(_SEEDS, size=updates)

        def by_lane(table: Integers) -> Integers:
            return table.reshape(len(group), -1)[group.rows]

        chosen = by_lane(places) + group.by_lane[:, None] * self.data.numbers.shape[1]
        firsts = np.arange(0, width, self.batch_size)
        counts = np.minimum(self.batch_size, sizes[:, None, None] - firsts).repeat(epochs, axis=1)
        targets = by_lane(counts) * self._mean_targets[group.by_lane, None]
        bounds = np.append(np.add.outer(width * np.arange(epochs), firsts), epochs * width)
        weights = self._emphasis.take(chosen)
        if not self._objective.is_summed:
            weights /= targets.repeat(bounds[1:] - bounds[:-1], axis=1)
        feeds = {SAMPLE_WEIGHT: weights.T.ravel()}
        if SEED in seeds:
            feeds[SEED] = by_lane(seeds[SEED]).T.ravel()
        if SHARED_SEED in seeds:
            feeds[SHARED_SEED] = group.lanes_last(by_lane(seeds[SHARED_SEED]))
        if is_whole:
            once = self._side_by_side.dataset(group, places[:, 0], epochs)
            dataset = once.take(np.tile(np.arange(len(once)), epochs))
        else:
            dataset = self.data.in_lanes(group, self.data.numbers.take(chosen))
        yield Block(dataset, dataset.between(bounds * group.lanes), targets.T, feeds)


class Streamed(Sampler):
    """Sequences in their own order, a chunk at a time. Each takes on the state of the last."""

    def __init__(self, data: MemberData, objective: Objective, batch_size: int, chunk: int) -> None:
        super().__init__(data, objective)
        self.batch_size = min(batch_size, data.numbers.shape[1])
        self.longest = min(chunk, max(int(data.lengths.max()), data.pool.steps))
        self.keeps_state = data.wraps
        program = objective.program
        for name in data.pool.shared.keys() & program.tensors.keys():
            if program.time in program.tensors[name].axes:
                raise ElmanError(
                    f"`{name}` runs over time and has no batch axis, so `fit` cannot cut it into "
                    "the chunks of `update_every=`. Give it a batch axis."
                )
        self._span = max(1, _STEPS_PER_BLOCK // (batch_size * chunk)) * chunk
        self._firsts = np.arange(0, data.numbers.shape[1], self.batch_size)
        self._chunks = -(-np.maximum.reduceat(data.lengths, self._firsts, axis=1) // self.longest)
        self.updates = self._chunks.sum(axis=1)
        targets = np.where(data.lengths, data.pool.target_counts[data.numbers], 0)
        self._density = targets.sum(axis=1) / data.lengths.sum(axis=1)
        self._laid_out: dict[bytes, list[Block]] = {}

    @cached_property
    def layouts(self) -> Integers:
        table = self.data.lengths if self._objective.mixes_examples else self._chunks
        return np.unique(table, axis=0, return_inverse=True)[1].ravel()

    def blocks(
        self, group: Group, epochs: int, randoms: Sequence[Generator], inputs: Collection[str]
    ) -> Iterator[Block]:
        # Laying a short stream out takes as long as a tiny network needs to learn from it.
        key = group.members.tobytes()
        if (
            key not in self._laid_out
            and self.data.lengths[group.members[0]].sum() <= _STEPS_PER_BLOCK
        ):
            self._laid_out[key] = list(self._epoch(group))
        for _ in range(epochs):
            for block in self._laid_out.get(key) or self._epoch(group):
                yield _with_seeds(block, group, randoms, inputs)

    def _epoch(self, group: Group) -> Iterator[Block]:
        for first in self._firsts[self._chunks[group.members[0]] > 0]:
            batch = (group.by_lane, slice(first, first + self.batch_size))
            # With the longest first, a sequence that ends leaves the others in their places.
            order = np.argsort(-self.data.lengths[batch], axis=1, kind="stable")
            numbers = np.take_along_axis(self.data.numbers[batch], order, axis=1)
            dataset = self.data.in_lanes(group, numbers)
            for step in range(0, int(dataset.lengths.max()), self._span):
                starts = dataset.starts + step * dataset.stride
                lengths = (dataset.lengths - step).clip(0, self._span)
                block = self._in_chunks(replace(dataset, starts=starts, lengths=lengths), group)
                yield replace(block, is_start=not step, streams=(first + order).T.ravel())

    def _in_chunks(self, dataset: Dataset, group: Group) -> Block:
        dataset = dataset.copied()
        offsets = np.arange(0, int(dataset.lengths.max()), self.longest)[:, None]
        lengths = (dataset.lengths - offsets).clip(0, self.longest)  # [chunk, sequence]
        by_lane = lengths.reshape(len(offsets), -1, group.lanes)
        is_live = by_lane.any(axis=2).repeat(group.lanes, axis=1)
        chunk, sequence = np.nonzero(is_live)
        chunks = replace(
            dataset.take(sequence),
            starts=np.where(lengths, dataset.starts + offsets, 0)[is_live],
            lengths=lengths[is_live],
            steps=dataset.steps and self.longest,
        )
        targets = by_lane.sum(axis=1) * self._density[group.by_lane]
        weights = np.ones_like(targets) if self._objective.is_summed else 1 / targets
        feeds = {SAMPLE_WEIGHT: weights[chunk, sequence % group.lanes].astype(np.float32)}
        bounds = np.append(0, np.cumsum(is_live.sum(axis=1)))
        return Block(chunks, chunks.between(bounds), targets, feeds)


class OneBatch(Sampler):
    """All of each member's sequences at once. In a stream, they go on from the batch before."""

    keeps_state = True

    def __init__(self, data: MemberData, objective: Objective) -> None:
        super().__init__(data, objective)
        self.batch_size = data.numbers.shape[1]
        self.longest = data.pool.steps or int(data.lengths.max())
        self.updates = np.ones(len(data.numbers), np.int64)
        self._blocks: dict[bytes, tuple[Integers, Block]] = {}

    def blocks(
        self, group: Group, epochs: int, randoms: Sequence[Generator], inputs: Collection[str]
    ) -> Iterator[Block]:
        places, block = self._blocks.get(key := group.members.tobytes(), (None, None))
        if places is None:
            places = self._side_by_side.longest_first(group)
            if self._objective.mixes_examples or SEED in inputs:  # then a sequence's place matters
                places = np.sort(places)
        dataset = self._side_by_side.dataset(group, places, epochs)
        if block is None or block.dataset is not dataset:
            numbers = self.data.numbers[group.by_lane[:, None], places[group.rows]]
            batches = dataset.between(np.array([0, len(dataset)]))
            # The pool holds the same number of sequences for each member, and the empty ones too.
            streams = numbers.T.ravel() % self.stream_count
            block = Block(dataset, batches, np.ones((1, group.lanes)), {}, True, streams)
            self._blocks[key] = places, block
        for _ in range(epochs):
            yield _with_seeds(block, group, randoms, inputs)


def _with_copies(data: MemberData) -> tuple[MemberData, Reals]:
    """The sequences to show in an epoch, and the weight of each, as [member, place].

    Frequencies span many powers of ten, and clipping would flatten one huge gradient. So a
    frequent sequence is shown several times instead. An epoch grows by half at the most.
    """
    if data.counts is None:
        return data, (data.numbers != ABSENT).astype(np.float64)
    numbers = []
    weights = []
    for listed, counts in zip(data.numbers, data.counts, strict=True):
        relative = counts / counts[counts > 0].mean()
        copies = np.ceil(relative / _MOST_EMPHASIS).astype(np.int64)
        numbers.append(listed.repeat(copies))
        weights.append(relative.repeat(copies) / copies.repeat(copies))
    return MemberData(data.pool, padded_table(numbers, ABSENT)), padded_table(weights, 0)


def _with_seeds(
    block: Block, group: Group, randoms: Sequence[Generator], inputs: Collection[str]
) -> Block:
    """The block with fresh seeds for any noise: for each sequence with steps, and each batch."""
    feeds = {}
    if SEED in inputs:
        is_present = block.dataset.lengths.reshape(-1, group.lanes).T > 0
        seeds = np.zeros(is_present.shape, np.int64)
        for row, random in enumerate(randoms):
            seeds[row, is_present[row]] = random.integers(_SEEDS, size=is_present[row].sum())
        feeds[SEED] = seeds.T.ravel()
    if SHARED_SEED in inputs:
        drawn = np.array([random.integers(_SEEDS, size=len(block.batches)) for random in randoms])
        feeds[SHARED_SEED] = group.lanes_last(drawn[group.rows])
    return replace(block, feeds={**block.feeds, **feeds}) if feeds else block
