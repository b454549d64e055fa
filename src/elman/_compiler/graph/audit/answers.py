"""Finds an observation whose distribution depends on its own value, or on a later one.

Such a model fits wonderfully, and could not have produced the data.
"""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from elman._compiler.graph.causality import settled, shift
from elman._compiler.graph.dependencies import Edge, edges
from elman._compiler.language.elaborate import Observed
from elman._compiler.language.findings import Problem
from elman._compiler.language.ir import Program, Read, Sizes
from elman._compiler.language.printer import show


class _Chain(NamedTuple):
    """Reads that lead from a draw to an equation, which they need so many `steps` later."""

    steps: float
    edges: tuple[Edge, ...]


def seen_answers(
    simulator: Program, sizes: Sizes, observations: Sequence[Observed]
) -> Iterator[Problem]:
    spans = {each.span for each in observations}
    observed = {each.tensor for each in observations}
    draws = [
        position
        for position, equation in enumerate(simulator.equations)
        if equation.target.tensor in observed and equation.origin.head.span in spans
    ]
    incoming: dict[int, list[Edge]] = {position: [] for position in range(len(simulator.equations))}
    for edge in edges(simulator, sizes):
        incoming[edge.reader].append(edge)
    chains = (_to_an_answer(simulator, incoming, draw, draws) for draw in draws)
    blamed: set[int] = set()
    # A circle may run through several observations. The one with the shortest is at fault.
    for chain in sorted(filter(None, chains), key=lambda chain: len(_named(simulator, chain))):
        if blamed.isdisjoint(edge.writer for edge in chain.edges):
            blamed.add(chain.edges[0].reader)
            yield _problem(simulator, chain)


def _to_an_answer(
    program: Program, incoming: dict[int, list[Edge]], draw: int, draws: Sequence[int]
) -> _Chain | None:
    """The shortest chain to this draw's own value or to a later step of any, breadth first."""
    equations = program.equations
    has_steps = bool(program.times(equations[draw].target))
    furthest: dict[int, float] = {}
    frontier = {draw: _Chain(0, ())}
    for turn in range(2 * len(equations) + 2):
        reached: dict[int, _Chain] = {}
        for reader, chain in frontier.items():
            for edge in incoming[reader]:
                ahead = settled(
                    program, equations[reader], shift(program, equations[reader], edge.read)
                )
                # Whatever still grows by now is on a recurrence that reads ahead.
                steps = chain.steps + ahead if turn <= len(equations) else inf
                longer = _Chain(steps, (*chain.edges, edge))
                is_later = has_steps and steps > 0 and bool(program.times(edge.read))
                is_own = edge.writer == draw and (steps >= 0 or not has_steps)
                if is_own or (edge.writer in draws and is_later):
                    return longer
                if chain.steps + ahead > furthest.get(edge.writer, -inf):
                    furthest[edge.writer], reached[edge.writer] = steps, longer
        frontier = reached
    return None


def _named(program: Program, chain: _Chain) -> list[Read]:
    reads = (edge.read for edge in chain.edges)
    return [read for read in reads if program.tensors[read.tensor].kind != "temporary"]


def _problem(program: Program, chain: _Chain) -> Problem:
    head = program.equations[chain.edges[0].reader].origin.head
    reads = list(dict.fromkeys(_named(program, chain)))
    what = "a later observation" if chain.steps > 0 else "its own value"
    cause = f"The distribution of {show(head)} depends on {what}: it reads "
    cause += ", which reads ".join(f"{show(read)} on line {read.span.line}" for read in reads)
    first = reads[0]
    fix = "Predict each observation from what came before it."
    if (slots := program.times(first)) and isinstance(slots[0].base, str) and chain.steps < inf:
        earlier = (i + -int(chain.steps + 1) if i is slots[0] else i for i in first.indices)
        fix = f"Predict it from what came before: {show(Read(first.tensor, tuple(earlier)))}."
    return Problem("sees-its-answer", first.span, cause, fix)
