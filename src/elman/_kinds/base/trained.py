"""What a model of any kind holds, and its part of the model file (docs/model-file.md)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from elman._common.archive import Arrays, Header, Part, expect
from elman._common.errors import ElmanError
from elman._kinds.base.record import Record, Stage
from elman._kinds.task.harness import Harness
from elman._kinds.task.task import Task
from elman._kinds.task.wiring import Wiring
from elman._training.members import Member, pack_members, unpack_members


@dataclass(frozen=True)
class Trained:
    """Networks, what they have learned, and the options that made them. N-grams have no network."""

    settings: Mapping[str, Any]
    record: Record
    wiring: Wiring | None = None
    members: tuple[Member, ...] = ()
    # Whether each member gives results of its own. Those of an ensemble are averaged.
    is_population: bool = False

    @property
    def harness(self) -> Harness | None:
        """The wiring, if `train` made it."""
        return self.wiring if isinstance(self.wiring, Harness) else None

    @property
    def task(self) -> Task | None:
        """The wiring, if it is a network with a readout."""
        return self.wiring if isinstance(self.wiring, Task) else None

    @property
    def stages(self) -> tuple[Stage, ...]:
        """Every run of training behind it, with its own as the last."""
        record = self.record
        latest = Stage(
            data=record.summary.get("Data", ""),
            size=record.summary.get("Size", ""),
            epochs=max((member.best_epoch for member in self.members), default=0),
            was_damaged=bool(record.lesions),
        )
        return (*record.earlier, latest)

    def with_settings(self, **settings: Any) -> "Trained":
        return replace(self, settings={**self.settings, **settings})

    def require_wiring(self, purpose: str) -> Wiring:
        if self.wiring is None:
            raise ElmanError(f"This is an n-gram model, which has no network to {purpose}.")
        return self.wiring

    def require_harness(self, purpose: str) -> Harness:
        if not isinstance(harness := self.require_wiring(purpose), Harness):
            raise ElmanError(f"A Trainer's model has no readout to {purpose}. Use its `network`.")
        return harness

    def require_task(self, purpose: str = "run") -> Task:
        if not isinstance(task := self.require_harness(purpose), Task):
            raise ElmanError(f"This model has no single network and readout to {purpose}.")
        return task

    def pack(self) -> Part:
        parts = [pack_members(self.members, self.is_population), self.record.pack()]
        parts.append(self.wiring.pack() if self.wiring else ({"network": None}, {}))
        header = {key: value for part, _ in parts for key, value in part.items()}
        return header, {name: array for _, part in parts for name, array in part.items()}

    @staticmethod
    def unpack(
        header: Header, arrays: Arrays, wiring: Wiring | None, dtype: DTypeLike = np.float32
    ) -> "Trained":
        settings = expect("settings", header["settings"], dict)
        record = Record.unpack(header, arrays)
        members = unpack_members(wiring.shapes, dtype, header, arrays) if wiring else ()
        if wiring and not members:
            raise ValueError("it has equations but no weights")
        if len(record.splits) != max(1, len(members)):
            raise ValueError("its record does not fit its networks")
        return Trained(settings, record, wiring, members)
