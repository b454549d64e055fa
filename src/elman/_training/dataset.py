"""Sequences as a task takes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._kinds.symbols.inventory import Encoded, spans
from elman._kinds.task.templates import COUNTED, NEXT, SEEN, WANTED


@dataclass(frozen=True)
class Examples:
    """Sequence s has `lengths[s]` steps, from row `starts[s]` of each array. They may overlap."""

    rows: Mapping[str, NDArray[Any]]  # by the name of the task's input
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]

    @staticmethod
    def of_words(words: Encoded) -> "Examples":
        return Examples(symbol_rows(words.stream), words.starts, words.lengths)

    @staticmethod
    def of_vectors(
        inputs: NDArray[Any], targets: NDArray[Any], lengths: NDArray[np.int64]
    ) -> "Examples":
        """A step whose target is NaN has none."""
        given = {"X": inputs, WANTED: targets, COUNTED: ~np.isnan(targets[:, 0])}
        with np.errstate(over="ignore"):
            rows = {name: values.astype(np.float32) for name, values in given.items()}
        rows[WANTED][~given[COUNTED]] = 0
        return Examples.in_turn(rows, lengths)

    @staticmethod
    def in_turn(rows: Mapping[str, NDArray[Any]], lengths: NDArray[np.int64]) -> "Examples":
        return Examples(rows, np.cumsum(lengths) - lengths, lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, chosen: NDArray[Any] | slice) -> "Examples":
        return Examples(self.rows, self.starts[chosen], self.lengths[chosen])

    def copied(self) -> "Examples":
        """With rows of their own, one sequence after another."""
        places = spans(self.starts, self.lengths)
        return Examples.in_turn({n: rows[places] for n, rows in self.rows.items()}, self.lengths)

    @property
    def targets(self) -> NDArray[Any]:
        """How many steps of each sequence have a target."""
        if COUNTED not in self.rows:
            return self.lengths
        so_far = np.append(0, np.cumsum(self.rows[COUNTED], dtype=np.float64))
        return np.asarray(so_far[self.starts + self.lengths] - so_far[self.starts])


def symbol_rows(stream: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {SEEN: stream[:-1], NEXT: stream[1:]}
