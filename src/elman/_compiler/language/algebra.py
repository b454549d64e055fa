"""Building and taking apart expressions. Constructors drop factors of one as they go."""

from collections.abc import Callable, Iterable
from functools import reduce

from elman._compiler.language.ir import Apply, Const, Expr, Read

ZERO, ONE = Const(0.0), Const(1.0)


def apply(op: str, *args: Expr) -> Expr:
    match op, args:
        case ("*", (Const(1.0), x)) | ("*" | "/", (x, Const(1.0))) | ("neg", (Apply("neg", (x,)),)):
            return x
        case ("*", (Const(-1.0), x)) | ("*", (x, Const(-1.0))):
            return apply("neg", x)
        case "neg", (Const(value),):
            return Const(-value)
        case _:
            return Apply(op, args)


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
