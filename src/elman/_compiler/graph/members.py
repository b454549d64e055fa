"""Many networks in one program: every tensor gains a last axis, with a position for each member.

That axis is the contiguous one, so the members run in the vector lanes, and they never mix. An
example runs for as long as any member has steps in it, and a select keeps each to its own length.
A member whose length is 0 takes no part in that example. What a member computes past its end is
left to hold anything, wherever nothing within its sequence can read it.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import reduce
from math import inf

from elman._compiler.graph.lengths import uses_longest_length
from elman._compiler.language.algebra import ZERO
from elman._compiler.language.builder import fresh
from elman._compiler.language.ir import (
    MEMBER,
    MEMBER_LENGTHS,
    Apply,
    Axis,
    Const,
    Equation,
    Expr,
    Index,
    Position,
    Program,
    Range,
    Read,
    Size,
    Tensor,
    map_indices,
    own_indices,
    walk,
)

_LANE = Index(MEMBER)


def can_have_members(program: Program) -> bool:
    """False if a clause is placed by where a sequence ends, as a backward base case is.

    It is also false if the end of the longest sequence matters, since all lanes share one.
    """
    for equation in program.equations:
        is_shared = all(over.axis != program.batch for over in equation.domain)
        carries_state = any(read.is_recurrent for read in equation.reads)
        if uses_longest_length(program, equation) or (is_shared and carries_state):
            return False
        places = (*equation.target.indices, *(over.start for over in equation.domain))
        lengths = {*_lengths_in(equation), *(_length(over.stop) for over in equation.domain)}
        if any(map(_length, places)) or any(size and len(size.of) > 1 for size in lengths):
            return False
    return True


def with_ends_as_sums(program: Program) -> Program:
    """Reads `h[time - 1]` as a sum over the steps that selects one, which each lane can do."""

    def summed(equation: Equation) -> Equation:
        for length in _lengths_in(equation):
            step = Index(fresh("last", [over.variable for over in equation.domain]))

            def moved(index: Index, length: Size = length, step: Index = step) -> Index:
                if isinstance(index.base, Read):
                    indices = tuple(map(moved, index.base.indices))
                    return replace(index, base=replace(index.base, indices=indices))
                return step + (index.offset + 1) if index.base == length else index

            is_last = Apply("==", (Position(step), Position(Index(length, -1))))
            body = _only_if(is_last, map_indices(equation.body, moved), equation)
            over = Range.whole(str(step.base), length.axis, length.of)
            equation = replace(equation, domain=(*equation.domain, over), body=body)
        return equation

    return replace(program, equations=tuple(map(summed, program.equations)))


def with_members(program: Program, outputs: Collection[str]) -> Program:
    """The program for all members. No length may be an index: see `with_ends_as_sums`."""

    def widened(index: Index) -> Index:
        if length := _length(index):
            return replace(index, base=Read(MEMBER_LENGTHS, (Index(length.of[0]), _LANE)))
        return replace(index, base=own(index.base)) if isinstance(index.base, Read) else index

    def own(read: Read) -> Read:
        return replace(read, indices=(*map(widened, read.indices), _LANE))

    def value(expr: Expr) -> Expr:
        if isinstance(expr, Apply):
            return Apply(expr.op, tuple(map(value, expr.args)))
        return own(expr) if isinstance(expr, Read) else map_indices(expr, widened)

    def for_all(equation: Equation) -> Equation:
        tests = _tests_of_presence(program, equation, outputs)
        body = reduce(lambda inner, test: _only_if(test, inner, equation), tests, equation.body)
        domain = (*equation.domain, Range.whole(MEMBER, MEMBER))
        return replace(equation, target=own(equation.target), domain=domain, body=value(body))

    tensors = {name: replace(t, axes=(*t.axes, MEMBER)) for name, t in program.tensors.items()}
    axes = (str(program.batch), MEMBER)
    tensors[MEMBER_LENGTHS] = Tensor(MEMBER_LENGTHS, axes, "input", integer=True)
    equations = tuple(map(for_all, program.equations))
    return Program({**program.axes, MEMBER: Axis(MEMBER)}, tensors, equations)


def _tests_of_presence(
    program: Program, equation: Equation, outputs: Collection[str]
) -> list[Expr]:
    """That each step lies within the member's own sequence, and that no example of its is empty."""
    is_private = equation.target.tensor not in outputs
    ends = [
        over
        for over in equation.domain
        if _length(over.stop) and not (is_private and _overrun_is_unread(program, equation, over))
    ]
    tests: list[Expr] = [Apply("<", (Position(Index(r.variable)), Position(r.stop))) for r in ends]
    implied = {
        r.stop.base for r in ends if r.stop.offset <= 0 <= r.start.offset and not r.start.base
    }
    for over in equation.domain:
        length = Size(str(program.time), (over.variable,))
        stays_in_example = is_private and over not in equation.reduced
        if over.axis == program.batch and length not in implied and not stays_in_example:
            tests.append(Apply("<", (ZERO, Position(Index(length)))))
    return tests


def _overrun_is_unread(program: Program, equation: Equation, over: Range) -> bool:
    """Whether the steps of `over` past a sequence's end write only where no real step reads."""
    target = equation.target
    slots = [slot for slot, index in enumerate(target.indices) if index.base == over.variable]
    if len(slots) != 1 or (first := _past_the_end(program, equation, target, slots[0])) is None:
        return False
    reads = ((e, r) for e in program.equations for r in e.reads if r.tensor == target.tensor)
    reaches = (_past_the_end(program, reader, read, slots[0]) for reader, read in reads)
    return all(reach is not None and reach <= first for reach in reaches)


def _past_the_end(program: Program, equation: Equation, access: Read, slot: int) -> int | None:
    """The most by which an access stops after its example's own length, if that is known."""
    index = access.indices[slot]
    stop = index + 1
    if isinstance(index.base, str):
        stop = equation.range_of(index.base).stop + index.offset
    if stop.base is None:
        return stop.offset - 1  # a sequence has a step at least
    examples = tuple(each.base for each in program.indices_on(program.batch, access))
    length = _length(stop)
    return stop.offset if length and length.of == examples else None


def _length(index: Index) -> Size | None:
    """The base of an index, if that is an example's own length."""
    return index.base if isinstance(index.base, Size) and index.base.of else None


def _lengths_in(equation: Equation) -> list[Size]:
    """The examples' own lengths that an equation uses to pick a step."""
    reads = (node for node in walk(equation.body) if isinstance(node, Read))
    lengths = (_length(index) for read in reads for index in own_indices(read))
    return [length for length in dict.fromkeys(lengths) if length]


def _only_if(condition: Expr, body: Expr, equation: Equation) -> Expr:
    return Apply("if", (condition, body, ZERO if equation.combine == "sum" else Const(-inf)))
