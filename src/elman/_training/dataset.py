"""Sequences as the trainer takes them: named arrays with a row for each step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers, spans
from elman._compiler.backends.native import Batches
from elman._compiler.graph.compose import scoped
from elman._training.lanes import all_abreast, interleaved, padded

# An optional array: the weight of each step's target, or 0. Its name is in stored digests of runs.
HAS_TARGET = scoped("task", "counted")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Sequence s has `lengths[s]` steps, from row `starts[s]` of each array. They may overlap."""

    rows: Mapping[str, NDArray[Any]]  # by the name of the program's input
    starts: Integers
    lengths: Integers
    per_sequence: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # a row for each
    shared: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # with no batch axis
    steps: int = 0  # the size of time, if that is to be the same in every batch
    stride: int = 1  # the rows from one step of a sequence to the next

    @staticmethod
    def packed(rows: Mapping[str, NDArray[Any]], lengths: Integers) -> "Dataset":
        """The dataset whose sequences lie one after another."""
        return Dataset(rows, np.cumsum(lengths) - lengths, lengths)

    @staticmethod
    def abreast(members: Sequence["Dataset"], lanes: int) -> "Dataset":
        """Datasets of one size, as one. Sequence s of lane n becomes sequence `s * lanes + n`."""
        if lanes == 1:
            return members[0]
        members, first = padded(members, lanes), members[0]
        # Members often have their sequences in the very same arrays, which then need no copy.
        tables = {id(each.rows): each.rows for each in members}
        counts = [min(map(len, table.values()), default=0) for table in tables.values()]
        offsets = dict(zip(tables, np.cumsum(counts) - counts, strict=True))
        rows = first.rows
        if len(tables) > 1:
            parts = list(zip(tables.values(), counts, strict=True))
            rows = {name: np.concatenate([table[name][:n] for table, n in parts]) for name in rows}
        return replace(
            first,
            rows=rows,
            starts=interleaved([each.starts + offsets[id(each.rows)] for each in members]),
            lengths=interleaved([each.lengths for each in members]),
            per_sequence={
                name: interleaved([each.per_sequence[name] for each in members])
                for name in first.per_sequence
            },
            shared=all_abreast([each.shared for each in members], lanes),
        )

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, chosen: NDArray[Any] | slice) -> "Dataset":
        starts, lengths = self.starts[chosen], self.lengths[chosen]
        per_sequence = {name: rows[chosen] for name, rows in self.per_sequence.items()}
        return replace(self, starts=starts, lengths=lengths, per_sequence=per_sequence)

    def copied(self) -> "Dataset":
        """The same sequences, packed into arrays of their own."""
        steps = spans(np.zeros_like(self.starts), self.lengths)
        places = self.starts.repeat(self.lengths) + steps * self.stride
        rows = {name: values[places] for name, values in self.rows.items()}
        return replace(self, rows=rows, starts=np.cumsum(self.lengths) - self.lengths, stride=1)

    def batches(self, size: int, order: Integers | None = None) -> Batches:
        """Batches of `size` sequences each. The last may be smaller."""
        order = np.arange(len(self)) if order is None else order
        bounds = np.append(np.arange(0, len(order), size), len(order))
        return Batches(order, bounds, self.starts, self.lengths, self.steps, self.stride)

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
