"""Running a sequence in pieces.

What one piece hands to the next is read off the edges: the last few steps of each tensor that is
read at a delay, and the total so far of each sum over time. In a later piece that state takes
the place of the base cases, and every rule starts at step 0.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from elman._compiler.graph.causality import sees_the_end
from elman._compiler.graph.compose import derived
from elman._compiler.graph.dependencies import edges, prune, reachable, sources_of, tensor_readers
from elman._compiler.language.builder import Builder
from elman._compiler.language.ir import (
    Axis,
    Equation,
    Index,
    Program,
    Read,
    Size,
    Sizes,
    Tensor,
    substitute_read,
)
from elman._compiler.language.printer import show

# A long run goes in blocks of about this many steps × examples.
BLOCK_ROWS = 1024
MOST_CARRIED_STEPS = 64  # each is an equation of its own


class NotPiecewiseError(Exception):
    """The message says which equation needs the whole sequence."""


@dataclass(frozen=True)
class Carried:
    """A tensor's last `steps` steps or, with none, its running total."""

    steps: int
    equation: Equation
    read: Read


@dataclass(frozen=True)
class Pieces:
    """For each carried name both programs give `state_out`, and `later` takes `state_in`."""

    first: Program
    later: Program
    carried: Mapping[str, Carried]
    sizes: Sizes  # of the axes that count the carried steps
    shortest_first: int  # the first piece must reach the step where the last rule starts


def state_in(name: str) -> str:
    return derived(name, "before")


def state_out(name: str) -> str:
    return derived(name, "after")


def in_pieces(
    program: Program, sizes: Sizes, outputs: Collection[str], carries_totals: bool = True
) -> Pieces:
    """Without `carries_totals`, a sum over time covers one piece, as a stream's loss does."""
    program = prune(program, sizes, outputs)
    base = [n for n, equation in enumerate(program.equations) if _is_base_case(program, equation)]
    for position in sorted(reachable(base, sources_of(edges(program, sizes)))):
        if sees_the_end(program, equation := program.equations[position]):
            raise NotPiecewiseError(
                f"{show(equation.origin.head)} depends on where the sequence ends"
            )
    steady = (_from_step_zero(program, e) for n, e in enumerate(program.equations) if n not in base)
    needed = prune(replace(program, equations=tuple(steady)), sizes, outputs)
    _check(needed, carries_totals)
    carried = {n: what for n, what in _carried(needed).items() if what.steps or carries_totals}

    depths = {_depth_axis(name): what.steps for name, what in carried.items() if what.steps}
    axes = {**program.axes, **{axis: Axis(axis, default=n) for axis, n in depths.items()}}
    first, later = (Builder(replace(program, axes=axes)) for _ in range(2))
    first.equations += program.equations
    later.equations += needed.equations
    for name, what in carried.items():
        _hand_over(first, name, what, is_taking=False)
        _hand_over(later, name, what, is_taking=False)
        _hand_over(later, name, what, is_taking=True)

    results, sizes = [*outputs, *map(state_out, carried)], {**sizes, **depths}
    starts = [step.start.offset for step in map(program.step, program.equations) if step]
    return Pieces(
        prune(first.program(), sizes, results),
        prune(later.program(), sizes, results),
        carried,
        depths,
        max([1, *starts]),
    )


def opening(pieces: Pieces, sizes: Sizes) -> Program | None:
    """A program whose `state_out` is the state before step 0, from which `later` can start.

    There is none if the base cases reach into the sequence, so that its first steps are special.
    """
    first, handed = pieces.first, set(map(state_out, pieces.carried))
    builder = Builder(first)
    builder.equations += (e for e in first.equations if e.target.tensor not in handed)
    if any(_is_base_case(first, e) and _end(first, e).offset > 0 for e in builder.equations):
        return None
    for name, what in pieces.carried.items():
        _hand_over(builder, name, what, is_taking=False, end=Index(None))
    return prune(builder.program(), {**sizes, **pieces.sizes}, handed)


def _depth_axis(name: str) -> str:
    return derived(name, "steps")


def _hand_over(
    builder: Builder, name: str, what: Carried, is_taking: bool, end: Index | None = None
) -> None:
    """Copies a tensor's last steps out to the state, or the state in to the steps before 0."""
    program, state = builder.program(), state_in(name) if is_taking else state_out(name)
    axes = tuple(_depth_axis(name) if a == program.time else a for a in program.tensors[name].axes)
    builder.tensors[state] = Tensor(state, axes, "input" if is_taking else "temporary")
    element, whole = program.whole(name)
    domain = tuple(over for over in whole if over.axis != program.time)
    pairs = [(element, element)]
    for step in (over for over in whole if over.axis == program.time):
        oldest = (end or (step.start if is_taking else step.stop)) + -what.steps
        pairs = []
        for n in range(what.steps):
            own = substitute_read(element, {step.variable: oldest + n})
            pairs.append((own, substitute_read(element, {step.variable: Index(None, n)})))
    for own, held in pairs:
        held = replace(held, tensor=state)
        combine = "sum" if what.steps else what.equation.combine
        builder.equations.append(
            Equation(own, domain, held, combine) if is_taking else Equation(held, domain, own)
        )


def _is_base_case(program: Program, equation: Equation) -> bool:
    """Whether an equation defines only some first steps."""
    is_timed = bool(program.times(equation.target))
    return is_timed and _end(program, equation).base is None


def _end(program: Program, equation: Equation) -> Index:
    """The step after the last that an equation defines."""
    step = program.step(equation)
    return step.stop if step else program.times(equation.target)[0] + 1


def _from_step_zero(program: Program, equation: Equation) -> Equation:
    step = program.step(equation)
    if step is None or step.start.base:
        return equation
    return equation.with_range(replace(step, start=Index(None)))


def _check(program: Program, carries_totals: bool) -> None:
    timed = {name for name, tensor in program.tensors.items() if program.time in tensor.axes}
    readers = tensor_readers(program)
    unfinished = reachable({r for name in timed for r in readers[name]} - timed, readers)
    for name in timed:
        if not (program.writers[name] or program.tensors[name].is_given):
            raise NotPiecewiseError(f"`{name}` is defined only at the first steps")
    for equation in program.equations:
        head, step = show(equation.origin.head), program.step(equation)
        # A loss that covers one piece may divide by that piece's length.
        is_of_one_piece = not carries_totals and timed.isdisjoint(
            reachable([equation.target.tensor], readers)
        )
        counts = {None if is_of_one_piece else Size(str(program.time)), step and step.variable}
        numbers = (index.base for index in equation.positions)
        if any((Size(n.axis) if isinstance(n, Size) else n) in counts for n in numbers):
            raise NotPiecewiseError(f"{head} uses a step or the length as a number")
        for read in equation.reads:
            offset = program.step_offset(equation, read)
            places = program.times(read)
            if step:
                is_local = len(places) == 1 and offset is not None and offset <= 0
                is_fine = is_local or not (places or read.tensor in unfinished)
            else:
                are_from_the_end = all(place.base and place.offset < 0 for place in places)
                is_fine = len(places) <= 1 and are_from_the_end
            if not is_fine:
                raise NotPiecewiseError(f"{head} reads {show(read)}")
        steps = [over for over in equation.domain if over.axis == program.time]
        is_partial = len(steps) > 1 or not all(over.is_whole for over in steps)
        if is_partial or (not step and equation.target.tensor in timed):
            raise NotPiecewiseError(f"{head} depends on where the sequence ends")


def _carried(program: Program) -> dict[str, Carried]:
    carried: dict[str, Carried] = {}
    for equation in program.equations:
        if program.step(equation) in equation.reduced:
            carried[equation.target.tensor] = Carried(0, equation, equation.target)
        for read in equation.reads:
            for place in program.times(read):
                # A piece has at least one step, so `time - 1` needs nothing carried.
                steps = -place.offset - isinstance(place.base, Size)
                if steps > 0 and program.tensors[read.tensor].integer:
                    raise NotPiecewiseError(f"{show(read)} is an integer input at an earlier step")
                if steps > MOST_CARRIED_STEPS:
                    raise NotPiecewiseError(
                        f"{show(read)} lies more than {MOST_CARRIED_STEPS} steps back"
                    )
                if steps > (carried[read.tensor].steps if read.tensor in carried else 0):
                    carried[read.tensor] = Carried(steps, equation, read)
    return carried
