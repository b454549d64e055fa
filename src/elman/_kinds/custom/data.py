"""A caller's named arrays, checked, and laid out as each member's sequences."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.arrays import Integers
from elman._common.errors import ElmanError
from elman._compiler.backends.extents import check_indices, require_memory
from elman._compiler.graph.examples import needing_equal_lengths
from elman._compiler.language.ir import NOISE_INPUTS, Program, Sizes
from elman._compiler.runtime.arguments import (
    Arguments,
    axes_in_use,
    check_arguments,
    check_lengths,
    check_support,
    refuse_ragged,
    require_sizes,
)
from elman._kinds.task.named_arrays import NamedArrays, by_member, in_precision, lengths_by_member
from elman._training.dataset import Dataset, MemberData


@dataclass(frozen=True)
class Inputs:
    """Checked arrays. `common` has the sizes, and the arrays that the members share."""

    whole: Program
    common: Arguments
    by_member: Mapping[str, NDArray[Any]]  # with a first axis of members
    lengths: Integers  # [member, example]

    @staticmethod
    def checked(
        whole: Program,
        arrays: NamedArrays,
        lengths: ArrayLike | None,
        fixed: Mapping[str, NDArray[Any]],
        sizes: Sizes,
        members: int | None,
        dtype: np.dtype[Any],
    ) -> "Inputs":
        """`fixed` arrays stand in for inputs that are not given, and `sizes` are settled."""
        given = {**fixed, **in_precision(whole, arrays, dtype)}
        for name in given.keys() & whole.named("param"):
            raise ElmanError(f"`{name}` is a parameter. Give its first value in `weights=`.")
        each = by_member(whole, given, members)
        each_length = lengths_by_member(lengths, members)
        # One member stands for all in the check of shapes. Indices are checked with the rest.
        first = {
            name: np.full(values.shape[1:], 0 if whole.tensors[name].integer else np.nan, dtype)
            for name, values in each.items()
        }
        longest = lengths if each_length is None else each_length.max(axis=0)
        common = check_arguments(whole, given | first, longest, known=sizes, shortest=0)
        if each_length is None:
            each_length = np.broadcast_to(common.lengths, (members or 1, len(common.lengths)))
        else:
            check_lengths(
                each_length.min(axis=0), common.sizes[str(whole.time)], len(common.lengths), 0
            )
        if each_length.size and not each_length.any():
            raise ElmanError("Every one of the `lengths` is 0, so there are no steps.")
        inputs = Inputs(whole, common, each, each_length.astype(np.int64, copy=False))
        for name, values in each.items():
            if (tensor := whole.tensors[name]).integer:
                live = inputs.without_padding(name, values)
                each[name] = check_indices(whole, tensor, live, common.sizes, None)
            elif tensor.supports:
                is_live = inputs.without_padding(name, np.ones(values.shape, bool))
                check_support(whole, tensor, np.where(is_live, values, np.nan), None)
        return inputs

    def without_padding(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        """An array with a first axis of members, and zeros beyond each of their lengths."""
        whole = self.whole
        axes = ("", *whole.tensors[name].axes)
        if whole.batch not in axes:
            return values
        shape = (len(self.lengths), *values.shape[1:])
        grids = dict(zip(axes, np.indices(shape, sparse=True), strict=True))
        ends = self.lengths[grids[""], grids[str(whole.batch)]]
        return np.where(grids.get(str(whole.time), 0) < ends, values, np.zeros((), values.dtype))

    def data(self, program: Program) -> MemberData:
        """The inputs of `program`, which may be left to their defaults, and any that are static."""
        whole = self.whole
        sizes = self.common.sizes
        time = str(whole.time)
        batch = str(whole.batch)
        members, examples = self.lengths.shape
        arrays = self._complete(program)
        if len(sizes) < len(whole.axes):
            require_sizes(axes_in_use(program), sizes)
        shortest = self.lengths.min()
        if shortest < sizes[time] and (self.lengths % sizes[time]).any():
            refuse_ragged(needing_equal_lengths(program))

        # Unless some of the rows are a member's own, all members read the same ones.
        is_timed = (
            {time, batch} <= {*whole.tensors[n].axes} for n in self.by_member.keys() & arrays
        )
        copies = members if any(is_timed) else 1
        rows: dict[str, NDArray[Any]] = {}
        per_sequence: dict[str, NDArray[Any]] = {}
        shared: dict[str, NDArray[Any]] = {}
        for name, given in arrays.items():
            axes = whole.tensors[name].axes
            values = self.by_member[name] if name in self.by_member else given[None]
            if name not in self.common.arrays:  # a default
                values = values.astype(self.common.dtype)
            count = copies if time in axes and batch in axes else members
            is_finite = np.isfinite(values).all()
            if values.shape != (shape := (count, *(sizes[axis] for axis in axes))):
                values = np.broadcast_to(values, shape)
            if not is_finite:
                self._require_finite(name, values)
            if batch not in axes:
                shared[name] = values
                continue
            slots = [1 + axes.index(axis) for axis in (time, batch) if axis in axes]
            others = [slot for slot in range(1, values.ndim) if slot not in slots]
            values = values.transpose(0, *slots, *others)
            # A default stays one number, which a large population could not copy for each member.
            if time in axes or given.ndim:
                require_memory(values.nbytes, f"A copy of `{name}` for each member")
                values = np.ascontiguousarray(values)
            flat = values.reshape(-1, *values.shape[1 + len(slots) :])
            (rows if time in axes else per_sequence)[name] = flat
        firsts = np.arange(members) % copies * sizes[time] * examples
        starts = np.add.outer(firsts, np.arange(examples)).ravel()
        lengths = self.lengths.ravel()
        pool = Dataset(rows, starts, lengths, per_sequence, shared, sizes[time], stride=examples)
        data = MemberData(pool, np.arange(len(pool)).reshape(members, examples))
        return data if shortest else data.where(self.lengths > 0)

    def _require_finite(self, name: str, values: NDArray[Any]) -> None:
        """`values` has a first axis of members. Its padding may hold anything."""
        live = self.without_padding(name, values)
        if np.isfinite(live).all():
            return
        place = np.argwhere(~np.isfinite(live))[0]
        value = live[tuple(place)]
        indices = ", ".join(map(str, place if name in self.by_member else place[1:]))
        element = f"{name}[{indices}]" if indices else name
        if not np.isnan(value):
            raise ElmanError(f"`{element}` is {value} in {live.dtype}, which is not finite.")
        raise ElmanError(
            f"`{element}` is missing (NaN, None or masked). To leave such trials out, put 0 in "
            "their place, and multiply each term of the loss by a mask: a further input that is "
            "0 for them and 1 for the rest. If they pad the ends of sequences, give `lengths=`."
        )

    def _complete(self, program: Program) -> dict[str, NDArray[Any]]:
        whole = self.whole
        names = [name for name in program.named("input") if name not in NOISE_INPUTS]
        names += (
            name for name in self.common.arrays if name not in names and whole.is_static(name)
        )
        return self.common.complete(whole, names)
