"""Rewrites a program so that PyTorch's autograd gives the gradients that elman's own would.

Autograd multiplies the zero gradient of a branch that is not taken by that branch's slopes, which
may be NaN. Here such a branch reads `x` as `if taken { x } else { stop_gradient(x) }`. That has the
same value, and the selection comes last on the way back.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from elman._compiler.graph.compose import derived
from elman._compiler.graph.dependencies import prune, reachable, tensor_readers
from elman._compiler.graph.derivatives import NO_GRADIENT, gradient_sources
from elman._compiler.graph.gather import plain_target
from elman._compiler.graph.reach import reach_flags, read_conditions
from elman._compiler.language.algebra import ONE, factors, only_if, product, replace_reads, terms
from elman._compiler.language.builder import Builder
from elman._compiler.language.ir import (
    Apply,
    Const,
    Equation,
    Expr,
    Program,
    Read,
    Sizes,
    Tensor,
    variables,
)

# The `if`s around an expression: each condition, and whether this is its first branch.
_Guards = Sequence[tuple[Expr, bool]]


def for_autograd(
    program: Program, sizes: Sizes, outputs: Mapping[str, str]
) -> tuple[Program, dict[str, str]]:
    """The new program, and the tensor that now holds each of the `outputs`."""
    real = (name for name in program.named("input", "param") if not program.tensors[name].integer)
    varying = reachable(real, tensor_readers(program))
    builder = Builder(program)
    builder.equations += (
        replace(e, body=_selected(e.body, (), varying)) for e in program.equations
    )
    moved: dict[str, str] = {}
    for group in _groups(program, list(dict.fromkeys(outputs.values()))):
        copies = _add_copies(builder, program, sizes, group, varying)
        moved |= {name: copies.get(name, name) for name in group}
    kept = [*moved.values(), *program.named("input", "param")]
    return prune(builder.program(), sizes, kept), {key: moved[n] for key, n in outputs.items()}


def _groups(program: Program, outputs: list[str]) -> list[list[str]]:
    """The outputs that share their flags. A caller may differentiate any one of them alone.

    Each group may cost a pass, so a cell with no branch keeps its outputs together.
    """
    computed = program.writers.keys() - program.named("input", "param")
    reads = (each for e in program.equations for each in read_conditions(e.body, computed).items())
    if any(count != ONE or read.tensor in outputs for read, count in reads):
        return [[name] for name in outputs]
    return [outputs]


def _add_copies(
    builder: Builder, program: Program, sizes: Sizes, outputs: list[str], varying: set[str]
) -> dict[str, str]:
    """Computes again whatever needs a flag, since the flags may depend on the first values."""
    total = builder.declare(Tensor(derived("outputs", "total"), ()))
    wholes = (program.whole(name) for name in outputs)
    sums = (Equation(Read(total), domain, element) for element, domain in wholes)
    summed = Program(program.axes, dict(builder.tensors), (*program.equations, *sums))
    active = {total} | (varying & reachable([total], gradient_sources(summed)))
    first = len(builder.equations)
    flags = reach_flags(builder, summed, sizes, total, active)
    with_flags = builder.program()
    builder.equations[first:] = (plain_target(with_flags, e) for e in builder.equations[first:])

    for position, equation in enumerate(program.equations):
        if equation.combine == "sum" and _is_sum(equation.body):
            flags.pop(position, None)
    flagged = (program.equations[position].target.tensor for position in flags)
    changed, copies = reachable(flagged, tensor_readers(program)), {}
    for name, tensor in program.tensors.items():
        if name in changed:
            kind = "let" if tensor.is_given else tensor.kind
            copies[name] = builder.declare(Tensor(derived(name, "selected"), tensor.axes, kind))
            if tensor.is_given:  # it has a base case
                element, domain = program.whole(name)
                copy = replace(element, tensor=copies[name])
                builder.equations.append(Equation(copy, domain, element))

    def renamed(read: Read) -> Read:
        return replace(read, tensor=copies.get(read.tensor, read.tensor))

    varying = {*varying, *copies.values()}
    for position, equation in enumerate(program.equations):
        if equation.target.tensor in copies:
            body = replace_reads(equation.body, renamed)
            again = replace(equation, target=renamed(equation.target), body=body)
            builder.equations.append(_where_reached(builder, again, flags.get(position), varying))
    return copies


def _where_reached(
    builder: Builder, equation: Equation, flag: Read | None, varying: Collection[str]
) -> Equation:
    parts = factors(equation.body)
    if not (flag and equation.reduced and equation.combine == "sum" and len(parts) > 1):
        guards = [(flag, True)] if flag else []
        return replace(equation, body=_selected(equation.body, guards, varying))

    # Selecting term by term would store a whole matrix product's terms. So each factor is zero
    # wherever no term that is reached reads it.
    name, origin = derived(equation.target.tensor, "part"), equation.origin

    def masked(part: Expr) -> Expr:
        over = [r for r in equation.domain if r.variable in variables(flag) - variables(part)]
        rest = [r for r in equation.domain if r not in over]
        is_read = builder.define(name, flag, rest, origin, over) if over else flag
        return only_if(is_read, _selected(part, [(is_read, True)], varying))

    reached, other = (
        builder.define(name, body, equation.kept, origin, equation.reduced)
        for body in (product(map(masked, parts)), equation.body)
    )
    body = Apply("if", (flag, reached, Apply("stop_gradient", (other,))))
    return replace(equation, domain=equation.kept, body=body)


def _selected(expr: Expr, guards: _Guards, varying: Collection[str]) -> Expr:
    match expr:
        case Read(tensor) if tensor in varying:
            stopped = Apply("stop_gradient", (expr,))
            for condition, holds in guards:
                expr = Apply("if", (condition, *((expr, stopped) if holds else (stopped, expr))))
        case Apply("if", (condition, first, second)):
            branches = (
                _selected(part, guards if _is_sum(part) else [*guards, (condition, holds)], varying)
                for part, holds in ((first, True), (second, False))
            )
            return Apply("if", (condition, *branches))
        case Apply(op, args) if op not in NO_GRADIENT:
            return Apply(op, tuple(_selected(arg, guards, varying) for arg in args))
    return expr


def _is_sum(expr: Expr) -> bool:
    """Whether every slope is a constant, so that a gradient of zero stays zero."""
    parts = (
        [part for part in factors(term) if not isinstance(part, Const)] for term in terms(expr)
    )
    return all(len(rest) <= 1 and all(isinstance(p, Read) for p in rest) for rest in parts)
