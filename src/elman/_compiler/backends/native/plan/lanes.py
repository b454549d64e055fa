"""Rewrites that pay where members fill the lanes, and so each lane has values of its own."""

from dataclasses import replace

from elman._compiler.graph.compose import derived
from elman._compiler.language.algebra import only_if
from elman._compiler.language.builder import Builder, fresh
from elman._compiler.language.ir import (
    Apply,
    Const,
    Equation,
    Expr,
    Index,
    Position,
    Program,
    Range,
    Read,
    Sizes,
    walk,
)

_MOST_SELECTS = 6  # that are quicker than loading or storing each lane apart


def with_short_lookups_as_selects(program: Program, sizes: Sizes) -> Program:
    """A lookup among a few positions visits them all, and selects its own."""

    def short_lookup(access: Read) -> tuple[int, str] | None:
        slots = enumerate(program.tensors[access.tensor].axes)
        short = (
            (n, a) for n, a in slots if not program.is_dynamic(a) and sizes[a] <= _MOST_SELECTS
        )
        return next(((n, a) for n, a in short if isinstance(access.indices[n].base, Read)), None)

    def at(access: Read, slot: int, index: Index) -> Read:
        return replace(access, indices=(*access.indices[:slot], index, *access.indices[slot + 1 :]))

    def selected(expr: Expr) -> Expr:
        if isinstance(expr, Apply):
            return Apply(expr.op, tuple(map(selected, expr.args)))
        if not isinstance(expr, Read) or not (found := short_lookup(expr)):
            return expr
        slot, axis = found
        value = selected(at(expr, slot, Index(None)))
        for position in range(1, sizes[axis]):
            is_there = Apply("==", (Position(expr.indices[slot]), Const(position)))
            value = Apply("if", (is_there, selected(at(expr, slot, Index(None, position))), value))
        return value

    def rewritten(equation: Equation) -> Equation:
        target, body = equation.target, selected(equation.body)
        if equation.combine != "sum" or not (found := short_lookup(target)):
            return replace(equation, body=body)
        slot, axis = found
        each = Range.whole(fresh("each", [over.variable for over in equation.domain]), axis)
        is_there = Apply("==", (Position(target.indices[slot]), Position(Index(each.variable))))
        return replace(
            equation,
            target=at(target, slot, Index(each.variable)),
            domain=(*equation.domain, each),
            body=only_if(is_there, body),
        )

    return replace(program, equations=tuple(map(rewritten, program.equations)))


def with_scalars_apart(program: Program) -> Program:
    """Computes once what is the same at every point of an equation.

    LLVM does this for a lone network. It cannot where the innermost loop runs over members.
    """
    builder = Builder(program)

    def lifted(expr: Expr, equation: Equation) -> Expr:
        if not isinstance(expr, Apply):
            return expr
        leaves = [node for node in walk(expr) if not isinstance(node, Apply | Const)]
        if leaves and all(isinstance(leaf, Read) and not leaf.indices for leaf in leaves):
            name = derived(equation.target.tensor, "scalar")
            return builder.define(name, expr, (), equation.origin)
        return Apply(expr.op, tuple(lifted(arg, equation) for arg in expr.args))

    for equation in program.equations:
        body = lifted(equation.body, equation) if program.step(equation) else equation.body
        builder.equations.append(replace(equation, body=body))
    return builder.program()
