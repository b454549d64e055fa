"""The register tile: the innermost loop of every matrix product.

A block of rows × vectors accumulators stays in registers while the summed index runs. Each turn
loads `vectors` vectors and broadcasts `rows` numbers, for rows × vectors multiply-adds. Ragged
edges get smaller tiles of the same shape, never a scalar loop.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from elman._compiler.backends.native.emit.llvm import (
    I64,
    PTR,
    Function,
    Module,
    Pointer,
    Type,
    Value,
    Variable,
)
from elman._compiler.backends.native.emit.pairs import LEAST_LANES, Pairing
from elman._compiler.backends.native.target import Tile, power_of_two

Key = tuple[int, int]  # an accumulator's row, and its first column


@dataclass(frozen=True)
class Strided:
    """Sums over static variables. `a` lists each row's data, and `b` is the panel of weights.

    `depth` stands in for the first extent, so that 0 skips the work.
    """

    loops: tuple[tuple[int, int, int], ...]  # each variable's extent, and its strides in a and b


@dataclass(frozen=True)
class Listed:
    """Sums over `depth` rows of a table. `a` and `b` list each row's two operands."""

    across: int  # the stride in a from one row of the tile to the next


@dataclass(frozen=True)
class TileSpec:
    real: Type
    tile: Tile
    row_counts: tuple[int, ...]
    column_counts: tuple[int, ...]
    terms: Strided | Listed
    result_stride: int
    pairing: Pairing | None = None  # given if each term is a pair of 16-bit numbers
    may_add: bool = False  # to what the result holds already


def tile_function(module: Module, spec: TileSpec) -> Function:
    """Emits `tile(rows, columns, depth, a, b, result, adds, a_shift, b_shift)`.

    Products of one shape share it. The shifts are added to each address that `a` and `b` give.
    """
    if spec not in module.shared:
        function = module.private("tile", [I64, I64, I64, PTR, PTR, PTR, I64, I64, I64])
        for rows in function.cases(function.parameters[0], spec.row_counts):
            for columns in function.cases(function.parameters[1], spec.column_counts):
                _emit_tile(function, spec, rows, columns)
        module.shared[spec] = function
    return module.shared[spec]


def block_sizes(total: int, size: int) -> tuple[int, ...]:
    """The sizes that occur when `total` is cut into blocks of `size`."""
    return tuple(n for n in dict.fromkeys([min(size, total), total % size]) if n)


def _emit_tile(function: Function, spec: TileSpec, rows: int, columns: int) -> None:
    # The last vector is no wider than it needs to be: some processors take a wide one in halves.
    pairing = spec.pairing
    full, least = spec.tile.width, LEAST_LANES if pairing else 1
    widths = {
        at: min(full, power_of_two(max(columns - at, least))) for at in range(0, columns, full)
    }

    def zero(lanes: int) -> Value:
        real = Type(spec.real.element, lanes)
        return pairing.zero(function, lanes) if pairing else function.constant(real, 0)

    def operands(numbers: Sequence[Pointer], panel: Pointer) -> Iterator[tuple[Key, Value, Value]]:
        loaded = {at: (panel + at).load(width) for at, width in widths.items()}
        for row, number in enumerate(numbers):
            factor = number.load().splat(full)
            for at, vector in loaded.items():
                part = factor.shuffle(factor, range(widths[at])) if widths[at] < full else factor
                yield (row, at), part, vector

    sums = {(row, at): Variable(zero(widths[at])) for row in range(rows) for at in widths}
    with _terms(function, spec, rows) as term:
        for key, left, right in operands(*term):
            so_far = sums[key].get()
            sums[key].set(
                pairing.add_products(so_far, left, right) if pairing else left.fma(right, so_far)
            )
    if pairing:
        for key, *units in operands(*_strided(function, spec, rows, [function.integer(-1)])):
            sums[key] = Variable(pairing.result(sums[key].get(), *units))

    result, adds = Pointer(function.parameters[5], spec.real), function.parameters[6]
    places = {(row, at): result + (row * spec.result_stride + at) for row, at in sums}
    if spec.may_add:
        with function.when(adds.compare("!=", 0)):
            for (row, at), total in sums.items():
                total.set(total.get() + places[row, at].load(widths[at]))
    for key, total in sums.items():
        places[key].store(total.get())


@contextmanager
def _terms(
    function: Function, spec: TileSpec, rows: int
) -> Iterator[tuple[Sequence[Pointer], Pointer]]:
    """The loop over the summed index: each row's number, and the vectors that they multiply."""
    _, _, depth, a, b, _, _, a_shift, b_shift = function.parameters
    match spec.terms:
        case Strided(loops):
            counts: list[Value | int] = [depth, *(count for count, _, _ in loops[1:])]
            with ExitStack() as stack:
                terms = [stack.enter_context(function.loop(0, count)) for count in counts]
                yield _strided(function, spec, rows, terms)
        case Listed(across):
            with function.loop(0, depth) as term:
                left = (Pointer(a, PTR) + term).follow(spec.real) + a_shift
                right = (Pointer(b, PTR) + term).follow(spec.real) + b_shift
                yield [left + row * across for row in range(rows)], right


def _strided(
    function: Function, spec: TileSpec, rows: int, terms: Sequence[Value]
) -> tuple[Sequence[Pointer], Pointer]:
    if not isinstance(spec.terms, Strided):
        raise ValueError("listed terms have no strides")
    _, _, _, a, b, _, _, a_shift, b_shift = function.parameters
    numbers = [(Pointer(a, PTR) + row).follow(spec.real) + a_shift for row in range(rows)]
    panel = Pointer(b, spec.real) + b_shift
    for term, (_, a_stride, b_stride) in zip(terms, spec.terms.loops, strict=True):
        numbers = [number + term * a_stride for number in numbers]
        panel += term * b_stride
    return numbers, panel
