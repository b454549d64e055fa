"""A small writer of LLVM text, with operators on values and structured control flow."""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np


@dataclass(frozen=True)
class Type:
    element: str
    lanes: int = 0  # 0 for a scalar

    def __str__(self) -> str:
        return f"<{self.lanes} x {self.element}>" if self.lanes else self.element

    def of(self, element: str) -> Type:
        return Type(element, self.lanes)

    @property
    def scalar(self) -> Type:
        return Type(self.element)

    @property
    def is_real(self) -> bool:
        return self.element in ("float", "double")

    @property
    def suffix(self) -> str:
        """How the name of an intrinsic spells this type."""
        element = {"float": "f32", "double": "f64", "ptr": "p0"}.get(self.element, self.element)
        return f"v{self.lanes}{element}" if self.lanes else element


VOID, I32, I64, PTR = map(Type, ("void", "i32", "i64", "ptr"))

# Each operator's instruction for reals, and for integers.
_ARITHMETIC = {
    "+": ("fadd", "add"),
    "-": ("fsub", "sub"),
    "*": ("fmul", "mul"),
    "/": ("fdiv", "sdiv"),
}
_COMPARISONS = {
    "<": ("fcmp olt", "icmp slt"),
    "<=": ("fcmp ole", "icmp sle"),
    ">": ("fcmp ogt", "icmp sgt"),
    ">=": ("fcmp oge", "icmp sge"),
    "==": ("fcmp oeq", "icmp eq"),
    "!=": ("fcmp une", "icmp ne"),
}


@dataclass(frozen=True, eq=False)
class Value:
    """A value in a function. Operating on it appends to the function's current block."""

    function: Function
    type: Type
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, other: Operand) -> Value:
        return other if isinstance(other, Value) else self.function.constant(self.type, other)

    def instruction(self, opcode: str, other: Operand) -> Value:
        return self.function.emit(self.type, f"{opcode} {self}, {self.like(other).name}")

    def arithmetic(self, op: str, other: Operand) -> Value:
        if not self.type.is_real and (op, other) in (("+", 0), ("-", 0), ("*", 1)):
            return self
        return self.instruction(_ARITHMETIC[op][not self.type.is_real], other)

    def __add__(self, other: Operand) -> Value:
        return self.arithmetic("+", other)

    def __sub__(self, other: Operand) -> Value:
        return self.arithmetic("-", other)

    def __mul__(self, other: Operand) -> Value:
        return self.arithmetic("*", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.arithmetic("/", other)

    def __and__(self, other: Operand) -> Value:
        return self.instruction("and", other)

    def __or__(self, other: Operand) -> Value:
        return self.instruction("or", other)

    def __neg__(self) -> Value:
        return self.function.emit(self.type, f"fneg {self}")

    def compare(self, op: str, other: Operand) -> Value:
        opcode = _COMPARISONS[op][not self.type.is_real]
        return self.function.emit(self.type.of("i1"), f"{opcode} {self}, {self.like(other).name}")

    def select(self, first: Value, second: Operand) -> Value:
        return self.function.emit(first.type, f"select {self}, {first}, {first.like(second)}")

    def at_most(self, limit: Operand) -> Value:
        """The minimum of this value and `limit`. A NaN stays a NaN."""
        return self.compare(">", limit).select(self.like(limit), self)

    def at_least(self, limit: Operand) -> Value:
        return self.compare("<", limit).select(self.like(limit), self)

    def fma(self, factor: Operand, addend: Operand) -> Value:
        """`self * factor + addend`, in one instruction where the processor has it."""
        return self.intrinsic("fmuladd", self.like(factor), self.like(addend))

    def intrinsic(self, name: str, *others: Value) -> Value:
        full_name = f"llvm.{name}.{self.type.suffix}"
        return self.function.call_external(self.type, full_name, self, *others)

    def cast(self, opcode: str, element: str) -> Value:
        result = self.type.of(element)
        return self.function.emit(result, f"{opcode} {self} to {result}")

    def splat(self, lanes: int) -> Value:
        one = Type(self.type.element, 1)
        vector = self.function.emit(one, f"insertelement {one} poison, {self}, i32 0")
        return vector.shuffle(vector, [0] * lanes)

    def shuffle(self, other: Value, picks: Sequence[int]) -> Value:
        mask = self.function.vector("i32", picks)
        result = Type(self.type.element, len(picks))
        return self.function.emit(result, f"shufflevector {self}, {other}, {mask}")

    def first_lane(self) -> Value:
        return self.function.emit(self.type.scalar, f"extractelement {self}, i32 0")


Operand: TypeAlias = Value | int | float


@dataclass(frozen=True)
class Pointer:
    """An address, counted in elements. It need only be aligned to one element."""

    address: Value
    element: Type

    def __add__(self, count: Value | int) -> Pointer:
        if count == 0:
            return self
        function = self.address.function
        offset = count if isinstance(count, Value) else function.constant(I64, count)
        text = f"getelementptr {self.element}, {self.address}, {offset}"
        return Pointer(function.emit(offset.type.of("ptr"), text), self.element)

    def load(self, lanes: int = 0) -> Value:
        loaded = Type(self.element.element, lanes)
        return self.address.function.emit(loaded, f"load {loaded}, {self.address}, align 4")

    def load_fixed(self) -> Value:
        """Loads what no native code ever writes, so a loop with stores need not load it again."""
        text = f"load {self.element}, {self.address}, align 4, !invariant.load !{{}}"
        return self.address.function.emit(self.element, text)

    def store(self, value: Value) -> None:
        self.address.function.emit(VOID, f"store {value}, {self.address}, align 4")

    def gather(self, mask: Value) -> Value:
        """Loads from a vector of addresses. A lane that is not in `mask` gets zero."""
        function, loaded = self.address.function, Type(self.element.element, mask.type.lanes)
        name = f"llvm.masked.gather.{loaded.suffix}.{self.address.type.suffix}"
        operands = self.address, function.constant(I32, 4), mask, function.constant(loaded, 0)
        return function.call_external(loaded, name, *operands)

    def store_where(self, mask: Value, value: Value) -> None:
        """Stores the lanes in `mask`: side by side or, given a vector of addresses, apart."""
        function, kind = self.address.function, "scatter" if self.address.type.lanes else "store"
        name = f"llvm.masked.{kind}.{value.type.suffix}.{self.address.type.suffix}"
        function.call_external(VOID, name, value, self.address, function.constant(I32, 4), mask)

    def follow(self, element: Type) -> Pointer:
        """Loads the pointer that is stored at this address."""
        return Pointer(Pointer(self.address, PTR).load(), element)

    def follow_fixed(self, element: Type) -> Pointer:
        """Like `follow`, for a pointer that no native code ever writes."""
        return Pointer(Pointer(self.address, PTR).load_fixed(), element)


class Variable:
    """A mutable local, which LLVM turns into a register."""

    def __init__(self, initial: Value) -> None:
        self._type, self._slot = initial.type, initial.function.allocate(initial.type)
        self.set(initial)

    def get(self) -> Value:
        return self._slot.function.emit(self._type, f"load {self._type}, {self._slot}")

    def set(self, value: Value) -> None:
        self._slot.function.emit(VOID, f"store {value}, {self._slot}")


class Function:
    """An LLVM function that returns void. Its pointer parameters must not alias."""

    def __init__(
        self, module: Module, name: str, parameters: Sequence[Type], is_exported: bool
    ) -> None:
        self.module, self.name, self._is_exported = module, name, is_exported
        self.parameters = [Value(self, kind, f"%a{n}") for n, kind in enumerate(parameters)]
        self._allocations: list[str] = []
        self._lines: list[str] = []

    def emit(self, result: Type, text: str) -> Value:
        name = f"%v{len(self._lines)}"
        self._lines.append(f"  {text}" if result == VOID else f"  {name} = {text}")
        return Value(self, result, name)

    def allocate(self, kind: Type) -> Value:
        name = f"%s{len(self._allocations)}"
        self._allocations.append(f"  {name} = alloca {kind}")
        return Value(self, PTR, name)

    def constant(self, kind: Type, number: float) -> Value:
        if kind.is_real:
            with np.errstate(over="ignore"):
                exact = float(np.float32(number)) if kind.element == "float" else number
            text = f"0x{struct.pack('>d', exact).hex().upper()}"
        else:
            text = str(int(number))
        return Value(self, kind, f"splat ({kind.element} {text})" if kind.lanes else text)

    def integer(self, number: Value | int) -> Value:
        return number if isinstance(number, Value) else self.constant(I64, number)

    def vector(self, element: str, numbers: Sequence[int]) -> Value:
        text = ", ".join(f"{element} {number}" for number in numbers)
        return Value(self, Type(element, len(numbers)), f"<{text}>")

    def joined(self, scalars: Sequence[Value]) -> Value:
        kind = Type(scalars[0].type.element, len(scalars))
        vector = Value(self, kind, "poison")
        for lane, scalar in enumerate(scalars):
            vector = self.emit(kind, f"insertelement {vector}, {scalar}, i32 {lane}")
        return vector

    def call(self, callee: Function, *arguments: Value | int) -> None:
        listed = ", ".join(str(self.integer(argument)) for argument in arguments)
        self.emit(VOID, f"call void @{callee.name}({listed})")

    def call_external(self, result: Type, name: str, *arguments: Value) -> Value:
        types = ", ".join(str(argument.type) for argument in arguments)
        self.module.declarations[name] = f"declare {result} @{name}({types})"
        return self.emit(result, f"call {result} @{name}({', '.join(map(str, arguments))})")

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        label = f"b{len(self._lines)}"
        self._lines += [
            f"  br {condition}, label %{label}.then, label %{label}.end",
            f"{label}.then:",
        ]
        yield
        self._lines += [f"  br label %{label}.end", f"{label}.end:"]

    @contextmanager
    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        label = f"b{len(self._lines)}"
        self._lines += [f"  br label %{label}.test", f"{label}.test:"]
        holds = condition()
        self._lines += [f"  br {holds}, label %{label}.body, label %{label}.end", f"{label}.body:"]
        yield
        self._lines += [f"  br label %{label}.test", f"{label}.end:"]

    @contextmanager
    def loop(self, start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
        counter = Variable(self.integer(start))
        with self.repeat(lambda: counter.get().compare("<", stop)):
            current = counter.get()
            yield current
            counter.set(current.instruction("add nsw", step))

    @contextmanager
    def blocks(
        self, start: Value | int, stop: Value | int, size: int
    ) -> Iterator[tuple[Value, Value]]:
        """A loop over blocks: where each starts, and its size, which for the last may be less."""
        with self.loop(start, stop, size) as first:
            yield first, (self.integer(stop) - first).at_most(size)

    def cases(self, value: Value, options: Iterable[int]) -> Iterator[int]:
        """Use as `for n in cases(…)`: the loop's body is emitted once for each option."""
        for option in options:
            with self.when(value.compare("==", option)):
                yield option

    def __str__(self) -> str:
        parameters = ", ".join(
            f"ptr noalias {p.name}" if p.type == PTR else str(p) for p in self.parameters
        )
        linkage = "" if self._is_exported else "internal "
        head = f"define {linkage}void @{self.name}({parameters}) #0 {{"
        return "\n".join([head, *self._allocations, *self._lines, "  ret void", "}"])


class Module:
    def __init__(self, vector_bits: int, is_inlined: bool = False) -> None:
        self.declarations: dict[str, str] = {}
        self.shared: dict[Hashable, Function] = {}
        self._functions: list[Function] = []
        self._vector_bits = vector_bits
        self._inlining = "alwaysinline" if is_inlined else "noinline"

    def exported(self, name: str, parameters: Sequence[Type]) -> Function:
        return self._add(name, parameters, is_exported=True)

    def private(self, kind: str, parameters: Sequence[Type]) -> Function:
        return self._add(f"{kind}{len(self._functions)}", parameters, is_exported=False)

    def _add(self, name: str, parameters: Sequence[Type], is_exported: bool) -> Function:
        self._functions.append(Function(self, name, parameters, is_exported))
        return self._functions[-1]

    def __str__(self) -> str:
        # "no-builtins" stops loops from turning into calls to the C library. Kept apart,
        # functions compile faster and have the registers to themselves.
        widths = (f'"{k}-vector-width"="{self._vector_bits}"' for k in ("prefer", "min-legal"))
        attributes = (
            f'attributes #0 = {{ nounwind {self._inlining} "no-builtins" {" ".join(widths)} }}'
        )
        return "\n\n".join([*map(str, self._functions), *self.declarations.values(), attributes])
