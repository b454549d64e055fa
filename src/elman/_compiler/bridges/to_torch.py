"""Exports a program as a PyTorch module."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Any
from weakref import WeakSet

import numpy as np
import torch
from numpy.typing import NDArray
from torch.optim.optimizer import register_optimizer_step_post_hook

from elman._common.errors import ElmanError, suggestion
from elman._compiler.backends.extents import check_indices
from elman._compiler.bridges.arrays import Array, Body
from elman._compiler.bridges.portable import Portable
from elman._compiler.bridges.tape import Pending, Tape, call
from elman._compiler.graph.examples import needing_equal_lengths
from elman._compiler.language.ir import FUNCTIONS, UNBOUNDED
from elman._compiler.runtime.arguments import (
    check_lengths,
    check_shapes,
    check_support,
    refuse_ragged,
)


def _both(first: Array, second: Array) -> Array:
    if isinstance(first, bool) == isinstance(second, bool):
        return first & second
    holds, mask = (first, second) if isinstance(first, bool) else (second, first)
    return mask if holds else torch.zeros_like(mask)


def _select(holds: Array, then: torch.Tensor, otherwise: torch.Tensor) -> torch.Tensor:
    """`torch.where`. Only a mask is ever Python's `True`, and its `otherwise` is one number."""
    if holds is True:
        return then
    holds = then.new_zeros((), dtype=torch.bool) if holds is False else holds
    return torch.where(holds, then, otherwise)


def _binary(
    of_ints: Callable[..., int], of_tensors: Callable[..., Array], a: Array, b: Array
) -> Array:
    if isinstance(a, int) and isinstance(b, int):
        return of_ints(a, b)
    device = (b if isinstance(a, int) else a).device
    a, b = (torch.full((), x, device=device) if isinstance(x, int) else x for x in (a, b))
    return of_tensors(a, b)


# Those that positions and masks need take Python's integers as well as tensors.
_POINTWISE: Mapping[str, Callable[..., Array]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": torch.mul,
    "/": torch.div,
    "^": torch.pow,
    "stop_gradient": torch.detach,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "and": _both,
    "min": partial(_binary, min, torch.minimum),
    "max": partial(_binary, max, torch.maximum),
    "if": _select,
    "softplus": lambda x: torch.logaddexp(x, torch.zeros_like(x)),
    **{name: getattr(torch, name) for name in ("neg", "floor", *FUNCTIONS) if name != "softplus"},
}


@cache
def _bounded_modules() -> "WeakSet[Equations]":
    """Those whose parameters are put back within their bounds after any optimiser's step."""
    modules: WeakSet[Equations] = WeakSet()

    def keep_bounds(*_: object) -> None:
        for module in modules:
            for attribute, bounds in module._bounds.items():
                getattr(module, attribute).data.clamp_(*bounds)

    register_optimizer_step_post_hook(keep_bounds)
    return modules


class Equations(torch.nn.Module):
    """Call it with the network's inputs, in order or by name. It returns its outputs by name.

    `lengths` makes a batch ragged. A parameter has its own name, with `_` for any dot.
    """

    def __init__(self, portable: Portable) -> None:
        super().__init__()
        self._portable, self._held = portable, dict[str, str]()
        for name, values in portable.weights.items():
            attribute = name.replace(".", "_")
            while hasattr(self, attribute):
                attribute += "_"
            self._held[name], tensor = attribute, torch.tensor(values)
            if portable.program.tensors[name].kind == "param":
                self.register_parameter(attribute, torch.nn.Parameter(tensor))
            else:
                self.register_buffer(attribute, tensor)
        bounds = {self._held[name]: portable.program.tensors[name].bounds for name in self._held}
        self._bounds = {attribute: ends for attribute, ends in bounds.items() if ends != UNBOUNDED}
        if self._bounds:
            _bounded_modules().add(self)

    def forward(self, *inputs: Any, lengths: Any = None, **named: Any) -> dict[str, torch.Tensor]:
        portable, tensors = self._portable, self._portable.program.tensors
        if self._bounds and not torch.compiler.is_compiling():
            _bounded_modules().add(self)  # here, since a copy is made without `__init__`
        if inputs and isinstance(inputs[0], Mapping):
            inputs, named = inputs[1:], {**inputs[0], **named}
        order = sorted(portable.program.named("input"), key=lambda name: name in self._held)
        if len(inputs) > len(order):
            raise ElmanError(f"The network has only these inputs: {', '.join(order)}.")
        given = {name: getattr(self, attribute) for name, attribute in self._held.items()}
        given |= {**dict(zip(order, inputs, strict=False)), **named}
        sizes = self._checked(given, order)
        reals = (array for name, array in given.items() if not tensors[name].integer)
        like = next(reals, torch.zeros((), device=next(iter(given.values()), torch.ones(0)).device))
        if lengths is not None:
            # A copy, since the backward pass reads it later.
            lengths = torch.as_tensor(lengths, device=like.device).to(torch.int64, copy=True)
        return self._run(given, sizes, like, lengths)

    def _run(
        self, given: Mapping[str, Any], sizes: Mapping[str, int], like: torch.Tensor, lengths: Any
    ) -> dict[str, torch.Tensor]:
        portable = self._portable
        steps = None if lengths is None else _as_numpy(lengths)
        if steps is not None:
            dynamic = (portable.program.time, portable.program.batch)
            check_lengths(steps, *(sizes.get(axis or "", 0) for axis in dynamic))
            if (steps < sizes[str(portable.program.time)]).any():
                refuse_ragged(needing_equal_lengths(portable.program))
        given = {**given}
        for name, array in given.items():
            if (tensor := portable.program.tensors[name]).integer:
                indices = check_indices(portable.program, tensor, _as_numpy(array), sizes, steps)
                given[name] = torch.as_tensor(indices, device=array.device).long()
            elif tensor.supports:
                check_support(portable.program, tensor, _as_numpy(array), steps)
        defaults = {
            name: like.new_full([1] * len(portable.program.tensors[name].axes), value)
            for name in portable.program.named("input")
            if name not in given and (value := portable.default(name)) is not None
        }
        portable = portable.for_autograd if torch.is_grad_enabled() else portable
        return portable.run(_Torch(like), given, defaults, lengths)

    def _checked(self, given: Mapping[str, Any], inputs: list[str]) -> dict[str, int]:
        """Checks the names and shapes of the given tensors, and returns each axis's size."""
        portable = self._portable
        for name, array in given.items():
            if name not in inputs and name not in self._held:
                raise ElmanError(f"There is no input `{name}`. {suggestion(name, inputs)}")
            if not torch.is_tensor(array):
                raise ElmanError(f"`{name}` must be a tensor, not {type(array).__name__}.")
        shapes = {name: tuple(array.shape) for name, array in given.items()}
        sizes = check_shapes(portable.program, shapes, portable.sizes)
        if missing := [n for n in inputs if n not in given and portable.default(n) is None]:
            raise ElmanError(f"No tensor was given for `{missing[0]}`.")
        return sizes


class _Torch:
    """The array `Operations` for PyTorch.

    Integer scalars are Python's own, so a mask that depends on the step alone costs no kernel.
    Whatever may happen within a step goes through `call`, for `scan` to record.
    """

    has_gradients = True

    def __init__(self, like: torch.Tensor) -> None:
        self._like = like
        self._slices: dict[tuple[int, int], tuple[torch.Tensor, Sequence[torch.Tensor]]] = {}
        self._weights = defaultdict[Pending, _Weights](_Weights)

    def real(self, value: float) -> torch.Tensor:
        return self._like.new_full((), value)

    def integer(self, value: int) -> int:
        return value

    def as_real(self, array: Array) -> Array:
        return call(_as_real, array, self._like)

    def apply(self, op: str, *args: Array) -> Array:
        return call(_POINTWISE[op], *args)

    def size(self, array: torch.Tensor, slot: int) -> int:
        return int(array.shape[slot])

    def arange(self, start: int, stop: int) -> torch.Tensor:
        return torch.arange(start, stop, device=self._like.device)

    def take(self, array: Array, slot: int, positions: Array) -> Array:
        return call(
            self._slice if isinstance(positions, Pending) else _take, array, slot, positions
        )

    def _slice(self, array: torch.Tensor, slot: int, position: Array) -> torch.Tensor:
        if not isinstance(position, int):
            return _take(array, slot, position)
        # Indexing at each step would give autograd a gradient of the whole array for each.
        if (key := (id(array), slot)) not in self._slices:
            self._slices[key] = array, array.unbind(slot)
        return self._slices[key][1][position]

    def transpose(self, array: Array, order: Sequence[int]) -> Array:
        return call(torch.permute, array, tuple(order))

    def unsqueeze(self, array: Array, slots: Sequence[int]) -> Array:
        for slot in slots:
            array = call(torch.unsqueeze, array, slot)
        return array

    def reduce(self, combine: str, array: Array, slots: Sequence[int]) -> Array:
        return call(torch.sum if combine == "sum" else torch.amax, array, tuple(slots))

    def einsum(self, formula: str, *arrays: Array) -> Array:
        # A product of matrices is one node for autograd, where `einsum` is a dozen.
        if found := re.fullmatch(r"(\w\w),(\w\w)->(\w)(\w)", formula):
            left, right, row, column = found.groups()
            if (summed := right.replace(row, "")) == left.replace(column, "") and len(summed) == 1:
                rows = arrays[1] if right[0] == row else call(torch.t, arrays[1])
                columns = arrays[0] if left[1] == column else call(torch.t, arrays[0])
                return self._product(rows, columns)
        return call(torch.einsum, formula, *arrays)

    def _product(self, rows: Array, columns: Array) -> Array:
        if not isinstance(rows, Pending) or isinstance(columns, Pending):
            return call(torch.mm, rows, columns)
        weights = self._weights[rows]
        weights.parts.append(columns)
        return call(operator.getitem, call(weights.products, rows), len(weights.parts) - 1)

    def scan(self, body: Body, state: list[Array], steps: int, is_backward: bool) -> list[Array]:
        tape = Tape(1 + len(state))
        position, *before = (Pending(tape, place) for place in range(1 + len(state)))
        after, outputs = ([*map(tape.place, arrays)] for arrays in body(position, before))
        way, rows = -1 if is_backward else 1, []
        for step in range(steps)[::way]:
            values = tape.replay([step, *state])
            state = [values[place] for place in after]
            rows.append([values[place] for place in outputs])
        return [torch.stack(column) for column in zip(*rows[::way], strict=True)]


class _Weights:
    """Matrices that multiply the same rows at each step, such as a cell's gates, in one product."""

    def __init__(self) -> None:
        self.parts: list[torch.Tensor] = []

    @cached_property
    def _joined(self) -> tuple[torch.Tensor, list[int]]:
        return torch.cat(self.parts, 1), [part.shape[1] for part in self.parts]

    def products(self, rows: torch.Tensor) -> Sequence[torch.Tensor]:
        if len(self.parts) == 1:
            return [rows.mm(self.parts[0])]
        joined, widths = self._joined
        return rows.mm(joined).split_with_sizes(widths, 1)


def _as_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    """Under `torch.func`, a tensor may have no memory for `numpy` to view."""
    return np.array(tensor.tolist())


def _as_real(array: Array, like: torch.Tensor) -> torch.Tensor:
    return like.new_full((), array) if isinstance(array, int) else torch.Tensor.to(array, like)


def _take(array: torch.Tensor, slot: int, positions: Array) -> torch.Tensor:
    if isinstance(positions, int) or not positions.ndim:
        return array.select(slot, int(positions))
    taken = array.index_select(slot, positions.flatten())
    return torch.unflatten(taken, slot, positions.shape) if positions.ndim > 1 else taken
