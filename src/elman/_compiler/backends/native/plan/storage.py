"""Chooses each tensor's storage from how the tensor is read.

A tensor used at one point of one kernel stays in a register. One used within one step of a loop
keeps a single step. The rest keep every step.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from elman._compiler.backends.extents import Margin, margins
from elman._compiler.backends.native.plan.fusion import Block, Kernel, is_pointwise
from elman._compiler.backends.native.plan.layout import Layouts
from elman._compiler.backends.native.plan.nests import Statement
from elman._compiler.backends.native.target import Vectors
from elman._compiler.language.ir import Program, Read, Sizes

CACHE_LINE = 64


@dataclass(frozen=True)
class Buffer:
    """A tensor's memory: a row of `row_size` elements per combination of its `dynamic` slots.

    The contiguous slot is padded to whole vectors. Padding holds anything, NaN included.
    """

    name: str
    dynamic: tuple[int, ...]
    contiguous: int | None
    strides: Mapping[int, int]  # of the static slots, in elements
    row_size: int
    margin: Margin


@dataclass(frozen=True)
class _Use:
    block: Block
    kernel: Kernel
    statement: Statement
    access: Read


def allocate(
    program: Program,
    sizes: Sizes,
    vectors: Vectors,
    layouts: Layouts,
    blocks: Sequence[Block],
    outputs: Collection[str],
) -> dict[str, Buffer]:
    """A buffer for each tensor that needs one. `program` holds the equations of `blocks`."""
    uses: dict[str, list[_Use]] = {name: [] for name in program.tensors}
    for block in blocks:
        for kernel in block.kernels:
            for statement in kernel.statements:
                for access in statement.equation.accesses:
                    uses[access.tensor].append(_Use(block, kernel, statement, access))
    room = margins(program, sizes)
    buffers = {}
    for name, tensor in program.tensors.items():
        is_private = not tensor.is_given and name not in outputs
        if is_private and _fits_a_register(uses[name]):
            continue
        times = [slot for slot, axis in enumerate(tensor.axes) if axis == program.time]
        examples = [slot for slot, axis in enumerate(tensor.axes) if axis == program.batch]
        kept = times[1:] if is_private and _lasts_one_step(program, uses[name]) else times
        static = [slot for slot in range(len(tensor.axes)) if slot not in times + examples]
        strides, size = {}, 1
        for slot in sorted(static, key=lambda slot: (slot != layouts[name], -slot)):
            strides[slot], count = size, sizes[tensor.axes[slot]]
            size *= padded(count, vectors) if slot == layouts[name] else count
        buffers[name] = Buffer(name, (*kept, *examples), layouts[name], strides, size, room[name])
    return buffers


def padded(count: int, vectors: Vectors) -> int:
    size = vectors.count(count) * vectors.width(count)
    # Rows a large power of two apart would all compete for the same few sets of the cache.
    if size * vectors.itemsize % (8 * CACHE_LINE) == 0:
        size += CACHE_LINE // vectors.itemsize
    return size


def _fits_a_register(uses: list[_Use]) -> bool:
    """Whether each kernel that uses a tensor first assigns it, and uses only that element."""
    firsts = {use.kernel: use for use in reversed(uses)}
    # A tensor that only an empty sum reads has lost its equations.
    return all(
        first.access is first.statement.equation.target
        and first.statement.assigns
        and is_pointwise(kernel.nest, first.access)
        for kernel, first in firsts.items()
    ) and all(use.access == firsts[use.kernel].access for use in uses)


def _lasts_one_step(program: Program, uses: list[_Use]) -> bool:
    offsets = {program.step_offset(use.statement.equation, use.access) for use in uses}
    in_one_loop = uses[0].block.direction and all(use.block is uses[0].block for use in uses)
    return bool(in_one_loop) and len(offsets) == 1 and None not in offsets
