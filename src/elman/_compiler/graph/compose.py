"""Joining programs: stacking layers, and adding a readout, a loss or an optimiser."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache

from elman._compiler.language.algebra import replace_reads
from elman._compiler.language.elaborate import elaborate
from elman._compiler.language.ir import (
    Const,
    Equation,
    Index,
    Program,
    Read,
    Size,
    Tensor,
    map_equation,
)


@lru_cache(maxsize=256)
def template(source: str) -> Program:
    """Equations that are part of elman itself."""
    elaborated = elaborate(source)
    if elaborated.problems:
        raise ValueError(elaborated.problems[0].located(source))
    return elaborated.program


def rename(program: Program, new_name: Callable[[str], str]) -> Program:
    """Renames the tensors of a program that has no lookups."""

    def renamed(read: Read) -> Read:
        return replace(read, tensor=new_name(read.tensor))

    return Program(
        program.axes,
        {new_name(name): replace(t, name=new_name(name)) for name, t in program.tensors.items()},
        tuple(
            replace(e, target=renamed(e.target), body=replace_reads(e.body, renamed))
            for e in program.equations
        ),
    )


def rename_axes(program: Program, names: Mapping[str, str]) -> Program:
    """Renames axes in a program that has no lookups. Two may become one."""

    def new(axis: str) -> str:
        return names.get(axis, axis)

    def moved(index: Index) -> Index:
        if isinstance(index.base, Size):
            return Index(Size(new(index.base.axis), index.base.of), index.offset)
        return index

    equations = (map_equation(equation, moved) for equation in program.equations)
    return Program(
        {new(name): replace(axis, name=new(name)) for name, axis in program.axes.items()},
        {name: replace(t, axes=tuple(map(new, t.axes))) for name, t in program.tensors.items()},
        tuple(
            replace(e, domain=tuple(replace(r, axis=new(r.axis)) for r in e.domain))
            for e in equations
        ),
    )


def connect(*programs: Program) -> Program:
    """One program, in which an input of any is whatever another has under that name."""
    axes = {name: axis for program in reversed(programs) for name, axis in program.axes.items()}
    tensors: dict[str, Tensor] = {}
    for program in programs:
        for name, tensor in program.tensors.items():
            if name not in tensors or tensors[name].kind == "input" != tensor.kind:
                tensors[name] = tensor
    return Program(axes, tensors, tuple(e for program in programs for e in program.equations))


def supply(program: Program, name: str, source: str | float) -> Program:
    """Defines the input `name` as a copy of another tensor, or as a constant."""
    element, domain = program.whole(name)
    body = replace(element, tensor=source) if isinstance(source, str) else Const(source)
    axes = program.tensors[name].axes
    tensors = {**program.tensors, name: Tensor(name, axes)}
    if isinstance(source, str):
        tensors.setdefault(source, Tensor(source, axes, "input"))
    return Program(program.axes, tensors, (Equation(element, domain, body), *program.equations))


def spread(program: Program, name: str, source: str) -> Program:
    """Defines the input `name[b, …]` as the new input `source[…]`, the same for every example."""
    element, domain = program.whole(name)
    axes = program.tensors[name].axes
    tensors = {
        **program.tensors,
        name: Tensor(name, axes),
        source: Tensor(source, axes[1:], "input"),
    }
    copy = Equation(element, domain, Read(source, element.indices[1:]))
    return Program(program.axes, tensors, (copy, *program.equations))
