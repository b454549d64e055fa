"""The model file: safetensors, with everything but the arrays as JSON under one key.

docs/model-file.md gives the format. Nothing in a file is ever executed as it stands: its
equations go through the same parser and audit as any others.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from elman._checks import whole_number
from elman._data.inventory import END, Encoded, Inventory
from elman._errors import ElmanError
from elman._files import replace_atomically
from elman._model.predictor import Weights
from elman._model.task import WordTask
from elman._network.network import Network

FORMAT = 1
MAX_LAYERS = 32
_KEY = "elman"
_WEIGHT = "weights/"
_WORDS = "words"


@dataclass(frozen=True)
class Contents:
    task: WordTask
    inventory: Inventory
    weights: Weights
    words: Encoded  # every word that training was given, held-out ones too
    settings: Mapping[str, Any]
    history: list[dict[str, Any]]


def write(path: Path, contents: Contents) -> None:
    task, inventory = contents.task, contents.inventory
    # safetensors writes wrong values for an array that is not in C order.
    arrays: dict[str, NDArray[Any]] = {
        _WEIGHT + name: np.array(values, order="C") for name, values in contents.weights.items()
    }
    arrays[_WORDS] = contents.words.stream.astype(np.min_scalar_type(len(inventory.symbols)))
    header = {
        "format": FORMAT,
        "kind": "words",
        "equations": task.network.source,
        "sizes": task.chosen_sizes,
        "layers": task.layers,
        "symbols": inventory.symbols,
        "spaced": inventory.is_spaced,
        "settings": contents.settings,
        "history": contents.history,
    }
    text = json.dumps({**header, "checksum": _checksum(header, arrays)}, allow_nan=False)
    destination = check_destination(path)
    try:
        replace_atomically(destination, safetensors.numpy.save(arrays, {_KEY: text}))
    except OSError as error:
        raise _unwritable(path, error) from None


def check_destination(path: Path) -> Path:
    """The file that writing to `path` would replace, if it can be written."""
    try:
        destination = Path(os.path.realpath(path))
        if destination.exists() and not destination.is_file():
            raise ElmanError(f"Cannot write the model to {path}: it is a folder or a device.")
        tempfile.TemporaryFile(dir=destination.parent).close()
    except OSError as error:
        raise _unwritable(path, error) from None
    return destination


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
    layers = whole_number("layers", header["layers"], most=MAX_LAYERS)
    task = WordTask(Network(header["equations"]), len(inventory.symbols), header["sizes"], layers)
    weights = {name: arrays[_WEIGHT + name] for name in task.shapes}
    for name, values in weights.items():
        if values.shape != task.shapes[name] or values.dtype != np.float32:
            raise ValueError(f"{name} does not fit the equations")
    stream = arrays[_WORDS].astype(np.int32)
    if header["kind"] != "words" or stream.ndim != 1 or stream[0] != END or stream[-1] != END:
        raise ValueError("it holds no words")
    return Contents(
        task, inventory, weights, Encoded(stream), dict(header["settings"]), list(header["history"])
    )


def _checksum(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _unwritable(path: Path, error: OSError) -> ElmanError:
    return ElmanError(f"Cannot write the model to {path}: {error.strerror}.")
