"""Optimisers are pointwise equations too, so the same compiler serves them."""

from collections.abc import Iterator, Mapping
from math import isfinite

import numpy as np
from numpy.typing import ArrayLike

from elman._common.arrays import Integers, Reals
from elman._compiler.backends.native import Routine
from elman._compiler.graph.compose import connect, derived, instantiate, scoped
from elman._compiler.language.ir import Program, Tensor
from elman._training.options import Settings

_FIRST_DECAY = 0.9
_SECOND_DECAY = 0.999
_WARM_UP = 0.03  # the share of all updates over which a falling rate first rises

# The numbers that all parameters share.
_NUMBERS = ("rate", "first_bias", "second_bias", "momentum", "decay", "clip", "scale", "norm")
_SCOPE = derived("update", "shared")
_SHARED = {name: scoped(_SCOPE, name) for name in _NUMBERS}
SQUARED_NORM = _SHARED["norm"]
DECAY = _SHARED["decay"]

# `slots` stands for all the axes of one parameter.
_NORM = "input gradient[slots]; let norm = sum[i](gradient[i] * gradient[i]);"
_SCALE = """
    input norm; input clip;
    let scale = if norm > clip * clip { clip / sqrt(norm) } else { 1 };
"""
_CLIP = "input gradient[slots]; input scale; let clipped[i] = scale * gradient[i];"
_ADAMW = f"""
    input gradient[slots]; input mean[slots]; input square[slots];
    input first_bias; input second_bias;
    let new_mean[i] = {_FIRST_DECAY} * mean[i] + {1 - _FIRST_DECAY} * gradient[i];
    let new_square[i] =
        {_SECOND_DECAY} * square[i] + {1 - _SECOND_DECAY} * gradient[i] * gradient[i];
    let step[i] = new_mean[i] * first_bias / (sqrt(new_square[i] * second_bias) + 1e-8);
"""
_MOMENTUM = """
    input gradient[slots]; input velocity[slots]; input momentum;
    let new_velocity[i] = momentum * velocity[i] + gradient[i];
    let step[i] = new_velocity[i];
"""
_PLAIN = "input gradient[slots]; let step[i] = gradient[i];"
_DECAY = """
    input weight[slots]; input rate; input decay;
    let decayed[i] = (1 - rate * decay) * weight[i];
"""
_MOVE = """
    input weight[slots]; input step[slots]; input rate;
    let moved[i] = {};
"""
# Each rule's state starts at zero, and is overwritten by these.
_STATE: Mapping[str, Mapping[str, str]] = {
    _ADAMW: {"new_mean": "mean", "new_square": "square"},
    _MOMENTUM: {"new_velocity": "velocity"},
    _PLAIN: {},
}


def update_routine(program: Program, gradients: Mapping[str, str], settings: Settings) -> Routine:
    """Moves each parameter of `program` against the tensor that `gradients` names for it."""
    rule = _rule(settings)
    parts = [Program(program.axes, {}, ())]
    in_place: dict[str, str] = {}
    for name, gradient in gradients.items():
        scope = derived(name, "update")
        parts += _update(program.tensors[name], gradient, scope, rule, settings)
        in_place |= {scoped(scope, new): scoped(scope, old) for new, old in _STATE[rule].items()}
        in_place[scoped(scope, "moved")] = name
    if settings["clip"]:
        parts.append(instantiate(_SCALE, _SCOPE, {}, _SHARED))
    outputs = (*in_place, SQUARED_NORM) if settings["clip"] else tuple(in_place)
    return Routine(connect(*parts, summed=[SQUARED_NORM]), outputs, in_place)


def moments(parameter: str, settings: Settings) -> list[str]:
    """The names of the optimiser's state for one parameter. Each has that parameter's shape."""
    return [scoped(derived(parameter, "update"), name) for name in _STATE[_rule(settings)].values()]


def _rule(settings: Settings) -> str:
    if settings["optimizer"] == "adamw":
        return _ADAMW
    return _MOMENTUM if settings["momentum"] else _PLAIN


def _update(
    parameter: Tensor, gradient: str, scope: str, rule: str, settings: Settings
) -> Iterator[Program]:
    links = {**_SHARED, "weight": parameter.name, "gradient": gradient}

    def part(template: str) -> Program:
        return instantiate(template, scope, {"slots": parameter.axes}, links)

    if settings["clip"]:
        yield from (part(_NORM), part(_CLIP))
        links["gradient"] = scoped(scope, "clipped")
    yield part(rule)
    if settings["weight_decay"] and len(parameter.axes) > 1:  # biases and gains are left alone
        yield part(_DECAY)
        links["weight"] = scoped(scope, "decayed")
    moved = "weight[i] - rate * step[i]"
    for function, bound in zip(("max", "min"), parameter.bounds, strict=True):
        moved = f"{function}({moved}, {bound!r})" if isfinite(bound) else moved
    yield part(_MOVE.format(moved))


def constants(settings: Settings) -> dict[str, ArrayLike]:
    """The update's fixed inputs. They are not literals, so other values need no new compilation.

    A decay that differs by member is left to the caller.
    """
    decay = 0 if isinstance(settings["weight_decay"], list) else settings["weight_decay"]
    return {
        DECAY: decay,
        _SHARED["momentum"]: settings["momentum"] or 0,
        _SHARED["clip"]: settings["clip"],
    }


def rates(schedule: str, peak: Reals, updates: Integers, total: Integers) -> Reals:
    """The learning rate at each of `updates`, which count from 0 to `total`.

    `peak` and `total` are single numbers, or have an axis of lanes, which the result has last.
    """
    if schedule == "constant":
        return np.full((len(updates), *peak.shape), peak)
    updates = updates.reshape(-1, *[1] * peak.ndim)
    rise = np.minimum(1.0, (updates + 1) / (_WARM_UP * total))
    done = updates / total
    fall = 1 - done if schedule == "linear" else (1 + np.cos(np.pi * done)) / 2
    return np.asarray(peak * rise * fall)


SCHEDULED = (_SHARED["rate"], _SHARED["first_bias"], _SHARED["second_bias"])


def scheduled(settings: Settings, rates: Reals, earlier: Integers) -> dict[str, Reals]:
    """The inputs that change with each update. Each lane has made `earlier` updates before."""
    values = [rates]
    if settings["optimizer"] == "adamw":
        count = np.add.outer(np.arange(1.0, len(rates) + 1), earlier)
        values += [1 / (1 - decay**count) for decay in (_FIRST_DECAY, _SECOND_DECAY)]
    return dict(zip(SCHEDULED, values, strict=False))
