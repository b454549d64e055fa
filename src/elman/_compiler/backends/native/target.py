"""The processor to compile for, and the vector shapes that suit it."""

from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeAlias

import llvmlite.binding as llvm

from elman._common.errors import ElmanError

Operands: TypeAlias = Literal["bfloat16", "int16"]


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str
    vector_bytes: int
    registers: int

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def has_bfloat16(self) -> bool:
        return "+avx512bf16" in self.features.split(",")

    @property
    def has_vnni(self) -> bool:
        """Whether one instruction multiplies 16-bit integers and adds them to a sum."""
        return not {"+avx512vnni", "+avxvnni"}.isdisjoint(self.features.split(","))


@cache
def host() -> Target:
    triple, cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
    features = llvm.get_host_cpu_features()
    if triple.startswith("x86_64"):
        vectors = (
            (64, 32) if features.get("avx512vl") else (32, 16) if features.get("avx2") else (16, 16)
        )
    elif triple.startswith(("aarch64", "arm64")):
        vectors = (16, 32)
    else:
        raise ElmanError(f"elman compiles for x86-64 and AArch64, and this machine is {triple}.")
    return Target(triple, cpu, features.flatten(), *vectors)


def vector_lanes() -> int:
    """How many float32 numbers a register holds."""
    return host().vector_bytes // 4


def fastest_operands() -> Operands | None:
    """Those with which this processor's large products are fastest, if any beat float32."""
    target = host()
    # Intel's processors have the instruction too, but issue it at half the rate of float32.
    if target.has_bfloat16 and target.cpu.startswith("znver"):
        return "bfloat16"
    return "int16" if target.is_x86 and target.vector_bytes >= 32 else None


def is_imitated(operands: Operands) -> bool:
    """Whether this processor has no instruction for such pairs."""
    return not (host().has_bfloat16 if operands == "bfloat16" else host().is_x86)


@dataclass(frozen=True)
class Tile:
    """A block of a matrix product that stays in registers: `rows` × `vectors` accumulators."""

    rows: int
    vectors: int
    width: int

    @property
    def columns(self) -> int:
        return self.vectors * self.width


@dataclass(frozen=True)
class Vectors:
    """A target's vector unit, for one precision."""

    target: Target
    itemsize: int

    def width(self, extent: int) -> int:
        """The vector width for `extent` elements: a register, or a smaller power of two."""
        return min(self.target.vector_bytes // self.itemsize, power_of_two(extent))

    def count(self, extent: int) -> int:
        return ceil_div(extent, self.width(extent))

    def tile(self, columns: int, operands: Operands | None = None) -> Tile:
        """The tile for a result with this many columns, which it cuts into nearly equal panels."""
        registers, needed = self.target.registers, max(self.count(columns), 1)
        if operands == "int16" and not self.target.has_vnni:
            registers -= 1  # for the products, on their way to the sums
        most = 5 if registers > 16 else 3 if registers == 16 else 2
        vectors = ceil_div(needed, ceil_div(needed, most))
        # Beside the accumulators go one row of weights and one broadcast value. More than eight
        # rows would run out of registers for their addresses.
        return Tile(min(8, (registers - vectors - 1) // vectors), vectors, self.width(columns))


def power_of_two(least: int) -> int:
    return 1 << (max(least, 1) - 1).bit_length()


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
