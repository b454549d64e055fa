"""The PyTorch module whose forward and backward passes are custom operators on native code.

The backward operator runs the forward pass again, so neither keeps any state between calls.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import torch

from elman._common.errors import ElmanError
from elman._compiler.bridges.compiled import BY_KEY, compiled
from elman._compiler.bridges.portable import Portable
from elman._compiler.bridges.to_torch import Equations

_REMEDY = 'Use the default module, `to_torch(backend="torch")`.'
_PRECISIONS = (torch.float32, torch.float64)


class NativeEquations(Equations):
    """The same module as `Equations`, as one operator. It runs on a CPU."""

    def __init__(self, portable: Portable) -> None:
        super().__init__(portable)
        outputs = tuple(dict.fromkeys(portable.outputs.values()))
        self._compiled = compiled(portable.program, portable.sizes, outputs)

    def _run(
        self, given: Mapping[str, Any], sizes: Mapping[str, int], like: torch.Tensor, lengths: Any
    ) -> dict[str, torch.Tensor]:
        portable, code, arrays = self._portable, self._compiled, []
        portable.require_sizes(sizes)
        for name in code.given:
            tensor = portable.program.tensors[name]
            if (array := given.get(name)) is None:
                shape = [sizes[axis] for axis in tensor.axes]
                array = like.new_full(shape, portable.default(name) or 0)
            if not (array.is_cpu and array.dtype == like.dtype in _PRECISIONS):
                _refuse_unsuitable(name, array, like.dtype)
                array = array if tensor.integer else array.to(like.dtype)
            arrays.append(array)
        results = dict(zip(code.outputs, _forward(code.key, lengths, arrays), strict=True))
        return {name: results[tensor] for name, tensor in portable.outputs.items()}


def _refuse_unsuitable(name: str, array: torch.Tensor, precision: torch.dtype) -> None:
    if not array.is_cpu:
        raise ElmanError(f"`{name}` is on {array.device}, but native code needs a CPU. {_REMEDY}")
    if array.is_floating_point() and array.dtype in _PRECISIONS and precision in _PRECISIONS:
        raise ElmanError(
            f"`{name}` is {array.dtype}, but the module is {precision}. "
            "Convert one of them, with `float()` or `double()`."
        )
    if array.is_floating_point() or array.is_complex() or precision not in _PRECISIONS:
        found = precision if array.dtype in _PRECISIONS else array.dtype
        raise ElmanError(f"Native code needs float32 or float64, not {found}. {_REMEDY}")


# `torch.library.custom_op` would wrap each call in checks that take a tenth of a small cell's time.
_ARGUMENTS = "str key, Tensor? lengths, Tensor[] given"
torch.library.define("elman::forward", f"({_ARGUMENTS}) -> Tensor[]")
# The gradients of the `given` tensors at `wrt`, from cotangents for the outputs at `of`.
torch.library.define(
    "elman::backward", f"({_ARGUMENTS}, Tensor[] cotangents, int[] of, int[] wrt) -> Tensor[]"
)
_forward, _backward = torch.ops.elman.forward.default, torch.ops.elman.backward.default


def _on_cpu(
    key: str,
    lengths: torch.Tensor | None,
    given: Sequence[torch.Tensor],
    cotangents: Sequence[torch.Tensor] = (),
    of: Sequence[int] = (),
    wrt: Sequence[int] = (),
) -> list[torch.Tensor]:
    code = BY_KEY[key]
    results = code.run(
        [tensor.numpy(force=True) for tensor in given],
        None if lengths is None else lengths.numpy(),
        {code.outputs[n]: each.numpy(force=True) for n, each in zip(of, cotangents, strict=True)},
        tuple(code.given[n] for n in wrt),
    )
    return [torch.from_numpy(array) for array in results]


def _empty_outputs(key: str, lengths: Any, given: list[torch.Tensor]) -> list[torch.Tensor]:
    code = BY_KEY[key]
    sizes, like = code.sizes(given), next(t for t in given if t.is_floating_point())
    shapes = ([sizes[axis] for axis in code.program.tensors[name].axes] for name in code.outputs)
    return [like.new_empty(shape) for shape in shapes]


def _empty_gradients(
    key: str, lengths: Any, given: list[torch.Tensor], cotangents: Any, of: Any, wrt: list[int]
) -> list[torch.Tensor]:
    return [given[n].new_empty(given[n].shape) for n in wrt]


def _save(ctx: Any, inputs: tuple[Any, ...], output: list[torch.Tensor]) -> None:
    key, lengths, given = inputs
    ctx.code = BY_KEY[key]  # the module may be gone before the backward pass
    ctx.save_for_backward(lengths, *given)
    # An unused output must stay out of the gradient: where it is not finite, zeros would give NaN.
    ctx.set_materialize_grads(False)


def _gradients(ctx: Any, cotangents: list[Any]) -> tuple[None, None, list[Any]]:
    code, (lengths, *given) = ctx.code, ctx.saved_tensors
    of = [n for n, cotangent in enumerate(cotangents) if cotangent is not None]
    read = {name for n in of for name in code.sources[code.outputs[n]]}
    wrt = [n for n, name in enumerate(code.given) if ctx.needs_input_grad[2][n] and name in read]
    found = _backward(code.key, lengths, given, [cotangents[n] for n in of], of, wrt) if wrt else []
    gradients = dict(zip(wrt, found, strict=True))
    return None, None, [gradients.get(n) for n in range(len(given))]


def _refuse_second_derivative(*_: Any) -> NoReturn:
    raise ElmanError(f"Native code has no second derivative. {_REMEDY}")


torch.library.impl("elman::forward", "cpu", _on_cpu)
torch.library.impl("elman::backward", "cpu", _on_cpu)
torch.library.register_fake("elman::forward", _empty_outputs)
torch.library.register_fake("elman::backward", _empty_gradients)
torch.library.register_autograd("elman::forward", _gradients, setup_context=_save)
torch.library.register_autograd("elman::backward", _refuse_second_derivative)
