"""A program under construction: what passes use to add tensors and equations."""

from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import count

from elman._compiler.language.ir import (
    Combine,
    Equation,
    Expr,
    Index,
    Origin,
    Position,
    Program,
    Range,
    Read,
    Tensor,
    variables,
)


def fresh(name: str, *taken: Container[str]) -> str:
    """`name`, numbered if it is taken."""
    candidates = (name if number == 1 else f"{name}{number}" for number in count(1))
    return next(c for c in candidates if not any(c in names for names in taken))


def needed_ranges(domain: Sequence[Range], used: set[str]) -> tuple[Range, ...]:
    """The ranges of the `used` variables, and of the examples whose lengths bound them."""
    bounds = [b for over in domain if over.variable in used for b in (over.start, over.stop)]
    used = used.union(*(variables(Position(bound)) for bound in bounds))
    return tuple(over for over in domain if over.variable in used)


class Builder:
    """Collects a new program, starting from another's axes and tensors but no equations."""

    def __init__(self, program: Program) -> None:
        self.axes = dict(program.axes)
        self.tensors = dict(program.tensors)
        self.equations: list[Equation] = []

    def declare(self, tensor: Tensor) -> str:
        """Adds `tensor` under its own name or, if that is taken, a fresh one."""
        name = fresh(tensor.name, self.tensors, self.axes)
        self.tensors[name] = replace(tensor, name=name)
        return name

    def define(
        self,
        name: str,
        body: Expr,
        domain: Sequence[Range],
        origin: Origin,
        over: Sequence[Range] = (),
        combine: Combine = "sum",
    ) -> Read:
        """Adds a tensor for `body` reduced along `over`, indexed by the `domain` that it uses."""
        reduced = {r.variable for r in over}
        ranges = needed_ranges([*domain, *over], variables(body) | reduced)
        kept = [r for r in ranges if r.variable not in reduced]
        name = self.declare(Tensor(name, tuple(r.axis for r in kept), span=origin.head.span))
        target = Read(name, tuple(Index(r.variable) for r in kept), span=origin.head.span)
        self.equations.append(Equation(target, ranges, body, combine, origin=origin))
        return target

    def program(self) -> Program:
        return Program(dict(self.axes), dict(self.tensors), tuple(self.equations))
