"""What the trainer is asked to minimise."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from math import prod

from numpy.random import Generator
from numpy.typing import ArrayLike

from elman._common.arrays import Integers, Weights
from elman._common.cache import Cache
from elman._common.checks import as_list
from elman._common.errors import ElmanError, suggestion, warn
from elman._compiler.graph.audit.learning import SURROGATE, without_gradient
from elman._compiler.graph.compose import scoped
from elman._compiler.graph.sources import from_noise, from_symbols
from elman._compiler.language.ir import EXAMPLE_SEEDS, SHARED_SEED, Program, Sizes
from elman._training.dataset import Dataset

# Inputs that the trainer offers any program: each sequence's weight in the loss, and its seed.
SAMPLE_WEIGHT, SEED = scoped("sampler", "weight"), EXAMPLE_SEEDS
# And for a batch that threads share: how many there are, and the size of the whole batch.
THREADS, BATCH_SIZE = scoped("sampler", "threads"), scoped("sampler", "batch_size")


@dataclass(frozen=True)
class Metric:
    """How a loss is reported: as a mean over the targets, in `unit`."""

    unit: str
    divisor: float  # from the program's own unit to this one
    of_guessing: float  # roughly, for a network that knows nothing
    # Each member's loss on its own dataset, with no dropout, at this batch size.
    measure: Callable[[Sequence[Weights], Sequence[Dataset], int], Sequence[float]]


@dataclass(frozen=True)
class Objective:
    """A program with a scalar loss. Any input that is not named here comes from the dataset."""

    program: Program
    sizes: Sizes
    loss: str
    metric: Metric
    states: Collection[str]  # the tensors to look at if training overflows
    mixes_examples: bool  # so a batch cannot be split among threads
    constants: Mapping[str, ArrayLike] = field(default_factory=dict)  # the same in every batch
    one_hot: Mapping[str, str] = field(default_factory=dict)  # inputs, and the integers for each
    noise: Collection[str] = ()  # inputs that are uniform noise
    no_gradient: Collection[str] = ()  # tensors that the loss reads, but does not depend on
    cache: Cache = field(default_factory=Cache)


def seeds(
    random: Generator, wanted: Collection[str], sequences: int, batches: int
) -> dict[str, Integers]:
    """Fresh seeds for noise, if they are among the `wanted` inputs."""
    counts = {SEED: sequences, SHARED_SEED: batches}
    return {name: random.integers(2**31, size=n) for name, n in counts.items() if name in wanted}


def fed_inputs(program: Program) -> list[str]:
    """The inputs that change from batch to batch. The others stay in the workspace."""
    inputs = (program.tensors[name] for name in program.named("input"))
    return [
        t.name for t in inputs if program.batch in t.axes or t.name in (SHARED_SEED, BATCH_SIZE)
    ]


def with_sources(program: Program, one_hot: Mapping[str, str], noise: Collection[str]) -> Program:
    """`program` with lookups for its one-hot inputs, and hashes for its noise."""
    for name, integers in one_hot.items():
        program = from_symbols(program, name, integers)
    for stream, name in enumerate([name for name in program.named("input") if name in noise]):
        program = from_noise(program, name, SEED, stream)
    return program


def parameter_shapes(program: Program, sizes: Sizes) -> dict[str, tuple[int, ...]]:
    parameters = (program.tensors[name] for name in program.named("param"))
    return {each.name: tuple(sizes[axis] for axis in each.axes) for each in parameters}


def parameter_count(program: Program, sizes: Sizes) -> int:
    return sum(map(prod, parameter_shapes(program, sizes).values()))


def matching(option: str, patterns: object, parameters: Iterable[str]) -> tuple[str, ...]:
    """The parameters that any of `patterns` names, with `*` for any characters."""
    listed, names = list(map(str, as_list(patterns))), list(parameters)
    for pattern in listed:
        if not any(fnmatchcase(name, pattern) for name in names):
            hint = suggestion(pattern, names)
            raise ElmanError(f"`{option}=`: there is no parameter `{pattern}`. {hint}")
    return tuple(name for name in names if any(fnmatchcase(name, each) for each in listed))


def warn_of_unreached(program: Program, loss: str, frozen: Collection[str] | None) -> None:
    if names := [name for name in without_gradient(program, [loss]) if name not in (frozen or ())]:
        listed = ", ".join(f"`{name}`" for name in names)
        message = f"No gradient of the loss reaches {listed}, which will not be learned."
        warn(f"{message} {SURROGATE}")
