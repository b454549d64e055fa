"""The PyTorch module whose forward and backward passes are custom operators on native code.

Neither keeps state between calls: the forward pass returns what the backward pass will need.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

import torch
from torch.autograd.forward_ad import unpack_dual

from elman._common.errors import ElmanError
from elman._compiler.bridges.compiled import BY_KEY, compiled
from elman._compiler.bridges.portable import Portable
from elman._compiler.bridges.to_torch import Equations

_Tensors = list[torch.Tensor]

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
        if _is_transformed(given.values()):
            return super()._run(given, sizes, like, lengths)
        portable, code, arrays = self._portable, self._compiled, []
        portable.require_sizes(sizes)
        for name in code.given:
            tensor = portable.program.tensors[name]
            if (array := given.get(name)) is None:
                shape = [sizes[axis] for axis in tensor.axes]
                array = like.new_full(shape, portable.default(name) or 0)
            if not (array.is_cpu and (tensor.integer or array.dtype == like.dtype in _PRECISIONS)):
                _refuse_unsuitable(name, array, like.dtype)
                array = array.to(like.dtype)
            arrays.append(array)
        saves = torch.is_grad_enabled() and any(array.requires_grad for array in arrays)
        if saves:  # an input may share its memory with NumPy, where autograd sees no change
            inputs = portable.program.named("input")
            arrays = [
                a.clone() if n in inputs else a for n, a in zip(code.given, arrays, strict=True)
            ]
        if saves and not torch.compiler.is_compiling():
            found = _Eager.apply(code.key, lengths, *arrays)  # type: ignore[no-untyped-call]
        else:
            found = _forward(code.key, lengths, arrays, saves)
        results = dict(zip(code.outputs, found, strict=False))
        return {name: results[tensor] for name, tensor in portable.outputs.items()}


def _is_transformed(arrays: Iterable[torch.Tensor]) -> bool:
    """Whether `torch.func` or forward mode is at work. The operators would drop their tangents."""
    if torch._C._are_functorch_transforms_active():
        return True
    return any(map(_has_tangent, arrays))


def _has_tangent(array: torch.Tensor) -> bool:
    return unpack_dual(array).tangent is not None  # type: ignore[no-untyped-call]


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
torch.library.define("elman::forward", f"({_ARGUMENTS}, bool saves) -> Tensor[]")
# The gradients at `wrt`, from cotangents for the outputs at `of`. `given` ends with those saved.
torch.library.define(
    "elman::backward", f"({_ARGUMENTS}, Tensor[] cotangents, int[] of, int[] wrt) -> Tensor[]"
)
_forward, _backward = torch.ops.elman.forward.default, torch.ops.elman.backward.default


def _outputs_on_cpu(key: str, lengths: Any, given: _Tensors, saves: bool) -> _Tensors:
    return _call(key, lengths, given, {}, BY_KEY[key].results(saves))


def _gradients_on_cpu(
    key: str, lengths: Any, given: _Tensors, cotangents: _Tensors, of: list[int], wrt: list[int]
) -> _Tensors:
    code = BY_KEY[key]
    named = {code.outputs[n]: y.numpy(force=True) for n, y in zip(of, cotangents, strict=True)}
    return _call(key, lengths, given, named, tuple(code.given[n] for n in wrt))


def _call(key: str, lengths: Any, given: _Tensors, *request: Any) -> _Tensors:
    arrays = [tensor.numpy(force=True) for tensor in given]
    results = BY_KEY[key].run(arrays, None if lengths is None else lengths.numpy(), *request)
    return [torch.from_numpy(array) for array in results]


def _empty_outputs(key: str, lengths: Any, given: _Tensors, saves: bool) -> _Tensors:
    code = BY_KEY[key]
    sizes, tensors = code.sizes(given), code.program.tensors
    reals = (array for n, array in zip(code.given, given, strict=True) if not tensors[n].integer)
    like = next(reals, torch.empty(0))
    shapes = (
        [sizes[axis] for axis in code.program.tensors[name].axes] for name in code.results(saves)
    )
    return [like.new_empty(shape) for shape in shapes]


def _empty_gradients(
    key: str, lengths: Any, given: _Tensors, cotangents: Any, of: Any, wrt: list[int]
) -> _Tensors:
    return [given[n].new_empty(given[n].shape) for n in wrt]


def _save(ctx: Any, inputs: tuple[Any, ...], output: _Tensors) -> None:
    key, lengths, given, saves = inputs
    ctx.code = code = BY_KEY[key]  # the module may be gone before the backward pass
    ctx.mark_non_differentiable(*output[len(code.outputs) :])
    # A graph that was traced under `no_grad` saves nothing.
    output = output if saves else _forward(key, lengths, given, True)
    results = dict(zip(code.results(True), output, strict=True))
    # A caller may change an output in place, so the backward pass gets a copy.
    saved = [results[n].clone() if n in code.outputs else results[n] for n in code.saved]
    ctx.save_for_backward(lengths, *given, *saved)
    # An unused output must stay out of the gradient: where it is not finite, zeros would give NaN.
    ctx.set_materialize_grads(False)


def _gradients(ctx: Any, cotangents: Sequence[Any], is_needed: Sequence[bool]) -> list[Any]:
    code, (lengths, *given) = ctx.code, ctx.saved_tensors
    of = [n for n in range(len(code.outputs)) if cotangents[n] is not None]
    if any(_has_tangent(cotangents[n]) for n in of):
        _refuse_second_derivative()
    read = {name for n in of for name in code.sources[code.outputs[n]]}
    wrt = [n for n, name in enumerate(code.given) if is_needed[n] and name in read]
    found = _backward(code.key, lengths, given, [cotangents[n] for n in of], of, wrt) if wrt else []
    return [*map(dict(zip(wrt, found, strict=True)).get, range(len(code.given)))]


def _registered_gradients(ctx: Any, cotangents: Sequence[Any]) -> tuple[Any, ...]:
    return None, None, _gradients(ctx, cotangents, ctx.needs_input_grad[2]), None


class _Eager(torch.autograd.Function):
    """The same rules as those registered, without PyTorch's slow flattening of tensor lists."""

    @staticmethod
    def forward(ctx: Any, key: str, lengths: Any, *given: torch.Tensor) -> tuple[Any, ...]:
        output = _forward(key, lengths, given, True)
        _save(ctx, (key, lengths, given, True), output)
        return tuple(output)

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        return None, None, *_gradients(ctx, cotangents, ctx.needs_input_grad[2:])


def _refuse_second_derivative(*_: Any) -> NoReturn:
    raise ElmanError(f"Native code has no second derivative. {_REMEDY}")


torch.library.impl("elman::forward", "cpu", _outputs_on_cpu)
torch.library.impl("elman::backward", "cpu", _gradients_on_cpu)
torch.library.register_fake("elman::forward", _empty_outputs)
torch.library.register_fake("elman::backward", _empty_gradients)
torch.library.register_autograd("elman::forward", _registered_gradients, setup_context=_save)
torch.library.register_autograd("elman::backward", _refuse_second_derivative)
