"""Trained networks as one program, from `X` to `prediction`."""

from collections.abc import Mapping, Sequence

import numpy as np

from elman._common.arrays import Reals
from elman._compiler.graph.compose import connect, instantiate, scoped, supply
from elman._compiler.graph.dependencies import prune
from elman._compiler.language.ir import Program
from elman._compiler.runtime.runtime import Runtime
from elman._kinds.task.interface import Interface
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


def interface(task: Task, members: Sequence[Member], scaling: Mapping[str, Reals]) -> Interface:
    """`scaling` is empty, or has the four arrays that the templates above read."""
    scopes = member_scopes(members)
    key = ("interface", bool(scaling), *scopes)
    runtime, outputs, usual = task.cache.get(key, lambda: _joined(task, scopes, bool(scaling)))
    arrays = {scoped("export", name): values.astype(np.float32) for name, values in scaling.items()}
    arrays |= task.constants
    for scope, member in zip(scopes, members, strict=True):
        arrays |= {scoped(scope, name): values for name, values in member.weights.items()}
    fixed = {name: values for name, values in arrays.items() if name in runtime.program.tensors}
    return Interface(runtime, task.sizes, [fixed], outputs, usual, np.dtype(np.float32))


def _joined(
    task: Task, scopes: Sequence[str], is_scaled: bool
) -> tuple[Runtime, dict[str, str], list[str]]:
    """The program, the tensor behind each name that it can give, and the usual names."""
    whole, last_layers = task.opened()
    whole = prune(whole, task.sizes, [task.result, *last_layers.values(), task.input])
    axes = dict(zip(("time", "batch", "given"), whole.tensors[task.input].axes, strict=True))

    def part(template: str, **links: str) -> Program:
        return instantiate(template, "export", {**axes, "target": TARGET}, links)

    parts = [part(_SCALE_IN if is_scaled else _COPY_IN, X="X")]
    for scope in scopes:
        links = {name: name for name in whole.named("input")}
        links |= {"X": scoped(scope or "export", "X"), task.input: scoped("export", "seen")}
        parts.append(instantiate(whole, scope, {}, links))
        parts.append(part(_ADD, member=scoped(scope, task.result)))
    program = connect(*parts, part(_MEAN), part(_SCALE_OUT), summed=[scoped("export", "total")])
    program = supply(program, scoped("export", "count"), len(scopes))

    usual = {"prediction": scoped("export", "prediction" if is_scaled else "mean")}
    if len(scopes) == 1:
        usual |= {name: tensor for name, tensor in last_layers.items() if name not in usual}
    program = prune(program, task.sizes, usual.values())
    states = {name: name for name in task.states if name in program.tensors}
    return Runtime(program), states | usual, list(usual)
