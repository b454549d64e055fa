"""The graph unrolled over a few steps, with findings attached. Both picture formats start here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, is_dataclass
from typing import Literal, TypeAlias

from elman._common.errors import ElmanError
from elman._compiler.graph.audit import nominal_sizes
from elman._compiler.graph.dependencies import default_outputs
from elman._compiler.language import syntax
from elman._compiler.language.findings import Problem, Span
from elman._compiler.language.ir import Index, Program, Read, Sizes, Tensor, extent, fixed_value
from elman._compiler.language.parser import parse
from elman._compiler.views.clauses import Clause, Link, clauses

Role: TypeAlias = Literal["input", "computed", "output", "undefined"]

STEPS = 3
_MOST_BEYOND = 3  # steps shown past either end
_MOST_ARROWS = 400


@dataclass(frozen=True)
class Node:
    """A box in the picture: a tensor at one step, or a whole tensor that has no time axis."""

    tensor: str
    step: int | None

    def __str__(self) -> str:
        return self.tensor if self.step is None else f"{self.tensor}[{self.step}]"


@dataclass
class Box:
    role: Role
    parameters: list[str] = field(default_factory=list)  # parameters that label no arrow
    faults: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Arrow:
    source: Node
    target: Node
    weights: str
    faults: tuple[str, ...]

    @property
    def is_recurrent(self) -> bool:
        steps = self.source.step, self.target.step
        return None not in steps and steps[0] != steps[1]

    @property
    def label(self) -> str:
        return ": ".join(filter(None, [self.weights, ", ".join(self.faults)]))


@dataclass(frozen=True)
class Unrolled:
    boxes: dict[Node, Box]
    arrows: list[Arrow]
    notes: list[str]


def unroll(program: Program, problems: Sequence[Problem], source: str = "") -> Unrolled:
    """`source` is the text that has the problems. It shows the reads that did not compile."""
    if not program.equations:
        raise ElmanError("There is no graph to draw until the source parses and has an equation.")
    sizes = {**nominal_sizes(program), str(program.time): STEPS}
    outputs = default_outputs(program)
    found = [
        (clause, node) for clause in clauses(program) for node in _nodes(program, sizes, clause)
    ]
    boxes: dict[Node, Box] = {}
    for clause, node in found:
        box = boxes.setdefault(node, Box("output" if node.tensor in outputs else "computed"))
        box.faults.update(_faults(problems, clause.head.span))

    arrows: dict[Arrow, None] = {}
    for clause, node in found:
        for link in clause.links:
            faults = _faults(problems, *(read.span for read in (link.source, *link.via)))
            if program.tensors[link.source.tensor].kind == "param":
                if link.source.tensor not in boxes[node].parameters:
                    boxes[node].parameters.append(link.source.tensor)
                boxes[node].faults.update(faults)
                continue
            for origin in _sources(program, sizes, clause, link, node):
                is_inside = origin.step in (None, *range(STEPS))
                is_given = program.tensors[origin.tensor].is_given and is_inside
                box = boxes.setdefault(origin, Box("input" if is_given else "undefined"))
                # Mark an undefined read only at the steps where it is undefined.
                shown = (f for f in faults if f != "undefined-read" or box.role == "undefined")
                arrows[Arrow(origin, node, " · ".join(map(_weight, link.via)), tuple(shown))] = None
    drawn = {clause.head.span for clause, _ in found}
    drawn |= {read.span for c, _ in found for link in c.links for read in (link.source, *link.via)}
    for problem in (problem for problem in problems if problem.span not in drawn):
        arrows |= dict.fromkeys(_mark(program, problem, parse(source), boxes))
    if len(arrows) > _MOST_ARROWS:
        raise ElmanError(
            f"The graph has {len(arrows):,} arrows, and the limit for a picture is {_MOST_ARROWS}."
        )
    notes = [f"line {problem.span.line}, {problem.code}: {problem.cause}" for problem in problems]
    return Unrolled(boxes, list(arrows), notes)


def _mark(
    program: Program, problem: Problem, file: syntax.File, boxes: dict[Node, Box]
) -> Iterator[Arrow]:
    """Marks a problem that is on no arrow: in a read that was dropped, or else in a whole box."""
    statements: list[Tensor | syntax.Element] = [
        *file.tensors,
        *(clause.head for clause in file.clauses),
    ]
    owner = max(
        (s for s in statements if s.span <= problem.span), key=lambda s: s.span, default=None
    )
    if owner is None or any(owner.span < axis.span <= problem.span for axis in file.axes):
        return  # an axis has no box
    nodes = [node for node in boxes if node.tensor == owner.name] or [Node(owner.name, None)]
    body = next((clause.body for clause in file.clauses if clause.head is owner), None)
    read = next((each for each in _elements(body) if _covers(each, problem.span)), None)
    for node in nodes:
        box = boxes.setdefault(node, Box("computed" if body else "input"))
        tensor = program.tensors.get(read.name) if read else None
        if not (read and isinstance(owner, syntax.Element)) or (tensor and tensor.kind == "param"):
            box.faults.add(problem.code)
            continue
        # The step is a guess from the names: `t - 1` beside a head that starts with `t`.
        variable = owner.subscripts[0].at.name if owner.subscripts else None
        offset = next((s.at.amount for s in read.subscripts if s.at.name == variable), None)
        if node.step is not None and variable is None:
            box.faults.add(problem.code)
        elif node.step is None or node.step >= 0:
            step = None if node.step is None or offset is None else node.step + offset
            role: Role = "undefined" if tensor is None else "input"
            boxes.setdefault(origin := Node(read.name, step), Box(role))
            yield Arrow(origin, node, "", (problem.code,))


def _elements(node: object) -> Iterator[syntax.Element]:
    """Every indexed read in a piece of syntax."""
    if isinstance(node, syntax.Element):
        yield node
    elif isinstance(node, tuple) or is_dataclass(node):
        for part in node if isinstance(node, tuple) else vars(node).values():
            yield from _elements(part)


def _covers(read: syntax.Element, span: Span) -> bool:
    return span in (read.span, *(subscript.span for subscript in read.subscripts))


def _weight(read: Read) -> str:
    return f"{read.tensor}ᵀ" if read.transposed else read.tensor


def _faults(problems: Sequence[Problem], *spans: Span) -> list[str]:
    return sorted({problem.code for problem in problems if problem.span in spans})


def _nodes(program: Program, sizes: Sizes, clause: Clause) -> Iterator[Node]:
    link = Link(clause.head, (), clause.equation.domain)
    return _sources(program, sizes, clause, link, Node("", None))


def _sources(
    program: Program, sizes: Sizes, clause: Clause, link: Link, at: Node
) -> Iterator[Node]:
    """The nodes that `link` reaches when its clause defines the node `at`."""
    places = program.times(link.source)[:1]
    own = program.times(clause.head)[:1]
    if not places:
        yield Node(link.source.tensor, None)
        return
    (place,) = places
    if not isinstance(place.base, str):
        start = fixed_value(place, sizes)
        stop = start + 1
    elif at.step is not None and own == [Index(place.base)]:
        start = at.step + place.offset
        stop = start + 1
    else:
        steps = extent(next(over for over in link.domain if over.variable == place.base), sizes)
        start, stop = steps.start + place.offset, steps.stop + place.offset
    for step in range(max(start, -_MOST_BEYOND), min(stop, STEPS + _MOST_BEYOND)):
        yield Node(link.source.tensor, step)
