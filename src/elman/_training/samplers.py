"""The order in which an epoch shows its data: shuffled sequences, or a stream in chunks."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._compiler.backends.native import Batches
from elman._compiler.language.ir import SHARED_SEED
from elman._training.dataset import HAS_TARGET, Dataset
from elman._training.lanes import abreast, interleaved, padded
from elman._training.objective import SAMPLE_WEIGHT, SEED, seeds
from elman._training.options import Settings

_MOST_EMPHASIS = 2  # in units of the mean count
_STEPS_PER_BLOCK = 500_000  # a long stream is never copied whole
_PROBES, _PROBE_STEPS = 64, 32


@dataclass(frozen=True, eq=False)
class Block:
    """Some consecutive batches."""

    dataset: Dataset
    batches: Batches
    feeds: Mapping[str, NDArray[Any]]  # each sequence's weight in its batch's loss, and any seeds
    target_counts: Reals  # how many targets each batch has, on average

    @staticmethod
    def abreast(members: Sequence["Block"], lanes: int) -> "Block":
        """The blocks of members that run side by side. Their batches are equally large."""
        if lanes == 1:
            return members[0]
        dataset = Dataset.abreast([each.dataset for each in members], lanes)
        members, first = padded(members, lanes), members[0]
        order = interleaved([each.batches.order * lanes + n for n, each in enumerate(members)])
        batches = replace(dataset.batches(len(order), order), bounds=first.batches.bounds * lanes)
        feeds = feeds_abreast([each.feeds for each in members])
        return Block(dataset, batches, feeds, abreast([m.target_counts for m in members], lanes))

    def sequences_of(self, batch: int, lane: int = 0, lanes: int = 1) -> Dataset:
        bounds = self.batches.bounds
        return self.dataset.take(
            self.batches.order[bounds[batch] + lane : bounds[batch + 1] : lanes]
        )


def feeds_abreast(lanes: Sequence[Mapping[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    """Each lane's sample weights and seeds, for their datasets side by side."""
    columns = {name: [each[name] for each in lanes] for name in lanes[0]}
    return {
        name: abreast(own, len(lanes)) if name == SHARED_SEED else interleaved(own)
        for name, own in columns.items()
    }


class Sampler(Protocol):
    batch_size: int
    longest: int  # the most steps that a sequence of a batch has
    mean_steps: float
    updates: int  # in an epoch
    probe: Dataset  # a few training sequences, which show whether training has diverged
    restarts: bool  # whether each epoch begins from the base cases

    def blocks(
        self, epochs: int, random: np.random.Generator, inputs: Collection[str]
    ) -> Iterator[Block]:
        """The batches of so many epochs, with those seeds that are among the `inputs`."""


class Shuffled:
    """Whole sequences in random order. Some may count for more than others.

    Frequencies span many powers of ten, and clipping would flatten one huge gradient. So a
    frequent sequence is shown several times instead. An epoch grows by half at the most.
    """

    restarts = True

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

    def blocks(
        self, epochs: int, random: np.random.Generator, inputs: Collection[str]
    ) -> Iterator[Block]:
        """One block, in which each epoch has its own copy of the list of sequences."""
        count, orders, drawn = len(self._shown), [], []
        # Seeds are always drawn, so that the order does not depend on dropout.
        inputs = {*inputs, SEED}
        for _ in range(epochs):
            orders.append(random.permutation(count))
            drawn.append(seeds(random, inputs, count, self.updates))
        shown = self._shown.take(np.tile(np.arange(count), epochs)) if epochs > 1 else self._shown
        firsts = count * np.arange(epochs)[:, None]
        order = (np.array(orders) + firsts).ravel()
        bounds = np.append(firsts + np.arange(0, count, self.batch_size), len(order))
        batches = Batches(order, bounds, shown.starts, shown.lengths, shown.steps, shown.stride)
        weights = np.tile(self._emphasis, epochs)
        if not self._is_summed:
            weights[order] /= np.repeat(batches.counts, batches.counts) * self._targets
        feeds = {name: np.concatenate([each[name] for each in drawn]) for name in drawn[0]}
        targets = np.asarray(batches.counts * self._targets)
        yield Block(shown, batches, {**feeds, SAMPLE_WEIGHT: weights}, targets)


class Streamed:
    """One long sequence, in as many lanes as a batch has. Each chunk takes on its lane's state.

    Without `restarts`, the stream wraps round from one epoch to the next.
    """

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

    def blocks(
        self, epochs: int, random: np.random.Generator, inputs: Collection[str]
    ) -> Iterator[Block]:
        is_long = self._length * self.batch_size > _STEPS_PER_BLOCK
        for _ in range(epochs):
            for block in self._blocks() if is_long else self._kept_blocks:
                drawn = seeds(random, inputs, len(block.dataset), len(block.batches))
                yield replace(block, feeds={**block.feeds, **drawn}) if drawn else block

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
            chunks = Dataset(lanes.rows, starts, lengths)
            weights = np.ones(len(starts)) if self._is_summed else (1 / targets).repeat(size)
            feeds = {SAMPLE_WEIGHT: weights.astype(np.float32)}
            yield Block(chunks, chunks.batches(size), feeds, targets)
