"""Sequences as the trainer takes them: named arrays with a row for each step."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers, spans
from elman._compiler.graph.compose import scoped

# An optional array: the weight of each step's target, or 0. Its name is in stored digests of runs.
HAS_TARGET = scoped("task", "counted")


@dataclass(frozen=True)
class Dataset:
    """Sequence s has `lengths[s]` steps, from row `starts[s]` of each array. They may overlap."""

    rows: Mapping[str, NDArray[Any]]  # by the name of the program's input
    starts: Integers
    lengths: Integers
    per_sequence: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # a row for each
    shared: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # with no batch axis
    steps: int = 0  # the size of time, if that is to be the same in every batch

    @staticmethod
    def packed(rows: Mapping[str, NDArray[Any]], lengths: Integers) -> "Dataset":
        """The dataset whose sequences lie one after another."""
        return Dataset(rows, np.cumsum(lengths) - lengths, lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, chosen: NDArray[Any] | slice) -> "Dataset":
        starts, lengths = self.starts[chosen], self.lengths[chosen]
        per_sequence = {name: rows[chosen] for name, rows in self.per_sequence.items()}
        return replace(self, starts=starts, lengths=lengths, per_sequence=per_sequence)

    def copied(self) -> "Dataset":
        """The same sequences, packed into arrays of their own."""
        places = spans(self.starts, self.lengths)
        rows = {name: values[places] for name, values in self.rows.items()}
        return replace(self, rows=rows, starts=np.cumsum(self.lengths) - self.lengths)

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
