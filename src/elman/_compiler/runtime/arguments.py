"""A caller's arrays, checked against the declarations of a program."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.errors import ElmanError, suggestion
from elman._compiler.backends.extents import check_indices
from elman._compiler.language.ir import (
    EXAMPLE_SEEDS,
    NOISE_INPUTS,
    SHARED_SEED,
    Program,
    Size,
    Tensor,
)


@dataclass(frozen=True)
class Arguments:
    arrays: Mapping[str, NDArray[Any]]
    dtype: np.dtype[Any]
    sizes: Mapping[str, int]  # of the axes that the arrays or the defaults settle
    lengths: NDArray[np.int64]
    is_ragged: bool

    def seeded(self, program: Program, seed: int) -> "Arguments":
        """These arguments, with the seeds that the noise of `program` reads."""
        if not (needed := program.tensors.keys() & NOISE_INPUTS):
            return self
        seeds = noise_seeds(seed, len(self.lengths))
        return replace(self, arrays={**self.arrays, **{name: seeds[name] for name in needed}})

    def copies(self) -> dict[str, NDArray[Any]]:
        """The arrays at the common precision. Only integer inputs are int32, and they stay so."""
        return {
            name: np.array(array, np.int32 if array.dtype == np.int32 else self.dtype)
            for name, array in self.arrays.items()
        }

    def complete(self, program: Program) -> dict[str, NDArray[Any]]:
        """An array for everything that `program` takes, with defaults filled in."""
        tensors = [tensor for tensor in program.tensors.values() if tensor.is_given]
        defaults = {
            t.name: t.initialiser.value for t in tensors if t.kind == "input" and t.initialiser
        }
        if missing := [t for t in tensors if t.name not in {*self.arrays, *defaults}]:
            raise ElmanError(f"No array was given for {', '.join(map(_declared, missing))}.")
        return {
            t.name: self.arrays[t.name] if t.name in self.arrays else np.array(defaults[t.name])
            for t in tensors
        }


def noise_seeds(seed: int, examples: int) -> dict[str, NDArray[np.int32]]:
    """The hidden inputs of noise. No two seeds are equal, and none depends on `examples`."""
    first = np.random.default_rng(seed).integers(2**31)
    seeds = ((first + np.arange(examples + 1)) % 2**31).astype(np.int32)
    return {SHARED_SEED: seeds[0, ...], EXAMPLE_SEEDS: seeds[1:]}


def axes_in_use(program: Program) -> list[str]:
    used = {axis for tensor in program.tensors.values() for axis in tensor.axes}
    for equation in program.equations:
        used.update(over.axis for over in equation.domain)
        used.update(at.base.axis for at in equation.positions if isinstance(at.base, Size))
    return [axis for axis in program.axes if axis in used]


def check_arguments(
    program: Program,
    given: Mapping[str, ArrayLike],
    lengths: ArrayLike | None,
    carried: Mapping[str, NDArray[Any]] | None = None,
) -> Arguments:
    """The checked arguments. `carried` arrays stand in for those that are not given."""
    if not isinstance(given, Mapping):
        raise ElmanError('Pass the arrays by name, as in {"X": x, "W": w}.')
    names = [name for name in program.named("input", "param") if name not in NOISE_INPUTS]
    arrays: dict[str, NDArray[Any]] = {}
    precisions: dict[int, str] = {}
    sizes: dict[str, tuple[int, str]] = {}
    for name, value in {**(carried or {}), **given}.items():
        if name not in names:
            fix = suggestion(str(name), names)
            raise ElmanError(f"The network has no input or parameter `{name}`. {fix}")
        tensor = program.tensors[name]
        array = arrays[name] = as_numbers(name, value) if tensor.integer else as_array(name, value)
        # Carried arrays, and Python's own numbers, take the precision of the rest.
        if name in given and hasattr(value, "dtype") and not tensor.integer:
            precisions.setdefault(array.dtype.itemsize, name)
        if array.ndim != len(tensor.axes):
            raise ElmanError(
                f"`{name}` has shape {array.shape}, but is declared {_declared(tensor)}."
            )
        for axis, size in zip(tensor.axes, array.shape, strict=True):
            expected, source = sizes.setdefault(axis, (size, name))
            if size == 0:
                raise ElmanError(f"`{name}` has shape {array.shape}: the axis `{axis}` is empty.")
            if size != expected:
                raise ElmanError(
                    f"{_declared(tensor)} has shape {array.shape}, which makes `{axis}` {size}, "
                    f"but `{source}` makes it {expected}."
                )
    if len(precisions) > 1:
        raise ElmanError(
            f"`{precisions[4]}` is float32 but `{precisions[8]}` is float64. "
            "Convert the arrays to one precision, with `astype`."
        )
    defaults = {axis.name: axis.default for axis in program.axes.values() if axis.default}
    settled = defaults | {axis: size for axis, (size, _) in sizes.items()}
    steps, examples = (settled.get(axis or "", 0) for axis in (program.time, program.batch))
    checked = check_lengths(lengths, steps, examples)
    for name, array in arrays.items():
        if program.tensors[name].integer:
            arrays[name] = check_indices(program, program.tensors[name], array, settled, checked)
    reals = (array for name, array in (carried or {}).items() if not program.tensors[name].integer)
    usual = max((array.itemsize for array in reals), default=8)
    dtype = np.dtype(f"f{next(iter(precisions), usual)}")
    return Arguments(arrays, dtype, settled, checked, bool((checked < steps).any()))


def check_lengths(lengths: ArrayLike | None, steps: int, examples: int) -> NDArray[np.int64]:
    if lengths is None:
        return np.full(examples, steps, np.int64)
    if not (steps and examples):
        raise ElmanError("`lengths` needs arrays with both a time axis and a batch axis.")
    array = as_numbers("lengths", lengths)
    if array.dtype.kind not in "iu" or array.shape != (examples,):
        raise ElmanError(
            f"`lengths` must hold a whole number for each of the {examples} examples, "
            f"but is {array.dtype} with shape {array.shape}."
        )
    if wrong := [int(length) for length in array if not 1 <= length <= steps]:
        raise ElmanError(f"`lengths` must lie between 1 and {steps} steps, but holds {wrong[0]}.")
    return array.astype(np.int64)


def as_array(name: str, value: ArrayLike) -> NDArray[Any]:
    array = as_numbers(name, value)
    is_real = array.dtype.kind == "f" and array.dtype.itemsize in (4, 8)
    if not (is_real or (array.dtype.kind in "iu" and not hasattr(value, "dtype"))):
        raise ElmanError(f"`{name}` has dtype {array.dtype}. Arrays must be float32 or float64.")
    return array


def as_numbers(name: str, value: ArrayLike) -> NDArray[Any]:
    try:
        return np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ElmanError(f"`{name}` is not an array of numbers: {error}") from None


def _declared(tensor: Tensor) -> str:
    return f"{tensor.name}[{', '.join(tensor.axes)}]" if tensor.axes else tensor.name
