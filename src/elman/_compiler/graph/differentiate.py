"""Reverse-mode differentiation, from IR to IR.

The adjoint of an equation swaps a read with the write, over the same domain:

    y[i] += f(x[j])    gives    d_x[j] += d_y[i] * f'(x[j])

A read at t - 1 thus becomes a write at t - 1, and the scheduler, which knows nothing of
gradients, finds the loop that runs backward: backpropagation through time.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from elman._compiler.graph.dependencies import mark_recurrent, prune, reachable, tensor_readers
from elman._compiler.graph.derivatives import gradient_sources, pull_back
from elman._compiler.graph.products import expose_products
from elman._compiler.graph.reach import reach_flags
from elman._compiler.graph.simplify import simplify
from elman._compiler.language.algebra import ONE, ZERO, apply, only_if, terms, total
from elman._compiler.language.builder import Builder
from elman._compiler.language.ir import (
    FUNCTIONS,
    Apply,
    Const,
    Equation,
    Expr,
    Program,
    Read,
    Sizes,
    Tensor,
    Truncation,
    variables,
)


@dataclass(frozen=True)
class Differentiated:
    """The forward equations and their adjoints, and the name of each gradient asked for."""

    program: Program
    gradients: Mapping[str, str]
    adjoints: Collection[str]
    forward: Collection[str]


def differentiate(
    program: Program,
    sizes: Sizes,
    of: str,
    wrt: Collection[str],
    bptt: int | None = None,
    constants: Collection[str] = (),
) -> Differentiated:
    """Adds the gradients of the scalar `of`. `constants` are computed, but stop gradients.

    With `bptt`, no gradient crosses a recurrent edge between chunks of that many steps.
    """
    given = {name: program.tensors[name] for name in wrt}
    kept = [of, *constants]
    if bptt:
        # Joining programs can close new cycles, as when a prediction is fed back.
        program = prune(mark_recurrent(program), sizes, kept)
        # Truncation cuts the edges that the user wrote, so neither end may be inlined.
        cut = ((e.target, read) for e in program.equations for read in e.reads if read.is_recurrent)
        kept += [end.tensor for ends in cut for end in ends]
    program = simplify(program, sizes, kept, copies_only=True)
    # An array that `of` ignores returns first, so that no intermediate takes its name.
    program = replace(program, tensors={**given, **program.tensors})
    program = _name_intermediates(expose_products(program))

    readers = {
        name: [reader for reader in found if reader not in constants]
        for name, found in tensor_readers(program).items()
    }
    # What only `stop_gradient` or a comparison reads gets no adjoint, since zero times an
    # infinite slope would be NaN.
    active = reachable(wrt, readers) & {*wrt, *reachable([of], gradient_sources(program))}
    builder = Builder(program)
    builder.equations += program.equations
    adjoint = {
        name: builder.declare(Tensor(f"d_{name}", tensor.axes))
        for name, tensor in program.tensors.items()
        if name in active
    }
    if of in active:
        builder.equations.append(Equation(Read(adjoint[of]), (), ONE))
    flags = reach_flags(builder, program, sizes, of, active)
    for position, equation in reversed([*enumerate(program.equations)]):
        if equation.target.tensor not in active:
            continue
        for read, share in _shares(builder, equation, adjoint).items():
            truncation = None
            if bptt and read.is_recurrent:
                truncation = Truncation(bptt, program.step_offset(equation, read) or 0)
            target = Read(adjoint[read.tensor], read.indices)
            added = Equation(target, equation.domain, share, "sum", truncation, equation.origin)
            if position in flags:
                gradient = replace(equation.target, tensor=adjoint[equation.target.tensor])
                added = _where_reached(builder, added, gradient, flags[position])
            builder.equations.append(added)
    gradients = {name: adjoint[name] for name in wrt}
    added_up = {*adjoint.values(), *(flag.tensor for flag in flags.values())}
    return Differentiated(builder.program(), gradients, added_up, program.tensors.keys())


def _where_reached(builder: Builder, share: Equation, gradient: Read, flag: Read) -> Equation:
    """Selects a share of `gradient` by its flag. A matrix product stays one, if it can."""
    if all(term in (gradient, apply("neg", gradient)) for term in terms(share.body)):
        return share  # it is zero there already
    name = share.target.tensor
    match share.body:
        case Apply("*", (first, Read() as other)) if first == gradient and share.reduced:
            if variables(flag) <= variables(other):
                body = only_if(flag, other)
                factor = builder.define(f"{name}_factor", body, share.domain, share.origin)
                return replace(share, body=apply("*", gradient, factor))
            used = variables(flag) | variables(share.target)
            if all(r.variable not in used and not builder.axes[r.axis].role for r in share.reduced):
                product = builder.define(
                    f"{name}_product", share.body, share.kept, share.origin, share.reduced
                )
                return replace(share, domain=share.kept, body=only_if(flag, product))
    return replace(share, body=only_if(flag, share.body))


def _shares(builder: Builder, equation: Equation, adjoint: Mapping[str, str]) -> dict[Read, Expr]:
    """What each read of `equation` adds to the gradient of the tensor that it reads."""
    result, body = equation.target, equation.body
    gradient: Expr = Read(adjoint[result.tensor], result.indices)
    if equation.combine == "max":
        # Equal maxima share the gradient equally.
        wins = apply("==", body, result)
        name = f"{result.tensor}_ties"
        ties = builder.define(name, wins, equation.kept, equation.origin, equation.reduced)
        gradient = apply("if", wins, apply("/", gradient, ties), ZERO)
    shares: dict[Read, list[Expr]] = {}
    for read, share in pull_back(body, gradient, adjoint, None if equation.reduced else result):
        shares.setdefault(read, []).append(share)
    return {read: total(parts) for read, parts in shares.items()}


def _name_intermediates(program: Program) -> Program:
    """Names the argument and the result of each function, and the operand of each maximum.

    An argument's adjoint (the classic delta) is then computed once for all who need it, and a
    result is read rather than computed again.
    """
    builder = Builder(program)

    def named(expr: Expr, equation: Equation, role: str) -> Expr:
        if isinstance(expr, Read | Const):
            return expr
        name = f"{equation.target.tensor}_{role}"
        return builder.define(name, expr, equation.domain, equation.origin)

    def split(expr: Expr, equation: Equation) -> Expr:
        match expr:
            case Apply(op, (argument,)) if op in FUNCTIONS:
                call = Apply(op, (named(split(argument, equation), equation, "net"),))
                return call if expr is equation.body else named(call, equation, op)
            case Apply(op, args) if op not in ("if", "stop_gradient"):  # what they guard stays
                return Apply(op, tuple(split(arg, equation) for arg in args))
            case _:
                return expr

    for equation in program.equations:
        body = equation.body
        if equation.combine == "max":
            body = named(body, equation, "operand")
        elif not equation.reduced:
            body = split(body, equation)
        builder.equations.append(replace(equation, body=body))
    return builder.program()
