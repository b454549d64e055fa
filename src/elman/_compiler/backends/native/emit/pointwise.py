"""Emits a kernel's statements for one row, a vector of lanes at a time."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import inf, prod

from elman._compiler.backends.native.emit.llvm import Pointer, Type, Value, Variable
from elman._compiler.backends.native.emit.scope import Scope
from elman._compiler.backends.native.emit.vector_math import FUNCTIONS, power
from elman._compiler.backends.native.plan.fusion import Kernel
from elman._compiler.backends.native.plan.nests import Statement
from elman._compiler.language.ir import (
    COMPARISONS,
    Apply,
    Combine,
    Const,
    Expr,
    Index,
    Noise,
    Position,
    Range,
    Read,
    substitute,
    variables,
)
from elman._compiler.language.noise import box_muller

_MOST_UNROLLED = 16
_ROWS_IN_LANES = 8
_IDENTITY: Mapping[Combine, float] = {"sum": 0.0, "max": -inf}
_COMBINE: Mapping[Combine, Callable[[Value, Value], Value]] = {
    "sum": lambda a, b: a + b,
    "max": FUNCTIONS["max"],
}


def emit_row(
    scope: Scope,
    kernel: Kernel,
    panel: tuple[Value, Value] | None = None,
    products: Mapping[Statement, Pointer] | None = None,
) -> None:
    """Emits all lanes of a row, or one `panel` (first, count) whose `products` are computed."""
    lane, function = kernel.nest.lane, scope.function
    if lane is None:
        lanes = _Lanes(scope, None, 1)
        for statement in kernel.statements:
            lanes.write(statement, lanes.total(statement))
        return

    span = scope.extent(lane)
    width = scope.plan.vectors.width(len(span))
    first, count = panel or (function.integer(span.start), len(span))
    vector_type = Type(scope.real.element, width)
    partial = {
        statement: Variable(function.constant(vector_type, _IDENTITY[statement.equation.combine]))
        for statement in kernel.statements
        if statement.reduces_lanes
    }
    with function.loop(0, count, width) as column:
        lanes = _Lanes(scope.bind(lane.variable, first + column), lane, width)
        for statement in kernel.statements:
            if products and statement in products:
                value = (products[statement] + column).load(width)
            else:
                value = lanes.total(statement)
            if statement in partial:
                # Lanes past the end hold anything, so they are selected away, never multiplied.
                combine = statement.equation.combine
                value = lanes.live().select(value, _IDENTITY[combine])
                partial[statement].set(_COMBINE[combine](partial[statement].get(), value))
            else:
                lanes.write(statement, value)
    for statement, variable in partial.items():
        total = across_lanes(variable.get(), statement.equation.combine)
        _Lanes(scope, None, 1).write(statement, total)


def emit_rows_in_lanes(scope: Scope, kernel: Kernel, begin: Value, end: Value) -> None:
    """Emits a kernel that has no static axis for the lanes, with a row in each of them."""
    function, rows = scope.function, kernel.nest.rows
    with function.blocks(begin, end, _ROWS_IN_LANES) as (first, count):
        numbers = [(first + n).at_most(end - 1) for n in range(_ROWS_IN_LANES)]
        lanes = _Rows([scope.at_row(rows, number) for number in numbers], count)
        for statement in kernel.statements:
            lanes.write(statement, lanes.total(statement))


def across_lanes(vector: Value, combine: Combine) -> Value:
    while (half := vector.type.lanes // 2) > 0:
        low, high = (vector.shuffle(vector, range(start, start + half)) for start in (0, half))
        vector = _COMBINE[combine](low, high)
    return vector


class _Lanes:
    """Evaluates expressions for one vector. The lane variable is bound to its first lane."""

    def __init__(self, scope: Scope, lane: Range | None, width: int) -> None:
        self.scope, self.lane, self.function = scope, lane, scope.function
        self.type = Type(scope.real.element, width)
        self.registers: dict[str, Value] = {}
        self.known: dict[Expr, Value] = {}

    def total(self, statement: Statement) -> Value:
        """A statement's body, summed over its terms if it has any."""
        body, terms = statement.equation.body, statement.terms
        return self._sum(body, terms) if terms else self.value(body)

    def _sum(self, body: Expr, terms: Sequence[Range]) -> Value:
        names = [over.variable for over in terms]
        match body:
            case Apply("if", (holds, inner, Const(0))) if variables(holds).isdisjoint(names):
                return self.value(holds).compare("!=", 0).select(self._sum(inner, terms), 0)
        total, extents = self.function.constant(self.type, 0), [*map(self.scope.extent, terms)]
        if prod(map(len, extents)) <= _MOST_UNROLLED:
            for point in itertools.product(*extents):
                fixed = {name: Index(None, n) for name, n in zip(names, point, strict=True)}
                total = self._plus(total, substitute(body, fixed))
            return total
        running = Variable(total)
        with self.scope.loops(terms) as scope:
            inside = _Lanes(scope, self.lane, self.type.lanes)
            inside.registers = self.registers
            running.set(inside._plus(running.get(), body))
        return running.get()

    def _plus(self, total: Value, term: Expr) -> Value:
        if isinstance(term, Apply) and term.op == "*":
            return self.value(term.args[0]).fma(self.value(term.args[1]), total)
        return total + self.value(term)

    def value(self, expr: Expr) -> Value:
        if expr not in self.known:
            self.known[expr] = self._compute(expr)
        return self.known[expr]

    def _compute(self, expr: Expr) -> Value:
        match expr:
            case Const(number):
                return self.function.constant(self.type, number)
            case Position(index):
                return self._positions(index).cast("sitofp", self.type.element)
            case Read():
                return self._load(expr)
            case Noise(is_normal=is_normal):
                return self.value(box_muller(expr)) if is_normal else self._noise(expr)
            case Apply("if", (condition, first, second)):
                holds = self.value(condition).compare("!=", 0)
                return holds.select(self.value(first), self.value(second))
            case Apply("neg", (operand,)):
                return -self.value(operand)
            case Apply("^", (base, Const(exponent))):
                return power(self.value(base), exponent)
            case Apply(op, args) if op in FUNCTIONS:
                return FUNCTIONS[op](*map(self.value, args))
            case Apply(op, (left, right)) if op in COMPARISONS:
                holds = self.value(left).compare(op, self.value(right))
                return holds.cast("uitofp", self.type.element)
            case Apply(op, (left, right)):
                return self.value(left).arithmetic(op, self.value(right))
        raise ValueError(f"cannot emit {expr}")

    def _positions(self, index: Index) -> Value:
        if isinstance(index.base, Read) and self._varies(index):
            return self._load(index.base) + index.offset
        positions = self.scope.index(index).cast("trunc", "i32").splat(self.type.lanes)
        if self.lane and index.base == self.lane.variable:
            return positions + self.function.vector("i32", range(self.type.lanes))
        return positions

    def live(self) -> Value:
        """Which lanes lie within the lane variable's range."""
        if self.lane is None or len(span := self.scope.extent(self.lane)) % self.type.lanes == 0:
            return self.function.constant(self.type.of("i1"), 1)
        return self._positions(Index(self.lane.variable)).compare("<", span.stop)

    def _noise(self, noise: Noise) -> Value:
        *first, last = map(self._positions, noise.keys)
        state = self.function.constant(self.type.of("i32"), 0)
        for key in (*first, sum(map(self._positions, noise.shift), last)):
            state += key * Noise.KEY_FACTOR
            for shift, factor in Noise.ROUNDS:
                state = state.instruction("xor", state.instruction("lshr", shift)) * factor
        return state.instruction("lshr", 8).cast("sitofp", self.type.element) * 2**-24

    def _varies(self, index: Index) -> bool:
        """Whether an index is a lookup that each lane makes for itself."""
        used = variables(index.base) if isinstance(index.base, Read) else set()
        return self.lane is not None and self.lane.variable in used

    def _place(self, access: Read) -> tuple[Pointer, int | None]:
        """The first lane's address and a stride of 0 or 1; else every lane's address, and None."""
        stride = self.scope.stride(access, self.lane) if self.lane else 0
        own = {slot: at for slot, at in enumerate(access.indices) if self._varies(at)}
        common = tuple(Index(None) if slot in own else at for slot, at in enumerate(access.indices))
        pointer = self.scope.address(replace(access, indices=common))
        if stride in (0, 1) and not own:
            return pointer, stride
        offsets = self.function.vector("i64", [stride * n for n in range(self.type.lanes)])
        strides = self.scope.plan.buffers[access.tensor].strides
        for slot, index in own.items():
            offsets += self._positions(index).cast("sext", "i64") * strides[slot]
        return pointer + offsets, None

    def _load(self, access: Read) -> Value:
        if access.tensor not in self.scope.plan.buffers:
            return self.registers[access.tensor]
        pointer, stride = self._place(access)
        if stride is None:
            return pointer.gather(self.live())
        return pointer.load(self.type.lanes) if stride else pointer.load().splat(self.type.lanes)

    def write(self, statement: Statement, value: Value) -> None:
        target = statement.equation.target
        if not statement.assigns:
            value = _COMBINE[statement.equation.combine](self._load(target), value)
        if target.tensor not in self.scope.plan.buffers:
            self.registers[target.tensor] = value
            return
        pointer, stride = self._place(target)
        slot = self.scope.plan.buffers[target.tensor].contiguous
        padded = [] if slot is None else [target.indices[slot]]
        if self.lane is None:
            pointer.store(value.first_lane())
        elif stride == 1 and self.lane.is_whole and padded == [Index(self.lane.variable)]:
            pointer.store(value)  # whatever runs past the end lands in the padding
        else:
            pointer.store_where(self.live(), value)


class _Rows(_Lanes):
    """Each lane has a row of its own, and is loaded and stored apart. Only `count` are real."""

    def __init__(self, scopes: Sequence[Scope], count: Value) -> None:
        super().__init__(scopes[0], None, len(scopes))
        self._scopes, self._count = scopes, count

    def _positions(self, index: Index) -> Value:
        return self.function.joined(
            [each.index(index).cast("trunc", "i32") for each in self._scopes]
        )

    def _load(self, access: Read) -> Value:
        if access.tensor not in self.scope.plan.buffers:
            return self.registers[access.tensor]
        return self.function.joined([each.address(access).load() for each in self._scopes])

    def write(self, statement: Statement, value: Value) -> None:
        if statement.equation.target.tensor not in self.scope.plan.buffers:
            super().write(statement, value)
            return
        # One after another, since several rows may add to one element.
        for number, scope in enumerate(self._scopes):
            with self.function.when(self._count.compare(">", number)):
                _Lanes(scope, None, 1).write(statement, value.shuffle(value, [number]))
