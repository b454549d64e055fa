"""A trained model as one program, from `X` to `prediction`, for another framework."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._compiler.bridges.portable import Portable
from elman._compiler.graph.compose import connect, rename, rename_axes, template
from elman._compiler.graph.dependencies import prune
from elman._compiler.language.ir import Program
from elman._kinds.base.contents import Contents, SeriesContents, SymbolContents, VectorContents
from elman._kinds.task.task import Task, one_hot

_AXES = "axis time: time; axis batch: batch; axis given; axis target;"
_SEEN, _MEAN, _RESULT = "export.seen", "export.mean", "export.prediction"
_COPY_IN = "input X[time, batch, given]; let seen[t, b, i] = X[t, b, i];"
_SCALE_IN = """
    input X[time, batch, given]; input input_centre[given]; input input_spread[given];
    let seen[t, b, i] = (X[t, b, i] - input_centre[i]) / input_spread[i];
"""
_SCALE_OUT = """
    input centre[target]; input spread[target];
    let prediction[t, b, v] = mean[t, b, v] * spread[v] + centre[v];
"""


def portable(contents: Contents) -> Portable:
    task = contents.require_task("export")
    if isinstance(contents, SymbolContents) and contents.order:
        raise ElmanError("A mixture with n-grams cannot be exported. Export one of its `members`.")
    whole, finals = task.opened()
    own = f"{task.choice if task.form.has_symbols else 'task'}.prediction"
    whole = prune(whole, task.sizes, [own, *finals, one_hot(whole)])
    shared = {*whole.named("input"), one_hot(whole)}
    prefixes = [f"seed{m.seed}." * (len(contents.members) > 1) for m in contents.members]

    def member(prefix: str) -> Program:
        names = {name: name for name in shared} | {"X": f"{prefix}export.X", one_hot(whole): _SEEN}
        return rename(whole, lambda name: names.get(name, prefix + name))

    weights = {
        p + n: v
        for p, m in zip(prefixes, contents.members, strict=True)
        for n, v in m.weights.items()
    }
    ends, scaling = _ends(contents, task, whole, [prefix + own for prefix in prefixes])
    outputs = {"prediction": _RESULT if scaling else _MEAN}
    outputs |= {} if prefixes[1:] else {name.rpartition(".")[2]: name for name in finals}
    program = prune(connect(ends, *map(member, prefixes)), task.sizes, outputs.values())
    arrays = {**weights, **task.constants, **scaling}
    kept = {name: values for name, values in arrays.items() if name in program.tensors}
    return Portable(program, task.sizes, kept, outputs, _metadata(contents, task))


def _ends(
    contents: Contents, task: Task, whole: Program, predictions: list[str]
) -> tuple[Program, dict[str, NDArray[Any]]]:
    """The equations before and after the members, and the constants that they read."""
    links = {f"member{n}": name for n, name in enumerate(predictions)} | {"X": "X"}
    source = "".join(f"input member{n}[time, batch, target];" for n in range(len(predictions)))
    total = " + ".join(f"member{n}[t, b, v]" for n in range(len(predictions)))
    source += f"let mean[t, b, v] = ({total}) / {len(predictions)};"
    scaling = {}
    if isinstance(contents, VectorContents):
        for prefix, each in (("export.input_", contents.inputs), ("export.", contents.targets)):
            scaling[f"{prefix}centre"] = each.centre.astype(np.float32)
            scaling[f"{prefix}spread"] = each.spread.astype(np.float32)
    ends = template(_AXES + source + (_SCALE_IN + _SCALE_OUT if scaling else _COPY_IN))
    axes = dict(zip(("time", "batch", "given"), whole.tensors[one_hot(whole)].axes, strict=True))
    return rename(rename_axes(ends, axes), lambda name: links.get(name, f"export.{name}")), scaling


def _metadata(contents: Contents, task: Task) -> dict[str, Any]:
    found: dict[str, Any] = {"kind": contents.kind, "equations": task.network.source}
    if isinstance(contents, SymbolContents):
        found["symbols"] = contents.inventory.symbols
    if isinstance(contents, VectorContents) and contents.classes:
        found["classes"] = contents.classes
    if isinstance(contents, SeriesContents):
        found |= {"columns": contents.columns, "differenced": contents.differenced}
        found["scaling"] = {
            name: {"centre": seen.scaling.centre.tolist(), "spread": seen.scaling.spread.tolist()}
            for name, seen in contents.series.items()
        }
    return found
