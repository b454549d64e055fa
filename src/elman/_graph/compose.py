"""Joining programs: stacking layers, and adding a readout and a loss."""

from collections.abc import Callable
from dataclasses import replace

from elman._language.algebra import replace_reads
from elman._language.ir import Program, Read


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


def connect(*programs: Program) -> Program:
    """One program, in which an input of any is whatever another defines under that name."""
    axes, tensors = {}, {}
    for program in reversed(programs):
        axes.update(program.axes)
    for program in programs:
        for name, tensor in program.tensors.items():
            if name not in tensors or tensors[name].kind == "input" != tensor.kind:
                tensors[name] = tensor
    return Program(axes, tensors, tuple(e for program in programs for e in program.equations))
