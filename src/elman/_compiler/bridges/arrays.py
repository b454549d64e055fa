"""The few array operations that any program can be lowered to."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

Array: TypeAlias = Any  # a framework's own tensor, or the name of one in a graph
Body: TypeAlias = Callable[[Any, list[Array]], tuple[list[Array], list[Array]]]


class Operations(Protocol):
    """A framework's array operations. Positions and sizes are int64; pointwise ops broadcast."""

    has_gradients: bool  # which padding must be kept out of

    def real(self, value: float) -> Array: ...

    def integer(self, value: int) -> Array: ...

    def as_real(self, array: Array) -> Array: ...

    def apply(self, op: str, *args: Array) -> Array:
        """An operation of the IR, or "and". "if" takes truth values first."""

    def size(self, array: Array, slot: int) -> Array: ...

    def arange(self, start: Array, stop: Array) -> Array: ...

    def take(self, array: Array, slot: int, positions: Array) -> Array:
        """Indexes `slot` at `positions`. Their own slots take its place."""

    def transpose(self, array: Array, order: Sequence[int]) -> Array: ...

    def unsqueeze(self, array: Array, slots: Sequence[int]) -> Array: ...

    def reduce(self, combine: str, array: Array, slots: Sequence[int]) -> Array: ...

    def einsum(self, formula: str, *arrays: Array) -> Array: ...

    def scan(self, body: Body, state: list[Array], steps: Array, is_backward: bool) -> list[Array]:
        """`body(position, state)` gives the next state and some outputs, for each of `steps`.

        Returns each output, stacked along a new first slot in order of position.
        """
