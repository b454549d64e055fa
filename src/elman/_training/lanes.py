"""Members that run side by side, each in a lane of the processor's vectors.

In compiled code their arrays have a last axis of lanes. A member that runs alone has no such axis.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.arrays import Integers
from elman._common.processes import cores
from elman._compiler.backends.native import vector_lanes
from elman._compiler.graph.members import can_have_members
from elman._compiler.language.ir import Program, Sizes
from elman._training.parameters import parameter_count

# Past this many parameters, a group's weights leave the fastest cache, and the register tile wins.
_MOST_PARAMETERS_IN_LANES = 2_000
_PARAMETERS_A_LANE_PAYS_FOR = 150
# Up to this size a step is so short that latency and calls dominate. A wide group hides both.
_MOST_PARAMETERS_IN_WIDE_GROUPS = 50
_MOST_VECTORS_IN_A_GROUP = 8


@dataclass(frozen=True, eq=False)
class Group:
    """The numbers of some members that run together. The last of them fills any spare lanes."""

    members: Integers
    lanes: int

    def __len__(self) -> int:
        return len(self.members)

    @cached_property
    def rows(self) -> Integers:
        """For each lane, its member's place in the group."""
        return np.minimum(np.arange(self.lanes), len(self.members) - 1)

    @cached_property
    def by_lane(self) -> Integers:
        """For each lane, its member's number."""
        return self.members if len(self.members) == self.lanes else self.members[self.rows]

    def pick(self, of_all_members: NDArray[Any]) -> NDArray[Any]:
        """The group's rows of an array, laid out for compiled code."""
        if self.lanes == 1:
            return of_all_members[self.members[0], ...]
        return self.lanes_last(of_all_members[self.by_lane])

    def lanes_last(self, array: NDArray[Any]) -> NDArray[Any]:
        """An array whose first axis is of lanes, laid out for compiled code."""
        return array[0, ...] if self.lanes == 1 else array.transpose(*range(1, array.ndim), 0)


def lanes_first(array: NDArray[Any], lanes: int) -> NDArray[Any]:
    """A view of an array of compiled code, with a first axis of lanes."""
    return array[None] if lanes == 1 else np.moveaxis(array, -1, 0)


def in_every_lane(values: ArrayLike, lanes: int) -> NDArray[Any]:
    array = np.asarray(values)
    return array if lanes == 1 else array[..., None].repeat(lanes, -1)


def grouped(members: Integers, lanes: int, keys: Integers) -> list[Group]:
    """The fewest groups in which all members have the same key. `keys` has one for every member."""
    keys = keys[members]
    distinct = dict.fromkeys(keys.tolist())
    alike = [members[keys == key] for key in distinct] if len(distinct) > 1 else [members]
    return [
        Group(numbers[first : first + lanes], lanes)
        for numbers in alike
        for first in range(0, len(numbers), lanes)
    ]


def lanes_for(program: Program, sizes: Sizes, members: int, threads: int | None) -> int:
    """How many of so many networks should run side by side. With 1, they take turns."""
    parameters = parameter_count(program, sizes)
    vectors = -(-members // vector_lanes())
    paid_for = _PARAMETERS_A_LANE_PAYS_FOR * (members / vectors - 2)
    if parameters > min(_MOST_PARAMETERS_IN_LANES, paid_for) or not can_have_members(program):
        return 1
    if parameters > _MOST_PARAMETERS_IN_WIDE_GROUPS:
        return vector_lanes()
    groups = max(threads or cores(), -(-vectors // _MOST_VECTORS_IN_A_GROUP))
    return vector_lanes() * -(-vectors // groups)
