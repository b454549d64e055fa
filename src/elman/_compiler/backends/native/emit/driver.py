"""The module's entry points. One of them runs many batches, so Python need not run per update."""

from collections.abc import Sequence

from elman._compiler.backends.native.emit.llvm import (
    I64,
    PTR,
    Function,
    Module,
    Pointer,
    Value,
    Variable,
)
from elman._compiler.backends.native.emit.routine import flushing_denormals, routine_function
from elman._compiler.backends.native.emit.scope import Scope
from elman._compiler.backends.native.emit.team import share_batch
from elman._compiler.backends.native.frame import Ports
from elman._compiler.backends.native.plan.lower import Plan


def emit_module(plan: Plan, ports: Ports | None) -> str:
    """Exports `run(frame)` or, with ports, `drive(frame, job, first, stop, team, rank)`."""
    module = Module(8 * plan.vectors.target.vector_bytes)
    routines = [routine_function(module, plan, blocks) for blocks in plan.routines]
    name, parameters = ("drive", [PTR, PTR, I64, I64, I64, I64]) if ports else ("run", [PTR])
    entry = module.exported(name, parameters)
    with flushing_denormals(entry, plan.vectors.target):
        if ports:
            _drive(Scope.of(plan, entry), ports, routines)
        else:
            for routine in routines:
                entry.call(routine, entry.parameters[0])
    return str(module)


def _drive(scope: Scope, ports: Ports, routines: Sequence[Function]) -> None:
    """Emits the batch loop. `job` lists the addresses of `Batches`' arrays, then the ports'."""
    function, program = scope.function, scope.plan.program
    _, job, first, stop, team, rank = function.parameters
    order, bounds, starts, lengths, steps = ((Pointer(job, PTR) + n).follow(I64) for n in range(5))
    names = (*ports.feeds, *ports.drains)
    arrays = {
        n: (Pointer(job, PTR) + (5 + k)).follow(scope.base(n).element) for k, n in enumerate(names)
    }

    def transfer(name: str, at: Scope, row: Value) -> None:
        element, domain = program.whole(name)
        place = at
        for over in domain:
            if role := program.axes[over.axis].role:
                place = place.bind(over.variable, at.variables[role])
        static = [over for over in domain if not program.is_dynamic(over.axis)]
        with place.loops(static) as place:
            for over in static:
                row = row * len(place.extent(over)) + place.variables[over.variable]
            inside, outside = place.address(element), arrays[name] + row
            source, destination = (outside, inside) if name in ports.feeds else (inside, outside)
            destination.store(source.load())

    def transfer_all(names: Sequence[str], batch: Value, begin: Value, count: Value) -> None:
        ranks = {name: sum(map(program.is_dynamic, program.tensors[name].axes)) for name in names}
        for name in (name for name in names if ranks[name] == 0):
            transfer(name, scope, batch)
        with function.loop(0, count) as example:
            sequence, at = (order + (begin + example)).load(), scope.bind("batch", example)
            for name in (name for name in names if ranks[name] == 1):
                transfer(name, at, sequence)
            start = (starts + sequence).load()
            with function.loop(0, (lengths + sequence).load()) as step:
                for name in (name for name in names if ranks[name] == 2):
                    transfer(name, at.bind("time", step), start + step)

    with function.loop(first, stop) as batch:
        begin = (bounds + batch).load()
        count, longest = (bounds + (batch + 1)).load() - begin, Variable(steps.load())
        with function.loop(0, count) as example:
            length = (lengths + (order + (begin + example)).load()).load()
            (scope.slot(("lengths",)).follow(I64) + example).store(length)
            longest.set(longest.get().at_least(length))
        scope.slot(("size", str(program.time))).store(longest.get())
        scope.slot(("size", str(program.batch))).store(count)
        transfer_all(ports.feeds, batch, begin, count)
        if ports.summed:
            share_batch(scope, ports.summed, routines, team, rank, batch - first)
        else:
            for routine in routines:
                function.call(routine, scope.frame.address)
        transfer_all(ports.drains, batch, begin, count)
