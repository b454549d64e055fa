"""Choosing the precision of training. In 16 bits, it is that of large products' operands."""

from typing import Literal

from elman._common.errors import ElmanError, warn
from elman._compiler.backends.native import (
    Operands,
    fastest_operands,
    has_large_products,
    is_imitated,
)
from elman._compiler.language.ir import Program, Sizes

_FEWEST_ROWS = 32  # that repay rounding the weights, which is done once for each update


def operands_of(precision: str | None) -> Operands | None:
    """What a precision rounds the operands of large products to, if it does."""
    return "bfloat16" if precision == "bfloat16" else "int16" if precision == "int16" else None


def precision_for(
    asked: str | None, program: Program, sizes: Sizes, lanes: int, rows: float
) -> Literal["float32", "float64"] | Operands:
    """The precision that training will really use.

    `lanes` networks run side by side, and an update has so many `rows`: steps × examples.
    """
    pays = asked == "auto" and rows >= _FEWEST_ROWS
    operands = fastest_operands() if pays else operands_of(asked)
    if operands is None:
        return "float64" if asked == "float64" else "float32"
    if lanes > 1 or not has_large_products(program, sizes):
        if asked != "auto":
            why = "this network has no product that is large enough"
            raise ElmanError(f'`precision="{asked}"` has no effect: {why}. Leave it out.')
        return "float32"
    if is_imitated(operands):
        warn(
            f"This processor has no instructions for {operands}, so it is imitated, which is "
            'slower than `precision="float32"`.'
        )
    return operands
