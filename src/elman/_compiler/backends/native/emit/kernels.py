"""A function for each kernel, and the loops of those that need no register tile."""

from dataclasses import replace
from functools import partial

from elman._compiler.backends.native.emit.llvm import I64, PTR, Function, Module, Pointer, Value
from elman._compiler.backends.native.emit.pairs import pairing_for
from elman._compiler.backends.native.emit.pointwise import emit_row, emit_rows_in_lanes
from elman._compiler.backends.native.emit.products import emit_outer_product, emit_products
from elman._compiler.backends.native.emit.scope import Scope
from elman._compiler.backends.native.emit.vector_math import BY_SERIES
from elman._compiler.backends.native.plan.fusion import Kernel
from elman._compiler.backends.native.plan.lower import Plan
from elman._compiler.backends.native.plan.nests import Statement
from elman._compiler.language.ir import Apply, Range, Read, walk


def buffers_of(plan: Plan, kernel: Kernel) -> list[str]:
    accesses = (a for s in kernel.statements for a in s.equation.accesses)
    names = (plan.buffers[a.tensor].name for a in accesses if a.tensor in plan.buffers)
    return list(dict.fromkeys(names))


def kernel_function(module: Module, plan: Plan, kernel: Kernel) -> Function:
    """Emits `kernel(frame, first_row, stop_row, *buffers_of(kernel))`."""
    names = buffers_of(plan, kernel)
    function = module.private("kernel", [PTR, I64, I64, *(PTR for _ in names)])
    _, begin, end, *pointers = function.parameters
    scope = replace(Scope.of(plan, function), buffers=dict(zip(names, pointers, strict=True)))
    first, lane = kernel.statements[0], kernel.nest.lane
    if lane and first.form == "transpose":
        _transpose(scope, first, lane)
    elif lane and first.form == "pairing":
        _pairing(scope, first, lane)
    elif lane and first.form == "outer product":
        emit_outer_product(scope, first, lane, begin, end)
    elif lane and kernel.products:
        emit_products(scope, kernel, lane, begin, end)
    elif _wants_rows_in_lanes(plan, kernel):
        emit_rows_in_lanes(scope, kernel, begin, end)
    else:
        with (
            function.loop(begin, end) as row,
            scope.at_row(kernel.nest.rows, row).loops(kernel.nest.outer) as inner,
        ):
            emit_row(inner, kernel)
    return function


def _wants_rows_in_lanes(plan: Plan, kernel: Kernel) -> bool:
    """Whether a kernel takes all steps at once, and its functions outweigh its loads and stores."""
    nest = kernel.nest
    nodes = (node for statement in kernel.statements for node in walk(statement.equation.body))
    is_costly = any(isinstance(node, Apply) and node.op in BY_SERIES for node in nodes)
    is_whole = any(b.kernels == [kernel] and not b.direction for r in plan.routines for b in r)
    return is_costly and is_whole and len(nest.rows.ranges) > 1 and not (nest.lane or nest.outer)


def _pairing(scope: Scope, statement: Statement, lane: Range) -> None:
    *outer, term = statement.nest.outer
    (source,), copy = statement.equation.reads, statement.equation.target
    with scope.loops(outer) as scope:

        def row(access: Read, number: Value) -> Pointer:
            return scope.at_start([lane]).bind(term.variable, number).address(access)

        terms = scope.function.integer(len(scope.extent(term)))
        pairing_for(scope.plan).down(
            lambda pair: row(copy, pair + 1), partial(row, source), terms, len(scope.extent(lane))
        )


def _transpose(scope: Scope, statement: Statement, lane: Range) -> None:
    """Transposes square blocks in registers, by interleaving their halves log2(width) times."""
    function, target = scope.function, statement.equation.target
    (source,) = statement.equation.reads
    *outer, across = statement.nest.outer
    height, length = len(scope.extent(lane)), len(scope.extent(across))
    width = min(map(scope.plan.vectors.width, (height, length)))
    half = width // 2
    with (
        scope.loops(outer) as scope,
        function.blocks(0, length, width) as (column, columns),
        function.blocks(0, height, width) as (row, rows),
    ):
        corner = scope.bind(lane.variable, row).bind(across.variable, column)

        def line(start: Pointer, number: int, count: Value, stride: int) -> Pointer:
            """The address of line `number` of a block, clamped to the last line that exists."""
            return start + (count - 1).at_most(number) * stride

        origin, destination = corner.address(source), corner.address(target)
        block = [
            line(origin, n, rows, scope.stride(source, lane)).load(width) for n in range(width)
        ]
        zips = [[start + k // 2 + k % 2 * width for k in range(width)] for start in (0, half)]
        for _ in range(width.bit_length() - 1):
            block = [
                block[n].shuffle(block[n + half], picks) for n in range(half) for picks in zips
            ]
        # In reverse, so that the real last line overwrites the clamped ones past it.
        for n in reversed(range(width)):
            place = line(destination, n, columns, scope.stride(target, across))
            place.store(block[n])
