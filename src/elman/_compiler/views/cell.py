"""Lists the elements that one element of a tensor reads."""

from collections.abc import Iterator

from elman._common.errors import ElmanError, suggestion
from elman._compiler.graph.regions import LARGE
from elman._compiler.language import syntax
from elman._compiler.language.ir import (
    NOISE_INPUTS,
    Index,
    Program,
    Range,
    Read,
    Size,
    Sizes,
    extent,
    fixed_value,
    substitute_read,
    variables,
)
from elman._compiler.language.parser import ParseError, parse
from elman._compiler.language.printer import show, show_index
from elman._compiler.views.clauses import Clause, clauses


def cell_reads(program: Program, sizes: Sizes, text: str) -> tuple[str, list[str]]:
    """The element that `text` names, printed, and its reads, assuming a long sequence."""
    element = _element(program, text)
    for clause in clauses(program):
        values = _match(clause, element, sizes) if clause.head.tensor == element.tensor else None
        if values is not None:
            return show(element), list(dict.fromkeys(_reads(clause, values, sizes)))
    tensor = program.tensors[element.tensor]
    if tensor.is_given:
        raise ElmanError(f"{show(element)} is given, not computed, so it reads nothing.")
    limits = [
        f"{axis} is {sizes[axis]}" for axis in dict.fromkeys(tensor.axes) if sizes[axis] != LARGE
    ]
    sized = f" ({', '.join(limits)})" if limits else ""
    raise ElmanError(f"No clause defines {show(element)}{sized}.")


def _element(program: Program, text: str) -> Read:
    try:
        node = parse(f"let cell = {text};").clauses[0].body
    except ParseError:
        node = None
    if isinstance(node, syntax.Name):
        node = syntax.Element(node.name, (), node.span)
    if not isinstance(node, syntax.Element):
        raise ElmanError(f"`{text}` is not an element. Write one like hidden[7, 3, 10].")
    known = [n for n in program.named("let", "input", "param") if n not in NOISE_INPUTS]
    if node.name not in known:
        raise ElmanError(f"Nothing defines `{node.name}`. {suggestion(node.name, known)}")
    axes, places = program.tensors[node.name].axes, [subscript.at for subscript in node.subscripts]
    is_numbered = all(at.name in (None, axis) for at, axis in zip(places, axes, strict=False))
    if len(places) != len(axes) or not is_numbered:
        raise ElmanError(
            f"Give `{node.name}` a number for each of its axes: {', '.join(axes) or 'none'}."
        )
    indices = (Index(Size(at.name) if at.name else None, at.amount) for at in places)
    return Read(node.name, tuple(indices))


def _match(clause: Clause, element: Read, sizes: Sizes) -> dict[str, Index] | None:
    values = {}
    for own, wanted in zip(clause.head.indices, element.indices, strict=True):
        at = fixed_value(wanted, sizes)
        if isinstance(own.base, str) and at in extent(clause.equation.range_of(own.base), sizes):
            values[own.base] = wanted
        elif isinstance(own.base, str) or fixed_value(own, sizes) != at:
            return None
    return values


def _reads(clause: Clause, values: dict[str, Index], sizes: Sizes) -> Iterator[str]:
    def span(over: Range) -> str:
        bounds = (
            Index(None, fixed_value(b, sizes)) if sizes[over.axis] != LARGE else b
            for b in (over.start, over.stop)
        )
        return f"{over.variable} in {'..'.join(map(show_index, bounds))}"

    for link in clause.links:
        for read in (link.source, *link.via):
            concrete = substitute_read(read, values)
            free = [span(over) for over in link.domain if over.variable in variables(concrete)]
            yield show(concrete) + (f" for {', '.join(free)}" if free else "")
