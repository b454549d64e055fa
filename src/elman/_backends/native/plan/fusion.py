"""Grouping statements into kernels: statements with equal nests share one pass over memory."""

from dataclasses import dataclass, field
from typing import Literal

from elman._backends.native.plan.nests import Nest, Statement
from elman._graph.dependencies import Edge, sources_of
from elman._graph.schedule import schedule
from elman._language.ir import Program, Read

MAX_PRODUCTS = 12  # each has its own block of scratch memory
_MAX_STATEMENTS = 64  # LLVM's time grows faster than a function's length


@dataclass(frozen=True, eq=False)
class Kernel:
    statements: list[Statement]

    @property
    def nest(self) -> Nest:
        return self.statements[0].nest

    @property
    def products(self) -> list[Statement]:
        return [statement for statement in self.statements if statement.form == "product"]


@dataclass(frozen=True, eq=False)
class Block:
    """One kernel over all of its rows or, with a direction, several run step by step."""

    direction: Literal[-1, 0, 1]
    kernels: list[Kernel] = field(default_factory=list)


def fuse(program: Program, statements: list[Statement], graph: list[Edge]) -> list[Block]:
    """Puts each statement in the first kernel that can take it, after all that it needs."""
    sources = sources_of(graph, range(len(statements)))
    same_step = sources_of((edge for edge in graph if edge.delay == 0), sources)
    blocks: list[Block] = []
    block_of: dict[int, int] = {}
    for stage in schedule(len(statements), graph):
        if stage.direction:
            loop = Block(stage.direction)
            kernel_of: dict[int, int] = {}
            for n in stage.equations:
                earliest = max((kernel_of[s] for s in same_step[n] if s in kernel_of), default=0)
                kernel_of[n] = _join(
                    program, statements[n], list(loop.kernels), earliest, in_loop=True
                )
                if kernel_of[n] == len(loop.kernels):
                    loop.kernels.append(Kernel([statements[n]]))
            block_of.update(dict.fromkeys(stage.equations, len(blocks)))
            blocks.append(loop)
        else:
            (n,) = stage.equations
            earliest = max((block_of[source] for source in sources[n]), default=0)
            open_kernels = [None if block.direction else block.kernels[0] for block in blocks]
            block_of[n] = _join(program, statements[n], open_kernels, earliest, in_loop=False)
            if block_of[n] == len(blocks):
                blocks.append(Block(0, [Kernel([statements[n]])]))
    return blocks


def _join(
    program: Program, new: Statement, kernels: list[Kernel | None], earliest: int, in_loop: bool
) -> int:
    """The position of the kernel that took `new`, or len(kernels) if none did."""
    for position in range(earliest, len(kernels)):
        if (kernel := kernels[position]) and _fits(program, kernel, new, in_loop):
            kernel.statements.append(new)
            return position
    return len(kernels)


def _fits(program: Program, kernel: Kernel, new: Statement, in_loop: bool) -> bool:
    members = [*kernel.statements, new]
    products = sum(member.form == "product" for member in members)
    return (
        new.nest == kernel.nest
        and all(member.form in ("pointwise", "product") for member in members)
        and len(members) <= _MAX_STATEMENTS
        and products <= MAX_PRODUCTS
        # Products visit the lanes a panel at a time, and a reduction needs them all at once.
        and not (products and any(member.reduces_lanes for member in members))
        and not any(_conflict(program, old, new, in_loop) for old in kernel.statements)
    )


def _conflict(program: Program, old: Statement, new: Statement, in_loop: bool) -> bool:
    """Whether `new` needs more of `old` to be finished than the point that both are at."""
    written = old.equation.target
    needs = [read for read in new.equation.reads if read.tensor == written.tensor]
    if in_loop:  # other steps are either finished or not begun
        step = program.step_offset(old.equation, written)
        needs = [r for r in needs if program.step_offset(new.equation, r) in (step, None)]
    if needs and new.form == "product":
        return True
    if old.assigns and new.equation.target.tensor == written.tensor:
        needs.append(new.equation.target)
    return any(access != written or not is_pointwise(old.nest, written) for access in needs)


def is_pointwise(nest: Nest, access: Read) -> bool:
    """Whether each point of the nest has an element of its own."""
    return nest.variables <= {index.base for index in access.indices}
