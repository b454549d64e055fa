"""A caller's named arrays, checked, and laid out as a dataset for each member."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.arrays import Integers, finite_array
from elman._common.errors import ElmanError
from elman._compiler.backends.extents import check_indices
from elman._compiler.graph.examples import needing_equal_lengths
from elman._compiler.language.ir import NOISE_INPUTS, Program, Sizes
from elman._compiler.language.printer import show
from elman._compiler.runtime.arguments import Arguments, as_numbers, check_arguments, check_lengths
from elman._training.dataset import Dataset
from elman._training.population import Datasets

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


def members_own(
    program: Program, arrays: NamedArrays, members: int | None
) -> dict[str, NDArray[Any]]:
    """Those of the arrays that have one more leading axis than declared, with a row per member."""
    own = {}
    for name in arrays.keys() & program.tensors.keys() if members else ():
        if (values := as_numbers(name, arrays[name])).ndim == len(program.tensors[name].axes) + 1:
            own[name] = _one_for_each(name, values, members)
    return own


def own_lengths(lengths: ArrayLike | None, members: int | None) -> NDArray[Any] | None:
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


@dataclass(frozen=True)
class Inputs:
    """Checked arrays. `common` has the sizes, and the arrays that the members share."""

    common: Arguments
    own: Mapping[str, NDArray[Any]]  # with a first axis of members
    lengths: Integers  # [member, example]

    @staticmethod
    def checked(
        program: Program,
        given: NamedArrays,
        lengths: ArrayLike | None,
        carried: Mapping[str, NDArray[Any]],
        members: int | None,
    ) -> "Inputs":
        own, each = members_own(program, given, members), own_lengths(lengths, members)
        # One member stands for all in the check of shapes. Indices are checked with the rest.
        first = {name: np.zeros(values.shape[1:], np.float32) for name, values in own.items()}
        longest = lengths if each is None else each.max(axis=0)
        common = check_arguments(program, {**given, **first}, longest, carried)
        if each is not None:
            check_lengths(each.min(axis=0), common.sizes[str(program.time)], each.shape[1])
        every = np.broadcast_to(common.lengths, (members or 1, len(common.lengths)))
        inputs = Inputs(common, own, every if each is None else each.astype(np.int64))
        for name, values in own.items():
            if (tensor := program.tensors[name]).integer:
                live = inputs.without_padding(program, name, values)
                own[name] = check_indices(program, tensor, live, common.sizes, None)
        return inputs

    def without_padding(self, program: Program, name: str, values: NDArray[Any]) -> NDArray[Any]:
        """An array with a first axis of members, and zeros beyond each of their lengths."""
        axes = ("", *program.tensors[name].axes)
        if not {program.time, program.batch} <= set(axes):
            return values
        grids = dict(
            zip(axes, np.indices((len(self.lengths), *values.shape[1:]), sparse=True), strict=True)
        )
        ends = self.lengths[grids[""], grids[str(program.batch)]]
        return np.where(grids[str(program.time)] < ends, values, np.zeros((), values.dtype))

    def datasets(self, program: Program, sizes: Sizes) -> Datasets:
        """The inputs of `program`, which may be given as defaults."""
        time, batch, (members, examples) = str(program.time), str(program.batch), self.lengths.shape
        axes_used = (axis for tensor in program.tensors.values() for axis in tensor.axes)
        if unsized := [axis for axis in axes_used if axis not in sizes]:
            self._complete(program)  # a missing array is the likelier cause
            raise ElmanError(
                f"No array gives the size of the axis `{unsized[0]}`. "
                "Give it in the Trainer's `size=`."
            )
        if self.lengths.min() < sizes[time] and (access := needing_equal_lengths(program)):
            raise ElmanError(f"With `lengths=`, {show(access)} does not say whose length applies.")

        # Unless some of the rows are a member's own, all members read the same ones.
        is_timed = (
            {time, batch} <= {*program.tensors[name].axes}
            for name in self.own.keys() & program.tensors.keys()
        )
        copies = members if any(is_timed) else 1
        rows, per_sequence, shared = (dict[str, NDArray[Any]]() for _ in range(3))
        for name, given in self._complete(program).items():
            axes = program.tensors[name].axes
            values = self.own[name] if name in self.own else given[None]
            count = copies if time in axes and batch in axes else members
            if values.shape != (shape := (count, *(sizes[axis] for axis in axes))):
                values = np.broadcast_to(values, shape)
            if not (
                np.isfinite(values).all()
                or np.isfinite(self.without_padding(program, name, values)).all()
            ):
                raise ElmanError(
                    f"`{name}` holds a value that is not finite, so it cannot be trained on."
                )
            if batch not in axes:
                shared[name] = values
                continue
            slots = [1 + axes.index(axis) for axis in (time, batch) if axis in axes]
            others = [slot for slot in range(1, values.ndim) if slot not in slots]
            values = np.ascontiguousarray(values.transpose(0, *slots, *others))
            flat = values.reshape(-1, *values.shape[1 + len(slots) :])
            (rows if time in axes else per_sequence)[name] = flat
        firsts = np.arange(members) % copies * sizes[time] * examples
        starts = np.add.outer(firsts, np.arange(examples)).ravel()
        lengths = self.lengths.ravel()
        whole = Dataset(rows, starts, lengths, per_sequence, shared, sizes[time], stride=examples)
        return Datasets(whole, members)

    def _complete(self, program: Program) -> dict[str, NDArray[Any]]:
        names = (name for name in program.named("input") if name not in NOISE_INPUTS)
        return self.common.complete(
            Program(program.axes, {n: program.tensors[n] for n in names}, ())
        )
