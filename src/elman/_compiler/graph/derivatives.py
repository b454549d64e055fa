"""The derivative of each pointwise operation, and the chain rule within one expression."""

from collections.abc import Container, Iterator

from elman._compiler.language.algebra import ONE, ZERO, apply, only_if
from elman._compiler.language.ir import COMPARISONS, Apply, Const, Expr, Program, Read

NO_GRADIENT = (*COMPARISONS, "floor", "stop_gradient")


def gradient_sources(program: Program) -> dict[str, list[str]]:
    """For each tensor, the tensors that its equations pass a gradient back to."""
    sources: dict[str, list[str]] = {name: [] for name in program.tensors}
    for equation in program.equations:
        shares = pull_back(equation.body, ONE, program.tensors)
        sources[equation.target.tensor] += (read.tensor for read, _ in shares)
    return sources


def pull_back(
    expr: Expr, gradient: Expr, active: Container[str], stored: Expr | None = None
) -> Iterator[tuple[Read, Expr]]:
    """Each read of an active tensor in `expr`, with its share of `gradient`.

    `stored` is where the value of `expr` can be read, to save computing it again.
    """
    match expr:
        case Read(tensor) if tensor in active:
            yield expr, gradient
        case Apply("if", (condition, first, second)):
            # The selection goes outermost, so that a NaN in the branch not taken stays there.
            for read, share in pull_back(first, gradient, active):
                yield read, only_if(condition, share)
            for read, share in pull_back(second, gradient, active):
                yield read, Apply("if", (condition, ZERO, share))
        case Apply(op, args) if op not in NO_GRADIENT:
            for arg, share in zip(args, _shares(op, args, stored or expr, gradient), strict=True):
                yield from pull_back(arg, share, active)


def _shares(op: str, args: tuple[Expr, ...], y: Expr, g: Expr) -> tuple[Expr, ...]:
    """The gradient of each argument of `y = op(*args)`, given the gradient `g` of `y`."""
    x = args[0]
    match op:
        case "^" if isinstance(exponent := args[1], Const):
            slope = apply("*", exponent, apply("^", x, Const(exponent.value - 1)))
            return apply("*", g, slope), ZERO
        case "^":
            # As in PyTorch, x⁰ does not move with x, nor 0ʸ with y.
            by_x = apply("*", args[1], apply("^", x, apply("-", args[1], ONE)))
            slopes = ((args[1], by_x), (x, apply("*", y, apply("log", x))))
            return tuple(apply("if", moves, apply("*", g, slope), ZERO) for moves, slope in slopes)
        case "min" | "max":
            # As in PyTorch, a tie shares the gradient, and beside a NaN both get all of it.
            share = apply("if", apply("==", *args), apply("*", Const(0.5), g), g)
            loses = ">" if op == "min" else "<"
            return tuple(apply("if", apply(loses, *two), ZERO, share) for two in (args, args[::-1]))
        case "sin":
            return (apply("*", g, apply("cos", x)),)
        case "cos":
            return (apply("neg", apply("*", g, apply("sin", x))),)
        case "+":
            return g, g
        case "-":
            return g, apply("neg", g)
        case "neg":
            return (apply("neg", g),)
        case "*":
            return apply("*", g, args[1]), apply("*", g, x)
        case "/":
            return apply("/", g, args[1]), apply("neg", apply("/", apply("*", g, y), args[1]))
        case "tanh":
            return (apply("*", g, apply("-", ONE, apply("*", y, y))),)
        case "sigmoid":
            return (apply("*", apply("*", g, y), apply("-", ONE, y)),)
        case "relu":
            return (apply("if", apply("<=", y, ZERO), ZERO, g),)
        case "softplus":
            return (apply("*", g, apply("sigmoid", x)),)
        case "exp":
            return (apply("*", g, y),)
        case "log":
            return (apply("/", g, x),)
        case "sqrt":
            return (apply("/", g, apply("*", Const(2.0), y)),)
        case "abs":
            return (apply("*", g, apply("-", apply(">", x, ZERO), apply("<", x, ZERO))),)
    raise ValueError(f"no derivative for {op}")
