"""Sequences as the trainer takes them: named arrays with a row for each step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers, Reals, spans
from elman._compiler.backends.native import Batches
from elman._compiler.graph.compose import scoped
from elman._training.lanes import Group

HAS_TARGET = scoped("task", "counted")  # an optional array: the weight of each step's target, or 0
ABSENT = -1  # in place of a sequence's number, where a member has fewer than others


@dataclass(frozen=True, eq=False)
class Dataset:
    """Sequence s has `lengths[s]` steps, from row `starts[s]` of each array. They may overlap."""

    rows: Mapping[str, NDArray[Any]]  # by the name of the program's input
    starts: Integers
    lengths: Integers
    per_sequence: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # a row for each
    shared: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # with no batch axis
    steps: int = 0  # of the padded arrays, if there were any. Shared ones need room for them
    stride: int = 1  # the rows from one step of a sequence to the next

    @staticmethod
    def packed(rows: Mapping[str, NDArray[Any]], lengths: Integers) -> "Dataset":
        """The dataset whose sequences lie one after another."""
        return Dataset(rows, np.cumsum(lengths) - lengths, lengths)

    @staticmethod
    def of_stream(rows: Mapping[str, NDArray[Any]], most_parts: int, chunk: int) -> "Dataset":
        """One long sequence, cut into parts that can run side by side, each of a chunk or more.

        The parts are equally long, and overlap by a step where the stream does not divide.
        """
        total = min(map(len, rows.values()))
        parts = max(1, min(most_parts, total // chunk))
        length = -(-total // parts)
        starts = np.linspace(0, total - length, parts).astype(np.int64)
        return Dataset(rows, starts, np.full(parts, length))

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, chosen: NDArray[Any] | slice) -> "Dataset":
        per_sequence = {name: rows[chosen] for name, rows in self.per_sequence.items()}
        return replace(
            self,
            starts=self.starts[chosen],
            lengths=self.lengths[chosen],
            per_sequence=per_sequence,
        )

    @property
    def places(self) -> Integers:
        """The row of each step, one sequence after another."""
        steps = spans(np.zeros_like(self.starts), self.lengths)
        return np.asarray(self.starts.repeat(self.lengths) + steps * self.stride)

    def copied(self) -> "Dataset":
        """The same sequences, packed into arrays of their own."""
        places = self.places
        rows = {name: values[places] for name, values in self.rows.items()}
        return replace(self, rows=rows, starts=np.cumsum(self.lengths) - self.lengths, stride=1)

    def batches(self, size: int, order: Integers | None = None) -> Batches:
        """Batches of `size` sequences each. The last may be smaller."""
        order = np.arange(len(self)) if order is None else order
        return self.between(np.append(np.arange(0, len(order), size), len(order)), order)

    def between(self, bounds: Integers, order: Integers | None = None) -> Batches:
        """A batch from each of the `bounds` to the next."""
        order = np.arange(len(self)) if order is None else order
        longest = np.maximum.reduceat(self.lengths[order], bounds[:-1])
        return Batches(order, bounds, self.starts, self.lengths, longest, self.stride)

    @property
    def feeds(self) -> dict[str, NDArray[Any]]:
        """The arrays from which each batch takes its part."""
        return {**self.rows, **self.per_sequence}

    @property
    def target_counts(self) -> NDArray[Any]:
        """How many targets each sequence has, each counted by its weight."""
        if HAS_TARGET not in self.rows:
            return self.lengths
        so_far = np.append(0, np.cumsum(self.rows[HAS_TARGET], dtype=np.float64))
        return np.asarray(so_far[self.starts + self.lengths] - so_far[self.starts])


@dataclass(frozen=True, eq=False)
class MemberData:
    """The sequences of every member. The shared arrays of `pool` have a first axis of members."""

    pool: Dataset
    # [member, place]: the numbers of each member's sequences in `pool`, and then ABSENT. None of
    # them is empty.
    numbers: Integers
    counts: Reals | None = None  # [member, place]: how much each counts, unless all count alike
    wraps: bool = False  # whether, as a stream, it runs on from one epoch into the next

    @staticmethod
    def of(datasets: Sequence[Dataset], counts: Sequence[Reals] | None = None) -> "MemberData":
        """From each member's dataset, which has no `shared`. Rows in common are not copied."""
        tables = {id(dataset.rows): dataset.rows for dataset in datasets}
        sizes = {key: min(map(len, table.values())) for key, table in tables.items()}
        offsets = dict(zip(tables, np.cumsum([0, *sizes.values()]), strict=False))
        rows = datasets[0].rows
        if len(tables) > 1:
            rows = {
                name: np.concatenate([table[name][: sizes[key]] for key, table in tables.items()])
                for name in rows
            }
        starts = np.concatenate([each.starts + offsets[id(each.rows)] for each in datasets])
        per_sequence = {
            name: np.concatenate([each.per_sequence[name] for each in datasets])
            for name in datasets[0].per_sequence
        }
        lengths = np.concatenate([each.lengths for each in datasets])
        pool = Dataset(rows, starts, lengths, per_sequence)
        ends = np.cumsum(list(map(len, datasets)))
        numbers = padded_table(np.split(np.arange(len(pool)), ends[:-1]), ABSENT)
        return MemberData(pool, numbers, None if counts is None else padded_table(counts, 0))

    @cached_property
    def sizes(self) -> Integers:
        """How many sequences each member has."""
        return np.asarray((self.numbers != ABSENT).sum(axis=1))

    @cached_property
    def lengths(self) -> Integers:
        """[member, place]."""
        return np.where(self.numbers == ABSENT, 0, self.pool.lengths[self.numbers])

    @cached_property
    def steps(self) -> Integers:
        """How many each member has in all."""
        return np.asarray(self.lengths.sum(axis=1))

    def where(self, is_kept: NDArray[np.bool_]) -> "MemberData":
        """Only the sequences that are marked in a table like `numbers`."""
        is_kept = is_kept & (self.numbers != ABSENT)
        places = np.argsort(~is_kept, axis=1, kind="stable")[:, : is_kept.sum(axis=1).max()]
        numbers = np.take_along_axis(np.where(is_kept, self.numbers, ABSENT), places, axis=1)
        return MemberData(self.pool, numbers, wraps=self.wraps)

    def of_member(self, member: int) -> Dataset:
        numbers = self.numbers[member, : self.sizes[member]]
        return self.in_lanes(Group(np.array([member]), 1), numbers[None])

    def in_lanes(self, group: Group, numbers: Integers) -> Dataset:
        """Sequences, given as [lane, place], dealt out in turn. An absent one has no steps."""
        dealt = numbers.T.ravel()
        pool = self.pool
        return Dataset(
            pool.rows,
            pool.starts[dealt],
            np.where(dealt == ABSENT, 0, pool.lengths[dealt]),
            {name: rows[dealt] for name, rows in pool.per_sequence.items()},
            {name: group.pick(values) for name, values in pool.shared.items()},
            pool.steps,
            pool.stride,
        )

    def numbers_of(self, group: Group) -> Integers:
        """All the sequences of some members, as [lane, place]."""
        return self.numbers[group.by_lane, : self.sizes[group.members].max()]


def padded_table(rows: Sequence[NDArray[Any]], fill: int) -> NDArray[Any]:
    """Rows of unequal lengths, as one table."""
    table = np.full((len(rows), max(map(len, rows))), fill, rows[0].dtype)
    for number, row in enumerate(rows):
        table[number, : len(row)] = row
    return table
