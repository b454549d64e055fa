"""The order in which an epoch shows its data: shuffled sequences, or a stream in chunks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._compiler.backends.native import Batches
from elman._training.dataset import HAS_TARGET, Dataset
from elman._training.options import Settings

_MOST_EMPHASIS = 2  # in units of the mean count
_STEPS_PER_BLOCK = 500_000  # a long stream is never copied whole
_PROBES, _PROBE_STEPS = 64, 32


@dataclass(frozen=True)
class Block:
    """Some consecutive batches of an epoch."""

    dataset: Dataset
    batches: Batches
    sample_weights: Reals  # each sequence's weight in its batch's loss
    target_counts: Reals  # how many targets each batch has, on average


@dataclass(frozen=True)
class Updates:
    """The progress through a block. The updates in `latest` have just run."""

    block: Block
    latest: slice
    losses: NDArray[np.float32]  # of each batch
    squared_norms: NDArray[np.float32]  # of each gradient; zero without clipping
    done: int  # in this epoch
    mean_loss: float  # for each target of this epoch

    def sequences_of(self, batch: int) -> Dataset:
        batches = self.block.batches
        chosen = batches.order[batches.bounds[batch] : batches.bounds[batch + 1]]
        return self.block.dataset.take(chosen)


class Sampler(Protocol):
    batch_size: int
    longest: int  # the most steps that a sequence of a batch has
    mean_steps: float
    updates: int  # in an epoch
    probe: Dataset  # a few training sequences, which show whether training has diverged
    is_shuffled: bool
    restarts: bool  # whether each epoch begins from the base cases

    def epoch(self, random: np.random.Generator) -> Iterator[Block]: ...


class Shuffled:
    """Whole sequences in random order. Some may count for more than others.

    Frequencies span many powers of ten, and clipping would flatten one huge gradient. So a
    frequent sequence is shown several times instead. An epoch grows by half at the most.
    """

    is_shuffled = restarts = True

    def __init__(self, dataset: Dataset, settings: Settings, counts: Reals | None = None) -> None:
        counts = np.ones(len(dataset)) if counts is None else counts
        relative = counts / counts[counts > 0].mean()
        copies = np.ceil(relative / _MOST_EMPHASIS).astype(np.int64)
        chosen = np.repeat(np.arange(len(dataset)), copies)
        self._shown = shown = dataset.take(chosen)
        self._emphasis = relative[chosen] / copies[chosen]
        self._is_summed = settings["reduction"] == "sum"
        self.batch_size = min(settings["batch_size"], len(chosen))
        self.updates = -(-len(chosen) // self.batch_size)
        self.longest, self.mean_steps = (
            max(int(shown.lengths.max()), shown.steps),
            float(shown.lengths.mean()),
        )
        self.probe = shown.take(slice(None, None, len(chosen) // _PROBES + 1)).copied()
        # Dividing by the mean length, not the batch's own, gives each step the same weight.
        self._targets = float((self._emphasis * shown.target_counts).mean())

    def epoch(self, random: np.random.Generator) -> Iterator[Block]:
        shown, order = self._shown, random.permutation(len(self._shown))
        batches = Batches.of(self.batch_size, order, shown.starts, shown.lengths, shown.steps)
        counts, weights = np.diff(batches.bounds), self._emphasis.copy()
        if not self._is_summed:
            weights[order] /= np.repeat(counts, counts) * self._targets
        yield Block(shown, batches, weights, counts * self._targets)


class Streamed:
    """One long sequence, in as many lanes as a batch has. Each chunk takes on its lane's state.

    Without `restarts`, the stream wraps round from one epoch to the next.
    """

    is_shuffled = False

    def __init__(
        self, rows: Mapping[str, NDArray[Any]], settings: Settings, restarts: bool
    ) -> None:
        total = min(map(len, rows.values()))
        self._rows, self.restarts, self._is_summed = rows, restarts, settings["reduction"] == "sum"
        self.longest = min(settings["update_every"] or total, total)
        self.mean_steps = float(self.longest)
        self.batch_size = min(settings["batch_size"], total // self.longest)
        # Lanes are equally long, and overlap by a step where the stream does not divide.
        self._length = -(-total // self.batch_size)
        self._lanes = np.linspace(0, total - self._length, self.batch_size).astype(np.int64)
        self.updates = -(-self._length // self.longest)
        self._density = float(rows[HAS_TARGET].mean()) if HAS_TARGET in rows else 1.0
        starts = np.arange(0, total, max(_PROBE_STEPS, total // 16))
        self.probe = Dataset(rows, starts, np.minimum(_PROBE_STEPS, total - starts)).copied()

    def epoch(self, random: np.random.Generator) -> Iterator[Block]:
        is_long = self._length * self.batch_size > _STEPS_PER_BLOCK
        return self._blocks() if is_long else iter(self._kept_blocks)

    @cached_property
    def _kept_blocks(self) -> list[Block]:
        """Laying a short stream out takes as long as a tiny network needs to learn from it."""
        return list(self._blocks())

    def _blocks(self) -> Iterator[Block]:
        size, chunk = self.batch_size, self.longest
        span = max(1, _STEPS_PER_BLOCK // (size * chunk)) * chunk
        for first in range(0, self._length, span):
            length = min(span, self._length - first)
            lanes = Dataset(self._rows, self._lanes + first, np.full(size, length)).copied()
            offsets = np.arange(0, length, chunk)
            steps = np.minimum(chunk, length - offsets)
            starts, lengths = np.add.outer(offsets, lanes.starts).ravel(), steps.repeat(size)
            targets = steps * size * self._density
            yield Block(
                Dataset(lanes.rows, starts, lengths),
                Batches.of(size, np.arange(len(starts)), starts, lengths),
                np.ones(len(starts)) if self._is_summed else (1 / targets).repeat(size),
                targets,
            )
