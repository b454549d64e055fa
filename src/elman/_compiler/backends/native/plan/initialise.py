"""Giving each tensor its starting value, as cheaply as possible.

In the IR every element starts at zero. In memory it starts as whatever the last call left. Where
one statement can go first and covers all that is read, it simply assigns; only otherwise is the
tensor filled.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import combinations
from math import inf

from elman._compiler.backends.native.plan.nests import Statement
from elman._compiler.graph.dependencies import Edge, edges, reachable, sources_of
from elman._compiler.graph.regions import (
    Region,
    covers,
    demand,
    hull,
    shared_element,
    target_region,
    whole_region,
)
from elman._compiler.language.ir import Const, Equation, Program, Sizes


def initialise(
    program: Program,
    sizes: Sizes,
    outputs: Collection[str],
    statement_for: Callable[[Equation], Statement],
) -> tuple[list[Statement], list[Edge]]:
    """The program's statements followed by any fills, and the edges that order them."""
    statements = [statement_for(equation) for equation in program.equations]
    graph = edges(program, sizes)
    wanted = demand(program, sizes, outputs)

    for name, writers in program.writers.items():
        written = {w: target_region(program, sizes, program.equations[w]) for w in writers}
        given = [whole_region(program, sizes, name)] if program.tensors[name].is_given else []
        able = [writer for writer in writers if statements[writer].can_assign]
        are_disjoint = not any(shared_element(a, b) for a, b in combinations(written.values(), 2))
        if able == writers and are_disjoint and covers([*given, *written.values()], wanted[name]):
            for writer in writers:
                statements[writer] = replace(statements[writer], assigns=True)
            continue
        if given:
            raise ValueError(f"the clauses of the input {name} do not define what is read of it")

        leaders = (w for w in able if covers([written[w]], wanted[name]))
        first = next((w for w in leaders if _can_go_first(program, graph, w, writers)), None)
        if first is None:
            first = len(statements)
            statements.append(statement_for(_fill(program, name, wanted[name])))
            target = statements[first].equation.target
            readers = (
                n for n, e in enumerate(program.equations) if name in {r.tensor for r in e.reads}
            )
            graph += [Edge(first, reader, target, 0) for reader in readers]
        statements[first] = replace(statements[first], assigns=True)
        graph += [Edge(first, w, program.equations[w].target, 0) for w in writers if w != first]
    return statements, graph


def _can_go_first(program: Program, graph: list[Edge], first: int, writers: list[int]) -> bool:
    """Whether `first` can write each element before the other writers add to it."""
    sources = sources_of(graph)
    before = reachable([first], sources)
    same_step = reachable([first], sources_of(e for e in graph if e.delay == 0))

    def offset(writer: int) -> int | None:
        return program.step_offset(program.equations[writer], program.equations[writer].target)

    def shares_the_step(other: int) -> bool:
        in_one_loop = first in reachable([other], sources)
        return in_one_loop and other not in same_step and offset(other) == offset(first)

    return all(other not in before or shares_the_step(other) for other in writers if other != first)


def _fill(program: Program, name: str, wanted: list[Region]) -> Equation:
    """An equation that sets every element read of a tensor to the identity of its reduction."""
    element, domain = hull(program, name, wanted)
    is_max = any(program.equations[writer].combine == "max" for writer in program.writers[name])
    return Equation(element, domain, Const(-inf if is_max else 0.0), "max" if is_max else "sum")
