"""Where one unit's activity reaches the others, and how to keep it from them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from elman._compiler.graph.dependencies import reachable, tensor_readers
from elman._compiler.language.algebra import apply, replace_reads
from elman._compiler.language.ir import Equation, Expr, Index, Program, Read, Tensor


@dataclass(frozen=True)
class Connection:
    """In equation `position`, an element reads the unit `unit`, which is not its own."""

    position: int
    unit: Index
    parameters: frozenset[str]  # those that the equation's weights are made from


def connections(program: Program, axis: str) -> list[Connection]:
    """Every read of a computed, changing value along `axis` by anything but that unit itself."""
    readers = tensor_readers(program)
    feeds = {name: reachable([name], readers) for name in program.named("param")}
    found = []
    for position, equation in enumerate(program.equations):
        weights = {read.tensor for read in equation.reads if program.is_static(read.tensor)}
        parameters = frozenset(name for name in feeds if weights & feeds[name])
        units = (
            unit for read in equation.reads for unit in _other_units(program, axis, equation, read)
        )
        found += [Connection(position, unit, parameters) for unit in dict.fromkeys(units)]
    return found


def silence(program: Program, axis: str, cut: Collection[Connection], alive: str) -> Program:
    """Multiplies what passes along these connections by the new input `alive[axis]`."""

    def gated(equation: Equation, unit: Index) -> Equation:
        def gated_read(read: Read) -> Expr:
            is_cut = unit in _other_units(program, axis, equation, read)
            return apply("*", gate, read) if is_cut else read

        gate = Read(alive, (unit,))
        # A whole term leaves a sum, since a function of a silent unit need not be zero.
        if unit.base in {over.variable for over in equation.reduced}:
            return replace(equation, body=apply("*", gate, equation.body))
        return replace(equation, body=replace_reads(equation.body, gated_read))

    program = replace(program, tensors={**program.tensors, alive: Tensor(alive, (axis,), "input")})
    equations = list(program.equations)
    for connection in cut:
        equations[connection.position] = gated(equations[connection.position], connection.unit)
    return replace(program, equations=tuple(equations))


def _other_units(program: Program, axis: str, equation: Equation, read: Read) -> Iterator[Index]:
    if not (program.is_static(read.tensor) or program.tensors[read.tensor].is_given):
        own = program.indices_on(axis, equation.target)
        yield from (index for index in program.indices_on(axis, read) if index not in own)
