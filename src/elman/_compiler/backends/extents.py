"""How much memory each tensor needs, including base cases outside the steps 0..time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._compiler.graph.regions import region
from elman._compiler.language.ir import Index, Program, Sizes, Tensor
from elman._compiler.language.parser import MAX_INTEGER

_SURELY_FITS = 2**28


@dataclass(frozen=True)
class Margin:
    """Extra steps at each end of the time axis, which then covers -before .. time + after."""

    before: int = 0
    after: int = 0

    @property
    def total(self) -> int:
        return self.before + self.after


def margin_for(sides: Iterable[tuple[Index, Index]]) -> Margin:
    """The margin that holds these ranges of time, at every length from 1 up."""
    before = after = 0
    for start, stop in sides:
        before = max(before, -(start.offset + 1 if start.base else start.offset))
        after = max(after, stop.offset if stop.base else stop.offset - 1)
    return Margin(before, after)


def margins(program: Program, sizes: Sizes) -> Mapping[str, Margin]:
    """For each tensor, the margin that keeps every access inside its array."""
    sides: dict[str, list[tuple[Index, Index]]] = {name: [] for name in program.tensors}
    for equation in program.equations:
        for access in equation.accesses:
            axes = program.tensors[access.tensor].axes
            slots = zip(axes, region(program, sizes, equation, access), strict=True)
            sides[access.tensor] += [side for axis, side in slots if axis == program.time]
    return {name: margin_for(found) for name, found in sides.items()}


def require_memory(size: int, what: str) -> None:
    if size < _SURELY_FITS:
        return
    import psutil

    if size > (installed := psutil.virtual_memory().total):
        raise ElmanError(
            f"{what} would need {size / 2**30:,.0f} GiB, and this machine has "
            f"{installed / 2**30:,.0f} GiB. Use smaller sizes or a smaller batch."
        )


def zero_beyond_lengths(
    program: Program, axes: tuple[str, ...], array: NDArray[Any], lengths: NDArray[np.int64]
) -> None:
    grids: list[tuple[str, NDArray[np.int64]]] = list(
        zip(axes, np.indices(array.shape, sparse=True), strict=True)
    )
    for steps in (grid for axis, grid in grids if axis == program.time):
        ends = [lengths[grid] for axis, grid in grids if axis == program.batch]
        for end in ends or ([lengths.max()] if len(lengths) else []):
            np.copyto(array, 0, where=steps >= end)


def check_indices(
    program: Program,
    tensor: Tensor,
    array: NDArray[Any],
    sizes: Sizes,
    lengths: NDArray[np.int64] | None,
) -> NDArray[np.int32]:
    """An integer input, with zeros for its padding. Native code trusts every element of it."""
    axis = str(tensor.index_of)
    if array.dtype.kind not in "biuf":
        raise ElmanError(f"`{tensor.name}` has dtype {array.dtype}, and must hold whole numbers.")
    values = array.astype(np.float64)
    if lengths is not None:
        zero_beyond_lengths(program, tensor.axes, values, lengths)
    # Until some array sizes the axis, nothing that indexes it can run.
    size = sizes.get(axis, MAX_INTEGER)
    is_wrong = ~((values >= 0) & (values < size) & (values == np.floor(values)))
    if is_wrong.any():
        place = tuple(np.argwhere(is_wrong)[0])
        element = f"{tensor.name}[{', '.join(map(str, place))}]" if place else tensor.name
        raise ElmanError(
            f"`{element}` is {array[place]}, but it indexes `{axis}`, "
            f"so it must be a whole number from 0 to {size - 1}."
        )
    return values.astype(np.int32)
