"""Converts ONNX's RNN, GRU and LSTM operators to equations."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

from elman._common.errors import ElmanError
from elman._common.files import read_bytes
from elman._compiler.bridges.standard_cells import Equations, Pass, by_gate

_CELLS = {
    "RNN": ("hidden", ["Tanh"]),
    "GRU": ("update reset candidate", ["Sigmoid", "Tanh"]),
    "LSTM": ("input output forget candidate", ["Sigmoid", "Tanh", "Tanh"]),
}
_INPUTS = ("X", "W", "R", "B", "sequence_lens", "initial_h", "initial_c", "P")
_ATTRIBUTES = (
    "activations",
    "direction",
    "hidden_size",
    "input_forget",
    "layout",
    "linear_before_reset",
)
_ACTIVATIONS = ("tanh", "sigmoid", "relu", "softplus")
_DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_STARTS = {"initial_h": "start", "initial_c": "start_cell"}


def equations_of(source: Path | onnx.ModelProto, given: Mapping[str, ArrayLike]) -> Equations:
    graph = (source if isinstance(source, onnx.ModelProto) else _load(source)).graph
    node = _only_node(graph)
    attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    if refused := sorted(attributes.keys() - set(_ATTRIBUTES)):
        raise ElmanError(f"from_onnx does not support the attribute `{refused[0]}`.")
    direction = attributes.get("direction", b"forward").decode(errors="replace")
    if direction not in _DIRECTIONS:
        raise ElmanError(f"from_onnx does not support the direction `{direction}`.")
    (gates, usual), backward = _CELLS[node.op_type], _DIRECTIONS[direction]
    activations = _activations(attributes.get("activations"), usual, len(backward))
    arrays = _arrays(graph, node, given)
    _check_shapes(arrays, len(backward), len(gates.split()), attributes)

    def one_pass(number: int) -> Pass:
        own = {name: arrays[name][number] for name in ("W", "R", "B", "P") if name in arrays}
        input_bias, recurrent_bias = np.split(own["B"], 2) if "B" in own else (None, None)
        return Pass(
            by_gate(gates, own["W"]),
            by_gate(gates, own["R"]),
            by_gate(gates, input_bias),
            by_gate(gates, recurrent_bias),
            activations[number * len(usual) :][: len(usual)],
            is_backward=backward[number],
            peepholes=by_gate("input output forget", own.get("P")),
            resets_after=bool(attributes.get("linear_before_reset")),
            is_coupled=bool(attributes.get("input_forget")),
        )

    passes, batch_first = list(map(one_pass, range(len(backward)))), bool(attributes.get("layout"))
    equations = Equations(f"ONNX's {node.op_type}, {direction}.", [passes], batch_first)
    for name in _STARTS.keys() & arrays.keys():
        start = arrays[name].swapaxes(0, 1) if batch_first else arrays[name]
        equations.weights[_STARTS[name]] = np.array(start if len(passes) > 1 else start[0])
    return equations


def _load(path: Path) -> onnx.ModelProto:
    try:
        return onnx.load_model_from_string(read_bytes(path))
    except DecodeError:
        raise ElmanError(f"{path} is damaged, or is not an ONNX model.") from None


def _only_node(graph: onnx.GraphProto) -> onnx.NodeProto:
    nodes: list[onnx.NodeProto] = [node for node in graph.node if node.op_type != "Constant"]
    if len(nodes) != 1 or nodes[0].op_type not in _CELLS or nodes[0].domain not in ("", "ai.onnx"):
        found = ", ".join(node.op_type for node in nodes[:12]) or "no node"
        raise ElmanError(
            f"from_onnx takes a graph of one RNN, GRU or LSTM node, and this has {found}. "
            "Cut the node out with onnx.utils.extract_model, or use from_torch."
        )
    return nodes[0]


def _activations(given: list[bytes] | None, usual: list[str], directions: int) -> list[str]:
    names = [name.decode(errors="replace") for name in given] if given else usual * directions
    if refused := [name for name in names if name.lower() not in _ACTIVATIONS]:
        raise ElmanError(f"from_onnx does not support `{refused[0]}` among the `activations`.")
    if len(names) < len(usual) * directions:
        raise ElmanError(
            f"`activations` has {len(names)} names, and needs {len(usual) * directions}."
        )
    return [name.lower() for name in names]


def _arrays(
    graph: onnx.GraphProto, node: onnx.NodeProto, given: Mapping[str, ArrayLike]
) -> dict[str, NDArray[Any]]:
    """The node's inputs that have values, by the specification's names."""
    stored = {tensor.name: tensor for tensor in graph.initializer}
    stored |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    if unknown := sorted(given.keys() - set(node.input)):
        raise ElmanError(f"The {node.op_type} node has no input `{unknown[0]}`.")
    arrays = {}
    for role, name in zip(_INPUTS, node.input, strict=False):
        if name in stored and stored[name].data_location == onnx.TensorProto.EXTERNAL:
            raise ElmanError(f"`{name}` is in another file. Pass the model as onnx.load gives it.")
        if role == "sequence_lens" and (name in stored or name in given):
            raise ElmanError(
                "from_onnx does not support fixed `sequence_lens`. Pass `lengths` to run."
            )
        if role != "X" and (name in given or name in stored):
            values = (
                np.asarray(given[name]) if name in given else numpy_helper.to_array(stored[name])
            )
            arrays[role] = values if values.dtype == np.float64 else values.astype(np.float32)
        elif name and role in ("W", "R", "B", "P"):
            raise ElmanError(f"The graph leaves `{name}` as an input. Give its value in `weights`.")
    return arrays


def _check_shapes(
    arrays: Mapping[str, NDArray[Any]], directions: int, gates: int, attributes: Mapping[str, Any]
) -> None:
    if not all(name in arrays and arrays[name].ndim == 3 and arrays[name].size for name in "WR"):
        raise ElmanError("The node needs `W` and `R`, each with three axes.")
    units = attributes.get("hidden_size", arrays["R"].shape[2])
    rows = gates * units
    shapes = {
        "W": (rows, arrays["W"].shape[2]),
        "R": (rows, units),
        "B": (2 * rows,),
        "P": (3 * units,),
    }
    for name in shapes.keys() & arrays.keys():
        if arrays[name].shape != (wanted := (directions, *shapes[name])):
            raise ElmanError(
                f"`{name}` has shape {arrays[name].shape}, and this node needs {wanted}."
            )
