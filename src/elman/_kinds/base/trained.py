"""What a model of any kind holds, and its part of the model file (docs/model-file.md).

Nothing in a file is ever executed as it stands: its equations go through the same parser and
audit as any others.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from elman._common.archive import Arrays, Header, Part
from elman._common.checks import whole_number
from elman._common.errors import ElmanError
from elman._compiler.network.network import Network
from elman._kinds.task.options import MAX_LAYERS
from elman._kinds.task.spec import TaskSpec
from elman._kinds.task.task import Task, task_for
from elman._training.members import Member, pack_members, unpack_members


@dataclass(frozen=True)
class Trained:
    """The networks of one task, and the settings that made them. An n-gram model has no task."""

    settings: Mapping[str, Any]
    task: Task | None = None
    members: tuple[Member, ...] = ()

    def require_task(self, purpose: str = "run") -> Task:
        if self.task is None:
            raise ElmanError(f"This is an n-gram model, which has no network to {purpose}.")
        return self.task

    def pack(self, kind: str) -> Part:
        header, arrays = pack_members(self.members)
        header |= {"kind": kind, "settings": self.settings, "network": None}
        if task := self.task:
            header["network"] = {
                "equations": task.network.source,
                "sizes": task.chosen_sizes,
                "layers": task.layers,
                "context": task.context,
                **asdict(task.spec),
            }
            if task.features is not None:
                arrays["features"] = task.features
        return header, arrays

    @staticmethod
    def unpack(header: Header, arrays: Arrays) -> "Trained":
        settings, network = dict(header["settings"]), header["network"]
        if not network:
            return Trained(settings)
        inputs, targets = (whole_number(name, network[name]) for name in ("inputs", "targets"))
        spec = TaskSpec(inputs, targets, network["aim"], network["output"], network["loss"])
        if (features := arrays.get("features")) is not None and features.shape != (targets, inputs):
            raise ValueError("its features do not fit its symbols")
        layers = whole_number("layers", network["layers"], most=MAX_LAYERS)
        context = network["context"] and tuple(map(float, network["context"]))
        equations = Network(network["equations"])
        task = task_for(equations, spec, network["sizes"], layers, features, context)
        if not (members := unpack_members(task.shapes, header, arrays)):
            raise ValueError("it has equations but no weights")
        return Trained(settings, task, members)
