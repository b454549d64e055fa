"""Arrays whose dimensions are labelled with the index variables that run along them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from string import ascii_lowercase

from elman._compiler.bridges.arrays import Array, Operations


@dataclass(frozen=True)
class Labelled:
    array: Array
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Algebra:
    operations: Operations

    def real(self, value: float) -> Labelled:
        return Labelled(self.operations.real(value))

    def shifted(self, positions: Labelled, offset: int) -> Labelled:
        amount = Labelled(self.operations.integer(offset))
        return self.apply("+", positions, amount) if offset else positions

    def apply(self, op: str, *args: Labelled) -> Labelled:
        widest_first = sorted(args, key=lambda arg: -len(arg.labels))
        labels = tuple(dict.fromkeys(label for arg in widest_first for label in arg.labels))
        arrays = (self.laid(arg, labels) for arg in args)
        return Labelled(self.operations.apply(op, *arrays), labels)

    def where(
        self, conditions: Sequence[Labelled], value: Labelled, other: Labelled | float
    ) -> Labelled:
        if not conditions:
            return value
        all_hold = reduce(lambda a, b: self.apply("and", a, b), conditions)
        otherwise = other if isinstance(other, Labelled) else self.real(other)
        return self.apply("if", all_hold, value, otherwise)

    def laid(self, value: Labelled, labels: Sequence[str]) -> Array:
        """The array with its slots in the order of `labels`, and size 1 for labels it lacks."""
        if extra := set(value.labels) - set(labels):
            raise ValueError(f"{sorted(extra)} have no slot among {labels}")
        if not value.labels:
            return value.array
        array, order = value.array, [value.labels.index(n) for n in labels if n in value.labels]
        if order != sorted(order):
            array = self.operations.transpose(array, order)
        new = [slot for slot, label in enumerate(labels) if label not in value.labels]
        return self.operations.unsqueeze(array, new) if new else array

    def reduce(self, combine: str, value: Labelled, labels: Collection[str]) -> Labelled:
        slots = [slot for slot, label in enumerate(value.labels) if label in labels]
        kept = tuple(label for label in value.labels if label not in labels)
        if not slots:
            return value
        return Labelled(self.operations.reduce(combine, value.array, slots), kept)

    def contract(self, left: Labelled, right: Labelled, summed: Collection[str]) -> Labelled:
        """Sums `left * right` over `summed` by einsum, without storing the product."""
        labels = tuple(dict.fromkeys((*right.labels, *left.labels)))
        kept = tuple(label for label in labels if label not in summed)
        letters = dict(zip(labels, ascii_lowercase, strict=False))
        a, b, c = ("".join(map(letters.__getitem__, n)) for n in (left.labels, right.labels, kept))
        return Labelled(self.operations.einsum(f"{a},{b}->{c}", left.array, right.array), kept)
