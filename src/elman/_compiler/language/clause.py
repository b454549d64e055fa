"""One clause, from syntax to IR.

Each reduction and each `let` of a block becomes an equation of its own, so that bodies are
pointwise. Heads have no offsets, and every range on time says whose length ends it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from elman._compiler.language import syntax
from elman._compiler.language.algebra import ZERO, apply, only_if, total
from elman._compiler.language.axes import Inferred
from elman._compiler.language.builder import Builder, fresh
from elman._compiler.language.findings import Span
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
    Tensor,
    substitute,
    variables,
    walk,
)
from elman._compiler.language.names import Names
from elman._compiler.language.noise import scaled, standard_draw
from elman._compiler.language.syntax import Node, Offset, Subscript

# The input through which a task feeds the network's own output back to it.
FEEDBACK = "prediction"

Library = tuple[Names, Inferred]  # of the functions in distributions.rnn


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
    """Elaborates one clause, or one observation, into `builder`."""

    def __init__(
        self, head: syntax.Element, names: Names, inferred: Inferred, builder: Builder, mixes: bool
    ) -> None:
        self.name, self.names, self.inferred, self.builder = head.name, names, inferred, builder
        self.program = builder.program()
        self.locals: dict[syntax.Name, Expr] = {}
        self.variables: dict[Subscript, str] = {}  # by their binders
        self.call: Span | None = None  # the outermost one, while in a function
        self.step: Range | None = None
        self.scope = self._bind([s for s in head.subscripts if s in names.binder_of], _Scope())
        self.origin = Origin(self._read(head, self.scope), mixes)
        # A clause at one fixed step may belong to a time loop, if it reads other equations at
        # fixed steps. Giving it a variable with one value lets the loop treat it like the rest.
        fixed = self.program.times(self.origin.head)[:1]
        if self.program.time and fixed and not isinstance(fixed[0].base, str):
            variable = fresh("t", {binder.at.name or "" for binder in self.names.binders})
            self.step = Range(variable, self.program.time, fixed[0], fixed[0] + 1)
            self.scope = _Scope((self.step, *self.scope.ranges))

    def write_clause(self, body: Node, is_alone: bool) -> None:
        head, scope = self.origin.head, self.scope
        is_whole = is_alone and not self.step
        if is_whole and isinstance(body, syntax.Reduction) and (combine := self._combine(body)):
            scope = self._bind(body.binders, scope)
            self._write(head, self._value(body.body, scope), scope, combine)
        elif is_whole and _is_standard_draw(body):
            draw = standard_draw(self.program, head.tensor, scope.ranges, _is_normal(body))
            self._write(head, draw, scope)
        else:
            self._write(head, self._value(body, scope), scope)

    def write_observation(
        self, observation: syntax.Observation, library: Library, draws: bool
    ) -> str:
        """Adds a `let` with the head's indices, and gives its name. It is a draw, or a density."""
        call, head, scope = observation.distribution, self.origin.head, self.scope
        observed = None if draws else self._as_number(head)
        if observation.binders:
            value = self._categorical(observation, library, observed)
        else:
            arguments = [self._value(argument, scope) for argument in call.arguments]
            name = f"{call.function}_{'draw' if draws else 'density'}"
            given = [observed, *arguments] if observed else arguments
            value = self._from_library(library, name, given, scope, call.span)
        name = f"{head.tensor}.{'drawn' if draws else 'log_density'}"
        axes = self.inferred.of_tensor[head.tensor]
        name = self.builder.declare(Tensor(name, axes, "let", span=head.span))
        self.program = self.builder.program()
        self._write(replace(head, tensor=name), value, scope)
        return name

    def _write(self, head: Read, value: Expr, scope: _Scope, combine: Combine = "sum") -> None:
        if self.step and self.step.variable in variables(value):
            head = self._relative_to_step(head)
        domain = [r for r in scope.ranges if r is not self.step or r.variable in variables(head)]
        ranges = self._with_owners(domain, head, value)
        self.builder.equations.append(Equation(head, ranges, value, combine, origin=self.origin))

    def _categorical(
        self, observation: syntax.Observation, library: Library, observed: Expr | None
    ) -> Expr:
        """The log-probability of the observed position or, with none, a drawn position."""
        call, inner = observation.distribution, self._bind(observation.binders, self.scope)
        over = inner.ranges[-1:]
        weight = self._lifted(
            f"{self.name}_weight", self._value(call.arguments[0], inner), inner, (), "sum"
        )
        is_logit = call.function == "categorical_logit"
        if isinstance(observed, Position):
            chosen = substitute(weight, {over[0].variable: observed.index})
            if is_logit:  # the shift comes off first, or large logits would lose digits
                shift, odds = self._odds(weight, inner, over)
                return apply(
                    "-", apply("-", chosen, shift), apply("log", self._over(odds, inner, over))
                )
            return apply("-", apply("log", chosen), apply("log", self._over(weight, inner, over)))
        logit = weight if is_logit else apply("log", weight)
        noisy = self._from_library(library, "with_gumbel", [logit], inner, call.span)
        noisy = self._named("noisy", noisy, inner)
        is_best = apply("==", noisy, self._over(noisy, inner, over, "max"))
        position = Apply("if", (is_best, Position(Index(over[0].variable)), Const(-1.0)))
        return self._over(position, inner, over, "max")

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
                is_computed = not self.program.tensors[name].is_given or name == FEEDBACK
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
                defined = self.names.functions.get(function)
                if defined and len(operands) == len(defined.arguments):
                    return self._called(defined, operands, scope, node.span)
                if len(operands) == CALLS.get(function):
                    return Apply(function, operands)
                if len(operands) in DRAWS.get(function, ()):
                    return scaled(function, operands, self._draw(node, scope))
                return total(operands)  # a mistake, whose reads are still worth auditing
            case syntax.Reduction("logsumexp", binders, body):
                inner = self._bind(binders, scope)
                over = inner.ranges[len(scope.ranges) :]
                term = self._named("term", self._value(body, inner), inner)
                shift, odds = self._odds(term, inner, over)
                return apply("+", shift, apply("log", self._over(odds, inner, over)))
            case syntax.Reduction("softmax", subscripts, body):
                chosen = {self.variables[self.names.binder_of[each]] for each in subscripts}
                over = tuple(each for each in scope.ranges if each.variable in chosen)
                term = self._named("term", self._value(body, scope), scope)
                odds = self._named("odds", self._odds(term, scope, over)[1], scope)
                return apply("/", odds, self._over(odds, scope, over))
            case syntax.Reduction():
                return self._define(f"{self.name}_{node.combine}", node, scope)
            case syntax.Block(bindings, result):
                for local, bound in bindings:
                    self.locals[local] = self._local(local.name, bound, scope)
                return self._value(result, scope)

    def _called(
        self, function: syntax.Function, operands: Sequence[Expr], scope: _Scope, span: Span
    ) -> Expr:
        """A function's body, written out. Each argument is worked out once."""
        outer, self.call = self.call, self.call or span
        for argument, operand in zip(function.arguments, operands, strict=True):
            self.locals[argument] = self._named(argument.name, operand, scope)
        value = self._value(function.body, scope)
        self.call = outer
        return value

    def _from_library(
        self, library: Library, name: str, operands: Sequence[Expr], scope: _Scope, span: Span
    ) -> Expr:
        own = self.names, self.inferred
        self.names, self.inferred = library
        value = self._called(self.names.functions[name], operands, scope, span)
        self.names, self.inferred = own
        return value

    def _odds(self, term: Expr, scope: _Scope, over: Sequence[Range]) -> tuple[Expr, Expr]:
        """The largest term, and the exponential of each one less that, which cannot overflow."""
        largest = self._over(Apply("stop_gradient", (term,)), scope, over, "max")
        is_finite = apply("==", apply("-", largest, largest), ZERO)
        shift = self._named("shift", only_if(is_finite, largest), scope)
        return shift, apply("exp", apply("-", term, shift))

    def _named(self, role: str, value: Expr, scope: _Scope) -> Expr:
        """The value, with an equation of its own if there is anything to work out."""
        if not isinstance(value, Apply):
            return value
        return self._lifted(f"{self.name}_{role}", value, scope, (), "sum")

    def _over(
        self, term: Expr, scope: _Scope, over: Sequence[Range], combine: Combine = "sum"
    ) -> Read:
        """The sum or the maximum of a term over some of the ranges that are in scope."""
        return self._lifted(f"{self.name}_{combine}", term, scope, over, combine)

    def _draw(self, node: syntax.Call, scope: _Scope) -> Read:
        """Names a draw, so that the gradient reads the same one, even once it is printed."""
        name = fresh(f"{self.name}_noise", self.builder.tensors, self.builder.axes)
        own = [over for over in scope.ranges if over is not self.step]
        draw = standard_draw(self.program, name, own, _is_normal(node))
        ranges = self._with_owners(own, Read("", tuple(Index(r.variable) for r in own)), draw)
        return replace(self.builder.define(name, draw, ranges, self.origin), span=self._span(node))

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
                return all(self.names.binder_of.get(s) in self.inferred.of_variable for s in own)
            case _:
                return True

    def _combine(self, node: syntax.Reduction) -> Combine | None:
        """How a reduction combines its terms, if it is sound and is just one equation."""
        if self._is_sound(node) and (node.combine == "sum" or node.combine == "max"):
            return node.combine
        return None

    def _span(self, node: Node) -> Span:
        return self.call or node.span

    def _name(self, node: syntax.Name, scope: _Scope) -> Expr:
        if node in self.names.local_of:
            return self.locals[self.names.local_of[node]]
        if node in self.names.binder_of or node.name in self.names.axes:
            binder = self.names.binder_of.get(node)
            return Position(self._index(Offset(node.name, 0), binder, self._example(scope.ranges)))
        if node.name not in self.names.ranks:
            return Const(math.pi)  # the one name that needs no definition
        return self._as_number(Read(node.name, span=self._span(node)))

    def _as_number(self, read: Read) -> Expr:
        tensor = self.names.declared.get(read.tensor)
        return Position(Index(read)) if tensor and tensor.integer else read

    def _local(self, name: str, node: Node, scope: _Scope) -> Read:
        if self.call:  # a function's own names are not the file's, and cannot be observed
            return self._define(f"{self.name}_{name}", node, scope)
        if self.names.local_counts[name] > 1 or name in self.names.ranks:
            name = f"{self.name}_{name}"
        read = self._define(name, node, scope)
        self.builder.tensors[read.tensor] = replace(self.builder.tensors[read.tensor], kind="local")
        return read

    def _define(self, name: str, node: Node, scope: _Scope) -> Read:
        if isinstance(node, syntax.Reduction) and (combine := self._combine(node)):
            inner = self._bind(node.binders, scope)
            over = inner.ranges[len(scope.ranges) :]
            read = self._lifted(name, self._value(node.body, inner), inner, over, combine)
        else:
            body = self._value(node, scope)
            # A branch's own `let` is observed as zero wherever the branch is not taken.
            for condition, holds in reversed(scope.guards):
                body = Apply("if", (condition, body, ZERO) if holds else (condition, ZERO, body))
            read = self._lifted(name, body, scope, (), "sum")
        return replace(read, span=self._span(node))

    def _lifted(
        self, name: str, body: Expr, scope: _Scope, over: Sequence[Range], combine: Combine
    ) -> Read:
        """A new tensor for `body`, reduced `over` some ranges and indexed by the others it uses."""
        used = variables(body)
        element = (Index(r.variable) for r in scope.ranges if r.variable in used and r not in over)
        ranges = self._with_owners(scope.ranges, Read("", tuple(element)), body)
        reduced = {r.variable for r in over}
        outer = [r for r in ranges if r.variable not in reduced]
        over = [r for r in ranges if r.variable in reduced]
        return self.builder.define(name, body, outer, self.origin, over, combine)

    def _bind(self, binders: Sequence[Subscript], scope: _Scope) -> _Scope:
        axes: dict[str, str] = {}
        for binder in binders:  # a function's variable may have the name of one of its caller's
            name = fresh(str(binder.at.name), axes, {over.variable for over in scope.ranges})
            self.variables[binder], axes[name] = name, self.inferred.of_variable[binder]
            self.builder.axes.setdefault(axes[name], self.names.axes[axes[name]])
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
            return Index(self.variables[binder], at.amount - binder.at.amount)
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
