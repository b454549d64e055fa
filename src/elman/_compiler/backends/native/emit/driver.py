"""The module's entry points. One of them runs many batches, so Python need not run per update."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import prod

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
from elman._compiler.backends.native.emit.team import add_up, share_batch
from elman._compiler.backends.native.frame import JobWord, Ports
from elman._compiler.backends.native.plan.lower import Plan
from elman._compiler.language.ir import MEMBER, MEMBER_LENGTHS, Index, Read

_MOST_UNROLLED = 4
_MOST_INLINED = 256  # numbers in all of a plan's rows. A kernel then costs less than its call


def emit_module(plan: Plan, ports: Ports | None) -> str:
    """Exports `run(frame)` or, with ports, `drive(frame, job, first, stop, team, rank)`."""
    is_tiny = sum(buffer.row_size for buffer in plan.buffers.values()) <= _MOST_INLINED
    module = Module(8 * plan.vectors.target.vector_bytes, is_inlined=is_tiny and bool(ports))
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
    """Emits the batch loop."""
    function, job = scope.function, _Job(scope, ports)
    _, _, first, stop, team, rank = function.parameters
    turns, room = job.word(JobWord.TURNS), scope.slot(("capacity", job.batch_axis)).load()
    with function.loop(first, stop) as batch:
        begin, end = ((job.array(JobWord.BOUNDS) + (batch + n)).load() for n in (0, 1))
        count = (end - begin) / scope.plan.members
        job.transfer_once(ports.feeds, batch)
        if not ports.summed:
            job.take(batch, begin, count)
            for routine in routines:
                function.call(routine, scope.frame.address)
        else:
            totals = replace(scope, frame=(job.words + JobWord.TOTALS).follow(I64))
            with share_batch(scope, ports.summed, routines[-1], team, rank, batch - first):
                with function.loop(0, turns) as turn:
                    done = (turn * room).at_most(count)
                    rest = begin + done * scope.plan.members
                    job.take(batch, rest, (count - done).at_most(room))
                    for routine in routines[:-1]:
                        function.call(routine, scope.frame.address)
                    with function.when(turn.compare("<", turns - 1)):
                        add_up(ports.summed, totals, scope)
                with function.when(turns.compare(">", 1)):
                    add_up(ports.summed, scope, totals, clears=True)
        job.transfer_once(ports.drains, batch)
        if not ports.summed:
            job.transfer_sequences(ports.drains, begin, count)


class _Job:
    """Emits the copying between a job's arrays and the workspace."""

    def __init__(self, scope: Scope, ports: Ports) -> None:
        self._scope, self._ports, self._program = scope, ports, scope.plan.program
        self.words = Pointer(scope.function.parameters[1], I64)
        self.batch_axis = str(self._program.batch)

    def word(self, word: JobWord) -> Value:
        return (self.words + word).load_fixed()

    def array(self, word: JobWord) -> Pointer:
        return (self.words + word).follow_fixed(I64)

    def take(self, batch: Value, begin: Value, count: Value) -> None:
        """Makes `count` examples, from `begin` in the order, the batch of the workspace."""
        scope, function = self._scope, self._scope.function
        longest = Variable((self.array(JobWord.LONGEST) + batch).load())
        with function.loop(0, count) as example:
            # Buffers have room for one step or more, even if every member's sequence is empty.
            steps = Variable(function.integer(1))
            with self._sequences(begin, example) as (at, sequence):
                length = (self.array(JobWord.LENGTHS) + sequence).load()
                steps.set(steps.get().at_least(length))
                if MEMBER_LENGTHS in scope.plan.buffers:
                    element = Read(MEMBER_LENGTHS, (Index("batch"), Index(MEMBER)))
                    at.address(element).store(length.cast("trunc", "i32"))
            (scope.slot(("lengths",)).follow(I64) + example).store(steps.get())
            longest.set(longest.get().at_least(steps.get()))
        scope.slot(("size", str(self._program.time))).store(longest.get())
        scope.slot(("size", self.batch_axis)).store(count)
        self.transfer_sequences(self._ports.feeds, begin, count)

    def transfer_once(self, names: Sequence[str], batch: Value) -> None:
        for name in self._with_rows(names, 0):
            self._transfer(name, self._scope, batch)

    def transfer_sequences(self, names: Sequence[str], begin: Value, count: Value) -> None:
        function = self._scope.function
        with function.loop(0, count) as example, self._sequences(begin, example) as (at, sequence):
            for name in self._with_rows(names, 1):
                self._transfer(name, at, sequence)
            start, stride = (
                (self.array(JobWord.STARTS) + sequence).load(),
                self.word(JobWord.STRIDE),
            )
            with function.loop(0, (self.array(JobWord.LENGTHS) + sequence).load()) as step:
                for name in self._with_rows(names, 2):
                    self._transfer(name, at.bind("time", step), start + step * stride)

    @contextmanager
    def _sequences(self, begin: Value, example: Value) -> Iterator[tuple[Scope, Value]]:
        """A loop over the sequences of one example: one for each member."""
        scope, members = self._scope, self._scope.plan.members
        with scope.function.loop(0, members) as member:
            sequence = (self.array(JobWord.ORDER) + (begin + example * members + member)).load()
            yield scope.bind("batch", example).bind(MEMBER, member), sequence

    def _with_rows(self, names: Sequence[str], dynamic_axes: int) -> list[str]:
        program = self._program
        ranks = (sum(map(program.is_dynamic, program.tensors[name].axes)) for name in names)
        return [name for name, rank in zip(names, ranks, strict=True) if rank == dynamic_axes]

    def _transfer(self, name: str, at: Scope, row: Value) -> None:
        """Copies one row. `at` binds its step, example and member, as far as it has them."""
        program, ports = self._program, self._ports
        element, domain = program.whole(name)
        place, free = at, []
        for over in domain:
            role = MEMBER if over.axis == MEMBER else program.axes[over.axis].role
            if role and role in at.variables:
                place = place.bind(over.variable, at.variables[role])
            else:
                free.append(over)
        word = self.words + (JobWord.PORTS + (*ports.feeds, *ports.drains).index(name))
        array = word.follow_fixed(at.base(name).element)
        # A short row is copied by straight code, since a loop would cost more than its work.
        extents = [place.extent(over) for over in free]
        is_short = prod(map(len, extents)) <= _MOST_UNROLLED
        for point in itertools.product(*extents) if is_short else [()]:
            for over, position in zip(free, point, strict=False):
                place = place.bind(over.variable, position)
            with place.loops([] if is_short else free) as inner:
                index = row
                for over, positions in zip(free, extents, strict=True):
                    index = index * len(positions) + inner.variables[over.variable]
                inside, outside = inner.address(element), array + index
                source, destination = (
                    (outside, inside) if name in ports.feeds else (inside, outside)
                )
                destination.store(source.load())
