"""Operands of 16 bits: rounding to them, and multiplying them in pairs.

A pair fills 32 bits, and is moved about as if it were a float. It holds two neighbouring terms of
one sum. The place before a sum's first pair holds their unit, if they have one: what a 1 stands
for. A processor with no instructions for a format gets the same results by plain arithmetic.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from elman._compiler.backends.native.emit.llvm import Function, Pointer, Type, Value, Variable
from elman._compiler.backends.native.emit.pointwise import across_lanes
from elman._compiler.backends.native.plan.lower import Plan
from elman._compiler.backends.native.target import Target

LEAST_LANES = 4  # of the instructions

# The terms of a sum are scaled to this Euclidean norm. No one of them can then pass 16 bits and, by
# the Cauchy-Schwarz inequality, no sum of products can pass 2³⁰, but for what rounding adds.
_NORM = 32_760
_TINY = float(np.finfo(np.float32).tiny)  # a square below this is flushed to zero

Lines = Callable[[Value], Pointer]  # the address of each row of a matrix, by its number


def pairing_for(plan: Plan) -> "Pairing":
    return {"bfloat16": _Bfloat16, "int16": _Int16}[str(plan.operands)](plan.vectors.target)


@dataclass(frozen=True)
class Pairing(ABC):
    target: Target

    @property
    def lanes(self) -> int:
        return self.target.vector_bytes // 4

    @abstractmethod
    def along(self, destination: Pointer, row: Pointer, count: int) -> None:
        """Stores a row of `count` terms as pairs. An odd one out is paired with 0."""

    @abstractmethod
    def down(self, destination: Lines, source: Lines, rows: Value, count: int) -> None:
        """Stores a matrix whose `count` columns are each the terms of a sum, two rows in one."""

    @abstractmethod
    def zero(self, function: Function, lanes: int) -> Value:
        """An empty sum."""

    @abstractmethod
    def add_products(self, total: Value, left: Value, right: Value) -> Value:
        """`total`, plus the two products of each lane's pairs."""

    @abstractmethod
    def result(self, total: Value, left_unit: Value, right_unit: Value) -> Value:
        """A finished sum in float32."""

    def _terms(self, row: Pointer, at: Value, count: int) -> Value:
        """Enough of a row to fill a vector with pairs, and zeros past its end."""
        function, width = at.function, 2 * self.lanes
        numbers = (row + at).load(width)
        if count % width == 0:
            return numbers
        places = at.cast("trunc", "i32").splat(width) + function.vector("i32", range(width))
        return places.compare("<", count).select(numbers, 0)

    def _two_rows(self, source: Lines, pair: Value, rows: Value) -> Callable[[Value], list[Value]]:
        """Loads a vector from each of the two rows of a pair. A row that is alone gets zeros."""
        first, second = source(pair * 2), source((pair * 2 + 1).at_most(rows - 1))
        is_alone = (pair * 2 + 1).compare("==", rows)

        def load(at: Value) -> list[Value]:
            low, high = (first + at).load(self.lanes), (second + at).load(self.lanes)
            return [low, is_alone.select(high.like(0), high)]

        return load


class _Bfloat16(Pairing):
    """The high half of a float32. It has the same range, and so needs no unit."""

    def along(self, destination: Pointer, row: Pointer, count: int) -> None:
        with row.address.function.loop(0, count, 2 * self.lanes) as at:
            (_halves(destination) + at).store(self._rounded(self._terms(row, at, count)))

    def down(self, destination: Lines, source: Lines, rows: Value, count: int) -> None:
        in_turn = [n // 2 + n % 2 * self.lanes for n in range(2 * self.lanes)]
        with rows.function.loop(0, (rows + 1) / 2) as pair:
            load, pairs = self._two_rows(source, pair, rows), destination(pair)
            with rows.function.loop(0, count, self.lanes) as at:
                low, high = map(self._rounded, load(at))
                (pairs + at).store(low.shuffle(high, in_turn))

    def zero(self, function: Function, lanes: int) -> Value:
        return function.constant(Type("float", lanes), 0)

    def add_products(self, total: Value, left: Value, right: Value) -> Value:
        lanes = total.type.lanes
        if self.target.has_bfloat16:
            operands = (_as(pairs, Type("bfloat", 2 * lanes)) for pairs in (left, right))
            name = f"llvm.x86.avx512bf16.dpbf16ps.{32 * lanes}"
            return total.function.call_external(total.type, name, total, *operands)
        bits = [pairs.cast("bitcast", "i32") for pairs in (left, right)]
        for halves in ([b & -0x10000 for b in bits], [b.instruction("shl", 16) for b in bits]):
            first, second = (half.cast("bitcast", "float") for half in halves)
            total = first.fma(second, total)
        return total

    def result(self, total: Value, left_unit: Value, right_unit: Value) -> Value:
        return total

    def _rounded(self, numbers: Value) -> Value:
        """The bits of the nearest bfloat16 numbers. A tie goes to the even one."""
        if self.target.has_bfloat16:
            return numbers.cast("fptrunc", "bfloat").cast("bitcast", "i16")
        bits = numbers.cast("bitcast", "i32")
        is_odd = bits.instruction("lshr", 16) & 1
        return (bits + 0x7FFF + is_odd).instruction("lshr", 16).cast("trunc", "i16")


class _Int16(Pairing):
    """Whole multiples of a unit. A term that is not finite leaves the unit, and so the sum, so."""

    def along(self, destination: Pointer, row: Pointer, count: int) -> None:
        function, width = row.address.function, 2 * self.lanes
        squares = Variable(function.constant(Type("float", width), 0))
        with function.loop(0, count, width) as at:
            terms = self._terms(row, at, count)
            squares.set(terms.fma(terms, squares.get()))
        unit = _unit(across_lanes(squares.get(), "sum").first_lane(), count * _TINY)
        (destination + -1).store(unit)
        factor = (unit.like(1) / unit).splat(width)
        with function.loop(0, count, width) as at:
            whole = _nearest(self._terms(row, at, count), factor)
            (_halves(destination) + at).store(whole.cast("trunc", "i16"))

    def down(self, destination: Lines, source: Lines, rows: Value, count: int) -> None:
        function, lanes = rows.function, self.lanes
        # This row holds in turn the sums of squares, the units' inverses, and the units.
        units = destination(function.integer(-1))
        with function.loop(0, count, lanes) as at:
            (units + at).store(function.constant(Type("float", lanes), 0))
        with function.loop(0, (rows + 1) / 2) as pair:
            load = self._two_rows(source, pair, rows)
            with function.loop(0, count, lanes) as at:
                low, high = load(at)
                (units + at).store(high.fma(high, low.fma(low, (units + at).load(lanes))))
        lost = (rows.at_least(1).cast("sitofp", "float") * _TINY).splat(lanes)
        with function.loop(0, count, lanes) as at:
            (units + at).store(lost.like(1) / _unit((units + at).load(lanes), lost))
        with function.loop(0, (rows + 1) / 2) as pair:
            load, pairs = self._two_rows(source, pair, rows), destination(pair)
            with function.loop(0, count, lanes) as at:
                low, high = (_nearest(terms, (units + at).load(lanes)) for terms in load(at))
                (pairs + at).store((low & 0xFFFF) | high.instruction("shl", 16))
        with function.loop(0, count, lanes) as at:
            (units + at).store(lost.like(1) / (units + at).load(lanes))

    def zero(self, function: Function, lanes: int) -> Value:
        return function.constant(Type("i32", lanes), 0)

    def add_products(self, total: Value, left: Value, right: Value) -> Value:
        lanes = total.type.lanes
        if self.target.is_x86:  # LLVM fuses the addition where the processor has VNNI
            name = {4: "sse2.pmadd.wd", 8: "avx2.pmadd.wd", 16: "avx512.pmaddw.d.512"}[lanes]
            operands = (_as(pairs, Type("i16", 2 * lanes)) for pairs in (left, right))
            return total + total.function.call_external(total.type, f"llvm.x86.{name}", *operands)
        bits = [pairs.cast("bitcast", "i32") for pairs in (left, right)]
        for halves in (bits, [b.instruction("shl", 16) for b in bits]):
            first, second = (half.instruction("ashr", 16) for half in halves)
            total += first * second
        return total

    def result(self, total: Value, left_unit: Value, right_unit: Value) -> Value:
        return total.cast("sitofp", "float") * right_unit * left_unit


def _unit(squares: Value, lost: Value | float) -> Value:
    """`lost` is the most that flushing may have taken from the sum of squares."""
    return (squares + lost).intrinsic("sqrt") * (1 / _NORM)


def _nearest(terms: Value, factor: Value) -> Value:
    """Words whose low halves are the whole numbers nearest to the products."""
    # Adding this leaves no bits for a fraction. Unlike a conversion, it is defined for NaN.
    return terms.fma(factor, 1.5 * 2**23).cast("bitcast", "i32")


def _halves(pairs: Pointer) -> Pointer:
    return Pointer(pairs.address, Type("i16"))


def _as(value: Value, kind: Type) -> Value:
    return value.function.emit(kind, f"bitcast {value} to {kind}")
