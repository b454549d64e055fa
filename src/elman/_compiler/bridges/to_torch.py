"""Exports a program as a PyTorch module."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from elman._common.errors import ElmanError, suggestion
from elman._compiler.bridges.arrays import Body
from elman._compiler.bridges.portable import Portable
from elman._compiler.language.ir import FUNCTIONS

_POINTWISE: Mapping[str, Callable[..., torch.Tensor]] = {
    "+": torch.add,
    "-": torch.sub,
    "*": torch.mul,
    "/": torch.div,
    "<": torch.lt,
    "<=": torch.le,
    ">": torch.gt,
    ">=": torch.ge,
    "==": torch.eq,
    "!=": torch.ne,
    "and": torch.logical_and,
    "min": torch.minimum,
    "max": torch.maximum,
    "if": torch.where,
    "softplus": lambda x: torch.logaddexp(x, torch.zeros_like(x)),
    **{name: getattr(torch, name) for name in ("neg", *FUNCTIONS) if name != "softplus"},
}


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

    def forward(self, *inputs: Any, lengths: Any = None, **named: Any) -> dict[str, torch.Tensor]:
        portable = self._portable
        if inputs and isinstance(inputs[0], Mapping):
            inputs, named = inputs[1:], {**inputs[0], **named}
        order = sorted(portable.program.named("input"), key=lambda name: name in self._held)
        if len(inputs) > len(order):
            raise ElmanError(f"The network has only these inputs: {', '.join(order)}.")
        given = {name: getattr(self, attribute) for name, attribute in self._held.items()}
        given |= {**dict(zip(order, inputs, strict=False)), **named}
        sizes = self._checked(given, order)
        like = next(iter(given.values()), torch.zeros(()))
        defaults = {
            name: like.new_full([1] * len(portable.program.tensors[name].axes), value)
            for name in order
            if name not in given and (value := portable.default(name)) is not None
        }
        if lengths is not None:
            lengths = torch.as_tensor(lengths, device=like.device).long()
            steps = sizes.get(portable.program.time or "", 0)
            examples = sizes.get(portable.program.batch or "", 0)
            if lengths.shape != (examples,) or lengths.min() < 1 or lengths.max() > steps:
                raise ElmanError(f"`lengths` needs {examples} numbers, each from 1 to {steps}.")
        return portable.run(_Torch(like), given, defaults, lengths)

    def _checked(self, given: Mapping[str, Any], inputs: list[str]) -> dict[str, int]:
        """Checks the names and shapes of the given tensors, and returns each axis's size."""
        portable, sizes = self._portable, dict(self._portable.sizes)
        for name, array in given.items():
            if name not in inputs and name not in self._held:
                raise ElmanError(f"There is no input `{name}`. {suggestion(name, inputs)}")
            axes, shape = portable.program.tensors[name].axes, tuple(getattr(array, "shape", ()))
            wanted = tuple(sizes.setdefault(a, n) for a, n in zip(axes, shape, strict=False))
            if not torch.is_tensor(array) or len(shape) != len(axes) or shape != wanted:
                declared = ", ".join(f"{a} {sizes.get(a, '')}".strip() for a in axes)
                raise ElmanError(f"`{name}` must be a tensor of shape [{declared}], not {shape}.")
        if missing := [n for n in inputs if n not in given and portable.default(n) is None]:
            raise ElmanError(f"No tensor was given for `{missing[0]}`.")
        return sizes


class _Torch:
    """The array `Operations` for PyTorch. Integer scalars stay on the CPU, to avoid syncs."""

    def __init__(self, like: torch.Tensor) -> None:
        self._like = like
        self._slices: dict[tuple[int, int], tuple[torch.Tensor, Sequence[torch.Tensor]]] = {}

    def real(self, value: float) -> torch.Tensor:
        return self._like.new_full((), value)

    def integer(self, value: int) -> torch.Tensor:
        return torch.tensor(value, device="cpu")

    def as_real(self, array: torch.Tensor) -> torch.Tensor:
        return array.to(self._like)

    def apply(self, op: str, *args: torch.Tensor) -> torch.Tensor:
        if op in ("if", "and", "min", "max") and len({arg.device for arg in args}) > 1:
            device = self._like.device
            args = tuple(
                arg if arg.device == device else torch.full((), arg.item(), device=device)
                for arg in args
            )
        return _POINTWISE[op](*args)

    def size(self, array: torch.Tensor, slot: int) -> torch.Tensor:
        return self.integer(array.shape[slot])

    def arange(self, start: torch.Tensor, stop: torch.Tensor) -> torch.Tensor:
        return torch.arange(int(start), int(stop), device=self._like.device)

    def take(self, array: torch.Tensor, slot: int, positions: torch.Tensor) -> torch.Tensor:
        if positions.ndim:
            return array.index_select(slot, positions)
        # Indexing at each step would give autograd a gradient of the whole array for each.
        if (key := (id(array), slot)) not in self._slices:
            self._slices[key] = array, array.unbind(slot)
        return self._slices[key][1][int(positions)]

    def transpose(self, array: torch.Tensor, order: Sequence[int]) -> torch.Tensor:
        return array.permute(*order)

    def unsqueeze(self, array: torch.Tensor, slots: Sequence[int]) -> torch.Tensor:
        for slot in slots:
            array = array.unsqueeze(slot)
        return array

    def reduce(self, combine: str, array: torch.Tensor, slots: Sequence[int]) -> torch.Tensor:
        return array.sum(list(slots)) if combine == "sum" else array.amax(list(slots))

    def einsum(self, formula: str, *arrays: torch.Tensor) -> torch.Tensor:
        return torch.einsum(formula, *arrays)

    def scan(
        self, body: Body, state: list[torch.Tensor], steps: torch.Tensor, is_backward: bool
    ) -> list[torch.Tensor]:
        way, rows = -1 if is_backward else 1, []
        for position in range(int(steps))[::way]:
            state, outputs = body(self.integer(position), state)
            rows.append(outputs)
        return [torch.stack(column) for column in zip(*rows[::way], strict=True)]
