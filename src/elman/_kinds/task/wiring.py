"""What every model's networks have in common: their equations, sizes and fixed inputs."""

from abc import ABC, abstractmethod
from math import prod
from typing import NamedTuple, Self

from elman._common.archive import Part
from elman._common.arrays import Weights
from elman._common.cache import Cache
from elman._compiler.graph.units import Connection, connections
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.network.dynamics import Dynamics
from elman._compiler.network.network import Network
from elman._training.parameters import Shapes


class Silence(NamedTuple):
    """Units that no reader hears or, with `weights`, no reader that uses those parameters."""

    units: tuple[int, ...]
    weights: tuple[str, ...] | None

    def cuts(self, program: Program, unit_axis: str) -> list[Connection]:
        found = connections(program, unit_axis)
        return [c for c in found if not self.weights or c.parameters & {*self.weights}]


class Wiring(ABC):
    """All of a model but its weights: a `Task`, or the equations that a `Trainer` was given."""

    network: Network  # as the user wrote or chose it
    forward: Program  # with all that was added to it, as it runs outside training
    sizes: Sizes  # of its static axes
    shapes: Shapes  # of its parameters
    constants: Weights  # the values of its fixed inputs
    units_are_outputs: bool  # so that no connection carries them to the prediction
    cache: Cache

    @property
    def parameter_count(self) -> int:
        return sum(map(prod, self.shapes.values()))

    @property
    def dynamics(self) -> Dynamics:
        return self.cache.get("dynamics", lambda: Dynamics(self.forward, self.network.name))

    @property
    @abstractmethod
    def unit_axis(self) -> str:
        """The axis whose positions a lesion calls units."""

    @property
    @abstractmethod
    def body(self) -> Program:
        """The part of the program in which a lesion looks for connections."""

    @abstractmethod
    def silenced(self, silence: Silence) -> Self:
        """The same wiring, with a gate on each connection that `silence` cuts."""

    @abstractmethod
    def pack(self) -> Part:
        """Its part of the model file."""
