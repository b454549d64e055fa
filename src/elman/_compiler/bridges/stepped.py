"""A network's single step with its numbers, and all that never changes worked out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._compiler.backends import reference
from elman._compiler.bridges.portable import Portable
from elman._compiler.graph.audit import nominal_sizes
from elman._compiler.graph.dependencies import prune, reachable, tensor_readers
from elman._compiler.graph.pieces import NotPiecewiseError
from elman._compiler.graph.steps import Carried, single_step
from elman._compiler.language.ir import Program, Sizes


@dataclass(frozen=True)
class Stepped:
    """The inputs of `program` are the `inputs`, the `carried` state and the `constants`."""

    program: Program
    sizes: Sizes  # of every axis, the batch too
    inputs: Mapping[str, float | None]  # each with any default
    outputs: Mapping[str, str]  # the tensor behind each name that users see
    carried: Mapping[str, Carried]
    constants: Mapping[str, NDArray[Any]]
    first: Mapping[str, NDArray[Any]]  # the state before step 0

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self.sizes[axis] for axis in self.program.tensors[name].axes)

    def own_shape(self, name: str) -> tuple[int, ...]:
        """For one example."""
        axes = self.program.tensors[name].axes
        return tuple(self.sizes[axis] for axis in axes if axis != self.program.batch)


def stepped(portable: Portable, batch: int, dtype: np.dtype[Any]) -> Stepped:
    whole = portable.program
    if whole.time is None:
        raise ElmanError("The network has no axis `: time`, so it has no steps to take.")
    nominal = {**nominal_sizes(whole), **portable.sizes}
    try:
        step = single_step(whole, nominal, list(portable.outputs.values()))
    except NotPiecewiseError as error:
        raise ElmanError(f"The network cannot take one step at a time: {error}.") from None
    program = step.program
    fixed = [n for n in program.named("input", "param") if n not in (*step.inputs, *step.carried)]
    _check_weights(portable, fixed, step.inputs)
    portable.require_sizes({**portable.sizes, whole.time: 1, str(whole.batch): batch})
    sizes = {a: batch if a == program.batch else nominal[a] for a in program.axes}
    given = {
        name: _fixed(portable, name, [sizes[a] for a in program.tensors[name].axes], dtype)
        for name in fixed
    }

    changing = reachable([*step.inputs, *step.carried], tensor_readers(program))
    equations = tuple(e for e in program.equations if e.target.tensor in changing)
    results = {*step.outputs.values(), *(each.source for each in step.carried.values())}
    used = results.union(read.tensor for equation in equations for read in equation.reads)
    firsts = {each.first for each in step.carried.values() if isinstance(each.first, str)}
    wanted = sorted((used | firsts) - changing - given.keys())
    lengths = np.ones(batch if program.batch else 0, np.int64)
    values = given | reference.run(
        prune(program, sizes, wanted), sizes, dtype, given, lengths, wanted
    )

    constants = {name: values[name] for name in program.tensors if name in used - changing}
    tensors = {
        name: replace(tensor, kind="param") if name in constants and not tensor.is_given else tensor
        for name, tensor in program.tensors.items()
        if name in changing or name in constants
    }
    first = {
        name: np.full(
            [sizes[axis] for axis in tensors[name].axes],
            values[each.first] if isinstance(each.first, str) else each.first,
            np.int32 if tensors[name].integer else dtype,
        )
        for name, each in step.carried.items()
    }
    return Stepped(
        Program(program.axes, tensors, equations),
        sizes,
        {name: portable.default(name) for name in step.inputs},
        {name: step.outputs[tensor] for name, tensor in portable.outputs.items()},
        step.carried,
        constants,
        first,
    )


def _check_weights(portable: Portable, fixed: Sequence[str], inputs: Sequence[str]) -> None:
    program = portable.program
    for name in (*inputs, *program.named("param")):
        if name in portable.weights and program.time in program.tensors[name].axes:
            raise ElmanError(
                f"`{name}` has a value for each step, so it cannot be among the weights."
            )
    for name in fixed:
        if name not in portable.weights and portable.default(name) is None:
            raise ElmanError(
                f"`{name}` has no value. Train the network first or, in Python, give an array for "
                "it among the weights."
            )


def _fixed(portable: Portable, name: str, shape: list[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The array of a parameter, or of an input that has no time axis."""
    tensor = portable.program.tensors[name]
    values: Any = portable.weights.get(name, portable.default(name))
    try:
        return np.array(np.broadcast_to(values, shape), np.int32 if tensor.integer else dtype)
    except ValueError:
        raise ElmanError(
            f"`{name}` has shape {np.shape(values)}, and needs {tuple(shape)}."
        ) from None
