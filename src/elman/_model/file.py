"""The model file: safetensors, with everything but the arrays as JSON under one key.

docs/model-file.md gives the format. Nothing in a file is ever executed as it stands: its
equations go through the same parser and audit as any others.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from elman._checks import real_number, whole_number
from elman._data.inventory import END, Encoded, Inventory
from elman._errors import ElmanError
from elman._files import write_bytes
from elman._model.contents import Contents, Member
from elman._model.ngram import MAX_ORDER
from elman._model.task import FEATURES, WordTask
from elman._network.network import Network

FORMAT = 1
MAX_LAYERS = 32
_KEY = "elman"


def write(path: Path, contents: Contents) -> None:
    task, inventory = contents.task, contents.inventory
    arrays: dict[str, NDArray[Any]] = {
        f"weights/{number}/{name}": values
        for number, member in enumerate(contents.members)
        for name, values in member.weights.items()
    }
    arrays["words"] = contents.words.stream.astype(np.min_scalar_type(len(inventory.symbols)))
    if (contents.counts != 1).any():
        arrays["counts"] = contents.counts
    if task and task.constants:
        arrays["features"] = task.constants[FEATURES]
    header = {
        "format": FORMAT,
        "kind": "words",
        "symbols": inventory.symbols,
        "spaced": inventory.is_spaced,
        "network": task
        and {"equations": task.network.source, "sizes": task.chosen_sizes, "layers": task.layers},
        "members": [
            {"seed": member.seed, "best_epoch": member.best_epoch, "history": member.history}
            for member in contents.members
        ],
        "order": contents.order,
        "mix": contents.mix,
        "settings": contents.settings,
    }
    # safetensors writes wrong values for an array that is not in C order.
    arrays = {name: np.array(values, order="C") for name, values in arrays.items()}
    text = json.dumps({**header, "checksum": _checksum(header, arrays)}, allow_nan=False)
    write_bytes(path, safetensors.numpy.save(arrays, {_KEY: text}))


def read(path: Path) -> Contents:
    try:
        path.open("rb").close()
        with safetensors.safe_open(path, "numpy") as file:
            if _KEY not in (file.metadata() or {}):
                raise ElmanError(f"{path} is a safetensors file, but not an elman model.")
            header = json.loads(file.metadata()[_KEY])
            if (version := header["format"]) > FORMAT:
                raise ElmanError(
                    f"{path} has format version {version}, and this elman reads up to {FORMAT}. "
                    "Upgrade elman to a newer release."
                )
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
        if header.pop("checksum") != _checksum(header, arrays):
            raise ElmanError(f"{path} is damaged: its checksum does not match. Use another copy.")
        return _contents(header, arrays)
    except OSError as error:
        raise ElmanError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (
        safetensors.SafetensorError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
    ) as error:
        raise ElmanError(f"{path} is damaged, or is not an elman model ({error}).") from None


def _contents(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Contents:
    inventory = Inventory(tuple(map(str, header["symbols"])), bool(header["spaced"]))
    symbols, stream = len(inventory.symbols), arrays["words"].astype(np.int32)
    if header["kind"] != "words" or stream.ndim != 1 or stream[0] != END or stream[-1] != END:
        raise ValueError("it holds no words")
    words = Encoded(stream)
    counts = arrays.get("counts", np.ones(len(words))).astype(np.float64)
    if (
        counts.shape != (len(words),)
        or not counts.any()
        or not 0 <= stream.min() <= stream.max() < symbols
    ):
        raise ValueError("its words do not fit their counts or symbols")

    task, members = None, []
    if network := header["network"]:
        features = arrays.get("features")
        if features is not None and (len(features), features.ndim) != (symbols, 2):
            raise ValueError("its features do not fit its symbols")
        layers = whole_number("layers", network["layers"], most=MAX_LAYERS)
        task = WordTask(Network(network["equations"]), symbols, network["sizes"], layers, features)
        members = [_member(task, n, record, arrays) for n, record in enumerate(header["members"])]
    order = header["order"] and whole_number("order", header["order"], most=MAX_ORDER)
    mix = real_number("mix", header["mix"], positive=bool(order and members), below=1)
    if not (order or members):
        raise ValueError("it holds nothing that predicts")
    return Contents(
        inventory, words, counts, dict(header["settings"]), task, tuple(members), order, mix
    )


def _member(
    task: WordTask, number: int, record: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> Member:
    weights = {name: arrays[f"weights/{number}/{name}"] for name in task.shapes}
    for name, values in weights.items():
        if values.shape != task.shapes[name] or values.dtype != np.float32:
            raise ValueError(f"{name} does not fit the equations")
    return Member(int(record["seed"]), weights, list(record["history"]), int(record["best_epoch"]))


def _checksum(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
