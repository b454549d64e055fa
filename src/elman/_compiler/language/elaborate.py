"""Syntax tree to IR, for one file. `graph/assembly.py` joins a file to its parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from elman._compiler.language import syntax
from elman._compiler.language.algebra import ZERO
from elman._compiler.language.axes import Inferred, infer_axes
from elman._compiler.language.builder import Builder
from elman._compiler.language.clause import FEEDBACK, ClauseWriter, Library
from elman._compiler.language.expansion import expanded_length
from elman._compiler.language.findings import Problem, Span
from elman._compiler.language.ir import Equation, Index, Origin, Program, Tensor, substitute_read
from elman._compiler.language.names import Names, declare_axes, resolve
from elman._compiler.language.noise import with_noise_inputs
from elman._compiler.language.parser import ParseError, parse
from elman._compiler.language.uses import Joint, check_links, declare_parts


@dataclass(frozen=True)
class Observed:
    """One `~`. The `let` called `term` has its log-density or, in a simulator, its draw."""

    tensor: str
    term: str
    distribution: str
    is_prior: bool
    span: Span


@dataclass(frozen=True)
class Elaborated:
    """A source's IR and its problems. If it has any, the IR is partial: only audit it."""

    program: Program
    problems: tuple[Problem, ...]
    # Tensors with a clause dropped for an error. Their undefined elements are not reported.
    incomplete: frozenset[str] = frozenset()
    observations: tuple[Observed, ...] = ()
    length: int = 0  # in characters, with all functions and parts written out

    @staticmethod
    def failed(*problems: Problem) -> "Elaborated":
        return Elaborated(Program({}, {}, ()), problems)


@dataclass(frozen=True)
class Unjoined:
    """A file's own equations, which read its parts' tensors as if they were there already."""

    own: Elaborated
    joints: Sequence[Joint]
    aliases: dict[str, str]  # for a part's axis, the one that a bound tensor has brought


def elaborate(source: str) -> Elaborated:
    """A source that has no parts."""
    try:
        return elaborate_file(parse(source), len(source), [], draws=False).own
    except ParseError as error:
        return Elaborated.failed(error.problem)


def elaborate_file(
    file: syntax.File, length: int, parts: Sequence[Program], draws: bool
) -> Unjoined:
    """`parts` has a program for each `use`. With `draws`, an observation is read as a draw."""
    names = declare_axes(file)
    joints = declare_parts(names, zip(file.uses, parts, strict=True))
    if names.problems and joints:
        return Unjoined(Elaborated.failed(*names.problems), [], {})
    resolve(file, names, [name for joint in joints for name in joint.totals])
    length = expanded_length(file, length, names.functions)
    for joint in joints:
        check_links(names, joint)
    inferred = infer_axes(file, names)

    builder = Builder(Program(names.axes, _tensors(file, names, inferred), ()))
    heads = [clause.head.name for clause in file.clauses]
    incomplete = set()
    for clause in file.clauses:
        name = clause.head.name
        if clause.head in names.faulty or name not in builder.tensors:
            incomplete.add(name)
        else:
            writer = ClauseWriter(clause.head, names, inferred, builder, clause.mixes is not None)
            writer.write_clause(clause.body, heads.count(name) == 1 and name not in names.declared)
    observations = []
    for each in file.observations:
        head = each.head
        if head not in names.faulty and head.name in builder.tensors:
            writer = ClauseWriter(head, names, inferred, builder, mixes=False)
            term = writer.write_observation(each, _library(), draws)
            distribution, is_prior = (
                each.distribution.function,
                names.declared[head.name].kind == "param",
            )
            observations.append(Observed(head.name, term, distribution, is_prior, head.span))
    if FEEDBACK in builder.tensors and FEEDBACK not in heads:
        _start_feedback_at_zero(builder)
    program = with_noise_inputs(builder.program())
    own = Elaborated(
        program, tuple(names.problems), frozenset(incomplete), tuple(observations), length
    )
    return Unjoined(own, joints, inferred.aliases)


def _tensors(file: syntax.File, names: Names, inferred: Inferred) -> dict[str, Tensor]:
    spans = {clause.head.name: clause.head.span for clause in reversed(file.clauses)}
    return {
        name: replace(names.declared[name], axes=axes)
        if name in names.declared
        else Tensor(name, axes, "let", span=spans[name])
        for name, axes in inferred.of_tensor.items()
    }


@cache
def _library() -> Library:
    file = parse(Path(__file__).with_name("distributions.rnn").read_text("utf-8"))
    names = declare_axes(file)
    resolve(file, names)
    return names, infer_axes(file, names)


def _start_feedback_at_zero(builder: Builder) -> None:
    program = builder.program()
    if program.tensors[FEEDBACK].axes[:1] == (program.time,):
        whole, domain = program.whole(FEEDBACK)
        head = substitute_read(whole, {domain[0].variable: Index(None, -1)})
        head = replace(head, span=program.tensors[FEEDBACK].span)
        builder.equations.append(Equation(head, domain[1:], ZERO, origin=Origin(head)))
