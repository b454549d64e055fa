"""Rounding to bfloat16, and multiplying pairs of such numbers.

A pair fills 32 bits, and is moved about as if it were a float. A processor with no instructions
for bfloat16 gets the same operands, by integer arithmetic.
"""

from elman._compiler.backends.native.emit.llvm import Pointer, Type, Value
from elman._compiler.backends.native.target import Target

LEAST_LANES = 4  # of the instructions


def add_products(target: Target, total: Value, left: Value, right: Value) -> Value:
    """`total`, plus the two products of each lane's pairs."""
    lanes = total.type.lanes
    if target.has_bfloat16:
        operands = (_as(pairs, Type("bfloat", 2 * lanes)) for pairs in (left, right))
        name = f"llvm.x86.avx512bf16.dpbf16ps.{32 * lanes}"
        return total.function.call_external(total.type, name, total, *operands)
    bits = [pairs.cast("bitcast", "i32") for pairs in (left, right)]
    for halves in ([b & -0x10000 for b in bits], [b.instruction("shl", 16) for b in bits]):
        first, second = (half.cast("bitcast", "float") for half in halves)
        total = first.fma(second, total)
    return total


def pair_along(target: Target, destination: Pointer, row: Pointer, count: int) -> None:
    """Stores a row of `count` numbers as pairs of neighbours. An odd one out is paired with 0."""
    function, lanes = row.address.function, target.vector_bytes // 4
    with function.loop(0, count, lanes) as at:
        numbers = (row + at).load(lanes)
        if count % 2:
            places = at.cast("trunc", "i32").splat(lanes) + function.vector("i32", range(lanes))
            numbers = places.compare("<", count).select(numbers, 0)
        (Pointer(destination.address, Type("i16")) + at).store(_rounded(target, numbers))


def pair_rows(
    target: Target,
    destination: Pointer,
    first: Pointer,
    second: Pointer,
    is_alone: Value,
    count: int,
) -> None:
    """Stores two rows of `count` numbers as one row of pairs. A row that is alone gets zeros."""
    function, lanes = first.address.function, target.vector_bytes // 4
    in_turn = [n // 2 + n % 2 * lanes for n in range(2 * lanes)]
    with function.loop(0, count, lanes) as at:
        low, high = (first + at).load(lanes), (second + at).load(lanes)
        high = is_alone.select(high.like(0), high)
        (destination + at).store(_rounded(target, low).shuffle(_rounded(target, high), in_turn))


def _rounded(target: Target, numbers: Value) -> Value:
    """The bits of the nearest bfloat16 numbers. A tie goes to the even one."""
    if target.has_bfloat16:
        return numbers.cast("fptrunc", "bfloat").cast("bitcast", "i16")
    bits = numbers.cast("bitcast", "i32")
    is_odd = bits.instruction("lshr", 16) & 1
    return (bits + 0x7FFF + is_odd).instruction("lshr", 16).cast("trunc", "i16")


def _as(value: Value, kind: Type) -> Value:
    return value.function.emit(kind, f"bitcast {value} to {kind}")
