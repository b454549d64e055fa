"""Indices and addresses inside one emitted function."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce

from elman._compiler.backends.native.emit.llvm import I32, I64, Function, Pointer, Type, Value
from elman._compiler.backends.native.frame import Slot, slots
from elman._compiler.backends.native.plan.lower import Plan
from elman._compiler.backends.native.plan.nests import Rows
from elman._compiler.language.ir import Index, Range, Read, Size, extent


@dataclass(frozen=True)
class Scope:
    plan: Plan
    function: Function
    frame: Pointer
    # Buffers that came as parameters. Others are fetched from the frame.
    buffers: Mapping[str, Value] = field(default_factory=dict)
    variables: Mapping[str, Value] = field(default_factory=dict)

    @staticmethod
    def of(plan: Plan, function: Function) -> Scope:
        """The scope of a function whose first parameter is the frame."""
        return Scope(plan, function, Pointer(function.parameters[0], I64))

    @property
    def real(self) -> Type:
        return Type("float" if self.plan.vectors.itemsize == 4 else "double")

    def slot(self, slot: Slot) -> Pointer:
        return self.frame + slots(self.plan)[slot]

    def bind(self, variable: str, value: Value | int) -> Scope:
        return replace(self, variables={**self.variables, variable: self.function.integer(value)})

    def at_start(self, ranges: Sequence[Range]) -> Scope:
        return reduce(lambda s, over: s.bind(over.variable, s.index(over.start)), ranges, self)

    def at_row(self, rows: Rows, row: Value) -> Scope:
        scope = self
        for column, over in enumerate(rows.ranges):
            entry = self.slot(("table", rows)).follow(I32) + (row * len(rows.ranges) + column)
            scope = scope.bind(over.variable, entry.load().cast("sext", "i64"))
        return scope

    @contextmanager
    def loops(self, ranges: Sequence[Range]) -> Iterator[Scope]:
        scope = self
        with ExitStack() as stack:
            for over in ranges:
                counter = self.function.loop(self.index(over.start), self.index(over.stop))
                scope = scope.bind(over.variable, stack.enter_context(counter))
            yield scope

    def extent(self, over: Range) -> range:
        return extent(over, self.plan.sizes)

    def index(self, index: Index) -> Value:
        match index.base:
            case None:
                return self.function.integer(index.offset)
            case str(variable):
                base = self.variables[variable]
            case Size(axis) if not self.plan.program.is_dynamic(axis):
                return self.function.integer(self.plan.sizes[axis] + index.offset)
            case Size(axis, ()):
                base = self.slot(("size", axis)).load()
            case Size(_, owners):
                lengths = self.slot(("lengths",)).follow(I64)
                base = reduce(Value.at_most, ((lengths + self.variables[b]).load() for b in owners))
            case Read() as lookup:
                base = self.address(lookup).load().cast("sext", "i64")
        return base + index.offset

    def base(self, tensor: str) -> Pointer:
        name = self.plan.buffers[tensor].name
        element = I32 if self.plan.program.tensors[name].integer else self.real
        if name in self.buffers:
            return Pointer(self.buffers[name], element)
        return self.slot(("buffer", name)).follow_fixed(element)

    def address(self, access: Read) -> Pointer:
        buffer, program = self.plan.buffers[access.tensor], self.plan.program
        pointer, row = self.base(access.tensor), None
        for slot in buffer.dynamic:
            axis = program.tensors[access.tensor].axes[slot]
            at = self.index(access.indices[slot])
            room = self.slot(("capacity", axis)).load_fixed()
            if axis == program.time:
                at += buffer.margin.before
                room += buffer.margin.total
            row = at if row is None else row * room + at
        if row is not None:
            pointer += row * buffer.row_size
        # Slowest first, so that what an inner loop does not change can be hoisted out of it.
        for slot, stride in reversed(list(buffer.strides.items())):
            pointer += self.index(access.indices[slot]) * stride
        return pointer

    def stride(self, access: Read, over: Range) -> int:
        """The distance, in elements, that `access` moves when a static variable moves by one."""
        strides = self.plan.buffers[access.tensor].strides
        return sum(
            strides[n] for n, index in enumerate(access.indices) if index.base == over.variable
        )
