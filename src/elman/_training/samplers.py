"""The order in which an epoch shows its data: shuffled sequences, or a stream in chunks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._compiler.backends.native.driver import Batches
from elman._kinds.task.templates import COUNTED
from elman._training.dataset import Examples
from elman._training.options import Settings

_MOST_EMPHASIS = 2  # in units of the mean count
_STEPS_PER_LESSON = 500_000  # a long stream is never copied whole
_PROBES, _PROBE_STEPS = 64, 32


@dataclass(frozen=True)
class Lesson:
    """A run of updates."""

    examples: Examples
    batches: Batches
    shares: NDArray[np.float64]  # each sequence's weight in its batch's loss
    targets: NDArray[np.float64]  # how many each batch has, on average


class Shuffled:
    """Each sequence starts from the base cases. Some may count for more than others.

    Frequencies span many powers of ten, and clipping would flatten one huge gradient. So a
    frequent word is shown several times instead. An epoch grows by half at the most.
    """

    def __init__(
        self, examples: Examples, settings: Settings, counts: NDArray[np.float64] | None = None
    ) -> None:
        counts = np.ones(len(examples)) if counts is None else counts
        relative = counts / counts[counts > 0].mean()
        copies = np.ceil(relative / _MOST_EMPHASIS).astype(np.int64)
        chosen = np.repeat(np.arange(len(examples)), copies)
        self._shown, self._emphasis = examples.take(chosen), relative[chosen] / copies[chosen]
        self._is_summed = settings.reduction == "sum"
        self.size = min(settings.batch_size, len(chosen))
        self.updates = -(-len(chosen) // self.size)
        self.steps, self.mean_steps = int(self._shown.lengths.max()), self._shown.lengths.mean()
        self.probe = self._shown.take(slice(None, None, len(chosen) // _PROBES + 1)).copied()
        # Dividing by the mean length, not the batch's own, gives each step the same weight.
        self._targets = float((self._emphasis * self._shown.targets).mean())

    def epoch(self, random: np.random.Generator) -> Iterator[Lesson]:
        shown = self._shown
        batches = Batches.of(self.size, random.permutation(len(shown)), shown.starts, shown.lengths)
        counts, shares = np.diff(batches.bounds), self._emphasis.copy()
        if not self._is_summed:
            shares[batches.order] /= np.repeat(counts, counts) * self._targets
        yield Lesson(shown, batches, shares, counts * self._targets)


class Streamed:
    """One long sequence, in as many lanes as a batch has. Each chunk takes on its lane's state.

    With `restarts`, each epoch begins from the base cases. Without, the stream wraps round.
    """

    def __init__(
        self, rows: Mapping[str, NDArray[Any]], settings: Settings, restarts: bool
    ) -> None:
        total = min(map(len, rows.values()))
        self._rows, self.restarts, self._is_summed = rows, restarts, settings.reduction == "sum"
        self.steps = self.mean_steps = min(settings.update_every or total, total)
        self.size = min(settings.batch_size, total // self.steps)
        # Lanes are equally long, and overlap by a step where the stream does not divide.
        self._length = -(-total // self.size)
        self._lanes = np.linspace(0, total - self._length, self.size).astype(np.int64)
        self.updates = -(-self._length // self.steps)
        self._density = float(rows[COUNTED].mean()) if COUNTED in rows else 1.0
        starts = np.arange(0, total, max(_PROBE_STEPS, total // 16))
        self.probe = Examples(rows, starts, np.minimum(_PROBE_STEPS, total - starts)).copied()

    def epoch(self, random: np.random.Generator) -> Iterator[Lesson]:
        if self._length * self.size > _STEPS_PER_LESSON:
            return self._lessons()
        return iter(self._kept_lessons)

    @cached_property
    def _kept_lessons(self) -> list[Lesson]:
        """Laying a short stream out takes as long as a tiny network needs to learn from it."""
        return list(self._lessons())

    def _lessons(self) -> Iterator[Lesson]:
        span = max(1, _STEPS_PER_LESSON // (self.size * self.steps)) * self.steps
        for first in range(0, self._length, span):
            length = min(span, self._length - first)
            lanes = Examples(self._rows, self._lanes + first, np.full(self.size, length)).copied()
            offsets = np.arange(0, length, self.steps)
            steps = np.minimum(self.steps, length - offsets)
            starts, lengths = np.add.outer(offsets, lanes.starts).ravel(), steps.repeat(self.size)
            targets = steps * self.size * self._density
            yield Lesson(
                Examples(lanes.rows, starts, lengths),
                Batches.of(self.size, np.arange(len(starts)), starts, lengths),
                np.ones(len(starts)) if self._is_summed else (1 / targets).repeat(self.size),
                targets,
            )


Lessons: TypeAlias = Shuffled | Streamed
