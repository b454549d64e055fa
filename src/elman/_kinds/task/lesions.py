"""Damage to a trained network: units cut off, connections cut, and noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from elman._common.arrays import Weights
from elman._common.checks import as_list, real_number, whole_number
from elman._common.errors import ElmanError
from elman._kinds.task.task import Task
from elman._training.objective import matching


@dataclass(frozen=True)
class Lesion:
    task: Task
    units: list[int]
    share: float
    noise: float
    names: tuple[str, ...]

    @staticmethod
    def of(task: Task, units: object, share: object, noise: object, names: object) -> "Lesion":
        matrices = tuple(name for name, shape in task.shapes.items() if len(shape) > 1)
        count = task.sizes[task.forward.tensors[task.top].axes[-1]]
        lesion = Lesion(
            task,
            [whole_number("A unit", unit, least=0, most=count - 1) for unit in as_list(units)],
            1.0 if share == 1 else real_number("share", share, below=1),
            real_number("noise", noise, below=1e30),
            matrices if names is None else matching("weights", names, task.shapes),
        )
        if lesion.units and not any(name in lesion.names for name, _ in lesion._outgoing()):
            raise ElmanError(
                "None of those weights carries the units' output, so none would be cut."
            )
        return lesion

    @property
    def record(self) -> dict[str, Any]:
        weights = list(self.names)
        return {"units": self.units, "share": self.share, "noise": self.noise, "weights": weights}

    def apply(self, weights: Weights, random: np.random.Generator) -> Weights:
        damaged = {name: np.array(values) for name, values in weights.items()}
        for values in (damaged[name] for name in self.names):
            values += random.normal(0, self.noise, values.shape)
            values.flat[random.permutation(values.size)[: round(self.share * values.size)]] = 0
        for name, slot in self._outgoing():
            if name in self.names:
                np.moveaxis(damaged[name], slot, 0)[self.units] = 0
        return damaged

    def _outgoing(self) -> Iterator[tuple[str, int]]:
        """Each parameter's slots that are summed along the units of `Y`."""
        program = self.task.forward
        axis = program.tensors[self.task.top].axes[-1]
        for equation in program.equations:
            summed = {over.variable for over in equation.reduced if over.axis == axis}
            for read in (read for read in equation.reads if read.tensor in self.task.shapes):
                slots = enumerate(read.indices)
                yield from ((read.tensor, slot) for slot, index in slots if index.base in summed)
