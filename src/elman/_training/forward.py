"""A program's forward pass, compiled and run over a whole dataset."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals, Weights
from elman._compiler.backends.native import Batches, Executable, Job, Ports, Routine
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.examples import sees_batch
from elman._compiler.graph.members import with_ends_as_sums
from elman._compiler.language.ir import MEMBER, SHARED_SEED, Program, Sizes
from elman._training.dataset import Dataset
from elman._training.lanes import abreast, all_abreast
from elman._training.objective import SEED, fed_inputs, parameter_count

_ROWS_PER_BATCH = 1024  # enough to fill the register tiles, and few enough to stay in cache
_WORK_PER_CALL = 4 * 10**9  # multiply-adds: about a tenth of a second, so that Ctrl-C is heard


class Forward:
    """Computes `outputs` from weights, constants and a dataset. Any noise has fixed seeds."""

    def __init__(
        self, program: Program, sizes: Sizes, outputs: tuple[str, ...], lanes: int = 1
    ) -> None:
        program, self._lanes = prune(program, sizes, outputs), lanes
        if lanes > 1:
            program, sizes = with_ends_as_sums(program), {**sizes, MEMBER: lanes}
        feeds = tuple(fed_inputs(program))
        self.executable = Executable(
            [Routine(program, outputs)], sizes, np.float32, Ports(feeds, outputs)
        )
        self._mixes_examples, self._work = sees_batch(program), parameter_count(program, sizes)

    def __call__(self, arrays: Weights, dataset: Dataset, output: str) -> Reals:
        """A row for each of the dataset's rows or, if `output` has no time axis, each sequence."""
        parts = []
        # Sequences go by classes of length, so that one long one does not widen every batch.
        classes = np.maximum(np.ceil(np.log2(dataset.lengths)), 4).astype(np.int64)
        for size_class in np.flatnonzero(np.bincount(classes)).tolist():
            order = np.flatnonzero(classes == size_class)
            steps = int(dataset.lengths[order].max())
            most = 1 if self._mixes_examples else max(1, _ROWS_PER_BATCH >> size_class)
            size = min(len(order), most)
            batches = dataset.batches(size, order)
            # This is zero for the sequences of other classes.
            parts.append(self._run(arrays, dataset, batches, steps)[output])
        return np.asarray(np.sum(parts, axis=0), np.float64) if parts else np.zeros(0)

    def of_equal_lengths(self, arrays: Weights, dataset: Dataset) -> dict[str, NDArray[Any]]:
        """Every output, as `Job.drains` has them, for sequences that are all of one length."""
        steps = int(dataset.lengths[0])
        size = 1 if self._mixes_examples else min(len(dataset), -(-_ROWS_PER_BATCH // steps))
        return self._run(arrays, dataset, dataset.batches(size), steps)

    def mean_over_batches(
        self, weights: Sequence[Weights], datasets: Sequence[Dataset], scalar: str, size: int
    ) -> list[float]:
        """Each member's mean of a scalar over batches of this size, weighted by their sequences."""
        lanes, dataset = self._lanes, Dataset.abreast(datasets, self._lanes)
        batches = dataset.batches(size * lanes)
        values = self._run(all_abreast(weights, lanes), dataset, batches, dataset.steps)[scalar]
        with np.errstate(invalid="ignore"):
            means = batches.counts @ values.reshape(len(batches), lanes) / len(dataset)
        return [float(mean) for mean in means[: len(weights)]]

    def _run(
        self, arrays: Weights, dataset: Dataset, batches: Batches, steps: int
    ) -> dict[str, NDArray[Any]]:
        lanes, size = self._lanes, int(batches.bounds[1])
        seeds = np.arange(len(dataset)) // lanes, abreast([np.zeros(len(batches))], lanes)
        feeds = dataset.feeds | dict(zip((SEED, SHARED_SEED), seeds, strict=True))
        stride = max(1, _WORK_PER_CALL // (self._work * steps * size + 1))
        with self.executable.workspaces.borrowed(
            self.executable.capacity(steps, size // lanes)
        ) as space:
            space.fill({**arrays, **dataset.shared})
            job = Job(self.executable, space, batches, feeds)
            for first in range(0, len(job), stride):
                job.run(first, min(first + stride, len(job)))
        return job.drains
