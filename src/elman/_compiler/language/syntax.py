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
    combine: Combine | Literal["logsumexp", "softmax"]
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
class Observation:
    """`head ~ distribution[binders](arguments)`. On a parameter it is a prior."""

    head: Element
    distribution: Call
    binders: tuple[Subscript, ...]


@dataclass(frozen=True, eq=False)
class Function:
    name: Name
    arguments: tuple[Name, ...]
    body: Node
    length: int  # in characters


@dataclass(frozen=True, eq=False)
class Use:
    """`use source as name(theirs = ours, …)`. A source that is a file keeps its quotation marks."""

    source: Name
    name: Name
    links: tuple[tuple[Name, Name | Number], ...]


@dataclass(frozen=True, eq=False)
class AxisDeclaration:
    axis: Axis
    span: Span


@dataclass(frozen=True)
class File:
    axes: tuple[AxisDeclaration, ...]
    tensors: tuple[Tensor, ...]
    clauses: tuple[Clause, ...]
    observations: tuple[Observation, ...]
    functions: tuple[Function, ...]
    uses: tuple[Use, ...]


Kind: TypeAlias = Literal["input", "param"]


def children(node: Node) -> tuple[Node, ...]:
    """The expressions directly inside one."""
    match node:
        case Operation(args=inner) | Call(arguments=inner):
            return inner
        case Reduction(body=body):
            return (body,)
        case Block(bindings, result):
            return (*(value for _, value in bindings), result)
        case Number() | Name() | Element():
            return ()
