"""`time` where it belongs to no example: the mean length as a number, else the longest.

Neither is the size of the array, so no result depends on how far a batch is padded.
"""

from dataclasses import replace

from elman._compiler.language.algebra import apply
from elman._compiler.language.ir import (
    Apply,
    Const,
    Equation,
    Expr,
    Index,
    Position,
    Program,
    Read,
    Size,
    Tensor,
)


def uses_mean_length(program: Program, equation: Equation) -> bool:
    return any(index.base == Size(str(program.time)) for index in equation.positions)


def uses_longest_length(program: Program, equation: Equation) -> bool:
    """Whether an equation sums up to the end of the longest sequence, or is placed by that end."""
    ends = [
        *(over.stop if over in equation.reduced else over.start for over in equation.domain),
        *(index for access in equation.accesses for index in program.times(access)),
    ]
    return any(end.base == Size(str(program.time)) for end in ends)


def with_size_as_input(program: Program, axis: str | None, name: str) -> Program:
    """Reads the new input `name` wherever the size of `axis` is a number.

    Code that has only some examples of a batch at a time must be told of the rest.
    """

    def counted(expr: Expr) -> Expr:
        match expr:
            case Position(Index(Size(own, ()), offset)) if own == axis:
                return apply("+", Read(name), Const(offset)) if offset else Read(name)
            case Apply(op, args):
                return Apply(op, tuple(map(counted, args)))
        return expr

    equations = tuple(replace(e, body=counted(e.body)) for e in program.equations)
    if equations == program.equations:
        return program
    return Program(program.axes, {**program.tensors, name: Tensor(name, (), "input")}, equations)
