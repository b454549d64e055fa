"""All that a run's result depends on, so that a checkpoint is taken up only by its own run."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from elman._common.archive import checksum
from elman._common.arrays import Weights
from elman._kinds.base.data import TrainingData
from elman._kinds.base.trained import Trained
from elman._kinds.registry import OPTIONS
from elman._kinds.task.harness import Harness
from elman._training.members import pack_members


def identity(
    given: Mapping[str, Any],
    data: TrainingData,
    task: Harness,
    weights: Weights,
    base: Trained | None,
) -> dict[str, Any]:
    """Digests of a run's data and options, keyed by the name to report if one differs."""
    options = {name: value for name, value in given.items() if OPTIONS[name].identifies_run}
    return {
        "data": checksum({"held out": data.held_out}, data.arrays),
        "network": checksum({"source": task.network.with_parts}, task.network.weights),
        "sizes": {**task.design.sizes, "layers": task.layers},
        **{name: _spelled(value) for name, value in options.items()},
        "initial_weights": checksum({}, weights),
        "start_from": base and checksum(*pack_members(base.members)),
    }


def digest(identity: Mapping[str, Any]) -> str:
    """One digest of it all, but for the weights that the run began from."""
    return checksum({name: part for name, part in identity.items() if name != "start_from"}, {})


def _spelled(value: object) -> list[str]:
    """A value as text that is alike for 1 and 1.0, and for a list, a tuple and an array."""
    return [str(item).removesuffix(".0") for item in np.ravel(np.asarray(value, object))]
