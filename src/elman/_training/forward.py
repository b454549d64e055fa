"""A program's forward pass, compiled and run over a whole dataset."""

from collections.abc import Collection

import numpy as np

from elman._common.arrays import Reals, Weights
from elman._compiler.backends.native import Batches, Driver, Job, Ports, Routine
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.examples import sees_batch
from elman._compiler.language.ir import Program, Sizes
from elman._training.dataset import Dataset
from elman._training.objective import parameter_count

_ROWS_PER_BATCH = 1024  # enough to fill the register tiles, and few enough to stay in cache
_WORK_PER_CALL = 4 * 10**9  # multiply-adds: about a tenth of a second, so that Ctrl-C is heard


class Forward:
    """Computes `outputs`. Inputs come from the dataset, except for the `constants`."""

    def __init__(
        self, program: Program, sizes: Sizes, outputs: tuple[str, ...], constants: Collection[str]
    ) -> None:
        program = prune(program, sizes, outputs)
        feeds = tuple(name for name in program.named("input") if name not in constants)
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
            workspace = self.driver.workspace(steps, size)
            workspace.fill(arrays)
            batches = Batches.of(size, order, dataset.starts, dataset.lengths)
            job = Job(self.driver, workspace, batches, dataset.rows)
            stride = max(1, _WORK_PER_CALL // (self._work * steps * size + 1))
            for first in range(0, len(job), stride):
                job.run(first, min(first + stride, len(job)))
            parts.append(job.drains[output])  # zero for the sequences of other classes
        return np.asarray(np.sum(parts, axis=0), np.float64) if parts else np.zeros(0)
