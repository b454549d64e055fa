"""One clause, from syntax to IR.

Each reduction and each `let` of a block becomes an equation of its own, so that bodies are
pointwise. Heads have no offsets, and every range on time says whose length ends it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from elman._compiler.language import syntax
from elman._compiler.language.algebra import ZERO, apply, total
from elman._compiler.language.axes import Inferred
from elman._compiler.language.builder import Builder, fresh
from elman._compiler.language.ir import (
    CALLS,
    DRAWS,
    Apply,
    Combine,
    Const,
    Equation,
    Expr,
    Index,
    Origin,
    Position,
    Range,
    Read,
    Size,
    variables,
    walk,
)
from elman._compiler.language.names import Names
from elman._compiler.language.noise import scaled, standard_draw
from elman._compiler.language.syntax import Node, Offset, Subscript

# The input through which a task feeds the network's own output back to it.
FEEDBACK = "prediction"


def _is_normal(node: Node) -> bool:
    return isinstance(node, syntax.Call) and node.function == "normal"


def _is_standard_draw(node: Node) -> bool:
    match node:
        case syntax.Call("normal", (syntax.Number(1),)):
            return True
        case syntax.Call("uniform", (syntax.Number(0), syntax.Number(1))):
            return True
        case _:
            return False


@dataclass(frozen=True)
class _Scope:
    ranges: tuple[Range, ...] = ()
    # The `if`s around this point: each condition, and whether this is its first branch.
    guards: tuple[tuple[Expr, bool], ...] = ()


class ClauseWriter:
    """Elaborates one clause into `builder`."""

    def __init__(
        self, clause: syntax.Clause, names: Names, inferred: Inferred, builder: Builder
    ) -> None:
        self.clause, self.names, self.inferred, self.builder = clause, names, inferred, builder
        self.program = builder.program()
        self.locals: dict[syntax.Name, Expr] = {}
        self.step: Range | None = None
        binders = [s for s in clause.head.subscripts if s in names.binder_of]
        self.scope = self._bind(binders, _Scope())
        self.origin = Origin(self._read(clause.head, self.scope), clause.mixes is not None)

    def elaborate(self, is_alone: bool) -> None:
        head, body, scope = self.origin.head, self.clause.body, self.scope
        # A clause at one fixed step may belong to a time loop, if it reads other equations at
        # fixed steps. Giving it a variable with one value lets the loop treat it like the rest.
        fixed = self.program.times(head)[:1]
        if self.program.time and fixed and not isinstance(fixed[0].base, str):
            variable = fresh("t", {binder.at.name or "" for binder in self.names.binders})
            self.step = Range(variable, self.program.time, fixed[0], fixed[0] + 1)
            scope = _Scope((self.step, *scope.ranges))

        combine: Combine = "sum"
        reduces_in_place = is_alone and not self.step
        if reduces_in_place and isinstance(body, syntax.Reduction) and self._is_sound(body):
            scope, combine, body = self._bind(body.binders, scope), body.combine, body.body
        if is_alone and not self.step and scope is self.scope and _is_standard_draw(body):
            value: Expr = standard_draw(self.program, head.tensor, scope.ranges, _is_normal(body))
        else:
            value = self._value(body, scope)
        if self.step and self.step.variable in variables(value):
            head = self._relative_to_step(head)
        domain = [r for r in scope.ranges if r is not self.step or r.variable in variables(head)]
        ranges = self._with_owners(domain, head, value)
        self.builder.equations.append(Equation(head, ranges, value, combine, origin=self.origin))

    def _value(self, node: Node, scope: _Scope) -> Expr:
        if not self._is_sound(node):
            return ZERO
        match node:
            case syntax.Number(value):
                return Const(value)
            case syntax.Name():
                return self._name(node, scope)
            case syntax.Element(name):
                read = self._read(node, scope)
                is_computed = name not in self.names.declared or name == FEEDBACK
                return self._relative_to_step(read) if is_computed else self._as_number(read)
            case syntax.Operation("if", (test, first, second)):
                condition = self._value(test, scope)
                branches = (
                    self._value(branch, _Scope(scope.ranges, (*scope.guards, (condition, holds))))
                    for branch, holds in ((first, True), (second, False))
                )
                return Apply("if", (condition, *branches))
            case syntax.Operation(op, args):
                return apply(op, *(self._value(arg, scope) for arg in args))
            case syntax.Call(function, arguments):
                operands = tuple(self._value(argument, scope) for argument in arguments)
                if len(operands) == CALLS.get(function):
                    return Apply(function, operands)
                if len(operands) in DRAWS.get(function, ()):
                    return scaled(function, operands, self._draw(node, scope))
                return total(operands)  # a mistake, whose reads are still worth auditing
            case syntax.Reduction():
                return self._define(f"{self.clause.head.name}_{node.combine}", node, scope)
            case syntax.Block(bindings, result):
                for local, bound in bindings:
                    self.locals[local] = self._local(local.name, bound, scope)
                return self._value(result, scope)

    def _draw(self, node: syntax.Call, scope: _Scope) -> Read:
        """Names a draw, so that the gradient reads the same one, even once it is printed."""
        name = fresh(f"{self.clause.head.name}_noise", self.builder.tensors, self.builder.axes)
        own = [over for over in scope.ranges if over is not self.step]
        draw = standard_draw(self.program, name, own, _is_normal(node))
        ranges = self._with_owners(own, Read("", tuple(Index(r.variable) for r in own)), draw)
        return replace(self.builder.define(name, draw, ranges, self.origin), span=node.span)

    def _is_sound(self, node: Node) -> bool:
        match node:
            case _ if node in self.names.faulty:
                return False
            case syntax.Element(name, subscripts):
                binders = filter(None, map(self.names.binder_of.get, subscripts))
                known = all(binder in self.inferred.of_variable for binder in binders)
                inner = filter(None, map(self.names.lookup_of.get, subscripts))
                return known and name in self.program.tensors and all(map(self._is_sound, inner))
            case syntax.Reduction(binders=own):
                return all(binder in self.inferred.of_variable for binder in own)
            case _:
                return True

    def _name(self, node: syntax.Name, scope: _Scope) -> Expr:
        if node in self.names.local_of:
            return self.locals[self.names.local_of[node]]
        if node in self.names.binder_of or node.name in self.names.axes:
            binder = self.names.binder_of.get(node)
            return Position(self._index(Offset(node.name, 0), binder, self._example(scope.ranges)))
        return self._as_number(Read(node.name, span=node.span))

    def _as_number(self, read: Read) -> Expr:
        tensor = self.names.declared.get(read.tensor)
        return Position(Index(read)) if tensor and tensor.integer else read

    def _local(self, name: str, node: Node, scope: _Scope) -> Read:
        if self.names.local_counts[name] > 1 or name in self.names.ranks:
            name = f"{self.clause.head.name}_{name}"
        read = self._define(name, node, scope)
        self.builder.tensors[read.tensor] = replace(self.builder.tensors[read.tensor], kind="local")
        return read

    def _define(self, name: str, node: Node, scope: _Scope) -> Read:
        combine: Combine = "sum"
        if isinstance(node, syntax.Reduction) and self._is_sound(node):
            inner, combine = self._bind(node.binders, scope), node.combine
            body = self._value(node.body, inner)
        else:
            inner, body = scope, self._value(node, scope)
            # A branch's own `let` is observed as zero wherever the branch is not taken.
            for condition, holds in reversed(scope.guards):
                body = Apply("if", (condition, body, ZERO) if holds else (condition, ZERO, body))
        used = variables(body)
        element = tuple(Index(r.variable) for r in scope.ranges if r.variable in used)
        ranges = self._with_owners(inner.ranges, Read("", element), body)
        outer, over = ranges[: len(scope.ranges)], ranges[len(scope.ranges) :]
        read = self.builder.define(name, body, outer, self.origin, over, combine)
        return replace(read, span=node.span)

    def _bind(self, binders: Sequence[Subscript], scope: _Scope) -> _Scope:
        axes = {str(b.at.name): self.inferred.of_variable[b] for b in binders}
        own = tuple(name for name, axis in axes.items() if axis == self.program.batch)
        example = own[-1:] or self._example(scope.ranges)
        ranges = []
        for binder, (name, axis) in zip(binders, axes.items(), strict=True):
            bounds = binder.bounds or (Offset(None, 0), Offset(axis, 0))
            # `h[t + 1] = f(h[t])` becomes `h[t] = f(h[t - 1])`, over a range one step later.
            start, stop = (self._index(b, None, example) + binder.at.amount for b in bounds)
            ranges.append(Range(name, axis, start, stop))
        return _Scope((*scope.ranges, *ranges), scope.guards)

    def _example(self, ranges: Sequence[Range]) -> tuple[str, ...]:
        """The innermost batch variable, if any: `time` means that example's length."""
        return tuple(r.variable for r in ranges if r.axis == self.program.batch)[-1:]

    def _index(self, at: Offset, binder: Subscript | None, example: tuple[str, ...]) -> Index:
        if binder:
            return Index(at.name, at.amount - binder.at.amount)
        if at.name is None:
            return Index(None, at.amount)
        return Index(Size(at.name, example if at.name == self.program.time else ()), at.amount)

    def _read(self, node: syntax.Element, scope: _Scope) -> Read:
        mentioned = {subscript.at.name for subscript in node.subscripts}
        own = self._example([r for r in scope.ranges if r.variable in mentioned])
        example = own or self._example(scope.ranges)

        def index(subscript: Subscript) -> Index:
            if lookup := self.names.lookup_of.get(subscript):
                return Index(self._read(lookup, scope))
            return self._index(subscript.at, self.names.binder_of.get(subscript), example)

        return Read(node.name, tuple(map(index, node.subscripts)), node.transposed, node.span)

    def _relative_to_step(self, read: Read) -> Read:
        axes = self.program.tensors[read.tensor].axes
        if self.step is None or self.step.axis not in axes:
            return read
        slot, indices = axes.index(self.step.axis), list(read.indices)
        if indices[slot].base == self.step.start.base:
            indices[slot] = Index(self.step.variable, indices[slot].offset - self.step.start.offset)
        return replace(read, indices=tuple(indices))

    def _with_owners(self, domain: Sequence[Range], target: Read, body: Expr) -> tuple[Range, ...]:
        """Ends each time variable at the length of the examples that it is used beside."""
        accesses = [node for node in (target, *walk(body)) if isinstance(node, Read)]
        groups = [{index.base for index in access.indices} for access in accesses]
        examples = [r.variable for r in domain if r.axis == self.program.batch]

        def owned(over: Range) -> Range:
            owners = tuple(b for b in examples if any({over.variable, b} <= g for g in groups))
            if over.axis != self.program.time or not owners:
                return over
            start, stop = (
                Index(Size(over.axis, owners), bound.offset) if bound.base else bound
                for bound in (over.start, over.stop)
            )
            return replace(over, start=start, stop=stop)

        return tuple(map(owned, domain))
