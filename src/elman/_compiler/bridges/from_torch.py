"""Converts PyTorch's recurrent modules to equations."""

from typing import Any

import torch
from numpy.typing import NDArray

from elman._common.errors import ElmanError, warn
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
    arrays = _next_weights(module)

    def one_pass(suffix: str) -> Pass:
        stems = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        w, r, a, b = (by_gate(gates, arrays.get(stem + suffix)) for stem in stems)
        return Pass(w, r, a, b, activations, is_backward=suffix.endswith("_reverse"))

    directions = ["", "_reverse"][: 1 + module.bidirectional]
    layers = [[one_pass(f"_l{n}{d}") for d in directions] for n in range(module.num_layers)]
    title = f"PyTorch's {type(module).__name__}({module.extra_repr()})."
    return Equations(title, layers, module.batch_first)


def _next_weights(module: torch.nn.RNNBase) -> dict[str, NDArray[Any]]:
    """The weights of the module's next forward pass under `eval()`. The module is left as it was.

    Pruning and `weight_norm` set a weight in a hook before each pass, so until then it is stale.
    """
    names: list[str] = module._flat_weights_names
    attributes = {part: dict(vars(part)) for part in module.modules()}
    try:
        # Hooks assign attributes and may write in place, so they get copies to work on.
        for part, own in attributes.items():
            for store in ("_parameters", "_buffers"):
                vars(part)[store] = {
                    n: t if t is None else _clone(t) for n, t in own[store].items()
                }
            part.training = False
        module._flat_weights = list(module._flat_weights)
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            for name in names:
                # Weight dropping keeps the whole weight under this name.
                if (raw := getattr(module, f"{name}_raw", None)) is not None:
                    vars(module)[name] = raw.detach()
            _run_hooks(module)
            return {name: _array(module, name) for name in names}
    finally:
        for part, own in attributes.items():
            vars(part).clear()
            vars(part).update(own)


def _clone(tensor: torch.Tensor) -> torch.Tensor:
    values = tensor.detach().clone()
    return torch.nn.Parameter(values, False) if isinstance(tensor, torch.nn.Parameter) else values


def _run_hooks(module: torch.nn.RNNBase) -> None:
    x = next(module.parameters(), torch.zeros(())).new_zeros(1, 1, module.input_size)
    for key, hook in list(module._forward_pre_hooks.items()):
        keywords: list[Any] = [{}] if key in module._forward_pre_hooks_with_kwargs else []
        try:
            problem = "" if hook(module, (x,), *keywords) is None else "may change the input"
        except Exception as error:  # a hook is anyone's code
            problem = f"raised {error!r}"
        if problem:
            message = f"The equations leave out a forward pre-hook of the module, which {problem}."
            warn(message)


def _array(module: torch.nn.RNNBase, name: str) -> NDArray[Any]:
    if not isinstance(tensor := getattr(module, name, None), torch.Tensor):
        raise ElmanError(
            f"The module has no `{name}` and no `{name}_raw`. If a wrapper sets that weight, "
            "run the wrapper once under eval() first."
        )
    precision = torch.promote_types(tensor.dtype, torch.float32)
    return tensor.detach().to("cpu", precision).numpy()
