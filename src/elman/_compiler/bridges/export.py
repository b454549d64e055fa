"""A `Portable` to PyTorch, ONNX, C or JavaScript. A framework is imported only when needed."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from elman._common.checks import one_of
from elman._common.extras import require
from elman._common.files import write_bytes
from elman._common.sorts import HEADER, ONNX
from elman._compiler.bridges import to_javascript
from elman._compiler.bridges.portable import Portable
from elman._compiler.bridges.stepped import Stepped, stepped
from elman._compiler.bridges.to_c import as_header

if TYPE_CHECKING:
    import torch


def as_module(portable: Portable, backend: str) -> "torch.nn.Module":
    one_of("backend", backend, ("torch", "native"))
    require("torch", "torch", "to_torch")
    if backend == "native":
        from elman._compiler.bridges.native_module import NativeEquations

        return NativeEquations(portable)
    from elman._compiler.bridges.to_torch import Equations

    return Equations(portable)


def write_onnx(portable: Portable, path: Path, stateful: bool = False) -> None:
    require("onnx", "onnx", "Export")
    from elman._compiler.bridges.to_onnx import as_onnx, as_stateful_onnx

    model = as_stateful_onnx(_step(portable), portable.metadata) if stateful else as_onnx(portable)
    write_bytes(path, model.SerializeToString(), ONNX)


def write_header(portable: Portable, path: Path) -> None:
    write_bytes(path, as_header(_step(portable), path.stem, portable.metadata).encode(), HEADER)


def javascript(portable: Portable) -> str:
    return to_javascript.as_module(_step(portable), portable.metadata)


def _step(portable: Portable) -> Stepped:
    return stepped(portable, 1, np.dtype(np.float32))
