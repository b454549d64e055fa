"""How far into the future of a sequence each equation can see."""

from dataclasses import dataclass
from math import inf

from elman._compiler.graph.dependencies import edges
from elman._compiler.language.ir import Equation, Index, Program, Read, Size, Sizes


@dataclass(frozen=True)
class Lookahead:
    """At step t an equation sees up to step t + `steps`, because of `access` in `equation`.

    An equation with no step of its own counts as being at step 0. Seeing where a sequence ends
    counts as seeing all of it.
    """

    steps: float
    equation: Equation
    access: Read | None


def lookahead(program: Program, sizes: Sizes, tensor: str) -> Lookahead | None:
    """The access that makes `tensor` depend on a later step of an input, or None if causal."""
    equations = program.equations
    seen = [_direct(program, equation) for equation in equations]
    graph = edges(program, sizes)
    # A longest-path search. Whatever still grows after a round for each equation is on a cycle
    # that reads ahead, and so sees to the end.
    for round_ in range(2 * len(equations) + 1):
        before = list(seen)
        for edge in graph:
            source, equation = seen[edge.writer], equations[edge.reader]
            steps = settled(program, equations[edge.writer], source.steps)
            steps += shift(program, equation, edge.read)
            if steps > seen[edge.reader].steps:
                blame = source if source.steps > 0 else Lookahead(steps, equation, edge.read)
                steps = steps if round_ < len(equations) else inf
                seen[edge.reader] = Lookahead(steps, blame.equation, blame.access)
        if seen == before:
            break
    clauses = [position for position in program.writers[tensor] if _is_visible(program, position)]
    ahead = (p for p in clauses if settled(program, equations[p], seen[p].steps) > 0)
    return next((seen[position] for position in ahead), None)


def _is_visible(program: Program, position: int) -> bool:
    """Whether an equation writes any step from 0 on, unlike a base case before the start."""
    equation = program.equations[position]
    step = program.step(equation)
    stops = [i + 1 for i in program.times(equation.target)]
    stop = step.stop if step else next(iter(stops), Index(None, 1))
    return stop.base is not None or stop.offset > 0


def settled(program: Program, equation: Equation, steps: float) -> float:
    """`steps`, counted from the step that the equation writes if that is a fixed one."""
    written = program.times(equation.target)
    return steps - written[0].offset if written and written[0].base is None else steps


def sees_the_end(program: Program, equation: Equation) -> bool:
    """Whether an equation itself depends on where its sequence ends."""
    times = [over for over in equation.domain if over.axis == program.time]
    ends = [
        *equation.positions,
        *(over.stop if over in equation.reduced else over.start for over in times),
        *(index for access in equation.accesses for index in program.times(access)),
    ]
    return any(isinstance(end.base, Size) and end.base.axis == program.time for end in ends)


def _direct(program: Program, equation: Equation) -> Lookahead:
    if sees_the_end(program, equation):
        return Lookahead(inf, equation, None)
    found = [
        Lookahead(shift(program, equation, read), equation, read)
        for read in equation.reads
        if program.tensors[read.tensor].is_given and program.times(read)
    ]
    return max(found, key=lambda each: each.steps, default=Lookahead(-inf, equation, None))


def shift(program: Program, equation: Equation, read: Read) -> float:
    """How far the step that `read` reaches can lie after the equation's own step."""
    step = program.step(equation)
    own = step if step and step not in equation.reduced else None
    first = own.start.offset if own else 0
    shifts: list[float] = []
    for index in program.times(read) or [Index(None)]:
        if own and index.base == own.variable:
            shifts.append(index.offset)
            continue
        last = index
        if isinstance(index.base, str):
            last = equation.range_of(index.base).stop + (index.offset - 1)
        shifts.append(inf if last.base else last.offset - first)
    return max(shifts)
