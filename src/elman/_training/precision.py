"""Choosing the precision of training: with bfloat16, that of the operands of large products."""

from typing import Literal

from elman._common.errors import ElmanError, warn
from elman._compiler.backends.native import bfloat16_speed, has_large_products
from elman._compiler.language.ir import Program, Sizes


def precision_for(
    asked: str | None, program: Program, sizes: Sizes, lanes: int
) -> Literal["float32", "float64", "bfloat16"]:
    """The precision that training will really use. `lanes` networks run side by side."""
    if asked == "float64":
        return "float64"
    if asked == "float32" or (asked == "auto" and bfloat16_speed() != "faster"):
        return "float32"
    if lanes > 1 or not has_large_products(program, sizes):
        if asked == "bfloat16":
            why = "this network has no product that is large enough"
            raise ElmanError(f'`precision="bfloat16"` has no effect: {why}. Leave it out.')
        return "float32"
    if bfloat16_speed() == "imitated":
        warn(
            "This processor has no instructions for bfloat16, so it is imitated, which is slower "
            'than `precision="float32"`.'
        )
    return "bfloat16"
