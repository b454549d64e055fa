"""The weights that training starts from."""

from collections.abc import Mapping

import numpy as np

from elman._common.arrays import Weights, finite_array
from elman._common.errors import ElmanError, suggestion
from elman._compiler.language.ir import Initialiser
from elman._compiler.network.initial import draw
from elman._compiler.network.network import Network
from elman._kinds.task.task import Task


def initial_weights(task: Task, random: np.random.Generator, width: float | None = None) -> Weights:
    """Weights drawn as the equations say or, with a `width`, uniformly in ±width."""
    chosen = None if width is None else Initialiser("uniform", width)
    return {
        name: np.asarray(
            draw(task.forward.tensors[name], shape, random, chosen, task.sizes), np.float32
        )
        for name, shape in task.shapes.items()
    }


def given_weights(task: Task, network: object, given: object) -> Weights:
    """The weights that the network carries, and over them the option `initial_weights`."""
    if not isinstance(given, Mapping | None):
        raise ElmanError("`initial_weights=` maps the names of parameters to arrays or numbers.")
    carried, weights = network.weights if isinstance(network, Network) else {}, {}
    used = {name: values for name, values in carried.items() if name in task.shapes}
    for name, values in {**used, **(given or {})}.items():
        if name not in task.shapes:
            raise ElmanError(
                f"There is no parameter `{name}`. {suggestion(str(name), task.shapes)}"
            )
        array, shape = finite_array(f"`initial_weights=` for `{name}`", values), task.shapes[name]
        if array.shape not in ((), shape):
            raise ElmanError(f"`{name}` has shape {shape}, but was given {array.shape}.")
        weights[name] = np.full(shape, array, np.float32)
    return weights
