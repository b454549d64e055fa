"""The source as written, before any name is resolved. Nodes compare by identity."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from elman._compiler.language.findings import Span
from elman._compiler.language.ir import Axis, Combine, Tensor


@dataclass(frozen=True)
class Offset:
    """`name + amount`, where the name is a variable or an axis, or `amount` alone."""

    name: str | None
    amount: int


@dataclass(frozen=True, eq=False)
class Subscript:
    at: Offset
    bounds: tuple[Offset, Offset] | None
    span: Span
    lookup: Element | None = None  # as in `E[who[b]]`; `at` then names the integer input


@dataclass(frozen=True, eq=False)
class Number:
    value: float
    span: Span


@dataclass(frozen=True, eq=False)
class Name:
    name: str
    span: Span


@dataclass(frozen=True, eq=False)
class Element:
    """An indexed tensor. Subscripts are in its own order: (k, h) for `transposed(R)[h, k]`."""

    name: str
    subscripts: tuple[Subscript, ...]
    span: Span
    transposed: bool = False


@dataclass(frozen=True, eq=False)
class Operation:
    op: str
    args: tuple[Node, ...]
    span: Span


@dataclass(frozen=True, eq=False)
class Call:
    function: str
    arguments: tuple[Node, ...]
    span: Span


@dataclass(frozen=True, eq=False)
class Reduction:
    combine: Combine
    binders: tuple[Subscript, ...]
    body: Node
    span: Span


@dataclass(frozen=True, eq=False)
class Block:
    bindings: tuple[tuple[Name, Node], ...]
    result: Node
    span: Span


Node: TypeAlias = Number | Name | Element | Operation | Call | Reduction | Block


@dataclass(frozen=True, eq=False)
class Clause:
    head: Element
    body: Node
    mixes: Name | None


@dataclass(frozen=True, eq=False)
class AxisDeclaration:
    axis: Axis
    span: Span


@dataclass(frozen=True)
class File:
    axes: tuple[AxisDeclaration, ...]
    tensors: tuple[Tensor, ...]
    clauses: tuple[Clause, ...]


Kind: TypeAlias = Literal["input", "param"]
