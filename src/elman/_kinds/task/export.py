"""Trained networks as one program, from `X` to `prediction`, for another framework."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from elman._common.arrays import Reals
from elman._compiler.bridges.portable import Portable
from elman._compiler.graph.compose import connect, instantiate, scoped, supply
from elman._compiler.graph.dependencies import prune
from elman._compiler.language.ir import Program
from elman._kinds.task.layer import TARGET
from elman._kinds.task.task import Task
from elman._training.members import Member, member_scopes

_COPY_IN = "input X[time, batch, given]; let seen[t, b, i] = X[t, b, i];"
_SCALE_IN = """
    input X[time, batch, given]; input input_centre[given]; input input_spread[given];
    let seen[t, b, i] = (X[t, b, i] - input_centre[i]) / input_spread[i];
"""
_ADD = "input member[time, batch, target]; let total[t, b, v] = member[t, b, v];"
_MEAN = "input total[time, batch, target]; input count; let mean[t, b, v] = total[t, b, v] / count;"
_SCALE_OUT = """
    input mean[time, batch, target]; input centre[target]; input spread[target];
    let prediction[t, b, v] = mean[t, b, v] * spread[v] + centre[v];
"""


def portable(
    task: Task, members: Sequence[Member], scaling: Mapping[str, Reals], metadata: Mapping[str, Any]
) -> Portable:
    """`scaling` is empty, or has the four arrays that the templates above read."""
    whole, own_outputs = task.opened()
    whole = prune(whole, task.sizes, [task.result, *own_outputs.values(), task.input])
    axes = dict(zip(("time", "batch", "given"), whole.tensors[task.input].axes, strict=True))

    def part(template: str, **links: str) -> Program:
        return instantiate(template, "export", {**axes, "target": TARGET}, links)

    parts = [part(_SCALE_IN if scaling else _COPY_IN, X="X")]
    arrays = {scoped("export", name): values.astype(np.float32) for name, values in scaling.items()}
    for scope, member in zip(member_scopes(members), members, strict=True):
        links = {name: name for name in whole.named("input")}
        links |= {"X": scoped(scope or "export", "X"), task.input: scoped("export", "seen")}
        parts.append(instantiate(whole, scope, {}, links))
        parts.append(part(_ADD, member=scoped(scope, task.result)))
        arrays |= {scoped(scope, name): values for name, values in member.weights.items()}
    program = connect(*parts, part(_MEAN), part(_SCALE_OUT), summed=[scoped("export", "total")])
    program = supply(program, scoped("export", "count"), len(members))

    outputs = {"prediction": scoped("export", "prediction" if scaling else "mean")}
    if len(members) == 1:
        outputs |= {name: tensor for name, tensor in own_outputs.items() if name not in outputs}
    program = prune(program, task.sizes, outputs.values())
    kept = {n: values for n, values in (arrays | task.constants).items() if n in program.tensors}
    return Portable(program, task.sizes, kept, outputs, metadata)
