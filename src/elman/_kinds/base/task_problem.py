"""A task, as a `Trainer` is handed it by `train`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.random import Generator
from numpy.typing import ArrayLike

from elman._common.arrays import Weights
from elman._compiler.language.ir import Sizes
from elman._kinds.base.data import random_streams
from elman._kinds.base.model import Model
from elman._kinds.base.problem import Prepared, Problem
from elman._kinds.task.harness import Harness
from elman._training.dataset import MemberData
from elman._training.members import Member
from elman._training.parameters import Shapes


class TaskProblem(Problem):
    """Its data comes checked and split already. `options` are those of `Harness.objective`."""

    needs_every_member = True  # since an ensemble averages them

    def __init__(
        self,
        task: Harness,
        options: Mapping[str, Any],
        first_weights: Callable[[int, int], Weights],
        identity: Mapping[str, Any],
        as_model: Callable[[Sequence[Member], Mapping[str, Any]], Model],
    ) -> None:
        self.program = task.forward
        self.loss = task.error
        self.parameters = list(task.shapes)
        self._task = task
        self._options = options
        self._first_weights = first_weights
        self._identity = identity
        self._as_model = as_model

    @property
    def sizes(self) -> Sizes:
        return self._task.sizes

    @property
    def shapes(self) -> Shapes:
        return self._task.shapes

    def start(self, member: int, seed: int) -> tuple[Weights, Generator]:
        return self._first_weights(member, seed), random_streams(seed)[2]

    def prepare(
        self,
        data: MemberData,
        lengths: ArrayLike | None,
        valid: MemberData | None,
        seeds: Sequence[int],
    ) -> Prepared:
        return Prepared(self._task.objective(self._options), data, valid)

    def identity(self, prepared: Prepared) -> dict[str, Any]:
        return dict(self._identity)

    def note(self, prepared: Prepared | None, is_fit: bool) -> None:
        """The kind's data has the record already."""

    def model(self, members: Sequence[Member], settings: Mapping[str, Any]) -> Model:
        return self._as_model(members, settings)
