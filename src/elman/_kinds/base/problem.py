"""What a `Trainer` is asked to learn: a network's own loss, or a task that `train` has built."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from numpy.random import Generator
from numpy.typing import ArrayLike

from elman._common.arrays import Weights
from elman._compiler.language.ir import Program, Sizes
from elman._compiler.network.initial import check_bounds
from elman._kinds.base.model import Model
from elman._training.dataset import MemberData
from elman._training.members import Member
from elman._training.objective import Objective
from elman._training.parameters import Shapes


class Prepared(NamedTuple):
    """A caller's data, checked, and the objective at its sizes."""

    objective: Objective
    training: MemberData
    validation: MemberData | None = None


class Problem(ABC):
    """It says how data goes into a `Trainer`, and what model comes out."""

    program: Program  # the part of the network that the loss needs
    loss: str
    parameters: Sequence[str]  # also those that the loss does not need
    needs_every_member: bool  # so the fit ends if one diverges

    @property
    @abstractmethod
    def sizes(self) -> Sizes:
        """Of the static axes. It raises until those of the parameters are known."""

    @property
    @abstractmethod
    def shapes(self) -> Shapes:
        """Of the `parameters`."""

    def check_bounds(self, weights: Weights) -> None:
        """Raises unless these weights, which a caller has given, lie within their bounds."""
        for name in weights.keys() & self.program.tensors.keys():
            check_bounds(self.program.tensors[name], weights[name])

    @abstractmethod
    def start(self, member: int, seed: int) -> tuple[Weights, Generator]:
        """A member's first weights, and the generator of its order and its noise."""

    @abstractmethod
    def prepare(
        self, data: Any, lengths: ArrayLike | None, valid: Any, seeds: Sequence[int]
    ) -> Prepared:
        """An error changes nothing."""

    @abstractmethod
    def identity(self, prepared: Prepared) -> dict[str, Any]:
        """Digests of the network and the data, by the name to report if a checkpoint's differ."""

    @abstractmethod
    def note(self, prepared: Prepared | None, is_fit: bool) -> None:
        """Is told that the weights change: by a fit, by a step or, with None, by being set."""

    @abstractmethod
    def model(self, members: Sequence[Member], settings: Mapping[str, Any]) -> Model:
        """`settings` are the trainer's."""
