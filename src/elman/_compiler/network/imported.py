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
    """Turns one of PyTorch's recurrent layers into equations.

    Args:
        module: An `nn.RNN`, `nn.GRU` or `nn.LSTM`, with any layers and directions, but with no
            `proj_size`. Dropout is off, as after `eval()`.

    Returns:
        A `Network` that carries a copy of the weights. It takes `X` as the module takes a batch,
        and gives `Y`, `Y_h` and, for an LSTM, `Y_c`.

    >>> network = elman.from_torch(torch.nn.GRU(3, 4))
    >>> network.run({"X": np.zeros((5, 2, 3), np.float32)})["Y"].shape
    (5, 2, 4)
    """
    require("torch", "torch", "from_torch")
    from elman._compiler.bridges.from_torch import equations_of

    equations = equations_of(module)
    return Network(equations.source, equations.weights)


def from_onnx(
    path: str | os.PathLike[str] | onnx.ModelProto, weights: Mapping[str, ArrayLike] | None = None
) -> Network:
    """Turns an ONNX graph of one or more stacked RNN, GRU or LSTM nodes into equations.

    Args:
        path: A file, or a model that `onnx` has loaded. The graph must compute nothing more, so
            export the recurrent layers without their embedding or readout.
        weights: Arrays for those weights that the graph leaves as inputs, by their names there.

    Returns:
        A `Network` that carries the weights. It takes `X`, which is [time, batch, feature] in
        ONNX's usual layout, and gives `Y`, `Y_h` and, for an LSTM, `Y_c`.

    >>> import onnx
    >>> graph = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["": 17]>
    ...     rnn (float[T, B, 3] X, float[1, 4, 3] W, float[1, 4, 4] R) => (float[T, 1, B, 4] Y)
    ...     { Y = RNN <hidden_size = 4> (X, W, R) }''')
    >>> network = elman.from_onnx(graph, {"W": np.ones((1, 4, 3)), "R": np.ones((1, 4, 4))})
    >>> network.run({"X": np.zeros((5, 2, 3))})["Y"].shape
    (5, 2, 4)
    """
    is_loaded = isinstance(path, require("onnx", "onnx", "from_onnx").ModelProto)
    from elman._compiler.bridges.from_onnx import equations_of

    source: Any = path if is_loaded else as_path("An ONNX model", path)
    equations = equations_of(source, weights or {})
    return Network(equations.source, equations.weights)
