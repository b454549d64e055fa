"""From `train`'s options, or from the model that it goes on from, to a task."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from elman._common.arrays import finite_array
from elman._common.errors import ElmanError, warn
from elman._compiler.network.bundled import bundled_networks
from elman._compiler.network.network import Network, as_network
from elman._kinds.base.data import TrainingData, cannot_change
from elman._kinds.base.trained import Trained
from elman._kinds.task.design import Design
from elman._kinds.task.harness import Harness
from elman._kinds.task.layer import TARGET
from elman._kinds.task.options import ArchitectureOptions


def new_task(options: ArchitectureOptions, data: TrainingData) -> Harness:
    name = data.network if options["network"] is None else options["network"]
    network = _network(name)
    sizes = _sizes(options)
    if isinstance(name, str) and name in bundled_networks():
        sizes.setdefault("unit", min(data.hidden, network.axis_sizes({})["unit"]))
    sizes = {**_sizes_of_weights(network), **sizes}
    layers = options["layers"] or data.layers
    task = data.harness.of(
        Design(_for_training(network), data.spec, sizes, layers, data.features, _context(options))
    )
    if not task.shapes:
        raise ElmanError(
            "The network has no parameter that `Y` depends on, so nothing can be learned."
        )
    if "loss" in network.program.named("let"):
        warn(
            "`train` does not use the network's `loss`: it minimises the "
            f"{data.spec.loss} loss of its predictions. To train on your own loss, use "
            "`elman.Trainer` from Python."
        )
    return task


def same_task(
    options: ArchitectureOptions, fixed: Mapping[str, Any], data: TrainingData, earlier: Trained
) -> Harness:
    """The task of a model that is trained further. The `fixed` options may only repeat its own."""
    task = earlier.require_harness("go on training")
    name = options["network"]
    kept = {**earlier.settings, "layers": task.layers, "initial_context": task.design.context}
    given = {**fixed, "initial_context": _context(options)}
    changed = [option for option, value in given.items() if value not in (None, kept.get(option))]
    if name is not None and not _is_same(_for_training(_network(name)), task.network):
        changed.append("network")
    if not _sizes(options).items() <= task.design.sizes.items():
        changed.append("size" if options["size"] else "hidden")
    if changed:
        raise cannot_change(*changed)
    renewed = task.of(replace(task.design, spec=data.spec, features=data.features))
    if renewed.shapes != task.shapes:
        raise cannot_change("features")
    return renewed


def _is_same(given: Network, earlier: Network) -> bool:
    arrays = given.weights.items()
    are_same = all(np.array_equal(values, earlier.weights.get(name, ())) for name, values in arrays)
    return given.with_parts == earlier.with_parts and are_same


def _for_training(network: Network) -> Network:
    """The network with the arrays that it carries for inputs. Its parameters are a model's own."""
    program = network.sound_program()
    inputs = {}
    for name, values in network.weights.items():
        tensor = program.tensors[name]
        is_shared = tensor.axes[:1] == (program.batch,) and (values == values[:1]).all()
        varies = any(map(program.is_dynamic, tensor.axes[int(is_shared) :]))
        if tensor.kind == "input" and varies:
            reason = "it has values for particular steps or examples"
            warn(f"Training leaves out the network's array for `{name}`: {reason}.")
        elif tensor.kind == "input":
            inputs[name] = (values[:1] if is_shared else values).astype(np.float32)
    return Network.stored(network.with_parts, inputs or None) if network.weights else network


def _sizes_of_weights(network: Network) -> dict[str, int]:
    """Axis sizes that come from the network's weights rather than the data."""
    tensors = network.program.tensors
    by_data = {TARGET, *(tensors["X"].axes if "X" in tensors else ())}
    slots = (zip(tensors[name].axes, w.shape, strict=True) for name, w in network.weights.items())
    return {axis: size for each in slots for axis, size in each if axis not in by_data}


def _network(name: str | os.PathLike[str] | Network) -> Network:
    if isinstance(name, str) and name in bundled_networks():
        return _bundled(name)
    return as_network(name)


_bundled = cache(Network.load)


def _sizes(options: ArchitectureOptions) -> dict[str, int]:
    given = options["size"]
    hidden = options["hidden"]
    if not isinstance(given, Mapping | None):
        raise ElmanError(
            f'`size=` maps axes to sizes, as in {{"unit": 64}}, and cannot be {given!r}.'
        )
    sizes = dict(given or {})
    if hidden is not None and sizes.setdefault("unit", hidden) != hidden:
        raise ElmanError(
            f"`hidden=` is {hidden}, but `size=` makes `unit` {sizes['unit']}. Give one."
        )
    return sizes


def _context(options: ArchitectureOptions) -> tuple[float, ...] | None:
    if (given := options["initial_context"]) is None:
        return None
    return tuple(finite_array("`initial_context=`", given).ravel().tolist())
