"""A caller's arrays by name, where any may have a first axis of members."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.arrays import finite_array
from elman._common.errors import ElmanError
from elman._compiler.language.ir import Program
from elman._compiler.runtime.arguments import as_numbers

NamedArrays: TypeAlias = Mapping[str, ArrayLike]


def in_precision(
    program: Program, arrays: NamedArrays, dtype: np.dtype[Any]
) -> dict[str, ArrayLike]:
    """The arrays with every real one in this precision, whatever numbers it came as."""
    if not isinstance(arrays, Mapping):
        raise ElmanError('Pass the arrays by name, from Python, as in {"X": x, "Z": z}.')
    converted = dict(arrays)
    for name in arrays.keys() & program.tensors.keys():
        tensor = program.tensors[name]
        array = arrays[name]
        is_input = tensor.kind != "param"  # whose padding may hold anything
        if tensor.integer:
            converted[name] = as_numbers(name, array)
        elif not (is_input and type(array) is np.ndarray and array.dtype == dtype):
            values = finite_array(f"`{name}`", array, allow_nan=is_input)
            with np.errstate(over="ignore"):
                converted[name] = values.astype(dtype)
    return converted


def by_member(
    program: Program, arrays: NamedArrays, members: int | None
) -> dict[str, NDArray[Any]]:
    """Those of the arrays that have one more leading axis than declared, with a row per member."""
    found = {}
    for name in arrays.keys() & program.tensors.keys() if members else ():
        if (values := as_numbers(name, arrays[name])).ndim == len(program.tensors[name].axes) + 1:
            found[name] = _one_for_each(name, values, members)
    return found


def lengths_by_member(lengths: ArrayLike | None, members: int | None) -> NDArray[Any] | None:
    """The lengths, if there is a row of them for each member."""
    values = as_numbers("lengths", () if lengths is None or not members else lengths)
    return _one_for_each("lengths", values, members) if values.ndim == 2 else None


def _one_for_each(name: str, values: NDArray[Any], members: int | None) -> NDArray[Any]:
    if len(values) != members:
        raise ElmanError(
            f"`{name}` has shape {values.shape}. With one axis more than declared it is each "
            f"member's own, and that axis must come first and have size {members}."
        )
    return values
