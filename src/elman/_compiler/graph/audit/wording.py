"""Turning an access into the concrete example that a finding shows."""

from collections.abc import Mapping

from elman._compiler.graph.regions import LARGE, Witness
from elman._compiler.language.ir import Equation, Index, Program, Read, Size, substitute_read
from elman._compiler.language.printer import show


def position(axis: str, value: int) -> Index:
    """`value` as an index. A value near LARGE is written relative to the end of the axis."""
    return Index(Size(axis), value - LARGE) if value > LARGE // 2 else Index(None, value)


def pinned(program: Program, access: Read, witness: Witness, slots: set[int]) -> dict[str, Index]:
    """The values of the variables at which `slots` of `access` reach the witness."""
    axes = program.tensors[access.tensor].axes
    return {
        index.base: position(axes[slot], witness.element[slot] - index.offset)
        for slot, index in enumerate(access.indices)
        if slot in slots and isinstance(index.base, str)
    }


def first_step(program: Program, equation: Equation) -> dict[str, Index]:
    step = program.step(equation)
    return {step.variable: step.start} if step else {}


def reading(equation: Equation, read: Read, values: Mapping[str, Index]) -> str:
    """Describes a read at `values`, such as "hidden[1, b, h] reads hidden[-1, b, k]"."""
    head, element = (show(substitute_read(a, values)) for a in (equation.origin.head, read))
    return f"{head} reads {element}"


def circumstance(witness: Witness) -> str:
    small = [f"`{axis}` is {size}" for axis, size in witness.sizes.items() if size != LARGE]
    return f" when {' and '.join(small)}" if small else ""
