"""A model that `train` has made: a network with a readout, which reads a kind's own data."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

from numpy.typing import ArrayLike

from elman._common.archive import Arrays, Header
from elman._common.arrays import Reals
from elman._common.errors import ElmanError, suggestion
from elman._kinds.base.model import Model, OnArrays, Pictured, Trace
from elman._kinds.base.trained import Trained
from elman._kinds.task.design import Design
from elman._kinds.task.export import interface
from elman._kinds.task.interface import Interface
from elman._kinds.task.task import Task
from elman._training.dataset import Dataset


class Paths(NamedTuple):
    """Sequences whose states are drawn."""

    dataset: Dataset
    marks: list[str]  # for each step
    names: list[str]  # for each sequence
    backdrop: Dataset  # whose states choose the plane


class TaskModel(Model, OnArrays, Pictured, ABC):
    # What elman's other packages use.

    # People share a model as they would its weights, so only one of words holds its data. For the
    # others this says what takes its place in pictures.
    stand_in: str | None = None

    @abstractmethod
    def excerpt(self) -> Dataset:
        """The packed sequences on which pictures watch the network."""

    def showing(self, data: Any, reading: Mapping[str, Any]) -> Self:
        shown = copy(self)
        shown.stand_in = None
        shown._show(data, reading)
        return shown

    @classmethod
    def unpack(cls, header: Header, arrays: Arrays) -> Self:
        task = Task.of(Design.unpack(header["network"], arrays)) if header["network"] else None
        return cls._unpack(Trained.unpack(header, arrays, task), header, arrays)

    # What each kind must define.

    @classmethod
    @abstractmethod
    def _unpack(cls, trained: Trained, header: Header, arrays: Arrays) -> Self: ...

    @abstractmethod
    def _labelled(self, data: Any, reading: Mapping[str, Any]) -> tuple[Dataset, dict[str, Any]]:
        """`data` as a packed dataset, and columns that say which step each row is."""

    @abstractmethod
    def _show(self, data: Any, reading: Mapping[str, Any]) -> None:
        """Takes the excerpt from `data`."""

    @abstractmethod
    def _paths(self, data: Any) -> Paths:
        """The sequences of `data`, or with None a few of the excerpt's."""

    @abstractmethod
    def _held_input(self, held: Any, data: Any) -> Reals:
        """One step of `X`. With None, the kind's default."""

    # What a kind may change.

    def _export_details(self) -> tuple[dict[str, Reals], dict[str, Any]]:
        """The scaling around the exported network, and the export's metadata."""
        return {}, {}

    def _interface(self) -> Interface:
        task = self.trained.require_task()
        scaling, metadata = self._export_details()
        metadata = {"kind": self.kind, "equations": task.network.with_parts, **metadata}
        return replace(interface(task, self.trained.members, scaling), metadata=metadata)

    def _state_named(self, name: str) -> str:
        task = self.trained.require_task()
        if name not in task.step_states:
            raise ElmanError(
                f"No state is called `{name}`. {suggestion(str(name), task.step_states)}"
            )
        return task.top if name == "Y" else name

    def _traces(
        self, data: Any, names: Sequence[str], reading: Mapping[str, Any]
    ) -> Iterator[Trace]:
        task = self.trained.require_task()
        dataset, labels = (self.excerpt(), {}) if data is None else self._labelled(data, reading)
        for member in self.trained.members:
            values = {name: task.compute(member.weights, dataset, name) for name in names}
            yield Trace(values, dataset.lengths, labels)

    def _held_inputs(self, held: Any, data: Any) -> Mapping[str, ArrayLike]:
        return {self.trained.require_task().input: self._held_input(held, data)}
