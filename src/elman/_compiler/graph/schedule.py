"""The order of evaluation.

The graph's strongly connected components are the time loops, and the sign of their delays gives
the direction. Whatever is on no cycle (input products, readouts, weight gradients) therefore
runs outside the loops, over all steps at once, with no pass to hoist it.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from elman._compiler.graph.dependencies import Edge, components, sources_of


@dataclass(frozen=True)
class Stage:
    """A time loop over several equations or, with direction 0, one equation run whole."""

    equations: tuple[int, ...]
    direction: Literal[-1, 0, 1]


@dataclass(frozen=True)
class Knot:
    """A cycle that cannot be scheduled: within a step, over all steps, or both ways in time."""

    kind: Literal["same step", "all steps", "both ways"]
    edges: list[Edge]


def schedule(count: int, graph: Collection[Edge]) -> list[Stage]:
    """The stages of `count` equations, in order. The graph must have no knots."""
    if knot := next(knots(graph), None):
        raise ValueError(f"no legal order: {knot}")
    stages = []
    for members, inside in _cycles(graph, range(count)):
        within_step = sources_of((e for e in inside if e.delay == 0), sorted(members))
        order = tuple(group[0] for group in components(within_step))
        is_forward = any(edge.delay and edge.delay > 0 for edge in inside)
        stages.append(Stage(order, 1 if is_forward else -1 if inside else 0))
    return stages


def knots(graph: Collection[Edge]) -> Iterator[Knot]:
    for _, inside in _cycles(graph):
        for _, instant in _cycles([edge for edge in inside if edge.delay == 0]):
            if instant:
                yield Knot("same step", instant)
        if loose := [edge for edge in inside if edge.delay is None]:
            yield Knot("all steps", loose)
        delayed = [edge for edge in inside if edge.delay]
        ahead = [edge for edge in delayed if edge.delay and edge.delay < 0]
        if 0 < len(ahead) < len(delayed):
            yield Knot("both ways", ahead)


def _cycles(
    graph: Collection[Edge], nodes: Collection[int] = ()
) -> Iterator[tuple[list[int], list[Edge]]]:
    """Each component, with the edges inside it."""
    groups = components(sources_of(graph, nodes))
    group_of = {node: number for number, group in enumerate(groups) for node in group}
    inside: list[list[Edge]] = [[] for _ in groups]
    for edge in graph:
        if group_of[edge.writer] == group_of[edge.reader]:
            inside[group_of[edge.reader]].append(edge)
    return zip(groups, inside, strict=True)
