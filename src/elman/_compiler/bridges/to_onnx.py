"""Exports a program as an ONNX model."""

import json
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from elman._common.errors import ElmanError
from elman._compiler.bridges.arrays import Body
from elman._compiler.bridges.portable import LENGTHS, Portable

_OPSET, _IR_VERSION = 17, 8  # old enough for any current runtime
# A sum of one term. ONNX Runtime's optimiser removes an Identity, and if it has also rewritten
# `x * (1 / y)` as `x / y`, it then loses `x`.
_COPY = "Sum"
_POINTWISE = {
    "+": "Add",
    "-": "Sub",
    "*": "Mul",
    "/": "Div",
    "<": "Less",
    "<=": "LessOrEqual",
    ">": "Greater",
    ">=": "GreaterOrEqual",
    "==": "Equal",
    "^": "Pow",
    "floor": "Floor",
    "if": "Where",
    "stop_gradient": _COPY,
}
_ANY_LENGTH = 2**62


def as_onnx(portable: Portable) -> onnx.ModelProto:
    """Builds the model. An optional input also gets an initialiser, ONNX's form of a default."""
    program, graph = portable.program, _Graph()

    def declared(name: str, tensor: str) -> onnx.ValueInfoProto:
        shape = [portable.sizes.get(axis, axis) for axis in program.tensors[tensor].axes]
        kind = TensorProto.INT64 if program.tensors[tensor].integer else TensorProto.FLOAT
        return helper.make_tensor_value_info(name, kind, shape)

    given, defaults, inputs = {}, {}, []
    for name in program.named("input", "param"):
        if name in portable.weights:
            dtype = np.int64 if program.tensors[name].integer else np.float32
            given[name] = graph.constant(np.asarray(portable.weights[name], dtype), name)
            continue
        inputs.append(declared(name, name))
        if (value := portable.default(name)) is None:
            given[name] = name
        else:
            shape = [portable.sizes.get(axis, 1) for axis in program.tensors[name].axes]
            defaults[name] = graph.constant(np.full(shape, value, np.float32), name)
    lengths = None
    if program.time and program.batch:
        if LENGTHS in {*given, *defaults, *portable.outputs}:
            raise ElmanError(
                f"An export has an input `{LENGTHS}` of its own, so rename that tensor."
            )
        lengths = graph.constant(np.array([_ANY_LENGTH]), LENGTHS)
        inputs.append(helper.make_tensor_value_info(LENGTHS, TensorProto.INT64, [program.batch]))

    for name, result in portable.run(graph, given, defaults, lengths).items():
        graph.nodes.append(helper.make_node(_COPY, [result], [name]))
    outputs = [declared(name, tensor) for name, tensor in portable.outputs.items()]
    model = helper.make_model(
        graph.finished(inputs, outputs),
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        producer_name="elman",
    )
    texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in portable.metadata.items()}
    helper.set_model_props(model, texts)
    return model


class _Graph:
    """The array `Operations` for ONNX. Each adds nodes, and an array is an output's name."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._constants: dict[object, onnx.TensorProto] = {}
        self._numbers = count()

    def finished(
        self, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]
    ) -> onnx.GraphProto:
        """The finished graph, without the nodes and constants that no output needs."""
        needed = {value.name for value in (*inputs, *outputs)}
        nodes = _needed(self.nodes, needed)
        constants = [tensor for tensor in self._constants.values() if tensor.name in needed]
        return helper.make_graph(nodes, "elman", inputs, outputs, constants)

    def constant(self, values: np.typing.NDArray[Any], name: str | None = None) -> str:
        key = name or (values.dtype, values.shape, values.tobytes())
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(values, name or self._fresh())
        return self._constants[key].name

    def real(self, value: float) -> str:
        with np.errstate(over="ignore"):
            return self.constant(np.array(value, np.float32))

    def integer(self, value: int) -> str:
        return self.constant(np.array(value, np.int64))

    def as_real(self, array: str) -> str:
        return self._node("Cast", array, to=TensorProto.FLOAT)

    def apply(self, op: str, *args: str) -> str:
        if op == "!=":
            return self._node("Not", self._node("Equal", *args))
        return self._node(_POINTWISE.get(op, op.capitalize()), *args)

    def size(self, array: str, slot: int) -> str:
        return self.take(self._node("Shape", array), 0, self.integer(slot))

    def arange(self, start: str, stop: str) -> str:
        return self._node("Range", start, stop, self.integer(1))

    def take(self, array: str, slot: int, positions: str) -> str:
        return self._node("Gather", array, positions, axis=slot)

    def transpose(self, array: str, order: Sequence[int]) -> str:
        return self._node("Transpose", array, perm=list(order))

    def unsqueeze(self, array: str, slots: Sequence[int]) -> str:
        return self._node("Unsqueeze", array, self.constant(np.array(slots, np.int64)))

    def reduce(self, combine: str, array: str, slots: Sequence[int]) -> str:
        if combine == "max":
            return self._node("ReduceMax", array, axes=list(slots), keepdims=0)
        return self._node("ReduceSum", array, self.constant(np.array(slots, np.int64)), keepdims=0)

    def einsum(self, formula: str, *arrays: str) -> str:
        return self._node("Einsum", *arrays, equation=formula)

    def scan(self, body: Body, state: list[str], steps: str, is_backward: bool) -> list[str]:
        positions, outer, self.nodes = self.arange(self.integer(0), steps), self.nodes, []
        position, before = self._fresh(), [self._fresh() for _ in state]
        after, outputs = body(position, before)
        results = [self._node(_COPY, array) for array in (*after, *outputs)]

        def reals(names: list[str]) -> list[onnx.ValueInfoProto]:
            return [helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in names]

        inputs = [*reals(before), helper.make_tensor_value_info(position, TensorProto.INT64, [])]
        step = helper.make_graph(_needed(self.nodes, set(results)), "step", inputs, reals(results))
        names, self.nodes = [self._fresh() for _ in results], outer
        self.nodes.append(
            helper.make_node(
                "Scan",
                [*state, positions],
                names,
                body=step,
                num_scan_inputs=1,
                scan_input_directions=[int(is_backward)],
                scan_output_directions=[int(is_backward)] * len(outputs),
            )
        )
        return names[len(state) :]

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [self._fresh()], **attributes))
        return str(self.nodes[-1].output[0])

    def _fresh(self) -> str:
        return f"#{next(self._numbers)}"  # no name in the equations has this mark


def _needed(nodes: Sequence[onnx.NodeProto], names: set[str]) -> list[onnx.NodeProto]:
    """The nodes needed to compute `names`. Adds the inputs of those nodes to `names`."""
    kept = []
    for node in reversed(nodes):
        if names.intersection(node.output):
            kept.append(node)
            inner = (each for attribute in node.attribute for each in attribute.g.node)
            names.update(name for each in (node, *inner) for name in each.input)
    return kept[::-1]
