"""A model's contents to and from its file. docs/model-file.md gives the format.

Nothing in a file is ever executed as it stands: its equations go through the same parser and
audit as any others.
"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from elman._common import archive
from elman._common.archive import Arrays, Header
from elman._common.checks import real_number, whole_number
from elman._common.errors import ElmanError
from elman._compiler.network.network import Network
from elman._kinds.base.contents import (
    Contents,
    Member,
    Seen,
    SeriesContents,
    SymbolContents,
    VectorContents,
)
from elman._kinds.symbols.inventory import END, Encoded, Inventory
from elman._kinds.task.spec import Form
from elman._kinds.task.task import Task, task_for
from elman._kinds.task.templates import FEATURES
from elman._kinds.text.reading import Vocabulary
from elman._kinds.vectors.reading import Reals, Scaling
from elman._kinds.words.ngram import MAX_ORDER

MAX_LAYERS = 32

_Part: TypeAlias = tuple[
    dict[str, Any], dict[str, NDArray[Any]]
]  # of the header, and of the arrays


def as_bytes(contents: Contents) -> bytes:
    header, arrays = members_part(contents.members)
    header |= {"kind": contents.kind, "settings": contents.settings, "network": None}
    if task := contents.task:
        header["network"] = {
            "equations": task.network.source,
            "sizes": task.chosen_sizes,
            "layers": task.layers,
            "context": task.context,
            **asdict(task.form),
        }
        if FEATURES in task.constants:
            arrays["features"] = task.constants[FEATURES]
    more_header, more_arrays = _own_part(contents)
    return archive.pack(header | more_header, arrays | more_arrays)


def read(path: Path) -> Contents:
    return archive.unpack(path, "model", _contents)


def members_part(members: Sequence[Member]) -> _Part:
    records = [{"seed": m.seed, "best_epoch": m.best_epoch, "history": m.history} for m in members]
    return {"members": records}, {
        f"weights/{number}/{name}": values
        for number, member in enumerate(members)
        for name, values in member.weights.items()
    }


def read_members(task: Task, header: Header, arrays: Arrays) -> tuple[Member, ...]:
    members = []
    for number, record in enumerate(header["members"]):
        weights = {name: arrays[f"weights/{number}/{name}"] for name in task.shapes}
        for name, values in weights.items():
            if values.shape != task.shapes[name] or values.dtype != np.float32:
                raise ValueError(f"{name} does not fit the equations")
        history, best_epoch = list(record["history"]), int(record["best_epoch"])
        members.append(Member(int(record["seed"]), weights, history, best_epoch))
    return tuple(members)


def _own_part(contents: Contents) -> _Part:
    header: dict[str, Any]
    match contents:
        case SymbolContents(inventory=inventory, counts=counts):
            header = {"symbols": inventory.symbols, "spaced": inventory.is_spaced}
            stream = contents.words.stream.astype(np.min_scalar_type(len(inventory.symbols)))
            arrays = {"words": stream, **({"counts": counts} if (counts != 1).any() else {})}
            return header | {"order": contents.order, "mix": contents.mix}, arrays
        case VectorContents():
            return {"classes": contents.classes, "flat": contents.is_flat}, {
                "scaling/inputs": _stacked(contents.inputs),
                "scaling/targets": _stacked(contents.targets),
                "excerpt": contents.excerpt,
            }
        case SeriesContents(series=series):
            header = {
                "columns": contents.columns,
                "differenced": contents.differenced,
                "series": [{"name": name, "last_time": s.last_time} for name, s in series.items()],
                "window": contents.window,
                "reading": contents.reading,
            }
            return header, {
                "scaling": np.array([_stacked(seen.scaling) for seen in series.values()]),
                "last_values": np.array([seen.last_values for seen in series.values()]),
                "excerpt": contents.excerpt,
            }
    raise TypeError(f"{type(contents).__name__} has no format")


def _contents(header: Header, arrays: Arrays) -> Contents:
    if (kind := header["kind"]) == "checkpoint":
        raise ElmanError("This file is a checkpoint. Finish its run with `elman train --resume`.")
    common: dict[str, Any] = {"kind": kind, "settings": dict(header["settings"])}
    if network := header["network"]:
        task = common["task"] = _task(network, arrays.get("features"))
        common["members"] = read_members(task, header, arrays)
        if not common["members"] or task.form.has_symbols != (kind in ("words", "text")):
            raise ValueError("its networks do not fit its kind")
    readers = {"words": _symbols, "text": _symbols, "vectors": _vectors, "series": _series}
    return readers[kind](header, arrays, common)


def _task(network: Header, features: NDArray[np.float32] | None) -> Task:
    inputs, targets = (whole_number(name, network[name]) for name in ("inputs", "targets"))
    form = Form(inputs, targets, network["aim"], network["output"], network["loss"])
    if features is not None and features.shape != (form.targets, form.inputs):
        raise ValueError("its features do not fit its symbols")
    layers = whole_number("layers", network["layers"], most=MAX_LAYERS)
    context = network["context"] and tuple(map(float, network["context"]))
    return task_for(
        Network(network["equations"]), form, network["sizes"], layers, features, context
    )


def _symbols(header: Header, arrays: Arrays, common: dict[str, Any]) -> Contents:
    listing = Inventory if header["kind"] == "words" else Vocabulary
    inventory = listing(tuple(map(str, header["symbols"])), bool(header["spaced"]))
    symbols, stream = len(inventory.symbols), arrays["words"].astype(np.int32)
    if stream.ndim != 1 or stream[0] != END or stream[-1] != END:
        raise ValueError("it holds no words")
    words = Encoded(stream)
    counts = arrays.get("counts", np.ones(len(words))).astype(np.float64)
    is_known = 0 <= stream.min() <= stream.max() < symbols
    if counts.shape != (len(words),) or not counts.any() or not is_known:
        raise ValueError("its words do not fit their counts or symbols")
    task = common.get("task")
    if task and task.form.targets != symbols:
        raise ValueError("its network does not fit its symbols")
    order = header["order"] and whole_number("order", header["order"], most=MAX_ORDER)
    mix = real_number("mix", header["mix"], positive=bool(order and task), below=1)
    if not (order or task):
        raise ValueError("it holds nothing that predicts")
    return SymbolContents(
        **common, inventory=inventory, words=words, counts=counts, order=order, mix=mix
    )


def _vectors(header: Header, arrays: Arrays, common: dict[str, Any]) -> Contents:
    form, classes = common["task"].form, header["classes"]
    if classes and len(classes) != form.targets:
        raise ValueError("its network does not fit its classes")
    return VectorContents(
        **common,
        inputs=Scaling(*arrays["scaling/inputs"].reshape(2, form.inputs)),
        targets=Scaling(*arrays["scaling/targets"].reshape(2, form.targets)),
        classes=classes and tuple(classes),
        is_flat=bool(header["flat"]),
        excerpt=arrays["excerpt"].reshape(-1, form.inputs),
    )


def _series(header: Header, arrays: Arrays, common: dict[str, Any]) -> Contents:
    columns, differenced = tuple(header["columns"]), tuple(header["differenced"])
    if not (width := common["task"].form.inputs) == len(columns) == len(differenced):
        raise ValueError("its network does not fit its columns")
    kept = zip(header["series"], arrays["scaling"], arrays["last_values"], strict=True)
    return SeriesContents(
        **common,
        columns=columns,
        differenced=differenced,
        series={
            record["name"]: Seen(Scaling(*scaling.reshape(2, width)), record["last_time"], last)
            for record, scaling, last in kept
        },
        window=whole_number("window", header["window"]),
        reading=dict(header["reading"]),
        excerpt=arrays["excerpt"].reshape(-1, width),
    )


def _stacked(scaling: Scaling) -> Reals:
    return np.stack([scaling.centre, scaling.spread])
