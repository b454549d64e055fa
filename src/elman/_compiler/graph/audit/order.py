"""Checks for cycles: every element must be computable after those that it reads."""

from collections.abc import Iterator

from elman._compiler.graph.audit.wording import first_step, reading
from elman._compiler.graph.dependencies import edges
from elman._compiler.graph.schedule import knots
from elman._compiler.language.findings import Problem
from elman._compiler.language.ir import Program, Sizes

_EXPLANATIONS = {
    "same step": (
        "which needs that very step to be finished",
        "Read the step before, at `t - 1`: only time can order a recurrence.",
    ),
    "all steps": (
        "which depends in turn on this equation",
        "Read it a fixed number of steps away, such as `t - 1`: only time can order a recurrence.",
    ),
    "both ways": (
        "a later step, in a recurrence that also reads earlier steps",
        "Keep each recurrence to one direction, and combine a forward and a backward one after.",
    ),
}


def cycles(program: Program, sizes: Sizes) -> Iterator[Problem]:
    for knot in knots(edges(program, sizes)):
        # Blame a name that the user wrote, and one that is used above its definition if any is.
        named = [e for e in knot.edges if program.tensors[e.read.tensor].kind != "temporary"]
        edge = max(named or knot.edges, key=lambda e: e.writer >= e.reader)
        equation = program.equations[edge.reader]
        example = reading(equation, edge.read, first_step(program, equation))
        why, fix = _EXPLANATIONS[knot.kind]
        yield Problem("cycle", edge.read.span, f"{example}, {why}", fix)
