"""Which slot of each tensor is contiguous in memory, and so runs along the vector lanes.

Arrays are copied in and out through strided views, so the choice is free. A product that wants
its weights the other way round gets a transposed copy.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from elman._compiler.graph.compose import derived
from elman._compiler.graph.dependencies import components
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
    """`target[rows, column] += sum(data[rows, …] * weights[…, column])`.

    `lane` is the column, unless the result is so narrow that dot products along the sum are faster.
    In a product of two parameters, the static variable `across` stands in for the rows.
    """

    data: Read
    weights: Read
    lane: str
    across: str | None

    @property
    def slot(self) -> int:
        """Where `lane` stands in `weights`."""
        return slots_of(self.lane, self.weights)[0]


def match_product(
    program: Program, sizes: Sizes, layouts: Layouts, equation: Equation
) -> Product | None:
    target, operands = equation.target, two_factors(equation)
    slot = layouts[target.tensor]
    if not operands or slot is None or unstrided(program, equation):
        return None
    if not equation.reduced or any(program.is_dynamic(over.axis) for over in equation.reduced):
        return None
    static = (over for over in equation.domain if not program.is_dynamic(over.axis))
    counts = {over.variable: len(extent(over, sizes)) for over in static}
    column, term = target.indices[slot].base, equation.reduced[-1].variable
    if not isinstance(column, str) or counts[column] < 2:
        return None
    for data, weights in (operands, operands[::-1]):
        is_shared = program.is_static(weights.tensor) and not _lookup_slots(weights)
        if not is_shared or len(slots_of(column, weights)) != 1 or column in variables(data):
            continue
        across = None
        if program.is_static(target.tensor):
            own = variables(data) & variables(target) - variables(weights)
            if not (across := max(sorted(own), key=counts.__getitem__, default=None)):
                continue
        # For each column, a dot product takes a pass along the data and a sum across the lanes.
        is_narrow = counts[column] * (counts[term] // 8 + 8) < counts[term]
        is_dot = is_narrow and is_contiguous(term, data, layouts) and slots_of(term, weights)
        return Product(data, weights, term if is_dot else column, across)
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
    """The layout that each tensor's first use in a product or a lookup asks for.

    Tensors that one pointwise equation runs over agree, as a weight, its gradient and its moments.
    """
    declared, alike = declared_layouts(program), _alike(program)
    wanted: dict[str, int] = {}  # by the first of the tensors that agree
    for equation in program.equations:
        is_timed = not program.is_static(equation.target.tensor)
        if is_timed and (product := match_product(program, sizes, declared, equation)):
            wanted.setdefault(alike[product.weights.tensor], product.slot)
        for read in equation.reads:
            others = set(range(len(read.indices))) - set(looked_up := _lookup_slots(read))
            if looked_up and others and program.is_static(read.tensor):
                wanted.setdefault(alike[read.tensor], max(others))
    return {name: wanted.get(alike[name], slot) for name, slot in declared.items()}


def _alike(program: Program) -> dict[str, str]:
    """For each tensor, the first of the static tensors that it is computed with, slot for slot."""
    links: dict[str, list[str]] = {name: [] for name in program.tensors}
    for equation in program.equations:
        target = equation.target
        for read in equation.reads if program.is_static(target.tensor) else ():
            if program.tensors[read.tensor].axes == program.tensors[target.tensor].axes:
                links[read.tensor].append(target.tensor)
                links[target.tensor].append(read.tensor)
    return {name: group[0] for group in components(links) for name in group}


def with_transposes(program: Program, sizes: Sizes, layouts: Layouts) -> tuple[Program, Layouts]:
    """Gives each product weights that are contiguous along its lanes."""
    builder, layouts = Builder(program), dict(layouts)
    copies: dict[tuple[str, int], str] = {}
    for equation in program.equations:
        product = match_product(program, sizes, layouts, equation)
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
