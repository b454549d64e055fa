"""A routine's own function: it lists the live rows, then calls the kernels in order."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from elman._compiler.backends.extents import margin_for
from elman._compiler.backends.native.emit.kernels import buffers_of, kernel_function
from elman._compiler.backends.native.emit.llvm import (
    I32,
    I64,
    PTR,
    VOID,
    Function,
    Module,
    Pointer,
    Value,
    Variable,
)
from elman._compiler.backends.native.emit.scope import Scope
from elman._compiler.backends.native.plan.fusion import Block, Kernel
from elman._compiler.backends.native.plan.lower import Plan
from elman._compiler.backends.native.plan.nests import Rows
from elman._compiler.backends.native.target import Target
from elman._compiler.language.ir import Index, Size


def routine_function(module: Module, plan: Plan, blocks: Sequence[Block]) -> Function:
    """Emits `routine(frame)`, which runs `blocks` in order."""
    function = module.private("routine", [PTR])
    scope = Scope.of(plan, function)
    tables = dict.fromkeys(kernel.nest.rows for block in blocks for kernel in block.kernels)
    totals = {rows: _list_rows(scope, rows) if rows.ranges else 1 for rows in tables}

    def call(kernel: Kernel, begin: Value | int, end: Value | int) -> None:
        pointers = (scope.base(name).address for name in buffers_of(plan, kernel))
        callee = kernel_function(module, plan, kernel)
        function.call(callee, scope.frame.address, begin, end, *pointers)

    for block in blocks:
        if not block.direction:
            call(block.kernels[0], 0, totals[block.kernels[0].nest.rows])
            continue
        steps = _step_count(scope)
        with function.loop(0, steps) as turn:
            step = turn if block.direction > 0 else steps - 1 - turn
            for kernel in block.kernels:
                starts = scope.slot(("starts", kernel.nest.rows)).follow(I64) + step
                begin, end = starts.load(), (starts + 1).load()
                with function.when(begin.compare("<", end)):
                    call(kernel, begin, end)
    return function


def _step_count(scope: Scope) -> Value:
    room = scope.plan.steps
    return scope.index(Index(Size(str(scope.plan.program.time)), room.total))


def _list_rows(scope: Scope, rows: Rows) -> Value:
    """Fills a table, in order of its first variable, and returns the number of rows.

    If that variable is a step, `starts` gets the first row of each step, and then the total.
    """
    function, plan = scope.function, scope.plan
    table = scope.slot(("table", rows)).follow(I32)
    starts = scope.slot(("starts", rows)).follow(I64)
    count = Variable(function.integer(0))
    has_steps = rows.ranges[0].axis == plan.program.time
    with ExitStack() as stack:
        inner = scope
        for over in rows.ranges:
            is_step = has_steps and over is rows.ranges[0]
            room = plan.steps if is_step else margin_for([(over.start, over.stop)])
            stop = scope.index(Index(Size(over.axis), room.after))
            value = stack.enter_context(function.loop(-room.before, stop))
            inner = inner.bind(over.variable, value)
            if is_step:
                (starts + (value + room.before)).store(count.get())
        for over in reversed(rows.ranges):  # examples first: a step's bounds look up their lengths
            value = inner.variables[over.variable]
            is_after_start = value.compare(">=", inner.index(over.start))
            is_before_stop = value.compare("<", inner.index(over.stop))
            stack.enter_context(function.when(is_after_start & is_before_stop))
        if rows.cut:
            (truncation, last), step = rows.cut, inner.variables[rows.ranges[0].variable]
            here, there = (
                t.at_least(0).at_most(inner.index(last)) / truncation.length
                for t in (step, step + truncation.offset)
            )
            stack.enter_context(function.when(here.compare("==", there)))
        for column, over in enumerate(rows.ranges):
            entry = table + (count.get() * len(rows.ranges) + column)
            entry.store(inner.variables[over.variable].cast("trunc", "i32"))
        count.set(count.get() + 1)
    if has_steps:
        (starts + _step_count(scope)).store(count.get())
    return count.get()


@contextmanager
def flushing_denormals(function: Function, target: Target) -> Iterator[None]:
    """Flushes denormals, which are often slow, to zero. Restores the caller's mode after."""
    if target.is_x86:
        saved, changed = (Pointer(function.allocate(I32), I32) for _ in range(2))
        function.call_external(VOID, "llvm.x86.sse.stmxcsr", saved.address)
        changed.store(saved.load() | 0x8040)  # flush to zero, and denormals are zero
        function.call_external(VOID, "llvm.x86.sse.ldmxcsr", changed.address)
        yield
        function.call_external(VOID, "llvm.x86.sse.ldmxcsr", saved.address)
    else:
        mode = function.call_external(I64, "llvm.aarch64.get.fpcr")
        function.call_external(VOID, "llvm.aarch64.set.fpcr", mode | 1 << 24)
        yield
        function.call_external(VOID, "llvm.aarch64.set.fpcr", mode)
