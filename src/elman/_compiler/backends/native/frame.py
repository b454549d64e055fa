"""The interface of Python and emitted code. A frame is an array of 64-bit sizes and addresses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from typing import TypeAlias

from elman._compiler.backends.native.plan.lower import Plan
from elman._compiler.backends.native.plan.nests import Rows
from elman._compiler.backends.native.plan.storage import CACHE_LINE
from elman._compiler.backends.native.target import ceil_div
from elman._compiler.language.ir import extent

Slot: TypeAlias = tuple[str] | tuple[str, str | Rows]

APART = -1  # members' rows follow no pattern
ROWS_AT_A_TIME = 96  # that a product of either form takes in one go


@dataclass(frozen=True)
class Ports:
    """The tensors that the driver fills before each batch, and those that it copies out after.

    The array behind a port has a row for each step of each sequence if the tensor has a time
    axis, else for each sequence if it has a batch axis, else for each batch. Only the last sort
    has an axis of members, since each member takes sequences of its own.
    """

    feeds: tuple[str, ...]
    drains: tuple[str, ...]
    # When threads share a batch, the static tensors that are added up before the last routine.
    summed: tuple[str, ...] = ()

    def of(self, plan: Plan) -> "Ports":
        """Without the feeds that turned out not to matter."""
        return replace(self, feeds=tuple(name for name in self.feeds if name in plan.buffers))


class JobWord(IntEnum):
    """The 64-bit words that describe a job. The first five are the addresses of its batches."""

    ORDER = 0
    BOUNDS = 1
    STARTS = 2
    LENGTHS = 3
    LONGEST = 4
    STRIDE = 5
    TURNS = 6  # the parts of each batch that this thread runs one after another
    TOTALS = 7  # the address of a frame in which those parts are added up
    LANE_STRIDE = 8  # the rows from one member's step to the next member's: 0, 1, or else APART
    PORTS = 9  # from here on, the address of each feed, and then of each drain


class TeamWord(IntEnum):
    """The 64-bit words that threads share. The two counters have a cache line each."""

    SIZE = 0
    GIVE_WAY = 1  # the address of the system's function that yields the processor
    UPDATES_DONE = 16
    SHARES_DONE = 32
    FRAMES = 48  # from here on, the address of each thread's frame


def paired_row(pairs: int) -> int:
    """The stride of rows of pairs in scratch memory, with room for a unit before the next row."""
    # An odd number of lines spreads the rows over all the sets of the cache.
    return (ceil_div(4 * (pairs + 1), CACHE_LINE) | 1) * CACHE_LINE // 4


def paired_start(plan: Plan, operand: int) -> int:
    """Where in scratch memory the first pair of an operand's block is. Its units come before."""
    longest = _longest_paired(plan)
    row = paired_row(longest)
    # A product's block has short rows, and an outer product's half as many long ones.
    room = row + max(ROWS_AT_A_TIME * paired_row(ceil_div(longest, 2)), ROWS_AT_A_TIME // 2 * row)
    return longest and row + operand * room


@lru_cache(maxsize=4)
def _longest_paired(plan: Plan) -> int:
    paired = (s for kernel in plan.kernels for s in kernel.statements if s.is_paired)
    sides = (over for s in paired for over in s.equation.domain if over not in s.nest.rows.ranges)
    return max((len(extent(over, plan.sizes)) for over in sides), default=0)


@lru_cache(maxsize=4)
def slots(plan: Plan) -> Mapping[Slot, int]:
    dynamic = [axis for axis in plan.program.axes if plan.program.is_dynamic(axis)]
    listed: list[Slot] = [("lengths",), ("lists",), ("scratch",), ("pairs",)]
    listed += [(kind, axis) for axis in dynamic for kind in ("size", "capacity")]
    listed += [(kind, rows) for rows in plan.tables for kind in ("table", "starts")]
    listed += [("buffer", name) for name, buffer in plan.buffers.items() if buffer.name == name]
    return {slot: position for position, slot in enumerate(listed)}
