"""The audit: what is wrong with a network, from its source alone.

It applies to the equations that a user wrote. Derived ones transpose matrices and sum over the
batch by design.
"""

from elman._compiler.graph.audit.answers import seen_answers
from elman._compiler.graph.audit.bounds import overlaps, undefined_reads, unread_inputs
from elman._compiler.graph.audit.direction import transposed_reads
from elman._compiler.graph.audit.isolation import mixed_examples
from elman._compiler.graph.audit.learning import unreached_parameters
from elman._compiler.graph.audit.order import cycles
from elman._compiler.graph.regions import LARGE
from elman._compiler.language.elaborate import Elaborated
from elman._compiler.language.findings import WARNINGS, Problem
from elman._compiler.language.ir import Program, Sizes


def audit(elaborated: Elaborated, sizes: Sizes, simulator: Program | None = None) -> list[Problem]:
    """`simulator` is the source's other reading, if it has observations."""
    program = elaborated.program
    problems = [
        *elaborated.problems,
        *unsafe_accesses(program, sizes, elaborated.incomplete),
        *transposed_reads(program),
        *mixed_examples(program),
    ]
    # A read that was dropped for a mistake would make its input look unread.
    if not elaborated.problems:
        problems += [*unread_inputs(program, sizes), *unreached_parameters(program)]
    if simulator and all(problem.code in WARNINGS for problem in problems):
        sizes = {**nominal_sizes(simulator), **sizes}
        problems += overlaps(simulator, sizes)  # an element with two distributions
        problems += seen_answers(simulator, sizes, elaborated.observations)
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.span)


def unsafe_accesses(
    program: Program, sizes: Sizes, incomplete: frozenset[str] = frozenset()
) -> list[Problem]:
    """The errors that depend on sizes. A program may run only if it has none at its sizes."""
    return [
        *undefined_reads(program, sizes, incomplete),
        *overlaps(program, sizes),
        *cycles(program, sizes),
    ]


def nominal_sizes(program: Program) -> Sizes:
    """The default size of each axis, or LARGE for an axis that has none."""
    return {name: axis.default or LARGE for name, axis in program.axes.items()}
