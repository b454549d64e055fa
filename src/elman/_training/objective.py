"""What the trainer is asked to minimise."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from math import prod
from threading import RLock
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from elman._common.arrays import Weights
from elman._common.checks import as_list
from elman._common.errors import ElmanError, suggestion
from elman._compiler.graph.compose import scoped
from elman._compiler.graph.sources import from_noise, from_symbols
from elman._compiler.language.ir import EXAMPLE_SEEDS, Program, Sizes
from elman._training.dataset import Dataset

# Inputs that the trainer offers any program: each sequence's weight in the loss, and its seed.
SAMPLE_WEIGHT, SEED = scoped("sampler", "weight"), EXAMPLE_SEEDS

_Made = TypeVar("_Made")
_COMPILING = RLock()


class Cache:
    """Compiled code by key, so that many runs plan and compile it once."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[[], _Made]) -> _Made:
        with _COMPILING:
            if key not in self._made:
                self._made[key] = make()
        made: _Made = self._made[key]
        return made


@dataclass(frozen=True)
class Metric:
    """How a loss is reported: as a mean over the targets, in `unit`."""

    unit: str
    divisor: float  # from the program's own unit to this one
    of_guessing: float  # roughly, for a network that knows nothing
    measure: Callable[[Weights, Dataset], float]  # with no dropout


@dataclass(frozen=True)
class Objective:
    """A program with a scalar loss. Any input that is not named here comes from the dataset."""

    program: Program
    sizes: Sizes
    loss: str
    metric: Metric
    constants: Mapping[str, ArrayLike]  # inputs that are the same in every batch
    one_hot: Mapping[str, str]  # inputs that are one-hot, and the integers that stand for each
    noise: Collection[str]  # inputs that are uniform noise
    no_gradient: Collection[str]  # tensors that the loss does not depend on, though it reads them
    states: Collection[str]  # the tensors to look at if training overflows
    mixes_examples: bool  # so a batch cannot be split among threads
    cache: Cache = field(default_factory=Cache)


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
