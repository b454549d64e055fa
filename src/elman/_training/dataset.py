"""Sequences as the trainer takes them: named arrays with a row for each step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers, spans
from elman._compiler.graph.compose import scoped

# An optional array: 1 at the steps that have a target. Its name is in stored digests of runs.
HAS_TARGET = scoped("task", "counted")


@dataclass(frozen=True)
class Dataset:
    """Sequence s has `lengths[s]` steps, from row `starts[s]` of each array. They may overlap."""

    rows: Mapping[str, NDArray[Any]]  # by the name of the program's input
    starts: Integers
    lengths: Integers

    @staticmethod
    def packed(rows: Mapping[str, NDArray[Any]], lengths: Integers) -> "Dataset":
        """The dataset whose sequences lie one after another."""
        return Dataset(rows, np.cumsum(lengths) - lengths, lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, chosen: NDArray[Any] | slice) -> "Dataset":
        return Dataset(self.rows, self.starts[chosen], self.lengths[chosen])

    def copied(self) -> "Dataset":
        """The same sequences, packed into arrays of their own."""
        places = spans(self.starts, self.lengths)
        return Dataset.packed({n: rows[places] for n, rows in self.rows.items()}, self.lengths)

    @property
    def target_counts(self) -> NDArray[Any]:
        """How many steps of each sequence have a target."""
        if HAS_TARGET not in self.rows:
            return self.lengths
        so_far = np.append(0, np.cumsum(self.rows[HAS_TARGET], dtype=np.float64))
        return np.asarray(so_far[self.starts + self.lengths] - so_far[self.starts])
