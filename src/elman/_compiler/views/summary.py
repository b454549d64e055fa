"""A plain-language summary of an error-free network: its axes, state, order and parameters."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import groupby
from math import prod

from elman._compiler.graph.dependencies import (
    Edge,
    edges,
    reachable,
    tensor_readers,
)
from elman._compiler.graph.regions import LARGE
from elman._compiler.graph.schedule import schedule
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.language.printer import show
from elman._compiler.views.clauses import Clause, as_written, clauses, label


@dataclass(frozen=True)
class Summary:
    answers: dict[str, list[str]]  # by question
    edges: list[str]
    order: list[str]
    outside_loops: list[str]
    parameter_formula: str
    parameters: int | None  # None until every size is known

    def __str__(self) -> str:
        sections = {
            **self.answers,
            "Edges": self.edges,
            "Order of evaluation": self.order,
            "Outside the time loop, over all steps at once": self.outside_loops,
            "Parameters": [self.parameter_formula],
        }
        return "\n\n".join(section(title, lines) for title, lines in sections.items())


def section(title: str, lines: Iterable[str]) -> str:
    return "\n  ".join([title, *(list(lines) or ["None."])])


def summarise(program: Program, sizes: Sizes, outputs: Collection[str]) -> Summary:
    found, graph = clauses(program), edges(program, sizes)
    recurrent = {edge.read.tensor for edge in graph if edge.read.is_recurrent}
    states = [name for name in program.tensors if name in recurrent]
    answers = {
        "Which coordinate is time?": _coordinate(program, program.time, found),
        "Which coordinate is batch?": _coordinate(program, program.batch, found)
        + _isolation(program, found),
        "Which coordinates are consumed by sums?": [
            f"{over.variable} (along {over.axis}), in {show(clause.head)}: "
            f"{as_written(program, part)}"
            for clause in found
            for part in clause.parts
            for over in part.reduced
        ],
        "Which earlier state is read?": _delayed_reads(program, found),
        "Which outputs observe it?": [
            _observation(program, found, states, name) for name in outputs
        ],
    }
    order, outside = _order(program, graph)
    edge_lines = [clause.edge(link) for clause in found for link in clause.links]
    return Summary(answers, edge_lines, order, outside, *_parameters(program, sizes))


def _order(program: Program, graph: list[Edge]) -> tuple[list[str], list[str]]:
    """Lines for the order of evaluation, and for equations over time that are in no loop."""
    ways = {0: "Once", 1: "In a loop forward in time", -1: "In a loop backward in time"}
    order, outside = [], []
    stages = schedule(len(program.equations), graph)
    runs = groupby(stages, key=lambda stage: stage if stage.direction else None)
    for number, (loop, run) in enumerate(runs, 1):
        equations = [program.equations[position] for stage in run for position in stage.equations]
        order.append(f"{number}. {ways[loop.direction if loop else 0]}:")
        order += [f"     {label(program, equation)}" for equation in equations]
        outside += [label(program, e) for e in equations if not loop and program.step(e)]
    return order, outside


def _coordinate(program: Program, axis: str | None, found: list[Clause]) -> list[str]:
    if axis is None:
        return []
    names = (r.variable for c in found for part in c.parts for r in part.domain if r.axis == axis)
    return [f"{' and '.join(dict.fromkeys(names)) or 'No variable'}, along the axis {axis}."]


def _isolation(program: Program, found: list[Clause]) -> list[str]:
    mixing = [show(clause.head) for clause in found if clause.equation.origin.mixes_batch]
    if mixing:
        return [f"Examples are mixed on purpose in {', '.join(mixing)}."]
    return ["No example's value reaches another example."] if program.batch else []


def _delayed_reads(program: Program, found: list[Clause]) -> list[str]:
    readers: dict[str, dict[str, None]] = {}
    for clause in found:
        for link in clause.links:
            if offset := program.step_offset(clause.equation, link.source):
                steps = "1 step" if abs(offset) == 1 else f"{abs(offset)} steps"
                read = f"{show(link.source)}, {steps} {'back' if offset < 0 else 'ahead'}"
                readers.setdefault(read, {})[clause.head.tensor] = None
    return [f"{read}, by {', '.join(names)}" for read, names in readers.items()]


def _observation(program: Program, found: list[Clause], states: list[str], output: str) -> str:
    readers = tensor_readers(program)
    seen = [state for state in states if output in reachable([state], readers)]
    if not seen:
        return f"{output} depends on no recurrent state"
    links = (link for clause in found if clause.head.tensor == output for link in clause.links)
    sources = [link.source for link in links if not program.is_static(link.source.tensor)]
    direct = [source.tensor for source in sources if source.tensor in seen]
    places = [index for source in sources for index in program.times(source)]
    if program.time in program.tensors[output].axes:
        when = "at every step"
    elif any(isinstance(index.base, str) for index in places):
        when = "over all steps together"
    elif places and all(index.base and index.offset == -1 for index in places):
        when = "at the last step only"
    else:
        when = f"through {', '.join(map(show, sources))}"
    return f"{output} observes {' and '.join(dict.fromkeys(direct or seen))} {when}"


def _parameters(program: Program, sizes: Sizes) -> tuple[str, int | None]:
    """The parameter count as a formula in unsized axes, and as a number if there are none."""
    terms: Counter[tuple[str, ...]] = Counter()
    used: dict[str, int] = {}
    for name in program.named("param"):
        axes = program.tensors[name].axes
        known = [axis for axis in axes if sizes[axis] != LARGE]
        terms[tuple(sorted(a for a in axes if a not in known))] += prod(sizes[a] for a in known)
        used.update({axis: sizes[axis] for axis in known})
    products = (" × ".join([f"{count:,}", *axes]) for axes, count in sorted(terms.items()))
    formula = " + ".join(products) or "0"
    if used:
        formula += f", with {', '.join(f'{axis} = {size}' for axis, size in used.items())}"
    return formula, terms[()] if set(terms) <= {()} else None
