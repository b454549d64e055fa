"""How large a file would be with its functions written out, found without writing them out."""

from collections.abc import Mapping
from typing import NamedTuple

from elman._compiler.language import syntax
from elman._compiler.language.findings import Span
from elman._compiler.language.parser import MAX_NESTING, MAX_SOURCE_LENGTH, ParseError


class _Growth(NamedTuple):
    characters: int  # that the calls add
    depth: int


def expanded_length(
    file: syntax.File, length: int, functions: Mapping[str, syntax.Function]
) -> int:
    """`length`, and that of each function as often as it is called. Raises past a limit."""
    known: dict[str, _Growth] = {}

    def of_call(call: syntax.Call, callers: tuple[str, ...], above: int) -> _Growth:
        name = call.function
        if name in callers:
            chain = " → ".join([*callers[callers.index(name) :], name])
            fix = "Write what repeats as a recurrence over time."
            raise ParseError(call.span, f"A function cannot call itself: {chain}", fix, "cycle")
        if name not in known:
            inner = growth(functions[name].body, (*callers, name), above)
            known[name] = _Growth(inner.characters + functions[name].length, inner.depth)
        return known[name]

    def growth(node: syntax.Node, callers: tuple[str, ...], above: int) -> _Growth:
        _check_depth(above, node.span)
        parts = [growth(child, callers, above + 1) for child in syntax.children(node)]
        if isinstance(node, syntax.Call) and node.function in functions:
            parts.append(of_call(node, callers, above + 1))
        depth = 1 + max((part.depth for part in parts), default=0)
        _check_depth(above + depth - 1, node.span)
        return _Growth(sum(part.characters for part in parts), depth)

    for name, function in functions.items():  # even one that nothing calls must not call itself
        growth(function.body, (name,), 0)
    bodies = [clause.body for clause in file.clauses]
    bodies += [node for each in file.observations for node in each.distribution.arguments]
    for body in bodies:
        length += growth(body, (), 0).characters
        check_length(length, body.span)
    return length


def check_length(length: int, span: Span) -> None:
    if length > MAX_SOURCE_LENGTH:
        cause = (
            "With its parts and functions written out, the source would be longer than the limit "
            f"of {MAX_SOURCE_LENGTH:,} characters"
        )
        raise ParseError(span, cause, "Put what is repeated along an axis.")


def _check_depth(depth: int, span: Span) -> None:
    if depth > MAX_NESTING:
        cause = (
            "With its functions written out, this expression would nest deeper than the limit of "
            f"{MAX_NESTING} operations"
        )
        raise ParseError(span, cause, "Name its parts with `let`.")
