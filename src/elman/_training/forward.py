"""A program's forward pass, compiled and run over a whole dataset."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from elman._common.arrays import Reals, Weights
from elman._compiler.backends.native import Batches, Executable, Job, Ports, Routine
from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.examples import sees_batch
from elman._compiler.graph.members import with_ends_as_sums
from elman._compiler.language.ir import MEMBER, NOISE_INPUTS, SHARED_SEED, Program, Sizes
from elman._compiler.runtime.arguments import noise_seeds
from elman._training.dataset import Dataset
from elman._training.objective import SEED, batch_sizes, fed_inputs
from elman._training.parameters import parameter_count

ROWS_PER_BATCH = 1024  # enough to fill the register tiles, and few enough to stay in cache
_WORK_PER_CALL = 4 * 10**9  # multiply-adds: about a tenth of a second, so that Ctrl-C is heard


class Forward:
    """Computes `outputs` from weights, constants and a dataset. Any noise has fixed seeds.

    The `varying` weights and constants have a value for each batch.
    """

    def __init__(
        self,
        program: Program,
        sizes: Sizes,
        outputs: tuple[str, ...],
        lanes: int = 1,
        dtype: DTypeLike = np.float32,
        varying: Collection[str] = (),
    ) -> None:
        program = prune(program, sizes, outputs)
        self._lanes = lanes
        if lanes > 1:
            program = with_ends_as_sums(program)
            sizes = {**sizes, MEMBER: lanes}
        ports = Ports((*fed_inputs(program), *varying), outputs)
        self.executable = Executable([Routine(program, outputs)], sizes, dtype, ports)
        self._mixes_examples = sees_batch(program)
        self._work = parameter_count(program, sizes)

    def __call__(self, arrays: Weights, dataset: Dataset, output: str) -> Reals:
        """A row for each of the dataset's rows or, if `output` has no time axis, each sequence."""
        parts = []
        # Sequences go by classes of length, so that one long one does not widen every batch.
        classes = np.maximum(np.ceil(np.log2(dataset.lengths)), 4).astype(np.int64)
        for size_class in np.flatnonzero(np.bincount(classes)).tolist():
            order = np.flatnonzero(classes == size_class)
            most = 1 if self._mixes_examples else max(1, ROWS_PER_BATCH >> size_class)
            batches = dataset.batches(min(len(order), most), order)
            # This is zero for the sequences of other classes.
            parts.append(self.run(arrays, dataset, batches)[output])
        return np.asarray(np.sum(parts, axis=0), np.float64) if parts else np.zeros(0)

    def of_equal_lengths(self, arrays: Weights, dataset: Dataset) -> dict[str, NDArray[Any]]:
        """Every output, as `Job.drains` has them, for sequences that are all of one length."""
        steps = int(dataset.lengths[0])
        size = 1 if self._mixes_examples else min(len(dataset), -(-ROWS_PER_BATCH // steps))
        return self.run(arrays, dataset, dataset.batches(size))

    def run(self, arrays: Weights, dataset: Dataset, batches: Batches) -> dict[str, NDArray[Any]]:
        """Every output, as `Job.drains` has them. `arrays` may hold feeds for each batch too."""
        executable = self.executable
        steps = max(dataset.steps, int(batches.longest.max()))
        size = int(batches.bounds[1])
        sizes = batch_sizes(batches, self._lanes)
        feeds = {**sizes, **self._seeds(len(dataset), len(batches)), **arrays, **dataset.feeds}
        fixed = {name: arrays[name] for name in arrays.keys() - executable.ports.feeds}
        stride = max(1, _WORK_PER_CALL // (self._work * steps * size + 1))
        with executable.workspaces.borrowed(
            executable.capacity(steps, size // self._lanes)
        ) as space:
            space.fill({**fixed, **dataset.shared})
            job = Job(executable, space, batches, feeds)
            for first in range(0, len(job), stride):
                job.run(first, min(first + stride, len(job)))
        return job.drains

    def _seeds(self, sequences: int, batches: int) -> dict[str, NDArray[Any]]:
        """For each member, the seeds that `Network.run` has by default."""
        if not {*self.executable.ports.feeds} & {*NOISE_INPUTS}:
            return {}
        seeds = noise_seeds(0, sequences // self._lanes)
        shape = (batches, self._lanes) if self._lanes > 1 else (batches,)
        return {
            SEED: seeds[SEED].repeat(self._lanes),
            SHARED_SEED: np.full(shape, seeds[SHARED_SEED]),
        }
