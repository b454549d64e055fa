"""The loops around the register tile: products, and the weight gradients that are outer products.

Both take the rows a block at a time, so that what a block reads and writes stays in the cache.
"""

from collections.abc import Callable

from elman._compiler.backends.native.emit.llvm import PTR, Pointer, Value
from elman._compiler.backends.native.emit.pairs import pairing_for
from elman._compiler.backends.native.emit.pointwise import emit_row
from elman._compiler.backends.native.emit.scope import Scope
from elman._compiler.backends.native.emit.tile import (
    Listed,
    Strided,
    TileSpec,
    block_sizes,
    tile_function,
)
from elman._compiler.backends.native.frame import ROWS_AT_A_TIME, paired_row, paired_start
from elman._compiler.backends.native.plan.fusion import Kernel
from elman._compiler.backends.native.plan.nests import Statement
from elman._compiler.backends.native.target import Tile, ceil_div
from elman._compiler.language.ir import Range, Read


def emit_products(scope: Scope, kernel: Kernel, lane: Range, begin: Value, end: Value) -> None:
    """Emits, per tile, each product into scratch memory and then the pointwise work on it.

    In a block, panels of columns are outermost, so a panel of weights is fetched once for all rows.
    """
    function, rows, span = scope.function, kernel.nest.rows, scope.extent(lane)
    tile = _tile(scope, kernel.products, len(span))
    counts = tuple(range(tile.rows, 0, -1)), block_sizes(len(span), tile.columns)
    scratch = scope.slot(("scratch",)).follow(scope.real)
    results = {p: scratch + n * tile.rows * tile.columns for n, p in enumerate(kernel.products)}
    outer, across = kernel.nest.outer, None
    if not rows.ranges:
        outer, across = outer[:-1], outer[-1]
        begin, end = scope.index(across.start), scope.index(across.stop)

    def at_row(scope: Scope, row: Value) -> Scope:
        return scope.bind(across.variable, row) if across else scope.at_row(rows, row)

    with (
        scope.loops(outer) as scope,
        function.blocks(begin, end, ROWS_AT_A_TIME // tile.rows * tile.rows) as (block, block_rows),
    ):
        lists = _listed_data(scope, kernel, block_rows, lambda n: at_row(scope, block + n))
        with (
            function.blocks(span.start, span.stop, tile.columns) as (column, columns),
            function.blocks(0, block_rows, tile.rows) as (first_row, row_count),
        ):
            for product, result in results.items():
                terms, panel = _panel(scope.bind(lane.variable, column), product)
                depth = function.integer(terms.loops[0][0])
                if product.starts_at_zero:  # rows are sorted by step, so test only the last
                    step = rows.ranges[0]
                    last = at_row(scope, block + first_row + row_count - 1).variables[step.variable]
                    depth = last.compare(">", step.start.offset).select(depth, 0)
                pairing = pairing_for(scope.plan) if product.is_paired else None
                spec = TileSpec(scope.real, tile, *counts, terms, tile.columns, pairing)
                operands = (lists[product] + first_row).address, panel.address, result.address
                callee = tile_function(function.module, spec)
                function.call(callee, row_count, columns, depth, *operands, 0, 0, 0)
            with function.loop(0, row_count) as row:
                done = {product: result + row * tile.columns for product, result in results.items()}
                emit_row(at_row(scope, block + first_row + row), kernel, (column, columns), done)


def _listed_data(
    scope: Scope, kernel: Kernel, rows: Value, at_row: Callable[[Value], Scope]
) -> dict[Statement, Pointer]:
    """For each product, a list of where the block's rows of data are, in pairs if it takes them."""
    lists: dict[Statement, Pointer] = {}
    for number, products in enumerate(kernel.by_data):
        listed = scope.slot(("lists",)).follow(PTR) + number * ROWS_AT_A_TIME
        lists |= dict.fromkeys(products, listed)
        product = products[0]
        with scope.function.loop(0, rows) as row:
            numbers = at_row(row).at_start(product.terms).address(product.operands[0])
            if product.is_paired:
                count = len(scope.extent(product.terms[0]))
                pairs = _pairs(scope, number) + row * paired_row(ceil_div(count, 2))
                pairing_for(scope.plan).along(pairs, numbers, count)
                numbers = pairs
            (listed + row).store(numbers.address)
    return lists


def _panel(scope: Scope, product: Statement) -> tuple[Strided, Pointer]:
    """A product's terms, and its weights from the column that `scope` has bound."""
    data, weights = product.operands
    panel = scope.at_start(product.terms).address(weights)
    loops = tuple(
        (len(scope.extent(over)), scope.stride(data, over), scope.stride(weights, over))
        for over in product.terms
    )
    if not product.is_paired:
        return Strided(loops), panel
    ((count, _, stride),) = loops
    return Strided(((ceil_div(count, 2), 1, stride),)), panel + stride  # past the units


def emit_outer_product(
    scope: Scope, statement: Statement, lane: Range, begin: Value, end: Value
) -> None:
    """Emits a weight gradient: a sum over the rows."""
    function, target, (left, right) = scope.function, statement.equation.target, statement.operands
    *outer, across = statement.nest.outer
    columns, height = len(scope.extent(lane)), len(scope.extent(across))
    tile = _tile(scope, [statement], columns)
    step, result_stride = scope.stride(left, across), scope.stride(target, across)
    counts = block_sizes(height, tile.rows), block_sizes(columns, tile.columns)
    lefts = scope.slot(("lists",)).follow(PTR)
    rights = lefts + ROWS_AT_A_TIME
    # With no rows at all, one empty block still has to write the zeros.
    with (
        scope.loops(outer) as scope,
        function.loop(begin, end.at_least(begin + 1), ROWS_AT_A_TIME) as block,
    ):
        start, depth = scope.at_start([across, lane]), (end - block).at_most(ROWS_AT_A_TIME)

        def row_of(operand: Read) -> Callable[[Value], Pointer]:
            return lambda row: start.at_row(statement.nest.rows, block + row).address(operand)

        terms: Strided | Listed
        if pairing := pairing_for(scope.plan) if statement.is_paired else None:
            left_pairs, rights = _pairs(scope, 0), _pairs(scope, 1)
            strides = paired_row(height), paired_row(columns)
            pairing.down(_lines(left_pairs, strides[0]), row_of(left), depth, height)
            pairing.down(_lines(rights, strides[1]), row_of(right), depth, columns)
            for row in range(tile.rows):
                (lefts + row).store((left_pairs + row).address)
            terms, depth = Strided(((ROWS_AT_A_TIME // 2, *strides),)), (depth + 1) / 2
        else:
            with function.loop(0, depth) as number:
                (lefts + number).store(row_of(left)(number).address)
                (rights + number).store(row_of(right)(number).address)
            terms = Listed(step)
        spec = TileSpec(scope.real, tile, *counts, terms, result_stride, pairing, may_add=True)
        adds = block - begin if statement.assigns else 1
        with (
            function.blocks(0, columns, tile.columns) as (column, column_count),
            function.blocks(0, height, tile.rows) as (first, row_count),
        ):
            result = start.address(target) + (first * result_stride + column)
            operands = lefts.address, rights.address, result.address
            callee = tile_function(function.module, spec)
            function.call(
                callee, row_count, column_count, depth, *operands, adds, first * step, column
            )


def _tile(scope: Scope, products: list[Statement], columns: int) -> Tile:
    is_paired = any(product.is_paired for product in products)
    return scope.plan.vectors.tile(columns, scope.plan.operands if is_paired else None)


def _pairs(scope: Scope, number: int) -> Pointer:
    """Where the first pair of one operand's block goes, in scratch memory."""
    return scope.slot(("pairs",)).follow(scope.real) + paired_start(scope.plan, number)


def _lines(first: Pointer, stride: int) -> Callable[[Value], Pointer]:
    return lambda number: first + number * stride
