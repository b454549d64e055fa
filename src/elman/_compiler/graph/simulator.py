"""A file's second reading, in which each observed input is a `let` of draws."""

from dataclasses import replace

from elman._compiler.graph.dependencies import mark_recurrent, reachable, tensor_readers
from elman._compiler.language.algebra import apply, only_if
from elman._compiler.language.builder import Builder, fresh
from elman._compiler.language.elaborate import Elaborated
from elman._compiler.language.ir import (
    LOG_LIKELIHOOD,
    LOG_PRIOR,
    Apply,
    Equation,
    Expr,
    Index,
    Position,
    Program,
    Range,
    Read,
    Tensor,
    lookups,
    map_indices,
)


def simulator(drawn: Elaborated) -> Program:
    """From a file that was elaborated with `draws`. Parameters stay as they are given."""
    program = drawn.program
    data = [each for each in drawn.observations if not each.is_prior]
    sources = {each.term: each.tensor for each in data}
    drawn_tensors = [program.tensors[name] for name in sources.values()]
    indexed = {tensor.name: tensor.index_of for tensor in drawn_tensors if tensor.integer}
    # What reads a sum of densities has no value here.
    totals = {LOG_PRIOR if each.is_prior else LOG_LIKELIHOOD for each in drawn.observations}
    unknown = reachable(totals & program.tensors.keys(), tensor_readers(program))
    tensors = {n: t for n, t in program.tensors.items() if n not in unknown and n not in sources}
    tensors |= {t.name: Tensor(t.name, t.axes, "let", span=t.span) for t in drawn_tensors}
    builder = Builder(replace(program, tensors=tensors))
    for equation in program.equations:
        if (name := equation.target.tensor) not in unknown:
            target = replace(equation.target, tensor=sources.get(name, name))
            body = _without_lookups(equation.body, equation, builder, indexed)
            builder.equations.append(replace(equation, target=target, body=body))
    return mark_recurrent(builder.program())


def _without_lookups(
    expr: Expr, equation: Equation, builder: Builder, indexed: dict[str, str | None]
) -> Expr:
    """A drawn position is a real number. To index by it, a sum over the axis selects it."""

    def inner(each: Expr, at: Equation = equation) -> Expr:
        return _without_lookups(each, at, builder, indexed)

    match expr:
        case Apply(op, args):
            return Apply(op, tuple(map(inner, args)))
        case Position(Index(Read() as lookup)) if lookup.tensor in indexed:
            return inner(lookup)
    if not (found := _drawn_lookup(expr, indexed)):
        return expr
    name = fresh("each", [over.variable for over in equation.domain])
    each = Range.whole(name, str(indexed[found.tensor]))
    is_there = apply("==", Position(Index(name)), found)
    body = only_if(is_there, _with_variable(expr, found, name))
    body = inner(body, replace(equation, domain=(*equation.domain, each)))
    selected = f"{equation.target.tensor}_selected"
    return builder.define(selected, body, equation.domain, equation.origin, [each])


def _drawn_lookup(expr: Expr, indexed: dict[str, str | None]) -> Read | None:
    return next((read for read in lookups(expr) if read.tensor in indexed), None)


def _with_variable(expr: Expr, lookup: Read, variable: str) -> Expr:
    def changed(index: Index) -> Index:
        if index.base == lookup:
            return Index(variable, index.offset)
        if isinstance(index.base, Read):
            inner = tuple(map(changed, index.base.indices))
            return replace(index, base=replace(index.base, indices=inner))
        return index

    return map_indices(expr, changed)
