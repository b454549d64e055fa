"""Optimisers are pointwise equations too, so the same compiler serves them."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from elman._compiler.backends.native.plan.lower import Routine
from elman._compiler.graph.compose import connect, rename, rename_axes, template
from elman._compiler.language.ir import Program, Tensor
from elman._training.options import Settings

SQUARED_NORM = "update.squared_norm"

_FIRST_DECAY, _SECOND_DECAY = 0.9, 0.999
_SHARED = (
    "rate",
    "decay",
    "momentum",
    "clip",
    "scale",
    "squared_norm",
    "first_bias",
    "second_bias",
)

# `#` stands for a parameter's axes and `@` for its indices. Each `x` that has a `next_x` is
# state, which starts at zero and is overwritten.
_ADAMW = f"""
    input mean#; input square#; input first_bias; input second_bias;
    let next_mean@ = {_FIRST_DECAY} * mean@ + {1 - _FIRST_DECAY} * {{gradient}};
    let next_square@ =
        {_SECOND_DECAY} * square@ + {1 - _SECOND_DECAY} * {{gradient}} * {{gradient}};
    let step@ = next_mean@ * first_bias / (sqrt(next_square@ * second_bias) + 1e-8);
"""
_MOMENTUM = """
    input velocity#; input momentum;
    let next_velocity@ = momentum * velocity@ + {gradient};
    let step@ = next_velocity@;
"""
_PLAIN = "let step@ = {gradient};"
_MOVE = """
    input weight#; input gradient#; input rate; input decay; input scale;
    let next_weight@ = {decayed} - rate * step@;
"""
_CLIP = """
    input squared_norm; input clip;
    let scale = if squared_norm > clip * clip { clip / sqrt(squared_norm) } else { 1 };
"""


def update_routine(program: Program, gradients: Mapping[str, str], settings: Settings) -> Routine:
    """Moves each parameter of `program` against the tensor that `gradients` names for it."""
    parts = [
        _update(program.tensors[name], gradient, settings) for name, gradient in gradients.items()
    ]
    if settings.clip:
        parts.append(rename(template(_CLIP), "update.{}".format))
    update = connect(Program(program.axes, {}, ()), *parts)
    in_place = {
        name: name.removesuffix(".next") for name in update.tensors if name.endswith(".next")
    }
    return Routine(update, (*in_place, *([SQUARED_NORM] if settings.clip else [])), in_place)


def constants(settings: Settings) -> dict[str, float]:
    """Inputs rather than literals, so that other values need no new compilation."""
    values = {"decay": settings.weight_decay, "momentum": settings.momentum, "clip": settings.clip}
    return {f"update.{name}": value for name, value in values.items() if value}


def scheduled(settings: Settings) -> list[str]:
    """The inputs that change from one update to the next."""
    return list(per_update(settings, np.zeros(1, np.int64), 1))


def per_update(
    settings: Settings, updates: NDArray[np.int64], total: int
) -> dict[str, NDArray[np.float64]]:
    values = {"rate": settings.rates(updates, total)}
    if settings.optimizer == "adamw":
        values["first_bias"] = 1 / (1 - _FIRST_DECAY ** (updates + 1.0))
        values["second_bias"] = 1 / (1 - _SECOND_DECAY ** (updates + 1.0))
    return {f"update.{name}": array for name, array in values.items()}


def _update(parameter: Tensor, gradient: str, settings: Settings) -> Program:
    axes = {f"axis{n}": axis for n, axis in enumerate(parameter.axes)}
    indices, slots = (
        f"[{', '.join(names)}]" if axes else ""
        for names in ([f"i{n}" for n in range(len(axes))], axes)
    )
    rule = _ADAMW if settings.optimizer == "adamw" else _MOMENTUM if settings.momentum else _PLAIN
    decays = settings.weight_decay and len(axes) > 1  # biases and gains are left alone
    source = (rule + _MOVE).format(
        gradient="(scale * gradient@)" if settings.clip else "gradient@",
        decayed="(1 - rate * decay) * weight@" if decays else "weight@",
    )
    if settings.clip:  # every parameter adds to the one norm
        source += f"let squared_norm = {'sum@' if axes else ''}(gradient@ * gradient@);"
    source = "".join(f"axis {axis};" for axis in axes) + source.replace("@", indices).replace(
        "#", slots
    )

    def full_name(name: str) -> str:
        if name.startswith("next_"):
            return f"{full_name(name.removeprefix('next_'))}.next"
        own = {"weight": parameter.name, "gradient": gradient}
        return own.get(name) or (
            f"update.{name}" if name in _SHARED else f"{parameter.name}.{name}"
        )

    return rename(rename_axes(template(source), axes), full_name)
