"""A `Portable` to PyTorch or to ONNX. Each framework is imported only when it is asked for."""

from pathlib import Path
from typing import TYPE_CHECKING

from elman._common.checks import one_of
from elman._common.extras import require
from elman._common.files import write_bytes
from elman._common.sorts import ONNX
from elman._compiler.bridges.portable import Portable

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


def write_onnx(portable: Portable, path: Path) -> None:
    require("onnx", "onnx", "Export")
    from elman._compiler.bridges.to_onnx import as_onnx

    write_bytes(path, as_onnx(portable).SerializeToString(), ONNX)
