"""All that a run's result depends on, so that a checkpoint is taken up only by its own run."""

from typing import Any

import numpy as np

from elman._common.archive import checksum
from elman._kinds.base.data import Material, Request
from elman._kinds.base.file import members_part
from elman._kinds.task.initial import given_weights
from elman._kinds.task.task import Task

# These count by what was read or made from them, or do not count at all.
_INDIRECT = (
    *("data", "targets", "features", "valid", "network", "hidden", "size", "layers"),
    *("initial_weights", "start_from", "progress", "checkpoint", "resume"),
)


def identity(request: Request, material: Material, task: Task) -> dict[str, Any]:
    """By the name under which a difference is reported."""
    options = (item for item in request.options.items() if item[0] not in _INDIRECT)
    return {
        "data": checksum({"held out": material.held_out}, material.arrays),
        "network": checksum({"source": task.network.source}, {}),
        "sizes": {**task.chosen_sizes, "layers": task.layers},
        **{name: _spelled(value) for name, value in options},
        "initial_weights": checksum(
            {}, given_weights(task, request["network"], request["initial_weights"])
        ),
        "start_from": request.base and checksum(*members_part(request.base.members)),
    }


def _spelled(value: object) -> list[str]:
    """Alike for 1 and 1.0, and for a list, a tuple and an array."""
    return [str(item).removesuffix(".0") for item in np.ravel(np.asarray(value, object))]
