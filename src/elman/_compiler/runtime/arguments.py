"""A caller's arrays, checked against the declarations of a program."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.errors import ElmanError, suggestion
from elman._common.missing import is_missing, with_nan
from elman._compiler.backends.extents import check_indices, zero_beyond_lengths
from elman._compiler.language.distributions import DISTRIBUTIONS
from elman._compiler.language.ir import (
    EXAMPLE_SEEDS,
    NOISE_INPUTS,
    SHARED_SEED,
    Program,
    Read,
    Size,
    Sizes,
    Tensor,
)
from elman._compiler.language.printer import show


@dataclass(frozen=True)
class Arguments:
    arrays: Mapping[str, NDArray[Any]]
    dtype: np.dtype[Any]
    sizes: Mapping[str, int]  # of the axes that the arrays or the defaults settle
    lengths: NDArray[np.int64]
    is_ragged: bool

    @staticmethod
    def of(
        program: Program,
        arrays: Mapping[str, NDArray[Any]],
        dtype: np.dtype[Any],
        sizes: Sizes,
        lengths: ArrayLike | None = None,
        shortest: int = 1,
    ) -> "Arguments":
        """From arrays whose shapes agree with `sizes`. The lengths and the indices are checked."""
        steps = sizes.get(program.time or "", 0)
        checked = check_lengths(lengths, steps, sizes.get(program.batch or "", 0), shortest)
        indices = {
            name: check_indices(program, tensor, array, sizes, checked)
            for name, array in arrays.items()
            if (tensor := program.tensors.get(name)) and tensor.integer
        }
        for name, array in arrays.items():
            if (tensor := program.tensors.get(name)) and tensor.supports and not tensor.integer:
                check_support(program, tensor, array, checked)
        is_ragged = lengths is not None and bool((checked < steps).any())
        return Arguments({**arrays, **indices}, dtype, sizes, checked, is_ragged)

    def plus(self, arrays: Mapping[str, NDArray[Any]]) -> "Arguments":
        """These arguments, and some arrays that elman has made itself."""
        return replace(self, arrays={**self.arrays, **arrays})

    def settling(self, sizes: Sizes) -> "Arguments":
        """These arguments, with sizes that take the place of the axes' defaults."""
        return replace(self, sizes={**self.sizes, **sizes})

    def take(self, program: Program, examples: NDArray[np.intp]) -> "Arguments":
        """The arguments for only some of the examples."""
        arrays = dict(self.arrays)
        for name in arrays.keys() & program.tensors.keys():
            for slot, axis in enumerate(program.tensors[name].axes):
                if axis == program.batch:
                    arrays[name] = arrays[name].take(examples, slot)
        sizes = {**self.sizes, str(program.batch): len(examples)}
        lengths = self.lengths[examples]
        is_ragged = bool((lengths < sizes.get(str(program.time), 0)).any())
        return Arguments(arrays, self.dtype, sizes, lengths, is_ragged)

    def seeded(self, program: Program, seed: int) -> "Arguments":
        """These arguments, with the seeds that the noise of `program` reads."""
        if not (needed := program.tensors.keys() & NOISE_INPUTS):
            return self
        seeds = noise_seeds(seed, len(self.lengths))
        return self.plus({name: seeds[name] for name in needed})

    def copies(self) -> dict[str, NDArray[Any]]:
        """The arrays at the common precision. Only integer inputs are int32, and they stay so."""
        return {
            name: np.array(array, np.int32 if array.dtype == np.int32 else self.dtype)
            for name, array in self.arrays.items()
        }

    def complete(self, program: Program, names: Iterable[str]) -> dict[str, NDArray[Any]]:
        """An array for each of these inputs and parameters, with defaults filled in."""
        arrays = {}
        missing = []
        for name in names:
            tensor = program.tensors[name]
            if name in self.arrays:
                arrays[name] = self.arrays[name]
            elif tensor.kind == "input" and tensor.initialiser:
                arrays[name] = np.array(tensor.initialiser.value)
            else:
                missing.append(_declared(tensor))
        if missing:
            raise ElmanError(f"No array was given for {', '.join(missing)}.")
        return arrays


def check_support(
    program: Program, tensor: Tensor, array: NDArray[Any], lengths: NDArray[np.int64] | None
) -> None:
    """Raises if an observed input has a value that its distribution cannot give. NaN is none."""
    for support in tensor.supports:
        distribution = DISTRIBUTIONS[support.distribution]
        is_wrong = np.zeros(array.shape, np.int8)
        observed: Any = (..., *support.slots)
        values = array[observed]
        is_wrong[observed] = ~(distribution.holds(values) | np.isnan(values))
        if lengths is not None and is_wrong.any():
            zero_beyond_lengths(program, tensor.axes, is_wrong, lengths)
        if is_wrong.any():
            place = tuple(np.argwhere(is_wrong)[0])
            raise ElmanError(
                f"`{tensor.name}[{', '.join(map(str, place))}]` is {array[place]:g}, but "
                f"`{support.distribution}` gives only {distribution.values}.\n{support.excerpt}"
            )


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
    known: Sizes | None = None,
    shortest: int = 1,
) -> Arguments:
    """`carried` arrays stand in for any that are not given, and the `known` sizes must hold."""
    if not isinstance(given, Mapping):
        raise ElmanError('Pass the arrays by name, as in {"X": x, "W": w}.')
    names = [name for name in program.named("input", "param") if name not in NOISE_INPUTS]
    arrays: dict[str, NDArray[Any]] = {}
    precisions: dict[int, str] = {}
    for name, value in {**(carried or {}), **given}.items():
        if name not in names:
            fix = suggestion(str(name), names)
            raise ElmanError(f"The network has no input or parameter `{name}`. {fix}")
        tensor = program.tensors[name]
        # Observed counts, and zeros and ones, come as whole numbers or as truth values.
        is_counted = bool(tensor.supports) and as_numbers(name, value).dtype.kind in "biu"
        is_integer = tensor.integer or is_counted
        arrays[name] = as_numbers(name, value) if is_integer else as_array(name, value)
        # Carried arrays, and Python's own numbers, take the precision of the rest.
        if name in given and hasattr(value, "dtype") and not is_integer:
            precisions.setdefault(arrays[name].dtype.itemsize, name)
    shapes = {name: array.shape for name, array in arrays.items()}
    sizes = check_shapes(program, shapes, known or {})
    if len(precisions) > 1:
        raise ElmanError(
            f"`{precisions[4]}` is float32 but `{precisions[8]}` is float64. "
            "Convert the arrays to one precision, with `astype`."
        )
    defaults = {axis.name: axis.default for axis in program.axes.values() if axis.default}
    reals = (array for name, array in (carried or {}).items() if not program.tensors[name].integer)
    usual = max((array.itemsize for array in reals), default=8)
    dtype = np.dtype(f"f{next(iter(precisions), usual)}")
    return Arguments.of(program, arrays, dtype, defaults | sizes, lengths, shortest)


def check_shapes(
    program: Program, shapes: Mapping[str, tuple[int, ...]], known: Sizes
) -> dict[str, int]:
    """The size of each axis, if the tensors' shapes agree with one another and with `known`."""
    sizes = dict(known)
    sources: dict[str, str] = {}
    for name, shape in shapes.items():
        tensor = program.tensors[name]
        if len(shape) != len(tensor.axes):
            raise ElmanError(f"`{name}` has shape {shape}, but is declared {_declared(tensor)}.")
        for axis, size in zip(tensor.axes, shape, strict=True):
            if size == 0:
                raise ElmanError(f"`{name}` has shape {shape}: the axis `{axis}` is empty.")
            if axis not in sizes:
                sizes[axis] = size
                sources[axis] = name
            elif size != sizes[axis]:
                other = f"`{sources[axis]}` makes it" if axis in sources else "it is already"
                raise ElmanError(
                    f"{_declared(tensor)} has shape {shape}, which makes `{axis}` {size}, "
                    f"but {other} {sizes[axis]}."
                )
    return sizes


def check_lengths(
    lengths: ArrayLike | None, steps: int, examples: int, shortest: int = 1
) -> NDArray[np.int64]:
    if lengths is None:
        return np.full(examples, steps, np.int64)
    if not (steps and examples):
        raise ElmanError("`lengths` needs arrays with both a time axis and a batch axis.")
    array = as_numbers("lengths", lengths)
    if (gaps := np.flatnonzero(is_missing(array))).size:
        raise ElmanError(f"`lengths` has no value for example {gaps[0]}.")
    if array.dtype.kind not in "iu" or array.shape != (examples,):
        raise ElmanError(
            f"`lengths` must hold a whole number for each of the {examples} examples, "
            f"but is {array.dtype} with shape {array.shape}."
        )
    if (wrong := array[(array < shortest) | (array > steps)]).size:
        raise ElmanError(
            f"`lengths` must lie between {shortest} and {steps} steps, but holds {wrong[0]}."
        )
    return array.astype(np.int64)


def require_sizes(axes: Iterable[str], sizes: Container[str]) -> None:
    if unsized := [axis for axis in axes if axis not in sizes]:
        raise ElmanError(
            f"Nothing gives the size of the axis `{unsized[0]}`. Pass an array that has it, "
            "or give it in `size=`, or in the equations."
        )


def refuse_ragged(access: Read | None) -> None:
    """Raises for the result of `needing_equal_lengths`, given that the lengths differ."""
    if access:
        raise ElmanError(
            f"With `lengths`, {show(access)} does not say whose length applies as `time`. "
            "Index it by the example's own batch variable, or use sequences of one length."
        )


def as_array(name: str, value: ArrayLike) -> NDArray[Any]:
    array = as_numbers(name, value)
    is_real = array.dtype.kind == "f" and array.dtype.itemsize in (4, 8)
    if not (is_real or (array.dtype.kind in "iu" and not hasattr(value, "dtype"))):
        raise ElmanError(f"`{name}` has dtype {array.dtype}. Arrays must be float32 or float64.")
    return array


def as_numbers(name: str, value: ArrayLike) -> NDArray[Any]:
    try:
        array = with_nan(value)
        has_gap = array.dtype == object and is_missing(array).any()
        return array.astype(np.float64) if has_gap else array
    except (ValueError, TypeError, RuntimeError) as error:
        raise ElmanError(f"`{name}` is not an array of numbers: {error}") from None


def _declared(tensor: Tensor) -> str:
    return f"{tensor.name}[{', '.join(tensor.axes)}]" if tensor.axes else tensor.name
