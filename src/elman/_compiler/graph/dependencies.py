"""The dependency graph: its nodes are a program's equations, by position."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from elman._compiler.graph.regions import region, shared_element, target_region, whole_region
from elman._compiler.language.algebra import replace_reads
from elman._compiler.language.ir import Equation, Program, Read, Sizes

_Node = TypeVar("_Node", bound=Hashable)


@dataclass(frozen=True)
class Edge:
    """Equation `reader` reads, through `read`, elements that equation `writer` writes."""

    writer: int
    reader: int
    read: Read
    # How many steps earlier the writer's step is. None if the two do not move in step.
    delay: int | None


def edges(program: Program, sizes: Sizes) -> list[Edge]:
    equations = program.equations
    written = [target_region(program, sizes, equation) for equation in equations]
    found = []
    for reader, equation in enumerate(equations):
        for read in dict.fromkeys(equation.reads):
            wanted = region(program, sizes, equation, read)
            for writer in program.writers[read.tensor]:
                if shared_element(wanted, written[writer]):
                    wrote = program.step_offset(equations[writer], equations[writer].target)
                    reads = program.step_offset(equation, read)
                    delay = None if wrote is None or reads is None else wrote - reads
                    found.append(Edge(writer, reader, read, delay))
    return found


def mark_recurrent(program: Program) -> Program:
    """Marks each read, at another step, of a tensor that in turn depends on the reader.

    Cycles are sought among whole tensors, so it does not matter how their clauses are split.
    A mark stays, even if pruning later removes a part of its cycle.
    """
    group_of = {name: group for group in components(tensor_readers(program)) for name in group}

    def marked(equation: Equation, read: Read) -> Read:
        wrote, reads = (program.step_offset(equation, each) for each in (equation.target, read))
        is_delayed = None not in (wrote, reads) and wrote != reads
        is_on_cycle = equation.target.tensor in group_of[read.tensor]
        return replace(read, is_recurrent=True) if is_delayed and is_on_cycle else read

    equations = (
        replace(equation, body=replace_reads(equation.body, partial(marked, equation)))
        for equation in program.equations
    )
    return replace(program, equations=tuple(equations))


def sources_of(graph: Iterable[Edge], nodes: Iterable[int] = ()) -> dict[int, list[int]]:
    sources: dict[int, list[int]] = {node: [] for node in nodes}
    for edge in graph:
        sources.setdefault(edge.writer, [])
        sources.setdefault(edge.reader, []).append(edge.writer)
    return sources


def reachable(starts: Iterable[_Node], links: Mapping[_Node, Iterable[_Node]]) -> set[_Node]:
    """The nodes that can be reached from `starts` by following `links`, `starts` included."""
    seen, pending = set(), list(starts)
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending += links.get(node, ())
    return seen


def components(sources: Mapping[_Node, Iterable[_Node]]) -> list[list[_Node]]:
    """Strongly connected components, each after those it draws on (Tarjan's algorithm)."""
    done: list[list[_Node]] = []
    stack: list[_Node] = []
    lowest: dict[_Node, int] = {}  # the lowest stack position within reach
    for root in sources:
        if root in lowest:
            continue
        path = [(root, iter(sources[root]), 0)]
        lowest[root] = 0
        stack.append(root)
        while path:
            node, remaining, position = path[-1]
            for source in remaining:
                if source not in lowest:
                    path.append((source, iter(sources[source]), len(stack)))
                    lowest[source] = len(stack)
                    stack.append(source)
                    break
                lowest[node] = min(lowest[node], lowest[source])
            else:
                path.pop()
                if lowest[node] == position:
                    done.append(stack[position:])
                    lowest.update(dict.fromkeys(done[-1], len(sources)))
                    del stack[position:]
                else:
                    lowest[path[-1][0]] = min(lowest[path[-1][0]], lowest[node])
    return done


def tensor_readers(program: Program) -> dict[str, list[str]]:
    """For each tensor, the tensors whose equations read it."""
    readers: dict[str, list[str]] = {name: [] for name in program.tensors}
    for equation in program.equations:
        for read in equation.reads:
            readers[read.tensor].append(equation.target.tensor)
    return readers


def tensor_sources(program: Program) -> dict[str, list[str]]:
    """For each tensor, the tensors that its equations read."""
    sources: dict[str, list[str]] = {name: [] for name in program.tensors}
    for equation in program.equations:
        sources[equation.target.tensor] += (read.tensor for read in equation.reads)
    return sources


def default_outputs(program: Program) -> list[str]:
    """The `let`s that nothing reads, apart from the recurrence that they belong to.

    Those of a part, which have a dot in their names, count only if the file has no others.
    """
    lets = program.named("let")
    lets = [name for name in lets if "." not in name] or lets
    needed = reachable(lets, tensor_sources(program))
    readers = {n: [r for r in each if r in needed] for n, each in tensor_readers(program).items()}
    last = {
        name
        for group in components(readers)
        if all(reader in group for member in group for reader in readers[member])
        for name in group
    }
    return [name for name in lets if name in last]


def prune(program: Program, sizes: Sizes, outputs: Collection[str]) -> Program:
    """`program` without the equations and tensors that the outputs do not depend on."""
    roots = [
        position
        for position, equation in enumerate(program.equations)
        if (name := equation.target.tensor) in outputs
        and shared_element(
            whole_region(program, sizes, name), target_region(program, sizes, equation)
        )
    ]
    needed = sorted(reachable(roots, sources_of(edges(program, sizes))))
    equations = tuple(program.equations[position] for position in needed)
    used = {*outputs, *(a.tensor for e in equations for a in e.accesses)}
    tensors = {name: tensor for name, tensor in program.tensors.items() if name in used}
    return Program(program.axes, tensors, equations)
