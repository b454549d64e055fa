"""Giving each tensor its starting value, as cheaply as possible.

In the IR every element starts at zero. In memory it starts as whatever the last call left. Where
one statement can go first and covers all that is read, it simply assigns; only otherwise is the
tensor filled.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import combinations
from math import inf

from elman._backends.native.plan.nests import Statement
from elman._graph.dependencies import Edge, edges, reachable, sources_of
from elman._graph.regions import Region, missed_element, region, shared_element, whole_region
from elman._language.ir import Const, Equation, Index, Program, Range, Size, Sizes


def initialise(
    program: Program,
    sizes: Sizes,
    outputs: Collection[str],
    statement_for: Callable[[Equation], Statement],
) -> tuple[list[Statement], list[Edge]]:
    """The program's statements followed by any fills, and the edges that order them."""
    statements = [statement_for(equation) for equation in program.equations]
    graph = edges(program, sizes)
    wanted: dict[str, list[Region]] = {name: [] for name in program.tensors}
    for name in outputs:
        wanted[name].append(whole_region(program, sizes, name))
    for equation in program.equations:
        for read in equation.reads:
            wanted[read.tensor].append(region(program, sizes, equation, read))

    for name, writers in program.writers.items():
        written = {
            w: region(program, sizes, program.equations[w], program.equations[w].target)
            for w in writers
        }
        given = [whole_region(program, sizes, name)] if program.tensors[name].is_given else []
        able = [writer for writer in writers if statements[writer].can_assign]
        are_disjoint = not any(shared_element(a, b) for a, b in combinations(written.values(), 2))
        if able == writers and are_disjoint and _covers([*given, *written.values()], wanted[name]):
            for writer in writers:
                statements[writer] = replace(statements[writer], assigns=True)
            continue
        if given:
            raise ValueError(f"the clauses of the input {name} do not define what is read of it")

        leaders = (w for w in able if _covers([written[w]], wanted[name]))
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


def _covers(written: list[Region], wanted: list[Region]) -> bool:
    return not any(missed_element(part, tuple(written)) for part in wanted)


def _can_go_first(program: Program, graph: list[Edge], first: int, writers: list[int]) -> bool:
    """Whether `first` can write each element before the other writers add to it."""
    sources = sources_of(graph)
    before, same_step = (
        reachable([first], s) for s in (sources, sources_of(e for e in graph if e.delay == 0))
    )

    def offset(writer: int) -> int | None:
        return program.step_offset(program.equations[writer], program.equations[writer].target)

    def shares_the_step(other: int) -> bool:
        in_one_loop = first in reachable([other], sources)
        return in_one_loop and other not in same_step and offset(other) == offset(first)

    return all(other not in before or shares_the_step(other) for other in writers if other != first)


def _fill(program: Program, name: str, wanted: list[Region]) -> Equation:
    """Sets all that is read of a tensor to the identity of its reduction."""
    element, whole = program.whole(name)
    domain = []
    for slot, over in enumerate(whole):
        if isinstance(end := over.stop.base, Size) and over.axis == program.time:
            # The hull over every length from 1 up.
            start = min(side[slot][0].offset + bool(side[slot][0].base) for side in wanted)
            stop = max(side[slot][1].offset - (not side[slot][1].base) for side in wanted)
            over = Range(over.variable, over.axis, Index(None, start), Index(end, stop))
        domain.append(over)
    is_max = any(program.equations[writer].combine == "max" for writer in program.writers[name])
    return Equation(element, tuple(domain), Const(-inf if is_max else 0.0))
