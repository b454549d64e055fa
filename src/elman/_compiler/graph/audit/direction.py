"""Checks that each matrix is applied from its `in` slot to its `out` slot.

Direction, not the names of variables, catches a transpose. A tensor computed from a matrix
inherits its direction, so a temporary cannot hide one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from elman._compiler.graph.dependencies import reachable, tensor_readers
from elman._compiler.language.algebra import terms
from elman._compiler.language.findings import Problem
from elman._compiler.language.ir import Equation, Index, Program, Read, substitute, variables, walk
from elman._compiler.language.printer import show

# For each tensor, the (out, in) pairs of its slots. `R + transposed copy` has two.
_Directions = Mapping[str, set[tuple[int, int]]]


@dataclass(frozen=True)
class _Matrix:
    """A read that maps from one variable to another."""

    read: Read
    out: str
    into: str


def transposed_reads(program: Program) -> Iterator[Problem]:
    directions, readers = _inherited(program), tensor_readers(program)
    inputs = (name for name in program.named("input") if not directions[name])
    with_data = reachable(inputs, readers)
    for equation in program.equations:
        summed = {over.variable for over in equation.reduced}
        for reads in _terms(equation) if summed else ():
            matrices = _matrices(reads, directions)
            data = [r for r in reads if r.tensor in with_data or not directions[r.tensor]]
            met = set().union(*map(variables, data))
            for matrix in matrices:
                if matrix.out not in summed or any(_composes(m, matrix) for m in matrices):
                    continue
                others = [m for m in matrices if (m.out, m.into) != (matrix.out, matrix.into)]
                # What comes out at the `in` slot may be kept, or go straight into another matrix.
                goes_on = matrix.into not in met and any(m.into == matrix.into for m in others)
                if matrix.into in summed and not goes_on:
                    continue
                # With neither data nor another matrix on it, the sum just measures each column.
                is_product = any(matrix.out in (m.out, m.into) for m in others)
                is_applied = is_product and not _is_penalty(program, readers, equation)
                if matrix.out in met or is_applied:
                    yield _problem(program, equation, matrix)


def _terms(equation: Equation) -> Iterator[list[Read]]:
    for term in terms(equation.body) if equation.combine == "sum" else [equation.body]:
        yield list(dict.fromkeys(node for node in walk(term) if isinstance(node, Read)))


def _matrices(reads: Sequence[Read], directions: _Directions) -> list[_Matrix]:
    found = []
    for read in reads:
        for slots in sorted(directions[read.tensor]):
            out, into = (read.indices[slot].base for slot in slots[:: -1 if read.transposed else 1])
            if isinstance(out, str) and isinstance(into, str) and out != into:
                found.append(_Matrix(read, out, into))
    return found


def _composes(second: _Matrix, first: _Matrix) -> bool:
    return second.into == first.out and second.out != first.into


def _inherited(program: Program) -> _Directions:
    def slots(directions: tuple[str, ...], wanted: str) -> list[int]:
        return [slot for slot, direction in enumerate(directions) if direction == wanted]

    found = {
        name: set(product(slots(tensor.directions, "out"), slots(tensor.directions, "in")))
        for name, tensor in program.tensors.items()
    }
    readers, pending = tensor_readers(program), [name for name in found if found[name]]
    while pending:
        for name in dict.fromkeys(readers[pending.pop()]):
            before = len(found[name])
            for equation in (program.equations[position] for position in program.writers[name]):
                kept = {index.base: slot for slot, index in enumerate(equation.target.indices)}
                for reads in _terms(equation):
                    matrices = _matrices(reads, found)
                    ends = [(m.out, m.into) for m in matrices]
                    ends += [
                        (a.out, b.into) for a, b in product(matrices, matrices) if _composes(a, b)
                    ]
                    found[name] |= {(kept[a], kept[b]) for a, b in ends if a in kept and b in kept}
            if len(found[name]) > before:
                pending.append(name)
    return found


def _is_penalty(program: Program, readers: Mapping[str, list[str]], equation: Equation) -> bool:
    """Whether the equation feeds only scalar results, as an orthogonality penalty does."""
    results = reachable([equation.target.tensor], readers)
    ends = (program.tensors[name] for name in results if not readers[name])
    return all(map(program.is_static, results)) and not any(tensor.axes for tensor in ends)


def _problem(program: Program, equation: Equation, matrix: _Matrix) -> Problem:
    read, tensor = matrix.read, program.tensors[matrix.read.tensor]
    cause = (
        f"{show(equation.origin.head)} reads {show(read)}, summing its `out` slot ({matrix.out}) "
        f"and keeping its `in` slot ({matrix.into}): the matrix is applied backwards"
    )
    on_purpose = show(replace(read, transposed=not read.transposed))
    if not tensor.is_given:
        fix = (
            f"`{tensor.name}` takes its direction from what it is computed from: mend the indices "
            "there or here"
        )
    elif equation.range_of(matrix.out).axis == equation.range_of(matrix.into).axis:
        swap = {matrix.out: Index(matrix.into), matrix.into: Index(matrix.out)}
        fix = f"Write {show(substitute(read, swap))}"
    else:
        fix = "Exchange `out` and `in` in its declaration"
    fix += f" or, if you mean the transpose, write {on_purpose}."
    return Problem("transposed", read.span, cause, fix)
