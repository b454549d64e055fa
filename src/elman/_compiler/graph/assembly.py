"""A file and its parts, as one program. Each part is elaborated alone, and then instantiated."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Protocol

from elman._common.errors import ElmanError
from elman._compiler.graph.compose import (
    connect,
    derived,
    instantiate,
    renamed,
    supply,
    with_accesses,
)
from elman._compiler.language import syntax
from elman._compiler.language.elaborate import Elaborated, Unjoined, elaborate_file
from elman._compiler.language.expansion import check_length
from elman._compiler.language.findings import Inside, Span
from elman._compiler.language.ir import Program, Read, Tensor
from elman._compiler.language.parser import ParseError, parse
from elman._compiler.language.uses import Joint

_MOST_LEVELS = 20


class Shelf(Protocol):
    """Where the texts of parts come from."""

    def key(self, source: str, within: str) -> str:
        """One name for the part that `source` names in the part `within`, or in the file itself."""

    def text(self, key: str) -> str:
        """Raises an ElmanError if there is no such part."""


def assemble(source: str, shelf: Shelf, draws: bool = False) -> Elaborated:
    """With `draws`, each observation is read as a draw."""
    known: dict[str, Elaborated] = {}

    def whole(text: str, chain: tuple[str, ...]) -> Elaborated:
        try:
            file = parse(text)
            length, parts = len(text), []
            for use in file.uses:
                parts.append(part := of_use(use, chain))
                if part.problems:
                    return Elaborated.failed(*part.problems)
                check_length(length := length + part.length, use.source.span)
            unjoined = elaborate_file(file, length, [part.program for part in parts], draws)
        except ParseError as error:
            return Elaborated.failed(error.problem)
        return _joined(unjoined, dict(zip(file.uses, parts, strict=True)))

    def of_use(use: syntax.Use, chain: tuple[str, ...]) -> Elaborated:
        key, span = shelf.key(use.source.name, chain[-1] if chain else ""), use.source.span
        if key in chain:
            circle = " → ".join([*chain[chain.index(key) :], key])
            fix = "Move what they share to a file of its own."
            raise ParseError(span, f"These parts use each other: {circle}", fix, "cycle")
        if len(chain) == _MOST_LEVELS:
            cause = f"Parts lie inside each other deeper than the limit of {_MOST_LEVELS}"
            raise ParseError(span, cause, "Write some of them out.")
        try:
            text = shelf.text(key)
        except ElmanError as error:
            cause, _, fix = str(error).partition(". ")
            raise ParseError(span, cause.rstrip("."), fix, "unknown-name") from None
        if key not in known:
            known[key] = whole(text, (*chain, key))
        return _seen_from(span, key, text, known[key])

    return whole(source, ())


def _seen_from(use: Span, key: str, text: str, part: Elaborated) -> Elaborated:
    """The part, with each of its places reached through the `use`."""
    lines = text.split("\n")

    def reached(span: Span) -> Span:
        place = Inside(key, span.line, span.column, span.width, lines[span.line - 1])
        return replace(use, inside=(place, *span.inside))

    def moved(read: Read) -> Read:
        return replace(read, span=reached(read.span))

    program = part.program
    tensors = {name: replace(t, span=reached(t.span)) for name, t in program.tensors.items()}
    equations = tuple(with_accesses(equation, moved) for equation in program.equations)
    return replace(
        part,
        program=Program(program.axes, tensors, equations),
        problems=tuple(replace(each, span=reached(each.span)) for each in part.problems),
        observations=tuple(replace(each, span=reached(each.span)) for each in part.observations),
    )


def _joined(unjoined: Unjoined, parts: Mapping[syntax.Use, Elaborated]) -> Elaborated:
    own, aliases = unjoined.own, unjoined.aliases
    if not unjoined.joints:
        return own
    if own.problems:  # a wrong binding leaves nothing sound to audit
        return Elaborated.failed(*own.problems)
    # Each program takes the others' tensors for inputs, and these are what they really are.
    theirs = {name for joint in unjoined.joints for name in joint.own_tensors}
    programs = [instantiate(_with_inputs(own.program, theirs), "", aliases, {})]
    tensors = {name: t for name, t in programs[0].tensors.items() if name not in theirs}
    observations = list(own.observations)
    for joint in unjoined.joints:
        instance, own_tensors = _instance(joint, aliases)
        programs.append(instance)
        tensors |= own_tensors
        for each in parts[joint.use].observations:
            ours = joint.tensors.get(each.tensor)
            tensor = ours.name if ours else joint.scoped(each.tensor)
            observations.append(replace(each, tensor=tensor, term=joint.scoped(each.term)))
    joined = connect(*programs)
    # The file has declared every axis that it can name, with the size that its `use` gives.
    axes = {name: own.program.axes.get(name, axis) for name, axis in joined.axes.items()}
    program = Program(axes, tensors, joined.equations)
    return replace(own, program=program, observations=tuple(observations))


def _instance(joint: Joint, aliases: Mapping[str, str]) -> tuple[Program, dict[str, Tensor]]:
    """A part under the file's names, and those of its tensors that are its own."""
    part = _with_inputs(joint.part, [*joint.tensors, *joint.totals])
    for name, number in joint.numbers.items():
        part = supply(part, name, number)
    axes = {name: aliases.get(axis, axis) for name, axis in joint.axes.items()}
    # What is bound is renamed in two steps, since it may be bound to a tensor of the part's own.
    links = {name: bound.name for name, bound in joint.tensors.items()}
    links |= {name: name for name in joint.totals}
    marked = {name: derived(name, "bound") for name in links}
    ours = {marked[name]: links[name] for name in links}
    part = instantiate(part, joint.use.name.name, axes, marked)
    own_tensors = {name: tensor for name, tensor in part.tensors.items() if name not in ours}
    return renamed(part, lambda name: ours.get(name, name)), own_tensors


def _with_inputs(program: Program, names: Collection[str]) -> Program:
    def as_input(tensor: Tensor) -> Tensor:
        return replace(tensor, kind="input", initialiser=None) if tensor.name in names else tensor

    return replace(program, tensors={n: as_input(t) for n, t in program.tensors.items()})
