"""The loops of each kind of kernel, around the register tile and the pointwise work."""

from dataclasses import replace

from elman._compiler.backends.native.emit.llvm import I64, PTR, Function, Module, Pointer, Value
from elman._compiler.backends.native.emit.pairs import pair_along, pair_rows
from elman._compiler.backends.native.emit.pointwise import emit_row
from elman._compiler.backends.native.emit.scope import Scope
from elman._compiler.backends.native.emit.tile import (
    Listed,
    Strided,
    TileSpec,
    block_sizes,
    tile_function,
)
from elman._compiler.backends.native.frame import LISTED_ROWS, pairs_in_row
from elman._compiler.backends.native.plan.fusion import Kernel
from elman._compiler.backends.native.plan.lower import Plan
from elman._compiler.backends.native.plan.nests import Statement
from elman._compiler.backends.native.target import ceil_div
from elman._compiler.language.ir import Range, Read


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
        _outer_product(scope, first, lane, begin, end)
    elif lane and kernel.products:
        _products(scope, kernel, lane, begin, end)
    else:
        with (
            function.loop(begin, end) as row,
            scope.at_row(kernel.nest.rows, row).loops(kernel.nest.outer) as inner,
        ):
            emit_row(inner, kernel)
    return function


def _products(scope: Scope, kernel: Kernel, lane: Range, begin: Value, end: Value) -> None:
    """Emits, per tile, each product into scratch memory and then the pointwise work on it.

    Panels of columns are outermost, so each panel of weights is fetched once for all rows.
    """
    function, rows, span = scope.function, kernel.nest.rows, scope.extent(lane)
    tile, target = scope.plan.vectors.tile(len(span)), scope.plan.vectors.target
    counts = tuple(range(tile.rows, 0, -1)), block_sizes(len(span), tile.columns)
    listed = scope.slot(("lists",)).follow(PTR)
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
        function.blocks(span.start, span.stop, tile.columns) as (column, columns),
        function.blocks(begin, end, tile.rows) as (first_row, row_count),
    ):
        in_list = None
        for product, result in results.items():
            data, weights = product.operands
            start = scope.at_start(product.terms).bind(lane.variable, column)
            loops = tuple(
                (len(scope.extent(over)), scope.stride(data, over), scope.stride(weights, over))
                for over in product.terms
            )
            # The gates of a cell all multiply one state.
            if in_list != (in_list := (data, product.terms, product.in_bfloat16)):
                with function.loop(0, row_count) as row:
                    numbers = at_row(start, first_row + row).address(data)
                    if product.in_bfloat16:
                        pairs = _pairs(scope, row)
                        pair_along(target, pairs, numbers, loops[0][0])
                        numbers = pairs
                    (listed + row).store(numbers.address)
            if product.in_bfloat16:
                ((count, *strides),) = loops
                loops = ((ceil_div(count, 2), strides[0], strides[1]),)
            depth = function.integer(loops[0][0])
            if product.starts_at_zero:  # rows are sorted by step, so test only the last
                step = rows.ranges[0]
                last = scope.at_row(rows, first_row + row_count - 1).variables[step.variable]
                depth = last.compare(">", step.start.offset).select(depth, 0)
            pairs_for = target if product.in_bfloat16 else None
            spec = TileSpec(scope.real, tile, *counts, Strided(loops), tile.columns, pairs_for)
            operands = listed.address, start.address(weights).address, result.address
            function.call(
                tile_function(function.module, spec), row_count, columns, depth, *operands, 0, 0, 0
            )
        with function.loop(0, row_count) as row:
            done = {product: result + row * tile.columns for product, result in results.items()}
            emit_row(at_row(scope, first_row + row), kernel, (column, columns), done)


def _outer_product(
    scope: Scope, statement: Statement, lane: Range, begin: Value, end: Value
) -> None:
    """Emits a weight gradient: a sum over the rows, in blocks small enough to stay in cache."""
    function, target, (left, right) = scope.function, statement.equation.target, statement.operands
    *outer, across = statement.nest.outer
    columns, span = len(scope.extent(lane)), scope.extent(across)
    tile = scope.plan.vectors.tile(columns)
    step, result_stride = scope.stride(left, across), scope.stride(target, across)
    counts = block_sizes(len(span), tile.rows), block_sizes(columns, tile.columns)
    pairs_for = scope.plan.vectors.target if statement.in_bfloat16 else None
    spec = TileSpec(scope.real, tile, *counts, Listed(step), result_stride, pairs_for)
    callee = tile_function(function.module, spec)
    lefts = scope.slot(("lists",)).follow(PTR)
    rights = lefts + LISTED_ROWS
    # With no rows at all, one empty block still has to write the zeros.
    with (
        scope.loops(outer) as scope,
        function.loop(begin, end.at_least(begin + 1), LISTED_ROWS) as first_row,
    ):
        start, depth = scope.at_start([across, lane]), (end - first_row).at_most(LISTED_ROWS)
        with function.loop(0, depth) as row:
            at_row = start.at_row(statement.nest.rows, first_row + row)
            (lefts + row).store(at_row.address(left).address)
            (rights + row).store(at_row.address(right).address)
        if pairs_for:
            _pair_listed(scope, lefts, depth, len(span), first=0)
            _pair_listed(scope, rights, depth, columns, first=LISTED_ROWS // 2)
            depth = (depth + 1) / 2
        adds = first_row - begin if statement.assigns else 1
        with (
            function.blocks(0, columns, tile.columns) as (column, column_count),
            function.blocks(0, len(span), tile.rows) as (row, row_count),
        ):
            result = start.address(target) + (row * result_stride + column)
            operands = lefts.address, rights.address, result.address
            function.call(
                callee, row_count, column_count, depth, *operands, adds, row * step, column
            )


def _pairs(scope: Scope, row: Value) -> Pointer:
    """A row of the scratch memory for data in bfloat16 pairs."""
    return scope.slot(("pairs",)).follow(scope.real) + row * pairs_in_row(scope.plan)


def _pair_listed(scope: Scope, listed: Pointer, rows: Value, count: int, first: int) -> None:
    """Turns a list of rows into one half as long, of their pairs from scratch row `first` on."""
    with scope.function.loop(0, (rows + 1) / 2) as pair:
        is_alone, pairs = (pair * 2 + 1).compare("==", rows), _pairs(scope, pair + first)
        low, high = ((listed + (pair * 2 + n).at_most(rows - 1)).follow(scope.real) for n in (0, 1))
        pair_rows(scope.plan.vectors.target, pairs, low, high, is_alone, count)
        (listed + pair).store(pairs.address)


def _pairing(scope: Scope, statement: Statement, lane: Range) -> None:
    *outer, term = statement.nest.outer
    (source,), copy = statement.equation.reads, statement.equation.target
    terms, count = len(scope.extent(term)), len(scope.extent(lane))
    with scope.loops(outer) as scope, scope.function.loop(0, ceil_div(terms, 2)) as pair:

        def row(access: Read, number: Value) -> Pointer:
            return scope.at_start([lane]).bind(term.variable, number).address(access)

        low, high = row(source, pair * 2), row(source, (pair * 2 + 1).at_most(terms - 1))
        is_alone = (pair * 2 + 1).compare("==", terms)
        pair_rows(scope.plan.vectors.target, row(copy, pair), low, high, is_alone, count)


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
