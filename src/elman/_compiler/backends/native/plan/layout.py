"""Which slot of each tensor is contiguous in memory, and so runs along the vector lanes.

Arrays are copied in and out through strided views, so the choice is free. A product that wants
its weights the other way round gets a transposed copy.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from elman._compiler.graph.compose import derived
from elman._compiler.language.builder import Builder
from elman._compiler.language.ir import (
    Apply,
    Equation,
    Program,
    Read,
    Sizes,
    Tensor,
    extent,
    lookups,
    variables,
)

Layouts: TypeAlias = Mapping[str, int | None]  # tensor -> its contiguous slot, if any is static


@dataclass(frozen=True)
class Product:
    """`target[rows, lane] += sum(data[rows, …] * weights[…, lane])`."""

    data: Read
    weights: Read
    lane: str
    slot: int  # where `lane` stands in `weights`


def match_product(program: Program, sizes: Sizes, equation: Equation) -> Product | None:
    target, operands = equation.target, two_factors(equation)
    slot = last_static_slot(program, target.tensor)
    if not operands or slot is None or program.is_static(target.tensor):
        return None
    if unstrided(program, equation):
        return None
    if not equation.reduced or any(program.is_dynamic(over.axis) for over in equation.reduced):
        return None
    lane = target.indices[slot].base
    if not isinstance(lane, str) or len(extent(equation.range_of(lane), sizes)) < 2:
        return None
    for data, weights in (operands, operands[::-1]):
        slots = slots_of(lane, weights)
        is_shared = program.is_static(weights.tensor) and not _lookup_slots(weights)
        if is_shared and len(slots) == 1 and lane not in variables(data):
            return Product(data, weights, lane, slots[0])
    return None


def unstrided(program: Program, equation: Equation) -> set[str]:
    """The static variables inside lookups. They move by no fixed stride, so need plain loops."""
    used = set().union(*map(variables, lookups(equation.target) + lookups(equation.body)))
    return {r.variable for r in equation.domain if not program.is_dynamic(r.axis)} & used


def two_factors(equation: Equation) -> tuple[Read, Read] | None:
    match equation:
        case Equation(body=Apply("*", (Read() as left, Read() as right)), combine="sum"):
            return left, right
    return None


def declared_layouts(program: Program) -> dict[str, int | None]:
    return {name: last_static_slot(program, name) for name in program.tensors}


def preferred_layouts(program: Program, sizes: Sizes) -> dict[str, int | None]:
    """Static tensors on the same axes agree, so that a weight, its gradient and its moments do."""
    wanted: dict[tuple[str, ...], int] = {}
    for equation in program.equations:
        if product := match_product(program, sizes, equation):
            wanted.setdefault(program.tensors[product.weights.tensor].axes, product.slot)
        for read in equation.reads:
            others = set(range(len(read.indices))) - set(looked_up := _lookup_slots(read))
            if looked_up and others and program.is_static(read.tensor):
                wanted.setdefault(program.tensors[read.tensor].axes, max(others))
    return {
        name: wanted.get(tensor.axes, last_static_slot(program, name))
        for name, tensor in program.tensors.items()
    }


def with_transposes(program: Program, sizes: Sizes, layouts: Layouts) -> tuple[Program, Layouts]:
    """Gives each product weights that are contiguous along its lanes."""
    builder, layouts = Builder(program), dict(layouts)
    copies: dict[tuple[str, int], str] = {}
    for equation in program.equations:
        product = match_product(program, sizes, equation)
        if product and layouts[product.weights.tensor] != product.slot:
            name = product.weights.tensor
            if (name, product.slot) not in copies:
                copy = builder.declare(Tensor(derived(name, "turned"), program.tensors[name].axes))
                element, domain = program.whole(name)
                builder.equations.append(Equation(replace(element, tensor=copy), domain, element))
                copies[name, product.slot], layouts[copy] = copy, product.slot
            weights = replace(product.weights, tensor=copies[name, product.slot])
            equation = replace(equation, body=Apply("*", (product.data, weights)))
        builder.equations.append(equation)
    return builder.program(), layouts


def is_contiguous(variable: str, access: Read, layouts: Layouts) -> bool:
    return slots_of(variable, access) == [layouts[access.tensor]]


def slots_of(variable: str, access: Read) -> list[int]:
    return [slot for slot, index in enumerate(access.indices) if index.base == variable]


def last_static_slot(program: Program, tensor: str) -> int | None:
    axes = program.tensors[tensor].axes
    return max((n for n, axis in enumerate(axes) if not program.is_dynamic(axis)), default=None)


def _lookup_slots(access: Read) -> list[int]:
    return [slot for slot, index in enumerate(access.indices) if isinstance(index.base, Read)]
