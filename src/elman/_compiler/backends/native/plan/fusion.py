"""Grouping statements into kernels: statements with equal nests share one pass over memory."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from elman._compiler.backends.native.plan.nests import Nest, Statement
from elman._compiler.graph.dependencies import Edge
from elman._compiler.graph.schedule import Stage, schedule
from elman._compiler.language.ir import Program, Read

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

    @cached_property
    def by_data(self) -> list[list[Statement]]:
        """The products, in groups that multiply the same data, as a cell's gates do."""
        groups = defaultdict(list)
        for product in self.products:
            groups[product.operands[0], product.terms, product.is_paired].append(product)
        return list(groups.values())


@dataclass(frozen=True, eq=False)
class Block:
    """A time loop over several kernels or, with direction 0, one kernel run on all its rows."""

    direction: Literal[-1, 0, 1]
    kernels: list[Kernel] = field(default_factory=list)


def fuse(program: Program, statements: list[Statement], graph: list[Edge]) -> list[Block]:
    """Puts each statement in the first kernel that fits it and follows its dependencies."""
    incoming: list[list[Edge]] = [[] for _ in statements]
    for edge in graph:
        incoming[edge.reader].append(edge)
    blocks: list[Block] = []
    places: dict[int, tuple[int, int]] = {}  # each statement's block, and its kernel there

    def join(n: int, at: int) -> bool:
        block, new = blocks[at], statements[n]
        same_step = (places.get(e.writer) for e in incoming[n] if e.delay == 0)
        earliest = max((place[1] for place in same_step if place and place[0] == at), default=0)
        for position, kernel in list(enumerate(block.kernels))[earliest:]:
            if _fits(program, kernel, new, in_loop=bool(block.direction)):
                kernel.statements.append(new)
                places[n] = at, position
                return True
        return False

    def begin_kernel(n: int) -> None:
        places[n] = len(blocks) - 1, len(blocks[-1].kernels)
        blocks[-1].kernels.append(Kernel([statements[n]]))

    def may_enter(n: int, at: int) -> bool:
        """Whether statement n may join a block. A loop takes pointwise work on its results."""
        needs = [edge for edge in incoming[n] if places[edge.writer][0] == at]
        target, direction = statements[n].equation.target.tensor, blocks[at].direction
        return not direction or (
            bool(needs)
            and statements[n].form == "pointwise"
            and all(e.delay is not None and e.delay * direction >= 0 for e in needs)
            and all(edge.read.tensor != target for edge in needs)
        )

    def is_preparation(stage: Stage) -> bool:
        """Whether a stage is a fill or a copy of weights. These go first, not to block fusion."""
        n = stage.equations[0]
        reads_rows = statements[n].equation.reads and statements[n].nest.rows.ranges
        return not (incoming[n] or reads_rows)

    for stage in sorted(schedule(len(statements), graph), key=is_preparation, reverse=True):
        if stage.direction:
            blocks.append(Block(stage.direction))
            for n in stage.equations:
                if not join(n, len(blocks) - 1):
                    begin_kernel(n)
            continue
        (n,) = stage.equations
        earliest = max((places[edge.writer][0] for edge in incoming[n]), default=0)
        if not any(may_enter(n, at) and join(n, at) for at in range(earliest, len(blocks))):
            blocks.append(Block(0))
            begin_kernel(n)
    return blocks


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
    """Whether `new` depends on `old` at other points than its own, so that they cannot fuse."""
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
