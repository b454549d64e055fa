"""The loop nest that computes one equation.

Time and batch variables do not get loops. Their live combinations, the *rows*, are listed in a
table at run time, so padding is never visited and one word is as good as a batch of steps. Of
the static variables one runs along the vector *lanes*, and the rest are plain loops.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Literal

from elman._compiler.backends.native.plan.idle_steps import starts_at_zero
from elman._compiler.backends.native.plan.layout import (
    Layouts,
    Product,
    is_contiguous,
    match_product,
    two_factors,
    unstrided,
)
from elman._compiler.backends.native.plan.precision import Paired, are_large
from elman._compiler.graph.simplify import is_one_to_one
from elman._compiler.language.ir import (
    Apply,
    Equation,
    Index,
    Program,
    Range,
    Read,
    Sizes,
    Truncation,
    extent,
    rename_variables,
    variables,
)

# "product":        body = data * weights, summed over `terms`. With no rows, the last of
#                   `outer` stands in for them
# "outer product":  body = left * right, summed over the rows; `left` runs along the last of `outer`
#                   and `right` along the lanes
# "transpose":      body = a whole tensor that is contiguous along the last of `outer`
# "pairing":        body = a whole tensor, to be stored in 16-bit pairs along the last of `outer`
# "pointwise":      any body, summed over `terms` if there are any
Form = Literal["pointwise", "product", "outer product", "transpose", "pairing"]

_MOST_TERMS_WITHOUT_TILE = 4  # a call to the tile costs more than these


@dataclass(frozen=True)
class Rows:
    """A nest's time ranges, then its batch ranges. With no ranges there is a single row."""

    ranges: tuple[Range, ...]
    # A truncation, and the last step of the sequence.
    cut: tuple[Truncation, Index] | None = None


@dataclass(frozen=True)
class Nest:
    """A statement's loops. Variables are named by role, so that equal nests can be fused."""

    rows: Rows
    outer: tuple[Range, ...]
    lane: Range | None

    @property
    def variables(self) -> set[str]:
        return {over.variable for over in (*self.rows.ranges, *self.outer, self.lane) if over}


@dataclass(frozen=True, eq=False)
class Statement:
    equation: Equation
    form: Form
    nest: Nest
    terms: tuple[Range, ...] = ()
    # Overwrites its target, rather than adding to it.
    assigns: bool = False
    # A product whose data is zero at its first step.
    starts_at_zero: bool = False
    # A product of either form whose operands are rounded to 16 bits.
    is_paired: bool = False

    @property
    def reduces_lanes(self) -> bool:
        return self.nest.lane in self.equation.reduced

    @property
    def can_assign(self) -> bool:
        """Whether the nest arrives at each element of the target once, with its whole value."""
        inside = self.nest.rows.ranges if self.form == "outer product" else self.terms
        finished = {*inside, *([self.nest.lane] if self.reduces_lanes else [])}
        remaining = tuple(over for over in self.equation.domain if over not in finished)
        return is_one_to_one(replace(self.equation, domain=remaining))

    @property
    def operands(self) -> tuple[Read, Read]:
        if operands := two_factors(self.equation):
            return operands
        raise ValueError(f"a {self.form} statement has no operands")


def statement_for(
    program: Program, sizes: Sizes, layouts: Layouts, paired: Paired | None, equation: Equation
) -> Statement:
    """`paired` is None where no product is to take pairs."""
    if paired and (name := equation.target.tensor) in paired:
        lane = _whole_contiguous(equation, equation.target, layouts)
        return _named(program, equation, "pairing", lane, equation.domain[paired[name]].variable)
    if product := match_product(program, sizes, layouts, equation):
        statement = _product(program, sizes, equation, product)
        return replace(statement, is_paired=product.weights.tensor in (paired or ()))
    looked_up = unstrided(program, equation)
    if not looked_up and (outer := _match_outer_product(program, sizes, layouts, equation)):
        left, right, across, lane = outer
        equation = replace(equation, body=Apply("*", (left, right)))
        is_paired = (
            paired is not None
            and is_contiguous(across, left, layouts)
            and are_large(sizes, equation.range_of(across), equation.range_of(lane))
        )
        statement = _named(program, equation, "outer product", lane, across)
        return replace(statement, is_paired=is_paired)
    if transpose := _match_transpose(program, layouts, equation):
        return _named(program, equation, "transpose", *transpose)

    def awkwardness(over: Range) -> tuple[int, bool, bool]:
        users = [a for a in {equation.target, *equation.reads} if over.variable in variables(a)]
        strided = sum(not is_contiguous(over.variable, access, layouts) for access in users)
        return strided, len(extent(over, sizes)) == 1, over in equation.reduced

    static = [over for over in equation.domain if not program.is_dynamic(over.axis)]
    # Lanes that reach the target only through a lookup could all pick one element.
    scattered = [over for over in equation.reduced if over.variable in variables(equation.target)]
    candidates = [over for over in static if over not in scattered]
    if not candidates:
        return _named(program, equation, "pointwise", None)
    best = min(candidates, key=awkwardness)
    terms = equation.reduced if _is_contraction(program, equation, static, best) else ()
    return _named(program, equation, "pointwise", best.variable, terms=terms)


def _product(program: Program, sizes: Sizes, equation: Equation, product: Product) -> Statement:
    equation = replace(equation, body=Apply("*", (product.data, product.weights)))
    terms = equation.reduced
    if equation.range_of(product.lane) in terms:
        return _named(program, equation, "pointwise", product.lane)
    if prod(len(extent(over, sizes)) for over in terms) <= _MOST_TERMS_WITHOUT_TILE:
        return _named(program, equation, "pointwise", product.lane, terms=terms)
    statement = _named(program, equation, "product", product.lane, product.across, terms)
    return replace(statement, starts_at_zero=starts_at_zero(program, sizes, equation))


def _is_contraction(
    program: Program, equation: Equation, static: Sequence[Range], lane: Range
) -> bool:
    """Whether a sum is best finished at each point of its result, in a register.

    A sum over a tensor as large as its own loops is better fused with the work on that tensor.
    """
    loops, summed = {over.variable for over in static}, equation.reduced
    timed = [read for read in equation.reads if not program.is_static(read.tensor)]
    return (
        equation.combine == "sum"
        and all(over in static and over != lane for over in summed)
        and variables(equation.target).isdisjoint(over.variable for over in summed)
        and bool(timed)
        and not any(loops <= variables(read) for read in timed)
    )


def _match_outer_product(
    program: Program, sizes: Sizes, layouts: Layouts, equation: Equation
) -> tuple[Read, Read, str, str] | None:
    target, operands = equation.target, two_factors(equation)
    rows = tuple(over for over in equation.domain if program.is_dynamic(over.axis))
    if not operands or not rows or equation.reduced != rows or not program.is_static(target.tensor):
        return None
    kept = equation.kept
    lane = _whole_contiguous(equation, target, layouts)
    if lane is None or not is_one_to_one(replace(equation, domain=kept, truncation=None)):
        return None
    for left, right in (operands, operands[::-1]):
        across = [over for over in kept if over.variable in variables(left) - variables(right)]
        if across and is_contiguous(lane, right, layouts) and lane not in variables(left):
            return left, right, max(across, key=lambda r: len(extent(r, sizes))).variable, lane
    return None


def _match_transpose(
    program: Program, layouts: Layouts, equation: Equation
) -> tuple[str, str] | None:
    source, target = equation.body, equation.target
    if not isinstance(source, Read) or len(equation.reads) > 1 or not is_one_to_one(equation):
        return None
    if len(program.writers[target.tensor]) > 1:  # a transpose can only assign
        return None
    lane, across = (_whole_contiguous(equation, access, layouts) for access in (target, source))
    if lane and across and lane != across and program.is_static(target.tensor):
        return lane, across
    return None


def _whole_contiguous(equation: Equation, access: Read, layouts: Layouts) -> str | None:
    """The variable that runs over all of the contiguous slot of `access`, and no other slot."""
    slot = layouts[access.tensor]
    variable = None if slot is None else access.indices[slot].base
    if isinstance(variable, str) and is_contiguous(variable, access, layouts):
        return variable if equation.range_of(variable).is_whole else None
    return None


def _named(
    program: Program,
    equation: Equation,
    form: Form,
    lane: str | None,
    across: str | None = None,
    terms: Sequence[Range] = (),
) -> Statement:
    groups: dict[str, list[str]] = {"time": [], "batch": [], "outer": [], "lane": [], "term": []}
    for over in sorted(equation.domain, key=lambda over: over.variable == across):
        static_role = "lane" if over.variable == lane else "term" if over in terms else "outer"
        groups[program.axes[over.axis].role or static_role].append(over.variable)
    names = {old: f"{role}{n}" for role, group in groups.items() for n, old in enumerate(group)}
    equation = rename_variables(equation, names)
    ranges = {
        role: tuple(equation.range_of(names[v]) for v in group) for role, group in groups.items()
    }
    cut = (equation.truncation, program.last_step(equation)) if equation.truncation else None
    rows = Rows(ranges["time"] + ranges["batch"], cut)
    nest = Nest(rows, ranges["outer"], ranges["lane"][0] if lane else None)
    return Statement(equation, form, nest, ranges["term"])
