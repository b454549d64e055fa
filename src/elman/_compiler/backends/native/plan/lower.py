"""The whole plan: which kernels run, in what order, on which buffers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from elman._compiler.backends.extents import Margin, margin_for
from elman._compiler.backends.native.plan.fusion import Block, Kernel, fuse
from elman._compiler.backends.native.plan.idle_steps import (
    with_base_steps_apart,
    without_idle_steps,
)
from elman._compiler.backends.native.plan.initialise import initialise
from elman._compiler.backends.native.plan.lanes import (
    with_scalars_apart,
    with_short_lookups_as_selects,
)
from elman._compiler.backends.native.plan.layout import (
    declared_layouts,
    preferred_layouts,
    with_transposes,
)
from elman._compiler.backends.native.plan.nests import Rows, statement_for
from elman._compiler.backends.native.plan.precision import with_pairs
from elman._compiler.backends.native.plan.storage import Buffer, allocate
from elman._compiler.backends.native.target import Operands, Vectors
from elman._compiler.graph.compose import connect
from elman._compiler.graph.lengths import with_size_as_input
from elman._compiler.graph.members import with_members
from elman._compiler.graph.products import expose_products
from elman._compiler.graph.simplify import simplify
from elman._compiler.language.ir import MEAN_LENGTH, MEMBER, Program, Sizes


@dataclass(frozen=True)
class Routine:
    """A program to compile. Routines compiled together share the tensors that share a name."""

    program: Program
    outputs: tuple[str, ...]
    # Outputs that overwrite an input. Nothing but that output's own equation may read the input.
    in_place: Mapping[str, str] = field(default_factory=dict)
    operands: Operands | None = None  # what large products round theirs to


@dataclass(frozen=True, eq=False)
class Plan:
    program: Program  # the equations of all routines
    sizes: Sizes
    vectors: Vectors
    routines: Sequence[Sequence[Block]]
    buffers: Mapping[str, Buffer]
    operands: Operands | None

    @property
    def members(self) -> int:
        """How many networks run side by side."""
        return self.sizes[MEMBER] if MEMBER in self.program.axes else 1

    @cached_property
    def kernels(self) -> list[Kernel]:
        return [kernel for blocks in self.routines for block in blocks for kernel in block.kernels]

    @cached_property
    def tables(self) -> list[Rows]:
        return list(dict.fromkeys(k.nest.rows for k in self.kernels if k.nest.rows.ranges))

    @cached_property
    def steps(self) -> Margin:
        """The steps that any table can hold."""
        firsts = [rows.ranges[0] for rows in self.tables]
        return margin_for((r.start, r.stop) for r in firsts if r.axis == self.program.time)


def lower(
    routines: Sequence[Routine], sizes: Sizes, vectors: Vectors, weights_stay: bool = False
) -> Plan:
    """`sizes` covers the static axes. If it has MEMBER, so many networks run side by side.

    Weights that stay in the workspace get the layout that suits the forward pass. Those copied
    in for each call keep the caller's, since a transpose is far quicker here than in NumPy.
    """
    programs = [_prepared(routine, sizes) for routine in routines]
    together = connect(*programs)
    layouts = preferred_layouts(together, sizes) if weights_stay else declared_layouts(together)
    parts, lowered = [], []
    for routine, program in zip(routines, programs, strict=True):
        _check_in_place(program, routine.in_place)
        program, added = with_transposes(program, sizes, layouts)
        paired = None
        if routine.operands:
            program, added, paired = with_pairs(program, sizes, added)
        layouts.update(added)
        nest = partial(statement_for, program, sizes, layouts, paired)
        statements, graph = initialise(program, sizes, routine.outputs, nest)
        parts.append(replace(program, equations=tuple(s.equation for s in statements)))
        lowered.append(fuse(program, statements, graph))

    whole = connect(*parts)
    outputs = {name for routine in routines for name in routine.outputs}
    blocks = [block for routine in lowered for block in routine]
    buffers = allocate(whole, sizes, vectors, layouts, blocks, outputs)
    for routine in routines:
        buffers.update({new: buffers[old] for new, old in routine.in_place.items()})
    (operands,) = [*{routine.operands for routine in routines} - {None}] or [None]
    return Plan(whole, sizes, vectors, lowered, buffers, operands)


def _prepared(routine: Routine, sizes: Sizes) -> Program:
    program = expose_products(routine.program)
    for rewrite in (simplify, with_base_steps_apart, without_idle_steps):
        program = rewrite(program, sizes, routine.outputs)
    program = with_size_as_input(program, program.time, MEAN_LENGTH)
    if MEMBER not in sizes:
        return program
    program = with_scalars_apart(with_short_lookups_as_selects(program, sizes))
    return with_members(program, routine.outputs)


def _check_in_place(program: Program, in_place: Mapping[str, str]) -> None:
    replacement = {old: new for new, old in in_place.items()}
    for equation in program.equations:
        for read in equation.reads:
            new = replacement.get(read.tensor)
            if new and replace(read, tensor=new) != equation.target:
                raise ValueError(f"{read.tensor} is overwritten, and {equation.target} reads it")
