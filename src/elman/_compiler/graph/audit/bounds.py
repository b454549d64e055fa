"""Checks that every element read is defined exactly once, and that every input is read."""

from collections.abc import Iterator
from itertools import combinations

from elman._compiler.graph.audit.wording import circumstance, pinned, position, reading
from elman._compiler.graph.regions import (
    LARGE,
    Region,
    Witness,
    missed_element,
    region,
    shared_element,
    target_region,
    whole_region,
)
from elman._compiler.language.clause import FEEDBACK
from elman._compiler.language.findings import Problem
from elman._compiler.language.ir import (
    NOISE_INPUTS,
    Equation,
    Index,
    Program,
    Read,
    Size,
    Sizes,
    substitute_read,
)
from elman._compiler.language.printer import show, show_index


def undefined_reads(
    program: Program, sizes: Sizes, incomplete: frozenset[str]
) -> Iterator[Problem]:
    defined = {
        name: tuple(part for _, part in _definitions(program, sizes, name))
        for name in program.tensors
    }
    for equation in program.equations:
        yield from _stray_writes(program, sizes, equation)
        yield from _stray_examples(program, equation)
        for read in dict.fromkeys(equation.reads):
            wanted = region(program, sizes, equation, read)
            gap = missed_element(wanted, defined[read.tensor])
            if gap and read.tensor not in (*incomplete, *NOISE_INPUTS):
                yield _undefined(program, sizes, equation, read, gap)


def overlaps(program: Program, sizes: Sizes) -> Iterator[Problem]:
    for name in program.tensors:
        blamed = set()
        for (earlier, a), (later, b) in combinations(_definitions(program, sizes, name), 2):
            if later and later not in blamed and (both := shared_element(a, b)):
                blamed.add(later)
                slots = {slot for slot in range(len(a)) if a[slot] != b[slot]}
                element = substitute_read(later.target, pinned(program, later.target, both, slots))
                other = f"line {earlier.target.span.line}" if earlier else "the input itself"
                cause = f"{show(element)} is defined both here and by {other}{circumstance(both)}"
                fix = "Narrow one range or move the base case, so that each element has one clause."
                yield Problem("overlap", later.target.span, cause, fix)


def unread_inputs(program: Program, sizes: Sizes) -> Iterator[Problem]:
    for name in program.named("input", "param"):
        if name in NOISE_INPUTS:
            continue
        tensor, whole = program.tensors[name], whole_region(program, sizes, name)
        read = tuple(
            region(program, sizes, equation, access)
            for equation in program.equations
            for access in equation.reads
            if access.tensor == name
        )
        if not read:
            cause = f"`{name}` is never read"
            yield Problem("unread-input", tensor.span, cause, "Use it in an equation or remove it.")
        elif name != FEEDBACK and (gap := missed_element(whole, read)) and not circumstance(gap):
            slots = enumerate(zip(tensor.axes, whole, gap.element, strict=True))
            shown = [
                ":" if all(part[slot] == side for part in read) else show_index(position(axis, at))
                for slot, (axis, side, at) in slots
            ]
            fix = "If it should be, widen a range: with the base case at -1, a rule can start at 0."
            cause = f"{name}[{', '.join(shown)}] is never read"
            yield Problem("unread-input", tensor.span, cause, fix)


def _definitions(program: Program, sizes: Sizes, name: str) -> list[tuple[Equation | None, Region]]:
    """Each clause of a tensor and what it defines. None stands for the caller's array."""
    clauses = (program.equations[position] for position in program.writers[name])
    given = [(None, whole_region(program, sizes, name))] if program.tensors[name].is_given else []
    return [*given, *((e, target_region(program, sizes, e)) for e in clauses)]


def _stray_writes(program: Program, sizes: Sizes, equation: Equation) -> Iterator[Problem]:
    """Reports writes outside an axis. Only time allows them, for base cases."""
    if equation.target.tensor != equation.origin.head.tensor:
        return
    head = equation.target
    written = region(program, sizes, equation, head)
    whole = whole_region(program, sizes, head.tensor)
    for axis, side, room in zip(program.tensors[head.tensor].axes, written, whole, strict=True):
        if axis != program.time and (outside := missed_element((side,), ((room,),))):
            at = show_index(position(axis, outside.element[0]))
            cause = f"This defines position {at} of `{axis}`, which lies outside that axis"
            fix = f"Stay within 0..{axis}: only time takes base cases beyond its ends."
            yield Problem("axis-mismatch", head.span, cause + circumstance(outside), fix)


def _stray_examples(program: Program, equation: Equation) -> Iterator[Problem]:
    """Reports reductions that run outside the batch, where there is no length to look up."""
    for over in equation.reduced:
        batch = ((Index(None), Index(Size(over.axis))),)
        if over.axis == program.batch and missed_element(((over.start, over.stop),), (batch,)):
            cause = f"`{over.variable}` can run past the examples of the batch"
            fix = f"Stay within 0..{over.axis}: a batch may have a single example."
            yield Problem("undefined-read", equation.origin.head.span, cause, fix)


def _undefined(
    program: Program, sizes: Sizes, equation: Equation, read: Read, gap: Witness
) -> Problem:
    tensor = program.tensors[read.tensor]
    wanted = region(program, sizes, equation, read)
    parts = [part for _, part in _definitions(program, sizes, read.tensor)]
    slots = {slot for slot, side in enumerate(wanted) if any(p[slot] != side for p in parts)}
    values = pinned(program, read, gap, slots)
    missing = show(substitute_read(read, values))
    cause = reading(equation, read, values)
    cause += ", which lies outside the array" if tensor.is_given else ", which no clause defines"
    off_time = [tensor.axes[slot] for slot in sorted(slots) if tensor.axes[slot] != program.time]
    if circumstance(gap):
        fix = "A sequence may have a single step, and a batch a single example: read within those."
    elif off_time:
        size = sizes.get(off_time[0], LARGE)
        known = "" if size == LARGE else f" (size {size})"
        fix = f"Keep the index within what is defined on `{off_time[0]}`{known}."
    elif (program.step_offset(equation, read) or 0) > 0:
        fix = f"Read an earlier step or, to run backward, add the base case `let {missing} = 0.0;`."
    else:
        fix = f"Add the base case `let {missing} = 0.0;`, or start the range later."
    return Problem("undefined-read", read.span, cause + circumstance(gap), fix)
