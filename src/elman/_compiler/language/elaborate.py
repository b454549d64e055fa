"""Syntax tree to IR, for one file."""

from dataclasses import dataclass, replace

from elman._compiler.language.algebra import ZERO
from elman._compiler.language.axes import infer_axes
from elman._compiler.language.builder import Builder
from elman._compiler.language.clause import FEEDBACK, ClauseWriter
from elman._compiler.language.findings import Problem
from elman._compiler.language.ir import (
    Equation,
    Index,
    Origin,
    Program,
    Tensor,
    substitute_read,
)
from elman._compiler.language.names import resolve
from elman._compiler.language.noise import with_noise_inputs
from elman._compiler.language.parser import ParseError, parse


@dataclass(frozen=True)
class Elaborated:
    """A source's IR and its problems. If it has any, the IR is partial: only audit it."""

    program: Program
    problems: tuple[Problem, ...]
    # Tensors with a clause dropped for an error. Their undefined elements are not reported.
    incomplete: frozenset[str] = frozenset()


def elaborate(source: str) -> Elaborated:
    try:
        file = parse(source)
        names = resolve(file)
    except ParseError as error:
        return Elaborated(Program({}, {}, ()), (error.problem,))
    inferred = infer_axes(file, names)

    spans = {clause.head.name: clause.head.span for clause in reversed(file.clauses)}
    tensors = {
        name: names.declared.get(name) or Tensor(name, axes, "let", span=spans[name])
        for name, axes in inferred.of_tensor.items()
    }
    builder = Builder(Program(names.axes, tensors, ()))
    heads = [clause.head.name for clause in file.clauses]
    incomplete = set()
    for clause in file.clauses:
        name = clause.head.name
        if clause.head in names.faulty or name not in tensors:
            incomplete.add(name)
        else:
            is_alone = heads.count(name) == 1 and name not in names.declared
            ClauseWriter(clause, names, inferred, builder).elaborate(is_alone)
    if FEEDBACK in tensors and FEEDBACK not in heads:
        _start_feedback_at_zero(builder)
    program = with_noise_inputs(builder.program())
    return Elaborated(program, tuple(names.problems), frozenset(incomplete))


def _start_feedback_at_zero(builder: Builder) -> None:
    program = builder.program()
    if program.tensors[FEEDBACK].axes[:1] == (program.time,):
        whole, domain = program.whole(FEEDBACK)
        head = substitute_read(whole, {domain[0].variable: Index(None, -1)})
        head = replace(head, span=program.tensors[FEEDBACK].span)
        builder.equations.append(Equation(head, domain[1:], ZERO, origin=Origin(head)))
