"""Adjoints as ordinary clauses, which the notation can express.

An adjoint adds to the step that its forward equation read: `d_h[t - 1] += f(t)`. Here each is
shifted to `… [t] = f(t + 1)`, and those that add to one tensor are gathered into one sum, with
zeros at the steps that one of them does not reach.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

from elman._compiler.graph.regions import (
    Region,
    covers,
    demand,
    hull,
    shared_element,
    target_region,
)
from elman._compiler.language.algebra import ZERO, apply, total
from elman._compiler.language.builder import Builder, fresh
from elman._compiler.language.ir import (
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
    map_equation,
    rename_variables,
    substitute,
    substitute_index,
    substitute_read,
)


def gather(
    program: Program, sizes: Sizes, outputs: Collection[str], names: Collection[str]
) -> Program:
    """Rewrites the tensors in `names`, and any other that several equations add to."""
    builder, wanted = Builder(program), demand(program, sizes, outputs)
    written = [target_region(program, sizes, equation) for equation in program.equations]
    for position, equation in enumerate(program.equations):
        name = equation.target.tensor
        pairs = combinations(program.writers[name], 2)
        if name not in names and not any(shared_element(written[a], written[b]) for a, b in pairs):
            builder.equations.append(equation)
        elif position == program.writers[name][-1]:
            parts = [plain_target(program, program.equations[n]) for n in program.writers[name]]
            _gather(builder, sizes, name, parts, wanted[name])
    for name in names:
        if name in program.tensors and not program.writers[name]:
            _gather(builder, sizes, name, [], wanted[name])
    return builder.program()


def plain_target(program: Program, equation: Equation) -> Equation:
    """The same equation, with each variable of its target there once and without an offset."""
    for slot in range(len(equation.target.indices)):
        indices = equation.target.indices
        at = indices[slot].base
        is_anothers_end = isinstance(at, Size) and not {*map(Index, at.of)} <= {*indices}
        if isinstance(at, Read) or is_anothers_end:  # a scatter
            axis = program.tensors[equation.target.tensor].axes[slot]
            equation = _selecting(equation, slot, Range.whole(axis[0], axis), program)
        if not isinstance(variable := indices[slot].base, str):
            continue
        over, offset = equation.range_of(variable), indices[slot].offset
        moved = replace(over, start=over.start + offset, stop=over.stop + offset)
        if any(index.base == variable for index in indices[:slot]):  # a diagonal
            equation = _selecting(equation, slot, moved, program)
        elif offset:
            back = partial(substitute_index, values={variable: Index(variable, -offset)})
            equation = map_equation(equation.with_range(moved), back)
    return equation


def _selecting(equation: Equation, slot: int, over: Range, program: Program) -> Equation:
    """Gives a slot of the target a new variable like `over`, and selects the old index by `if`."""
    indices, taken = equation.target.indices, [r.variable for r in equation.domain]
    over = replace(over, variable=fresh(over.variable, taken, program.axes, program.tensors))
    is_on = apply("==", Position(Index(over.variable)), Position(indices[slot]))
    apart = (*indices[:slot], Index(over.variable), *indices[slot + 1 :])
    target, body = Read(equation.target.tensor, apart), apply("if", is_on, equation.body, ZERO)
    return replace(equation, target=target, domain=(*equation.domain, over), body=body)


def _gather(
    builder: Builder, sizes: Sizes, name: str, parts: Sequence[Equation], wanted: list[Region]
) -> None:
    program = builder.program()
    groups: dict[Region, list[Equation]] = {}
    for part in parts:
        groups.setdefault(target_region(program, sizes, part), []).append(part)
    if len(parts) == 1 and covers(groups, wanted):
        builder.equations += parts
        return

    whole = Equation(*hull(program, name, wanted), ZERO)
    names = {over.variable: over.variable for over in whole.domain}
    for slot, own in enumerate(list(names)):  # borrow the user's names for the variables
        used = (part.target.indices[slot].base for part in parts)
        names[own] = next((v for v in used if isinstance(v, str) and v not in names.values()), own)
    whole = rename_variables(whole, names)
    terms: list[Expr] = []
    for written, group in groups.items():
        if covers([written], [target_region(program, sizes, whole)]):
            terms += (_as_term(builder, part, whole.target) for part in group)
            continue
        first = group[0]
        axes = program.tensors[name].axes
        share = builder.declare(Tensor(f"{name}_{_route(program, first)}", axes))
        if len(group) > 1:
            body = total([_as_term(builder, part, first.target) for part in group])
            first = replace(first, domain=first.kept, body=body)
        builder.equations.append(replace(first, target=replace(first.target, tensor=share)))
        term = replace(whole.target, tensor=share)
        builder.equations += _zeros_around(first, replace(whole, target=term))
        terms.append(term)
    builder.equations.append(replace(whole, body=total(terms) if terms else ZERO))


def _route(program: Program, part: Equation) -> str:
    offsets = (program.step_offset(part, read) for read in part.reads)
    if step := next(filter(None, offsets), 0):
        return "later" if step > 0 else "earlier"
    return "part"


def _as_term(builder: Builder, part: Equation, at: Read) -> Expr:
    """What `part` adds to the element `at`."""
    if not part.reduced:
        pairs = zip(part.target.indices, at.indices, strict=True)
        values = {own.base: to for own, to in pairs if isinstance(own.base, str)}
        return substitute(part.body, values)
    tensors = builder.tensors
    weights = [read.tensor for read in part.reads if tensors[read.tensor].kind == "param"]
    label = f"{at.tensor}_via_{weights[0]}" if weights else f"{at.tensor}_sum"
    name = builder.declare(Tensor(label, tensors[at.tensor].axes))
    builder.equations.append(replace(part, target=replace(part.target, tensor=name)))
    return replace(at, tensor=name)


def _zeros_around(part: Equation, whole: Equation) -> Iterator[Equation]:
    """Clauses for the elements of `whole` that `part` does not write, a slot at a time."""
    domain = list(whole.domain)
    for slot, index in enumerate(part.target.indices):
        over = domain[slot]
        inner = (
            part.range_of(index.base)
            if isinstance(index.base, str)
            else replace(over, start=index, stop=index + 1)
        )
        for start, stop in ((over.start, inner.start), (inner.stop, over.stop)):
            if bool(start.base) != bool(stop.base) or start.offset < stop.offset:
                gap = replace(over, start=start, stop=stop)
                yield _zero(whole, [*domain[:slot], gap, *domain[slot + 1 :]])
        domain[slot] = replace(over, start=inner.start, stop=inner.stop)


def _zero(whole: Equation, domain: list[Range]) -> Equation:
    single = {
        r.variable: r.start
        for r in domain
        if bool(r.start.base) == bool(r.stop.base) and r.stop.offset == r.start.offset + 1
    }
    target = substitute_read(whole.target, single)
    return Equation(target, tuple(over for over in domain if over.variable not in single), ZERO)
