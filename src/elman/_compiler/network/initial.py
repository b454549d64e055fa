"""A parameter's first values, by its initialiser or the default rule."""

from math import isfinite, prod, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._compiler.language.algebra import evaluate
from elman._compiler.language.ir import Const, Initialiser, Sizes, Tensor


def draw(
    tensor: Tensor,
    shape: tuple[int, ...],
    random: np.random.Generator,
    chosen: Initialiser | None = None,
    sizes: Sizes | None = None,
) -> NDArray[np.float64]:
    start = chosen or tensor.initialiser or _inside(tensor.bounds, 1 / sqrt(_fan_in(tensor, shape)))
    return np.asarray(np.clip(_drawn(tensor, start, shape, random, sizes), *tensor.bounds))


def check_bounds(tensor: Tensor, values: NDArray[Any]) -> None:
    """Raises unless weights that are given lie within the parameter's bounds."""
    low, high = tensor.bounds
    if (outside := values[(values < low) | (values > high)]).size:
        given = f"`{tensor.name}` is given the value {outside[0]:g}"
        raise ElmanError(f"{given}, and its bounds are {low:g} and {high:g}.")


def _inside(bounds: tuple[float, float], reach: float) -> Initialiser:
    """Uniform in ±reach if that lies within the bounds, and else as near to 0 as is well inside."""
    low, high = bounds
    if low < -reach and reach < high:
        return Initialiser("uniform", reach)
    reach = min(reach, (high - low) / 4)
    centre = min(max(0, low + 2 * reach), high - 2 * reach)
    return Initialiser("uniform", formulas=(Const(centre - reach), Const(centre + reach)))


def _drawn(
    tensor: Tensor,
    start: Initialiser,
    shape: tuple[int, ...],
    random: np.random.Generator,
    sizes: Sizes | None,
) -> NDArray[np.float64]:
    sizes = {**(sizes or {}), **dict(zip(tensor.axes, shape, strict=True))}
    try:
        *low, value = [evaluate(formula, sizes) for formula in start.formulas] or [start.value]
    except KeyError as error:
        raise ElmanError(f"Starting `{tensor.name}` needs the size of `{error.args[0]}`.") from None
    width = value - sum(low)
    if not isfinite(width) or (width < 0 and start.rule != "constant"):
        raise ElmanError(f"`{tensor.name}` cannot start as {start.rule}{[*low, value]}.")
    match start.rule:
        case "constant":
            return np.full(shape, value)
        case "uniform" if low:
            return random.uniform(low[0], value, shape)
        case "uniform":
            return value * random.uniform(-1, 1, shape)
        case "normal":
            return random.normal(0, value, shape)
        case "orthogonal":
            *stacked, rows, columns = shape
            tall = random.normal(size=(*stacked, max(rows, columns), min(rows, columns)))
            q, r = np.linalg.qr(tall)
            # The factorisation's own choice of signs would make some matrices likelier.
            q = q * np.sign(np.diagonal(r, axis1=-2, axis2=-1))[..., None, :]
            return np.asarray(q if rows >= columns else np.swapaxes(q, -1, -2))


def _fan_in(tensor: Tensor, shape: tuple[int, ...]) -> int:
    """The slots marked `in`; else all but the `out` ones, or the first; a vector's own size."""
    directions = tensor.directions or ("out", *[""] * len(shape))
    wanted = "in" if "in" in directions else ""
    return prod([n for n, d in zip(shape, directions, strict=False) if d == wanted] or shape)
