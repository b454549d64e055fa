"""What the trainer is asked to minimise."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.arrays import Reals, Weights
from elman._common.cache import Cache
from elman._compiler.backends.native import Batches
from elman._compiler.graph.compose import derived
from elman._compiler.graph.sources import from_noise, from_symbols
from elman._compiler.language.ir import EXAMPLE_SEEDS, MEAN_LENGTH, SHARED_SEED, Program, Sizes
from elman._training.dataset import MemberData
from elman._training.lanes import Group

# Inputs that the trainer offers any program: each sequence's weight in the loss, and its seed.
SAMPLE_WEIGHT = derived("sampler", "weight")
SEED = EXAMPLE_SEEDS
# And for a batch that is computed in shares: how many there are, and the size of the whole batch.
SHARES = derived("sampler", "shares")
BATCH_SIZE = derived("sampler", "batch_size")


@dataclass(frozen=True)
class Metric:
    """How a loss is measured outside training, and reported in `unit`."""

    unit: str
    divisor: float  # from the program's own unit to this one
    of_guessing: float  # roughly, for a network that knows nothing
    # The loss of each member of a group on all its sequences, with no dropout. The weights have a
    # row for each of the group.
    measure: Callable[[Weights, MemberData, Group], Reals]


@dataclass(frozen=True)
class Objective:
    """A program with a scalar loss. Any input that is not named here comes from the dataset."""

    program: Program
    sizes: Sizes
    loss: str
    metric: Metric
    mixes_examples: bool  # so a batch cannot be computed in shares
    is_summed: bool = False  # so the sample weights do not turn a batch's errors into their mean
    constants: Mapping[str, ArrayLike] = field(default_factory=dict)  # the same in every batch
    one_hot: Mapping[str, str] = field(default_factory=dict)  # inputs, and the integers for each
    noise: Collection[str] = ()  # inputs that are uniform noise
    no_gradient: Collection[str] = ()  # tensors that the loss reads, but does not depend on
    cache: Cache = field(default_factory=Cache)


def fed_inputs(program: Program) -> list[str]:
    """The inputs that change from batch to batch. The others stay in the workspace."""
    inputs = (program.tensors[name] for name in program.named("input"))
    fed = (t for t in inputs if program.batch in t.axes or t.name in (SHARED_SEED, BATCH_SIZE))
    return [*(tensor.name for tensor in fed), MEAN_LENGTH]


def batch_sizes(batches: Batches, lanes: int) -> dict[str, NDArray[Any]]:
    """The feeds for `batch` and `time` as numbers, in each lane. Empty sequences do not count."""
    lengths = batches.lengths[batches.order].reshape(-1, lanes)
    firsts = batches.bounds[:-1] // lanes
    counts = np.add.reduceat(lengths > 0, firsts, dtype=np.int64)
    means = np.add.reduceat(lengths, firsts) / np.maximum(counts, 1)
    sizes = {BATCH_SIZE: counts, MEAN_LENGTH: means}
    return {name: values if lanes > 1 else values[:, 0] for name, values in sizes.items()}


def with_sources(program: Program, one_hot: Mapping[str, str], noise: Collection[str]) -> Program:
    """`program` with lookups for its one-hot inputs, and hashes for its noise."""
    for name, integers in one_hot.items():
        program = from_symbols(program, name, integers)
    for stream, name in enumerate([name for name in program.named("input") if name in noise]):
        program = from_noise(program, name, SEED, stream)
    return program
