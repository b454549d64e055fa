"""Emits a kernel's statements for one row, a vector of lanes at a time."""

from collections.abc import Callable, Mapping
from math import inf

from elman._compiler.backends.native.emit.llvm import I32, VOID, Pointer, Type, Value, Variable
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
)
from elman._compiler.language.noise import box_muller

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
            lanes.write(statement, lanes.value(statement.equation.body))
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
                value = lanes.value(statement.equation.body)
            if statement in partial:
                # Lanes past the end hold anything, so they are selected away, never multiplied.
                combine = statement.equation.combine
                value = lanes.live().select(value, _IDENTITY[combine])
                partial[statement].set(_COMBINE[combine](partial[statement].get(), value))
            else:
                lanes.write(statement, value)
    for statement, variable in partial.items():
        total = _across_lanes(variable.get(), statement.equation.combine)
        _Lanes(scope, None, 1).write(statement, total)


def _across_lanes(vector: Value, combine: Combine) -> Value:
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

    def _stride(self, access: Read) -> int:
        return self.scope.stride(access, self.lane) if self.lane else 0

    def _load(self, access: Read) -> Value:
        if access.tensor not in self.scope.plan.buffers:
            return self.registers[access.tensor]
        pointer, stride = self.scope.address(access), self._stride(access)
        if stride == 0:
            return pointer.load().splat(self.type.lanes)
        if stride == 1:
            return pointer.load(self.type.lanes)
        addresses, zero = self._spread(pointer, stride), self.function.constant(self.type, 0)
        name = f"llvm.masked.gather.{self.type.suffix}.{addresses.type.suffix}"
        return self.function.call_external(
            self.type, name, addresses, self._alignment(), self.live(), zero
        )

    def write(self, statement: Statement, value: Value) -> None:
        target = statement.equation.target
        if not statement.assigns:
            value = _COMBINE[statement.equation.combine](self._load(target), value)
        if target.tensor not in self.scope.plan.buffers:
            self.registers[target.tensor] = value
            return
        pointer, stride = self.scope.address(target), self._stride(target)
        slot = self.scope.plan.buffers[target.tensor].contiguous
        padded = [] if slot is None else [target.indices[slot]]
        if self.lane is None:
            pointer.store(value.first_lane())
        elif stride == 1 and self.lane.is_whole and padded == [Index(self.lane.variable)]:
            pointer.store(value)  # whatever runs past the end lands in the padding
        else:
            addresses = pointer.address if stride == 1 else self._spread(pointer, stride)
            kind = "store" if stride == 1 else "scatter"
            name = f"llvm.masked.{kind}.{self.type.suffix}.{addresses.type.suffix}"
            self.function.call_external(
                VOID, name, value, addresses, self._alignment(), self.live()
            )

    def _spread(self, pointer: Pointer, stride: int) -> Value:
        offsets = self.function.vector("i64", range(0, stride * self.type.lanes, stride))
        return (pointer + offsets).address

    def _alignment(self) -> Value:
        return self.function.constant(I32, 4)
