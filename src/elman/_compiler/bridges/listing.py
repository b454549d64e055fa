"""A single step as loops over flat arrays, in the syntax that C and JavaScript share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from math import inf, prod
from typing import Any, TypeAlias

from numpy.typing import NDArray

from elman._compiler.bridges.stepped import Stepped
from elman._compiler.graph.dependencies import edges
from elman._compiler.graph.simplify import is_one_to_one
from elman._compiler.language.builder import fresh
from elman._compiler.language.ir import (
    COMPARISONS,
    Apply,
    Const,
    Equation,
    Expr,
    Index,
    Position,
    Range,
    Read,
    Size,
    extent,
)

# What stands for each variable of an equation: a name in the code and a shift, or just a number.
Bindings: TypeAlias = Mapping[str, tuple[str, int]]

SIGNATURE = "// Written by elman."
INDENT = "    "
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}
_WIDTH = 96


class Listing(ABC):
    """Each name of the equations gets a `_` at its end, so that none can be a keyword."""

    def __init__(self, step: Stepped) -> None:
        self.step = step
        self.program = step.program
        self._identifiers: dict[object, str] = {}
        self.levels = _levels(step)
        self.equations = [equation for level in self.levels for equation in level]
        self.computed = [name for name, t in self.program.tensors.items() if not t.is_given]

    def identifier(self, key: object, name: str, prefix: str = "") -> str:
        """The one name in the code for `key`, as much like `name` as the language allows."""
        if key not in self._identifiers:
            plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
            plain = plain if plain[:1].isalpha() else f"x{plain}"
            taken = {each.removesuffix("_") for each in self._identifiers.values()}
            self._identifiers[key] = fresh(prefix + plain, taken) + "_"
        return self._identifiers[key]

    @abstractmethod
    def array(self, name: str) -> str:
        """The code for a tensor's array."""

    @abstractmethod
    def number(self, value: float) -> str: ...

    @abstractmethod
    def call(self, function: str, arguments: Sequence[str]) -> str:
        """For a function of the notation, `^`, or "real", which makes a number of an integer."""

    @abstractmethod
    def position(self, value: str, size: int) -> str:
        """An integer input's value, as an index."""

    @abstractmethod
    def loop(self, counter: str, values: range, stride: int | str = 1) -> str: ...

    def stored_shape(self, name: str) -> Sequence[int]:
        return self.step.shape(name)

    def is_assigned(self, name: str) -> bool:
        """Whether one equation writes each element once, so that it need not start at zero."""
        writers = [self.program.equations[position] for position in self.program.writers[name]]
        if len(writers) != 1 or writers[0].reduced or not is_one_to_one(writers[0]):
            return False
        counts = (len(extent(over, self.step.sizes)) for over in writers[0].domain)
        return prod(counts) == prod(self.step.shape(name))

    def start(self, name: str) -> float:
        """What a tensor that is not assigned holds before its equations run."""
        writers = (self.program.equations[position] for position in self.program.writers[name])
        return -inf if any(equation.combine == "max" for equation in writers) else 0.0

    def statement(self, equation: Equation) -> Iterator[str]:
        heads, bindings = self.loops(equation.domain, {})
        target, value = self.element(equation.target, bindings), self.value(equation.body, bindings)
        if self.is_assigned(equation.target.tensor):
            line = f"{target} = {value};"
        elif equation.combine == "max":
            line = f"{target} = {self.call('max', [target, value])};"
        else:
            line = f"{target} += {value};"
        return nested(heads, [line])

    def loops(self, ranges: Iterable[Range], bindings: Bindings) -> tuple[list[str], Bindings]:
        """The head of each loop, and the variables inside. One with a single value needs none."""
        heads = []
        bound = dict(bindings)
        for over in ranges:
            values = extent(over, self.step.sizes)
            if len(values) == 1:
                bound[over.variable] = "", values.start
            else:
                bound[over.variable] = counter(over, bound), 0
                heads.append(self.loop(bound[over.variable][0], values))
        return heads, bound

    def value(self, expr: Expr, bindings: Bindings, within: int = 0) -> str:
        """`within` is the precedence that the result must have, to need no brackets."""
        match expr:
            case Const(value):
                return f"({self.number(value)})" if value < 0 else self.number(value)
            case Read():
                return self.element(expr, bindings)
            case Position(Index(Read() as lookup, offset)):
                return self.value(
                    Apply("+", (lookup, Const(offset))) if offset else lookup, bindings, within
                )
            case Position(index):
                text, offset = self._index(index, bindings)
                return (
                    self.call("real", [_sum([text], offset)])
                    if text
                    else self.value(Const(offset), bindings)
                )
            case Apply("stop_gradient", (x,)):
                return self.value(x, bindings, within)
            case Apply("neg", (x,)):
                return f"(-{self.value(x, bindings, 3)})"
            case Apply(op, (left, right)) if op in _PRECEDENCE:
                return infix(
                    op, within, lambda x, level: self.value(x, bindings, level), left, right
                )
            case Apply(op, (left, right)) if op in COMPARISONS:
                test = f"{self.value(left, bindings)} {op} {self.value(right, bindings)}"
                return self.call("real", [test])
            case Apply("if", args):
                test, then, otherwise = (self.value(arg, bindings) for arg in args)
                return f"({test} != 0 ? {then} : {otherwise})"
            case Apply(op, args):
                return self.call(op, [self.value(arg, bindings) for arg in args])
        raise ValueError(f"{expr} cannot be printed")

    def element(self, read: Read, bindings: Bindings) -> str:
        place = self.place(read.indices, self.stored_shape(read.tensor), bindings)
        return f"{self.array(read.tensor)}[{place}]"

    def place(self, indices: Sequence[Index], stored: Sequence[int], bindings: Bindings) -> str:
        """Where an element lies in an array that has room for the shape `stored`."""
        terms = []
        fixed = 0
        for slot, index in enumerate(indices):
            stride = prod(stored[slot + 1 :])
            text, offset = self._index(index, bindings)
            fixed += offset * stride
            terms.append(text and (f"{text} * {stride}" if stride > 1 else text))
        return _sum(terms, fixed)

    def _index(self, index: Index, bindings: Bindings) -> tuple[str, int]:
        match index.base:
            case str(variable):
                return bindings[variable][0], bindings[variable][1] + index.offset
            case Size(axis):
                return "", self.step.sizes[axis] + index.offset
            case Read() as lookup:
                count = self.step.sizes[str(self.program.tensors[lookup.tensor].index_of)]
                return self.position(self.element(lookup, bindings), count), index.offset
        return "", index.offset

    def numbers(self, values: NDArray[Any]) -> Iterator[str]:
        """The lines of an array's contents."""
        return filled(f"{self.number(value)}," for value in values.ravel().tolist())


def filled(texts: Iterable[str]) -> Iterator[str]:
    """Indented lines that each hold as many of the texts as fit."""
    line = ""
    for text in texts:
        if len(line) + len(text) >= _WIDTH:
            yield INDENT + line.rstrip()
            line = ""
        line += f"{text} "
    yield INDENT + line.rstrip()


def _levels(step: Stepped) -> list[list[Equation]]:
    """The equations, in groups that each read only what the groups before have computed."""
    equations = step.program.equations
    order: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(len(equations)), ()))
    for edge in edges(step.program, step.sizes):
        order.add(edge.reader, edge.writer)
    order.prepare()
    levels = []
    while ready := sorted(order.get_ready()):
        levels.append([equations[position] for position in ready])
        order.done(*ready)
    return levels


def infix(
    op: str, within: int, printed: Callable[[Expr, int], str], left: Expr, right: Expr
) -> str:
    """Brackets keep the order of the operations, since rounding depends on it."""
    level = _PRECEDENCE[op]
    text = f"{printed(left, level)} {op} {printed(right, level + 1)}"
    return f"({text})" if level < within else text


def counter(over: Range, bindings: Bindings) -> str:
    """A loop keeps its variable's name if that is one small letter."""
    name = over.variable if re.fullmatch("[a-z]", over.variable) else "i"
    return fresh(name, [text for text, _ in bindings.values()])


def nested(heads: Sequence[str], lines: Iterable[str]) -> Iterator[str]:
    """The lines inside some loops."""
    for depth, head in enumerate(heads):
        yield INDENT * depth + f"{head} {{".lstrip()
    yield from (line and INDENT * len(heads) + line for line in lines)
    yield from (f"{INDENT * depth}}}" for depth in reversed(range(len(heads))))


def comment(text: str) -> Iterator[str]:
    """Text as lines of a comment, from which nothing in it can escape: into C, or out of a page."""
    for line in text.splitlines():
        shown = "".join(c if c.isprintable() else " " for c in line)
        shown = re.sub(r"\?(?=\?)|<(?=[/!])", r"\g<0> ", shown).rstrip()
        yield f"// {shown}{' .' * shown.endswith(chr(92))}".rstrip()


def _sum(terms: Sequence[str], number: int) -> str:
    text = " + ".join(filter(None, terms))
    if not (text and number):
        return text or str(number)
    return f"{text} {'-' if number < 0 else '+'} {abs(number)}"
