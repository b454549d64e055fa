"""Puts sums into the shape of matrix products: weights times data, each a plain read.

`sum[k](2 * R[h, k] * r[t, b, k] * s[t, b, k])` does as much arithmetic as a matrix product, but
only once `r * s` has a name is it one, and are its adjoints too.
"""

from dataclasses import replace

from elman._compiler.language.algebra import apply, factors, product, terms
from elman._compiler.language.builder import Builder
from elman._compiler.language.ir import Equation, Expr, Program, Read, variables


def expose_products(program: Program) -> Program:
    builder = Builder(program)
    for equation in program.equations:
        parts = [replace(equation, body=term) for term in terms(equation.body)]
        groups = [_groups(program, part) for part in parts]
        if not any(groups):
            builder.equations.append(equation)
            continue
        for part, group in zip(parts, groups, strict=True):
            builder.equations.append(_as_product(builder, part, *group) if group else part)
    return builder.program()


def _groups(program: Program, equation: Equation) -> tuple[Expr, Expr, list[Expr]] | None:
    """Splits a sum's factors into weights, data and invariants. None if it is no product."""
    summed = {over.variable for over in equation.reduced}
    dynamic = {over.variable for over in equation.domain if program.is_dynamic(over.axis)}
    if equation.combine != "sum" or not summed or summed & dynamic:
        return None
    inside = [factor for factor in factors(equation.body) if variables(factor) & summed]
    outside = [factor for factor in factors(equation.body) if factor not in inside]
    weights = product(factor for factor in inside if not variables(factor) & dynamic)
    data = product(factor for factor in inside if variables(factor) & dynamic)
    if variables(data) and variables(weights) - variables(data):
        return weights, data, outside
    return None


def _as_product(
    builder: Builder, equation: Equation, weights: Expr, data: Expr, outside: list[Expr]
) -> Equation:
    name, origin = equation.target.tensor, equation.origin

    def named(part: Expr, role: str) -> Read:
        if isinstance(part, Read):
            return part
        return builder.define(f"{name}_{role}", part, equation.domain, origin)

    body = apply("*", named(weights, "weights"), named(data, "data"))
    if not outside:
        return replace(equation, body=body)
    total = builder.define(f"{name}_sum", body, equation.kept, origin, equation.reduced)
    return replace(equation, domain=equation.kept, body=product([*outside, total]))
