"""Converts PyTorch's recurrent modules to equations."""

from typing import Any

import torch
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._compiler.bridges.standard_cells import Equations, Pass, by_gate

_CELLS = {
    "RNN_TANH": ("hidden", ["tanh"]),
    "RNN_RELU": ("hidden", ["relu"]),
    "GRU": ("reset update candidate", ["sigmoid", "tanh"]),
    "LSTM": ("input forget candidate output", ["sigmoid", "tanh", "tanh"]),
}


def equations_of(module: object) -> Equations:
    forwards = [cell.forward for cell in (torch.nn.RNN, torch.nn.GRU, torch.nn.LSTM)]
    if not isinstance(module, torch.nn.RNNBase) or type(module).forward not in forwards:
        raise ElmanError(
            f"from_torch takes an nn.RNN, nn.GRU or nn.LSTM, not a {type(module).__name__}. "
            "If one of those is inside it, pass that."
        )
    if module.proj_size:
        raise ElmanError(f"from_torch does not support proj_size, which is {module.proj_size}.")
    gates, activations = _CELLS[module.mode]

    def weights(name: str) -> dict[str, NDArray[Any]]:
        if (tensor := getattr(module, name, None)) is None:
            return {}
        precision = torch.promote_types(tensor.dtype, torch.float32)
        return by_gate(gates, tensor.detach().to("cpu", precision).numpy())

    def one_pass(suffix: str) -> Pass:
        w, r, a, b = (weights(n + suffix) for n in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"))
        return Pass(w, r, a, b, activations, is_backward=suffix.endswith("_reverse"))

    directions = ["", "_reverse"][: 1 + module.bidirectional]
    layers = [[one_pass(f"_l{n}{d}") for d in directions] for n in range(module.num_layers)]
    title = f"PyTorch's {type(module).__name__}({module.extra_repr()})."
    return Equations(title, layers, module.batch_first)
