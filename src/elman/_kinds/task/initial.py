"""The weights that training starts from."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from elman._common.arrays import Weights, finite_array
from elman._common.errors import ElmanError, suggestion
from elman._compiler.language.ir import Initialiser
from elman._compiler.network.initial import check_bounds, draw
from elman._compiler.network.network import Network
from elman._kinds.task.harness import Harness
from elman._training.parameters import Shapes


def initial_weights(
    task: Harness, random: np.random.Generator, width: float | None = None
) -> Weights:
    """Weights drawn as the equations say or, with a `width`, uniformly in ±width."""
    chosen = None if width is None else Initialiser("uniform", width)
    return {
        name: np.asarray(
            draw(task.forward.tensors[name], shape, random, chosen, task.sizes), np.float32
        )
        for name, shape in task.shapes.items()
    }


def given_weights(task: Harness, network: object, given: object) -> Weights:
    """The weights that the network carries, and over them the option `initial_weights`."""
    if not isinstance(given, Mapping | None):
        raise ElmanError("`initial_weights=` maps the names of parameters to arrays or numbers.")
    carried = network.weights if isinstance(network, Network) else {}
    used = {name: values for name, values in carried.items() if name in task.shapes}
    weights = checked_weights(task.shapes, {**used, **(given or {})}, np.dtype(np.float32), None)
    for name, values in weights.items():
        check_bounds(task.forward.tensors[name], values)
    return weights


def checked_weights(
    shapes: Shapes, given: Mapping[str, object], dtype: np.dtype[Any], members: int | None
) -> Weights:
    """Some parameters: each one number, or its whole array or, with `members`, one for each."""
    weights = {}
    for name, values in given.items():
        if name not in shapes:
            raise ElmanError(f"There is no parameter `{name}`. {suggestion(str(name), shapes)}")
        array = finite_array(f"The array for `{name}`", values)
        shape = shapes[name]
        if array.shape not in ((), shape, (members, *shape)):
            raise ElmanError(f"`{name}` has shape {shape}, but was given {array.shape}.")
        if np.abs(array).max() > np.finfo(dtype).max:
            raise ElmanError(f"The array for `{name}` has a value that is too large for {dtype}.")
        weights[name] = np.full(array.shape or shape, array, dtype)
    return weights
