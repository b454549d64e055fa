"""`time` where it belongs to no example: the mean length as a number, else the longest.

Neither is the size of the array, so no result depends on how far a batch is padded.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Integers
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

_STEPS, _LENGTHS, _MEAN = "clock/steps", "clock/lengths", "clock/mean"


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


def with_clocks_as_inputs(program: Program) -> Program:
    """Reads the inputs of `clock_arrays` wherever a step or a length is a number."""

    def read(expr: Expr, equation: Equation) -> Expr:
        match expr:
            case Position(Index(Size(program.time, (example,)), offset)):
                return apply("+", Read(_LENGTHS, (Index(example),)), Const(offset))
            case Position(Index(str(variable), offset)):
                over = equation.range_of(variable)
                if over.axis == program.time and over.is_whole:
                    return apply("+", Read(_STEPS, (Index(variable),)), Const(offset))
            case Apply(op, args):
                return Apply(op, tuple(read(arg, equation) for arg in args))
        return expr

    told = with_size_as_input(program, program.time, _MEAN)
    equations = tuple(replace(e, body=read(e.body, e)) for e in told.equations)
    if equations == program.equations:
        return program
    axes = {_STEPS: program.time, _LENGTHS: program.batch}
    clocks = {name: Tensor(name, (axis,), "input") for name, axis in axes.items() if axis}
    return Program(program.axes, {**told.tensors, **clocks}, equations)


def clock_arrays(steps: int, lengths: Integers) -> dict[str, NDArray[Any]]:
    mean = lengths.mean() if len(lengths) else steps
    return {_STEPS: np.arange(steps), _LENGTHS: lengths, _MEAN: np.array(mean)}
