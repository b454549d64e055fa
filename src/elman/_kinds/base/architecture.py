"""From `train`'s options, or from the model that it goes on from, to a task."""

import os
from collections.abc import Mapping
from functools import lru_cache

from elman._common.checks import whole_number
from elman._common.errors import ElmanError
from elman._compiler.network.bundled import bundled_networks
from elman._compiler.network.network import Network
from elman._kinds.base.data import Material, Request
from elman._kinds.base.file import MAX_LAYERS
from elman._kinds.task.layer import TARGET
from elman._kinds.task.task import Context, Task, task_for
from elman._kinds.vectors.reading import finite_array
from elman._training.defaults import units_for

_DEFAULT_NETWORK = "elman"


def task_of(request: Request, material: Material) -> Task:
    sizes, context = (
        _sizes(request["size"], request["hidden"]),
        _context(request["initial_context"]),
    )
    if request.base:
        return _unchanged(request.base.require_task("go on training"), request, sizes, context)
    name = _DEFAULT_NETWORK if request["network"] is None else request["network"]
    network = _network(name)
    if isinstance(name, str) and name in bundled_networks():
        most = network._sizes({})["unit"]
        sizes.setdefault("unit", units_for(material.steps, most, material.form.has_symbols))
    sizes = {**_carried_sizes(network), **sizes}
    layers = 1 if request["layers"] is None else request["layers"]
    layers = whole_number("layers", layers, most=MAX_LAYERS)
    task = task_for(network, material.form, sizes, layers, material.features, context)
    if not task.shapes:
        raise ElmanError(
            "The network has no parameter that `Y` depends on, so nothing can be learned."
        )
    return task


def _carried_sizes(network: Network) -> dict[str, int]:
    """Those that its weights settle and the data does not."""
    tensors = network._program.tensors
    by_data = {TARGET, *(tensors["X"].axes if "X" in tensors else ())}
    slots = (zip(tensors[name].axes, w.shape, strict=True) for name, w in network.weights.items())
    return {axis: size for each in slots for axis, size in each if axis not in by_data}


def _unchanged(task: Task, request: Request, sizes: Mapping[str, int], context: Context) -> Task:
    """A model keeps its architecture, so an option may only repeat it."""
    name, settings = request["network"], request.base.settings if request.base else {}
    agrees = {
        "network": name is None or _network(name).source == task.network.source,
        "size": sizes.items() <= task.chosen_sizes.items(),
        "layers": request["layers"] in (None, task.layers),
        "initial_context": context in (None, task.context),
        "readout": request["readout"] in (None, task.form.output),
        "loss": request["loss"] in (None, task.form.loss),
        "initial_range": request["initial_range"] in (None, settings.get("initial_range")),
        "features": request["features"] is None or "features" in settings,
        "tokens": request["tokens"] in (None, settings.get("tokens")),
        "vocabulary": request["vocabulary"] in (None, settings.get("vocabulary")),
        "per": request["per"] in (None, task.form.aim),
    }
    if changed := [option for option, is_same in agrees.items() if not is_same]:
        raise ElmanError(f"Going on from a model, training cannot change its {', '.join(changed)}.")
    return task


def _network(name: str | os.PathLike[str] | Network) -> Network:
    if isinstance(name, str) and name in bundled_networks():
        return _bundled(name)
    return name if isinstance(name, Network) else Network.load(name)


_bundled = lru_cache(maxsize=None)(Network.load)


def _sizes(given: Mapping[str, int] | None, hidden: int | None) -> dict[str, int]:
    if not isinstance(given, Mapping | None):
        raise ElmanError(f'size maps axes to sizes, as in {{"unit": 64}}, and cannot be {given!r}.')
    sizes = dict(given or {})
    if hidden is not None and sizes.setdefault("unit", whole_number("hidden", hidden)) != hidden:
        raise ElmanError(f"hidden is {hidden}, but size makes `unit` {sizes['unit']}. Give one.")
    return sizes


def _context(given: object) -> Context:
    return None if given is None else tuple(finite_array("initial_context", given).ravel().tolist())
