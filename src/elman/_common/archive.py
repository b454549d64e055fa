"""Arrays and a JSON header in one checksummed safetensors file: a model, or a checkpoint."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from elman._common.errors import ElmanError

FORMAT = 3

Arrays: TypeAlias = Mapping[str, NDArray[Any]]
Header: TypeAlias = Mapping[str, Any]
Part: TypeAlias = tuple[dict[str, Any], dict[str, NDArray[Any]]]  # of a header, and of the arrays

_Read = TypeVar("_Read")
_KEY = "elman"
_MISFITS = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


def pack(header: Header, arrays: Arrays) -> bytes:
    # safetensors writes wrong values for an array that is not in C order.
    arrays = {name: np.array(values, order="C") for name, values in arrays.items()}
    header = {"format": FORMAT, **header}
    text = json.dumps({**header, "checksum": checksum(header, arrays)}, allow_nan=False)
    return safetensors.numpy.save(dict(arrays), {_KEY: text})


def unpack(path: Path, what: str, interpret: Callable[[Header, Arrays], _Read]) -> _Read:
    """What `interpret` makes of a file. Any error that it trips over means a damaged file."""
    try:
        path.open("rb").close()
        with safetensors.safe_open(path, "numpy") as file:
            if _KEY not in (file.metadata() or {}):
                raise ElmanError(f"{path} is a safetensors file, but not an elman {what}.")
            header = json.loads(file.metadata()[_KEY])
            if (version := header["format"]) > FORMAT:
                raise ElmanError(
                    f"{path} has format version {version}, and this elman reads up to {FORMAT}. "
                    "Upgrade elman to a newer release."
                )
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
        if header.pop("checksum") != checksum(header, arrays):
            raise ElmanError(f"{path} is damaged: its checksum does not match. Use another copy.")
        result = interpret(header, arrays)
        json.dumps(header, allow_nan=False)  # what holds NaN could not be saved again
        return result
    except OSError as error:
        raise ElmanError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (safetensors.SafetensorError, *_MISFITS) as error:
        raise ElmanError(f"{path} is damaged, or is not an elman {what} ({error}).") from None


def checksum(header: Header, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def expect(what: str, value: Any, form: Any) -> Any:
    """`value`, if it has this form: a type, a list of one form, or a dict of forms by key."""
    if isinstance(form, list):
        for item in expect(what, value, list):
            expect(what, item, form[0])
    elif isinstance(form, dict):
        for key, part in form.items():
            expect(what, value[key], part)
    elif not isinstance(value, form):
        raise ValueError(f"its {what} cannot hold {value!r:.40}")
    return value


def under(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {n.removeprefix(prefix): array for n, array in arrays.items() if n.startswith(prefix)}
