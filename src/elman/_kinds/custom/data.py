"""A caller's named arrays, checked, and laid out as a dataset."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.arrays import finite_array
from elman._common.errors import ElmanError
from elman._compiler.graph.examples import needing_equal_lengths
from elman._compiler.language.ir import NOISE_INPUTS, Program
from elman._compiler.language.printer import show
from elman._compiler.network.arguments import Arguments
from elman._training.dataset import Dataset

NamedArrays = Mapping[str, ArrayLike]


def in_float32(program: Program, arrays: NamedArrays) -> dict[str, ArrayLike]:
    """The arrays with every real one in training's precision, whatever numbers it came as."""
    if not isinstance(arrays, Mapping):
        raise ElmanError('Pass the arrays by name, as in {"X": x, "Z": z}.')
    converted = dict(arrays)
    for name in arrays.keys() & program.tensors.keys():
        if not program.tensors[name].integer and getattr(arrays[name], "dtype", None) != np.float32:
            values = finite_array(f"`{name}`", arrays[name], allow_nan=True)
            with np.errstate(over="ignore"):
                converted[name] = values.astype(np.float32)
    return converted


def dataset_of(program: Program, arguments: Arguments) -> Dataset:
    """The inputs of `program`, which may be given as defaults."""
    time, batch, lengths = str(program.time), str(program.batch), arguments.lengths
    inputs = [n for n in program.named("input") if n not in NOISE_INPUTS]
    arrays = arguments.complete(Program(program.axes, {n: program.tensors[n] for n in inputs}, ()))
    axes_used = (axis for tensor in program.tensors.values() for axis in tensor.axes)
    if unsized := [axis for axis in axes_used if axis not in arguments.sizes]:
        raise ElmanError(
            f"No array gives the size of the axis `{unsized[0]}`. Give it in the Trainer's `size=`."
        )
    if arguments.is_ragged and (access := needing_equal_lengths(program)):
        raise ElmanError(f"With `lengths=`, {show(access)} does not say whose length applies.")

    steps = arguments.sizes[time]
    is_live = np.arange(steps) < lengths[:, None]
    rows: dict[str, NDArray[Any]] = {}
    per_sequence, shared = {}, {}
    for name, given in arrays.items():
        axes = program.tensors[name].axes
        values = np.broadcast_to(given, [arguments.sizes[axis] for axis in axes])
        if batch not in axes:
            shared[name] = values
        elif time not in axes:
            per_sequence[name] = values = np.moveaxis(values, axes.index(batch), 0)
        else:  # the steps within each sequence's length, one sequence after another
            rows[name] = values = np.moveaxis(
                values, (axes.index(batch), axes.index(time)), (0, 1)
            )[is_live]
        if not np.isfinite(values).all():
            raise ElmanError(
                f"`{name}` holds a value that is not finite, so it cannot be trained on."
            )
    return Dataset(rows, np.cumsum(lengths) - lengths, lengths, per_sequence, shared, steps)
