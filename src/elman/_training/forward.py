"""A program's forward pass, compiled and run over a whole dataset."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals, Weights
from elman._compiler.backends.native import Batches, Driver, Job, Ports, Routine
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.examples import sees_batch
from elman._compiler.language.ir import SHARED_SEED, Program, Sizes
from elman._training.dataset import Dataset
from elman._training.objective import SEED, fed_inputs, parameter_count

_ROWS_PER_BATCH = 1024  # enough to fill the register tiles, and few enough to stay in cache
_WORK_PER_CALL = 4 * 10**9  # multiply-adds: about a tenth of a second, so that Ctrl-C is heard


class Forward:
    """Computes `outputs` from weights, constants and a dataset. Any noise has fixed seeds."""

    def __init__(self, program: Program, sizes: Sizes, outputs: tuple[str, ...]) -> None:
        program = prune(program, sizes, outputs)
        feeds = tuple(fed_inputs(program))
        self.driver = Driver([Routine(program, outputs)], sizes, Ports(feeds, outputs))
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
            batches = Batches.of(size, order, dataset.starts, dataset.lengths)
            # This is zero for the sequences of other classes.
            parts.append(self._run(arrays, dataset, batches, steps)[output])
        return np.asarray(np.sum(parts, axis=0), np.float64) if parts else np.zeros(0)

    def mean_over_batches(self, arrays: Weights, dataset: Dataset, scalar: str, size: int) -> float:
        """The mean of a scalar over batches of this size, each weighted by its sequences."""
        order = np.arange(len(dataset))
        batches = Batches.of(size, order, dataset.starts, dataset.lengths, dataset.steps)
        values = self._run(arrays, dataset, batches, dataset.steps)[scalar]
        return float(np.average(values, weights=np.diff(batches.bounds)))

    def _run(
        self, arrays: Weights, dataset: Dataset, batches: Batches, steps: int
    ) -> dict[str, NDArray[Any]]:
        size = int(batches.bounds[1])
        workspace = self.driver.workspace(steps, size)
        workspace.fill({**arrays, **dataset.shared})
        noise = {SEED: np.arange(len(dataset)), SHARED_SEED: np.zeros(len(batches))}
        job = Job(self.driver, workspace, batches, dataset.feeds | noise)
        stride = max(1, _WORK_PER_CALL // (self._work * steps * size + 1))
        for first in range(0, len(job), stride):
            job.run(first, min(first + stride, len(job)))
        return job.drains
