"""Which elements a gradient reaches: those that are read, in a branch that is taken.

Elsewhere an adjoint is zero. But zero times a NaN or an infinite slope is NaN, so a value with a
name would pass on what the same value, written inside its branch, does not. Each equation that may
have such elements gets a flag, which flows backward like an adjoint and says where to select.
"""

from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import dataclass, replace

from elman._compiler.graph.derivatives import NO_GRADIENT
from elman._compiler.graph.regions import Region, covers, region, target_region
from elman._compiler.language.algebra import ONE, ZERO, apply, only_if
from elman._compiler.language.builder import Builder
from elman._compiler.language.ir import (
    Apply,
    Equation,
    Expr,
    Index,
    Position,
    Program,
    Range,
    Read,
    Size,
    Sizes,
    Tensor,
    substitute_read,
    variables,
)


@dataclass(frozen=True)
class _Use:
    """The equation at `reader` passes a gradient to `read` wherever `condition` is not zero."""

    reader: int
    read: Read
    condition: Expr


def reach_flags(
    builder: Builder, program: Program, sizes: Sizes, of: str, active: Collection[str]
) -> dict[int, Read]:
    """For each equation that the gradient of the scalar `of` may reach only in part, by position,
    a read that is zero where it does not. The flags' equations are added to `builder`.

    Gradients pass only through the `active` tensors.
    """
    equations = {n: e for n, e in enumerate(program.equations) if e.target.tensor in active}
    uses = [
        _Use(position, read, condition)
        for position, equation in equations.items()
        for read, condition in read_conditions(equation.body, active).items()
    ]
    partial = _reached_in_part(program, sizes, of, equations, uses)
    slots = _varying_slots(program, partial, uses)
    names = {}
    for name, kept in slots.items():
        axes = program.tensors[name].axes
        flags = Tensor(f"{name}_reached", tuple(axes[slot] for slot in sorted(kept)), "let")
        names[name] = builder.declare(flags)

    def flag(access: Read) -> Read:
        return Read(names[access.tensor], _at(access, slots))

    for use in (use for use in uses if use.read.tensor in slots):
        reader, body = equations[use.reader], use.condition
        if use.reader in partial:
            body = only_if(flag(reader.target), body)
        builder.equations.append(_counting(builder, program, reader, flag(use.read), body))
    return {position: flag(equations[position].target) for position in partial}


def read_conditions(expr: Expr, active: Container[str]) -> dict[Read, Expr]:
    """Each read that `expr` passes a gradient to, and a count that is zero where it passes none."""
    found: dict[Read, Expr] = {}
    match expr:
        case Read(tensor) if tensor in active:
            found[expr] = ONE
        case Apply("if", (condition, *branches)):
            first, second = (read_conditions(branch, active) for branch in branches)
            for read in first | second:
                both = first.get(read, ZERO), second.get(read, ZERO)
                found[read] = both[0] if both[0] == both[1] else Apply("if", (condition, *both))
        case Apply(op, args) if op not in NO_GRADIENT:
            for arg in args:
                for read, count in read_conditions(arg, active).items():
                    so_far = found.setdefault(read, count)
                    if so_far != count:
                        found[read] = ONE if ONE in (so_far, count) else apply("+", so_far, count)
    return found


def _reached_in_part(
    program: Program, sizes: Sizes, of: str, equations: Mapping[int, Equation], uses: list[_Use]
) -> dict[int, Equation]:
    """The equations that are left, once all that are sure to be reached throughout are taken away.

    Elements form no cycle, so a recurrence may vouch for itself: every chain of readers ends.
    """
    certain: dict[str, list[tuple[int, Region]]] = {name: [] for name in program.tensors}
    for use in uses:
        for read in _certain_reads(equations[use.reader], use):
            box = region(program, sizes, equations[use.reader], read)
            certain[read.tensor].append((use.reader, box))
    partial: dict[int, Equation] = {}
    known = -1
    while known < len(partial):
        known = len(partial)
        for position, equation in reversed([*equations.items()]):
            name = equation.target.tensor
            boxes = (box for reader, box in certain[name] if reader not in partial)
            if name != of and not covers(boxes, [target_region(program, sizes, equation)]):
                partial[position] = equation
    return partial


def _certain_reads(reader: Equation, use: _Use) -> Iterator[Read]:
    """The read, if it is sure to touch all of its region."""
    read = use.read
    match use.condition:
        case Apply("if", (Apply("==", (Position(Index(str(step), 0)), Position(last))), inner, _)):
            # How `with_ends_as_sums` reads the last step.
            if inner != ONE or not isinstance(last.base, Size) or last.offset != -1:
                return
            read = substitute_read(read, {step: last})
        case condition if condition != ONE:
            return
    plain = [index.base for index in read.indices if isinstance(index.base, str)]
    stops = [Position(reader.range_of(variable).stop) for variable in plain]
    is_box = len({*plain}) == len(plain) and not any(isinstance(i.base, Read) for i in read.indices)
    # A step that ends with an example's length reaches the end only of that example's elements.
    is_own = variables(read).union(*map(variables, stops)) <= {*plain}
    if is_box and is_own and all(r.variable in plain or _is_never_empty(r) for r in reader.domain):
        yield read


def _is_never_empty(over: Range) -> bool:
    return over.is_whole or over.stop == over.start + 1


def _varying_slots(
    program: Program, partial: Mapping[int, Equation], uses: list[_Use]
) -> dict[str, set[int]]:
    """The slots that each flag needs. One that is the same for all units leaves products whole."""
    slots = {
        name: {n for n, axis in enumerate(program.tensors[name].axes) if program.is_dynamic(axis)}
        for name in (equation.target.tensor for equation in partial.values())
    }
    known = -1
    while known < (count := sum(map(len, slots.values()))):
        known = count
        for use in (use for use in uses if use.read.tensor in slots):
            reader, indices = program.equations[use.reader], use.read.indices
            deciding = variables(use.condition)
            if use.reader in partial:
                deciding |= variables(Read("", _at(reader.target, slots)))
            for slot, index in enumerate(indices):
                others = variables(Read("", indices[:slot] + indices[slot + 1 :]))
                is_free = isinstance(index.base, str) and index.base not in deciding | others
                if not is_free or index.offset or not reader.range_of(str(index.base)).is_whole:
                    slots[use.read.tensor].add(slot)
    return slots


def _at(access: Read, slots: Mapping[str, Collection[int]]) -> tuple[Index, ...]:
    return tuple(access.indices[slot] for slot in sorted(slots[access.tensor]))


def _counting(
    builder: Builder, program: Program, reader: Equation, flag: Read, body: Expr
) -> Equation:
    """Adds `body` to `flag` over the reader's domain, without the loops of a matrix product."""
    free = [r for r in reader.domain if r.is_whole and not program.is_dynamic(r.axis)]
    summed = [r for r in free if r.variable in variables(body) - variables(flag)]
    domain = [r for r in reader.domain if r not in free or r.variable in variables(flag)]
    if summed and any(r.variable in variables(flag) - variables(body) for r in free):
        body = builder.define(f"{flag.tensor}_sum", body, domain, reader.origin, summed)
        summed = []
    return replace(reader, target=flag, domain=(*domain, *summed), body=body, combine="sum")
