"""Finds the parameters that training could never move."""

from collections.abc import Iterable, Iterator

from elman._compiler.graph.dependencies import default_outputs, reachable, tensor_readers
from elman._compiler.graph.derivatives import gradient_sources
from elman._compiler.language.findings import Problem
from elman._compiler.language.ir import Program

SURROGATE = (
    "A comparison and `stop_gradient` pass none. To train through a threshold, give it a "
    "surrogate: `soft + stop_gradient(hard - soft)`."
)


def without_gradient(program: Program, outputs: Iterable[str]) -> list[str]:
    """The parameters that are read, but that no gradient of `outputs` reaches."""
    reached, readers = reachable(outputs, gradient_sources(program)), tensor_readers(program)
    return [name for name in program.named("param") if readers[name] and name not in reached]


def unreached_parameters(program: Program) -> Iterator[Problem]:
    for name in without_gradient(program, default_outputs(program)):
        cause = f"No gradient reaches `{name}` from any output, so it cannot be learned"
        yield Problem("no-gradient", program.tensors[name].span, cause, SURROGATE)
