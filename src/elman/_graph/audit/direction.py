"""A matrix is applied from its `in` slot to its `out` slot.

Direction, not the names of variables, catches a transpose. A tensor computed from a matrix
inherits its directions, so a temporary cannot hide one.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from elman._graph.dependencies import reachable, tensor_readers
from elman._language.findings import Problem
from elman._language.ir import Equation, Program, Read
from elman._language.printer import show

_Directions = Mapping[str, tuple[str, ...]]


def transposed_reads(program: Program) -> Iterator[Problem]:
    directions = _inherited(program)
    for equation in program.equations:
        summed = {over.variable for over in equation.reduced}
        # Summing an `out` slot against another matrix's `in` slot composes the two.
        composed = {v for read in equation.reads for v in _on("in", read, directions)}
        for read in dict.fromkeys(equation.reads):
            outs = [v for v in _on("out", read, directions) if v in summed - composed]
            ins = [v for v in _on("in", read, directions) if v not in summed]
            if outs and ins and not _is_penalty(program, equation):
                yield _problem(equation, read, outs[0], ins[0])


def _on(direction: str, read: Read, directions: _Directions) -> list[str]:
    """The variables that `read` puts in slots of the given direction."""
    slots = directions.get(read.tensor, ())
    pairs = zip(slots[::-1] if read.transposed else slots, read.indices, strict=False)
    return [i.base for slot, i in pairs if slot == direction and isinstance(i.base, str)]


def _inherited(program: Program) -> _Directions:
    directions = {name: t.directions for name, t in program.tensors.items() if t.directions}
    known = -1
    while known < len(directions):
        known = len(directions)
        for equation in program.equations:
            outs, ins = (
                {v for read in equation.reads for v in _on(direction, read, directions)}
                for direction in ("out", "in")
            )
            slots = tuple(
                "out" if i.base in outs - ins else "in" if i.base in ins - outs else ""
                for i in equation.target.indices
            )
            if {"out", "in"} <= set(slots):
                directions.setdefault(equation.target.tensor, slots)
    return directions


def _is_penalty(program: Program, equation: Equation) -> bool:
    """Whether this only ever ends in a number, as in `sum[k](sum[h](R[h, k] * R[h, k]))`."""
    readers = tensor_readers(program)
    results = [program.tensors[name] for name in reachable([equation.target.tensor], readers)]
    return not any(
        any(map(program.is_dynamic, tensor.axes)) or (tensor.axes and not readers[tensor.name])
        for tensor in results
    )


def _problem(equation: Equation, read: Read, out: str, into: str) -> Problem:
    cause = (
        f"{show(equation.origin.head)} reads {show(read)}, "
        f"summing its `out` slot ({out}) and keeping its `in` slot ({into}): "
        "the matrix is applied backwards"
    )
    fix = f"Swap `{out}` and `{into}` in it."
    if len(read.indices) == 2:
        swapped = replace(read, indices=read.indices[::-1])
        on_purpose = replace(read, transposed=not read.transposed)
        fix = f"Write {show(swapped)} or, if you mean the transpose, {show(on_purpose)}."
    return Problem("transposed", read.span, cause, fix)
