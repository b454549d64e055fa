"""What a model of any kind holds, and its part of the model file (docs/model-file.md)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from elman._common.archive import Arrays, Header, Part, expect
from elman._common.errors import ElmanError
from elman._kinds.task.design import Design
from elman._kinds.task.task import Task, task_for
from elman._training.members import Member, pack_members, unpack_members


@dataclass(frozen=True)
class Trained:
    """Networks, and the settings that made them. N-grams and a Trainer's networks have no task."""

    settings: Mapping[str, Any]
    task: Task | None = None
    members: tuple[Member, ...] = ()
    summary: Mapping[str, str] = field(default_factory=dict)  # of the data, in words, by label

    def require_task(self, purpose: str = "run") -> Task:
        if self.task is None and self.members:
            raise ElmanError(f"A Trainer's model has no readout to {purpose}. Use its `network`.")
        if self.task is None:
            raise ElmanError(f"This is an n-gram model, which has no network to {purpose}.")
        return self.task

    def pack(self, kind: str) -> Part:
        header, arrays = pack_members(self.members)
        header |= {"kind": kind, "settings": self.settings, "network": None}
        header |= {"summary": self.summary} if self.summary else {}
        if self.task is None:
            return header, arrays
        network, own_arrays = self.task.design.pack()
        return header | {"network": network, "format": self.task.design.format}, arrays | own_arrays

    @staticmethod
    def unpack(header: Header, arrays: Arrays) -> "Trained":
        settings = expect("settings", header["settings"], dict)
        expect("lesions", settings.get("lesions", []), [dict])
        summary = expect("summary", header.get("summary", {}), dict)
        expect("summary", list(summary.values()), [str])
        if not header["network"]:
            return Trained(settings, summary=summary)
        task = task_for(Design.unpack(header["network"], arrays))
        if not (members := unpack_members(task.shapes, header, arrays)):
            raise ValueError("it has equations but no weights")
        return Trained(settings, task, members, summary)
