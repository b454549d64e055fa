"""Building and taking apart expressions. Constructors drop factors of one as they go."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from functools import reduce

from elman._compiler.language.ir import Apply, Const, Expr, Position, Read, Sizes, fixed_value

ZERO, ONE = Const(0.0), Const(1.0)

# What a formula may use: arithmetic on numbers and sizes, done before any array exists.
ARITHMETIC: Mapping[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "neg": operator.neg,
    "^": math.pow,
    "abs": abs,
    "min": min,
    "max": max,
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log", "tanh", "sin", "cos")},
}


def evaluate(formula: Expr, sizes: Sizes) -> float:
    """The value of a formula, or NaN if it has none."""
    match formula:
        case Const(value):
            return value
        case Position(index):
            return float(fixed_value(index, sizes))
        case Apply(op, args):
            values = [evaluate(arg, sizes) for arg in args]
            try:
                return ARITHMETIC[op](*values) if all(map(math.isfinite, values)) else math.nan
            except (ArithmeticError, ValueError):
                return math.nan
    raise ValueError(f"{formula} is not a formula")


def apply(op: str, *args: Expr) -> Expr:
    match op, args:
        case ("*", (Const(1.0), x)) | ("*" | "/", (x, Const(1.0))) | ("neg", (Apply("neg", (x,)),)):
            return x
        case ("*", (Const(-1.0), x)) | ("*", (x, Const(-1.0))):
            return apply("neg", x)
        case "^", (x, Const(0.0 | 1.0 as exponent)):
            return x if exponent else ONE
        case "neg", (Const(value),):
            return Const(-value)
        case _:
            return Apply(op, args)


def only_if(condition: Expr, value: Expr) -> Expr:
    """`value` where `condition` holds, and elsewhere zero, even if `value` is NaN there."""
    return Apply("if", (condition, value, ZERO))


def product(parts: Iterable[Expr]) -> Expr:
    result: Expr = ONE
    for part in parts:
        result = apply("*", result, part)
    return result


def total(parts: Iterable[Expr]) -> Expr:
    return reduce(lambda left, right: apply("+", left, right), parts)


def factors(expr: Expr) -> list[Expr]:
    match expr:
        case Apply("*", (left, right)):
            return factors(left) + factors(right)
        case Apply("/", (left, right)) if left != ONE:
            return [*factors(left), Apply("/", (ONE, right))]
        case Apply("neg", (operand,)):
            return [Const(-1.0), *factors(operand)]
        case _:
            return [expr]


def terms(expr: Expr) -> list[Expr]:
    match expr:
        case Apply("+", (left, right)):
            return terms(left) + terms(right)
        case Apply("-", (left, right)):
            return terms(left) + [apply("neg", term) for term in terms(right)]
        case _:
            return [expr]


def replace_reads(expr: Expr, replacement: Callable[[Read], Expr]) -> Expr:
    """`expr` with each read that is used as a value (so not a lookup) replaced."""
    match expr:
        case Read():
            return replacement(expr)
        case Apply(op, args):
            return apply(op, *(replace_reads(arg, replacement) for arg in args))
        case _:
            return expr
