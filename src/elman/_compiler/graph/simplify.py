"""Inlining: a pointwise equation that is a mere copy, or is read once, needs no tensor."""

from collections.abc import Collection
from dataclasses import replace

from elman._compiler.graph.dependencies import prune
from elman._compiler.graph.regions import missed_element, region, target_region
from elman._compiler.language.algebra import replace_reads
from elman._compiler.language.ir import (
    Const,
    Equation,
    Expr,
    Program,
    Read,
    Size,
    Sizes,
    substitute,
    variables,
    walk,
)

# Keeps expressions shallow enough for passes that recurse over them.
_MAX_INLINED_NODES = 80


def simplify(
    program: Program, sizes: Sizes, outputs: Collection[str], copies_only: bool = False
) -> Program:
    """Inlines and prunes equations, leaving the values of `outputs` unchanged."""
    program = prune(program, sizes, outputs)
    equations = dict(enumerate(program.equations))
    readers: dict[str, set[int]] = {name: set() for name in program.tensors}
    for position, equation in equations.items():
        for read in equation.reads:
            readers[read.tensor].add(position)

    for name, writers in program.writers.items():
        if len(writers) != 1 or name in outputs or program.tensors[name].is_given:
            continue
        definition = equations[writers[0]]
        users = {position: equations[position] for position in readers[name] & equations.keys()}
        uses = [
            (user, read) for user in users.values() for read in user.reads if read.tensor == name
        ]
        is_copy = isinstance(definition.body, Read | Const)
        is_worthwhile = is_copy or (not copies_only and _adds_no_work(definition, uses))
        if is_worthwhile and _can_inline(program, sizes, definition, uses):
            for position, user in users.items():
                equations[position] = replace(user, body=_inlined(user.body, definition))
            for read in definition.reads:
                readers[read.tensor].update(users)
            del equations[writers[0]]
    return prune(replace(program, equations=tuple(equations.values())), sizes, outputs)


def is_one_to_one(equation: Equation) -> bool:
    """Whether every element of the target's region is written, and exactly once."""
    bases = [index.base for index in equation.target.indices]
    own = [base for base in bases if isinstance(base, str)]
    is_scatter = any(isinstance(base, Read) for base in bases)
    has_each_variable_once = len(own) == len(set(own)) == len(equation.domain)
    return has_each_variable_once and not (is_scatter or equation.truncation)


def _adds_no_work(definition: Equation, uses: list[tuple[Equation, Read]]) -> bool:
    if len(uses) != 1:
        return False
    user, read = uses[0]
    nodes = sum(1 for body in (user.body, definition.body) for _ in walk(body))
    once_each = {over.variable for over in user.domain} <= variables(read)
    # A maximum's adjoint compares stored values, so its operand must stay stored.
    return once_each and user.combine == "sum" and nodes <= _MAX_INLINED_NODES


def _can_inline(
    program: Program, sizes: Sizes, definition: Equation, uses: list[tuple[Equation, Read]]
) -> bool:
    defined = (target_region(program, sizes, definition),)
    return (
        is_one_to_one(definition)
        and all(user is not definition for user, _ in uses)
        and all(_keeps_lengths(program, definition, read) for _, read in uses)
        and not any(missed_element(region(program, sizes, *use), defined) for use in uses)
    )


def _keeps_lengths(program: Program, definition: Equation, read: Read) -> bool:
    """Only a plain variable can own a length, so `n[b] = time` cannot be inlined as `n[0]`."""
    examples = program.indices_on(program.batch, read)
    is_plain = all(isinstance(index.base, str) and not index.offset for index in examples)
    return is_plain or not any(isinstance(index.base, Size) for index in definition.positions)


def _inlined(body: Expr, definition: Equation) -> Expr:
    def value(read: Read) -> Expr:
        if read.tensor != definition.target.tensor:
            return read
        pairs = zip(definition.target.indices, read.indices, strict=True)
        values = {own.base: at + -own.offset for own, at in pairs if isinstance(own.base, str)}
        return substitute(definition.body, values)

    return replace_reads(body, value)
