"""Which products take their operands in 16 bits, as bfloat16 or as integers.

One instruction multiplies two pairs of such numbers, and adds both products to a 32-bit sum.
So the operands are stored in pairs along the summed index: weights in a copy that is made once for
each update, and data on its way into the product. Only a large product repays that work.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

from elman._compiler.backends.native.plan.layout import (
    Layouts,
    Product,
    declared_layouts,
    is_contiguous,
    match_product,
    slots_of,
)
from elman._compiler.graph.compose import derived
from elman._compiler.graph.products import expose_products
from elman._compiler.language.builder import Builder
from elman._compiler.language.ir import Apply, Equation, Program, Range, Sizes, Tensor, extent

# For each copy of weights in pairs, the slot along which it is paired. Position 0 of that slot
# holds any units, and position n + 1 the positions 2n and 2n + 1 of the original. The rest is
# unused.
Paired: TypeAlias = Mapping[str, int]

_LEAST_SIDE = 32


def are_large(sizes: Sizes, *sides: Range) -> bool:
    return all(len(extent(side, sizes)) >= _LEAST_SIDE for side in sides)


def has_large_products(program: Program, sizes: Sizes) -> bool:
    """Whether pairs would be used anywhere in a program."""
    program = expose_products(program)
    layouts = declared_layouts(program)
    return any(_large_product(program, sizes, layouts, each) for each in program.equations)


def with_pairs(program: Program, sizes: Sizes, layouts: Layouts) -> tuple[Program, Layouts, Paired]:
    """Has each large product read a paired copy of its weights."""
    builder, layouts = Builder(program), dict(layouts)
    copies: dict[tuple[str, int], str] = {}
    for equation in program.equations:
        if product := _large_product(program, sizes, layouts, equation):
            name = product.weights.tensor
            (slot,) = slots_of(equation.reduced[0].variable, product.weights)
            if (name, slot) not in copies:
                copy = builder.declare(Tensor(derived(name, "paired"), program.tensors[name].axes))
                element, domain = program.whole(name)
                builder.equations.append(Equation(replace(element, tensor=copy), domain, element))
                copies[name, slot], layouts[copy] = copy, layouts[name]
            weights = replace(product.weights, tensor=copies[name, slot])
            equation = replace(equation, body=Apply("*", (product.data, weights)))
        builder.equations.append(equation)
    return builder.program(), layouts, {copy: slot for (_, slot), copy in copies.items()}


def _large_product(
    program: Program, sizes: Sizes, layouts: Layouts, equation: Equation
) -> Product | None:
    """A large product of data and weights, over one whole axis that is contiguous in the data."""
    product = match_product(program, sizes, layouts, equation)
    if not product or product.across or len(equation.reduced) > 1:
        return None
    (term,), weights = equation.reduced, product.weights
    fits = (
        product.lane != term.variable
        and are_large(sizes, term, equation.range_of(product.lane))
        and is_contiguous(term.variable, product.data, layouts)
        and term.is_whole
        and [weights.indices[slot].offset for slot in slots_of(term.variable, weights)] == [0]
        and program.tensors[weights.tensor].axes[slots_of(term.variable, weights)[0]] == term.axis
    )
    return product if fits else None
