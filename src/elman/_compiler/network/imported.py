"""`elman.from_torch` and `elman.from_onnx`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from elman._common.checks import as_path
from elman._common.extras import require
from elman._compiler.network.network import Network

if TYPE_CHECKING:
    import onnx
    import torch


def from_torch(module: torch.nn.Module) -> Network:
    """An `nn.RNN`, `nn.GRU` or `nn.LSTM` as equations that carry a copy of its weights."""
    require("torch", "torch", "from_torch")
    from elman._compiler.bridges.from_torch import equations_of

    equations = equations_of(module)
    return Network(equations.source, equations.weights)


def from_onnx(
    path: str | os.PathLike[str] | onnx.ModelProto, weights: Mapping[str, ArrayLike] | None = None
) -> Network:
    """A graph of one or more stacked RNN, GRU or LSTM nodes as equations that carry its weights.

    `weights` gives those that the graph leaves as inputs, by their names there.
    """
    is_loaded = isinstance(path, require("onnx", "onnx", "from_onnx").ModelProto)
    from elman._compiler.bridges.from_onnx import equations_of

    source: Any = path if is_loaded else as_path("An ONNX model", path)
    equations = equations_of(source, weights or {})
    return Network(equations.source, equations.weights)
