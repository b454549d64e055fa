"""The module's entry points. One of them runs many batches, so Python need not run per update."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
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
from elman._compiler.backends.native.frame import APART, JobWord, Ports
from elman._compiler.backends.native.plan.lower import Plan
from elman._compiler.language.ir import MEMBER, MEMBER_LENGTHS, Index, Range, Read

_MOST_UNROLLED = 4
_LONGEST_RUN = 32
_MOST_SHUFFLED = 8  # numbers in a row, for members' rows to be loaded together and sorted out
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
        timed = self._with_rows(names, 2)
        wide = list(filter(self._can_be_wide, timed))
        with function.loop(0, count) as example:
            with self._sequences(begin, example) as (at, sequence):
                for name in self._with_rows(names, 1):
                    self._transfer(name, at, sequence)
            self._transfer_steps([name for name in timed if name not in wide], begin, example)
            strides = function.cases(self.word(JobWord.LANE_STRIDE), (APART, 0, 1) if wide else ())
            for lane_stride in strides:
                if lane_stride == APART:
                    self._transfer_steps(wide, begin, example)
                else:
                    self._feed_vectors(wide, begin, example, lane_stride)

    def _transfer_steps(self, names: Sequence[str], begin: Value, example: Value) -> None:
        """Copies one example's steps, a member at a time."""
        if not names:
            return
        with self._sequences(begin, example) as (at, sequence):
            start = (self.array(JobWord.STARTS) + sequence).load()
            with at.function.loop(0, (self.array(JobWord.LENGTHS) + sequence).load()) as step:
                for name in names:
                    row = start + step * self.word(JobWord.STRIDE)
                    self._transfer(name, at.bind("time", step), row)

    def _can_be_wide(self, name: str) -> bool:
        plan = self._scope.plan
        axes = (a for a in self._program.tensors[name].axes if not self._program.is_dynamic(a))
        is_short = prod(plan.sizes[axis] for axis in axes) <= _MOST_SHUFFLED * plan.members
        return plan.members > 1 and name in self._ports.feeds and is_short

    def _feed_vectors(
        self, names: Sequence[str], begin: Value, example: Value, lane_stride: int
    ) -> None:
        """Copies one example's steps for a vector of members, from one row or neighbouring ones."""
        scope, members = self._scope, self._scope.plan.members
        width = scope.plan.vectors.width(members)
        sequence = (self.array(JobWord.ORDER) + (begin + example * members)).load()
        start = (self.array(JobWord.STARTS) + sequence).load()
        steps = (scope.slot(("lengths",)).follow(I64) + example).load()
        with scope.function.loop(0, steps) as step, scope.function.loop(0, members, width) as lane:
            row = start + step * self.word(JobWord.STRIDE) + lane * lane_stride
            at = scope.bind("batch", example).bind("time", step).bind(MEMBER, lane)
            for name in names:
                element, place, free = self._row(name, at)
                points = list(itertools.product(*map(place.extent, free)))
                rows = self._array(name) + row * len(points)
                loaded = rows.load(len(points) * (width if lane_stride else 1))
                for number, point in enumerate(points):
                    for over, position in zip(free, point, strict=True):
                        place = place.bind(over.variable, position)
                    picks = [number + n * lane_stride * len(points) for n in range(width)]
                    place.address(element).store(loaded.shuffle(loaded, picks))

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

    def _row(self, name: str, at: Scope) -> tuple[Read, Scope, list[Range]]:
        """An element of a tensor, a scope that binds what `at` does of it, and its other ranges."""
        element, domain = self._program.whole(name)
        place, free = at, []
        for over in domain:
            role = MEMBER if over.axis == MEMBER else self._program.axes[over.axis].role
            if role and role in at.variables:
                place = place.bind(over.variable, at.variables[role])
            else:
                free.append(over)
        return element, place, free

    def _array(self, name: str) -> Pointer:
        word = self.words + (JobWord.PORTS + (*self._ports.feeds, *self._ports.drains).index(name))
        return word.follow_fixed(self._scope.base(name).element)

    def _transfer(self, name: str, at: Scope, row: Value) -> None:
        """Copies one row. `at` binds its step, example and member, as far as it has them."""
        element, place, free = self._row(name, at)
        array, ports = self._array(name), self._ports
        extents = [place.extent(over) for over in free]
        # Numbers that are neighbours on both sides go as a vector. A long row goes in several.
        run = 1
        if free and place.stride(element, free[-1]) == 1:
            divisors = range(1, _LONGEST_RUN + 1)
            run = max(n for n in divisors if len(extents[-1]) % n == 0)
            extents[-1] = extents[-1][::run]
        # A short row is copied by straight code, since a loop would cost more than its work.
        is_short = prod(map(len, extents)) <= _MOST_UNROLLED
        for point in itertools.product(*extents) if is_short else [()]:
            with ExitStack() as stack:
                loops = (at.function.loop(0, each.stop, each.step) for each in extents)
                positions: Sequence[Value | int] = point or [*map(stack.enter_context, loops)]
                index = row
                for over, position in zip(free, positions, strict=True):
                    place = place.bind(over.variable, position)
                    index = index * len(place.extent(over)) + position
                inside, outside = place.address(element), array + index
                source, destination = (
                    (outside, inside) if name in ports.feeds else (inside, outside)
                )
                destination.store(source.load(run))
