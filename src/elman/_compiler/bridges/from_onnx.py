"""Converts ONNX's RNN, GRU and LSTM operators to equations."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import ArrayLike, NDArray
from onnx import helper

from elman._common.errors import ElmanError
from elman._common.files import read_bytes
from elman._compiler.bridges.onnx_graph import Graph, refuse, roles
from elman._compiler.bridges.standard_cells import Equations, Pass, by_gate

_CELLS = {
    "RNN": ("hidden", ["Tanh"]),
    "GRU": ("update reset candidate", ["Sigmoid", "Tanh"]),
    "LSTM": ("input output forget candidate", ["Sigmoid", "Tanh", "Tanh"]),
}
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
    graph = Graph(source if isinstance(source, onnx.ModelProto) else _load(source), _CELLS, given)
    node, layers = graph.layers[0], [_passes(graph, node) for node in graph.layers]
    attributes, directions = _attributes(node), len(layers[0])
    values, batch_first = graph.constants, bool(attributes.get("layout"))
    if not graph.is_one_node:
        units, features = next(iter(layers[0][0].W.values())).shape
        _check_alike(graph, layers, units)
        values = graph.probe(directions, units, features)
        batch_first = graph.is_batch_first(values)

    title = f"ONNX's {node.op_type}, {_direction(attributes)}."
    equations = Equations(title, layers, batch_first)
    for role, start in _fixed_starts(graph, values).items():
        stacked = start.swapaxes(0, 1) if attributes.get("layout") else start
        equations.weights[_STARTS[role]] = _real(stacked if len(stacked) > 1 else stacked[0])
    return equations


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(read_bytes(path))
    except DecodeError:
        raise ElmanError(f"{path} is damaged, or is not an ONNX model.") from None
    try:
        onnx.load_external_data_for_model(model, str(path.absolute().parent))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise ElmanError(f"Cannot read the weights that {path} keeps beside it: {error}") from None
    return model


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    if refused := sorted(attributes.keys() - set(_ATTRIBUTES)):
        raise ElmanError(f"from_onnx does not support the attribute `{refused[0]}`.")
    return attributes


def _direction(attributes: Mapping[str, Any]) -> str:
    direction: str = attributes.get("direction", b"forward").decode(errors="replace")
    if direction not in _DIRECTIONS:
        raise ElmanError(f"from_onnx does not support the direction `{direction}`.")
    return direction


def _passes(graph: Graph, node: onnx.NodeProto) -> list[Pass]:
    attributes = _attributes(node)
    (gates, usual), backward = _CELLS[node.op_type], _DIRECTIONS[_direction(attributes)]
    activations = _activations(attributes.get("activations"), usual, len(backward))
    arrays = _arrays(graph, node)
    _check_shapes(arrays, len(backward), len(gates.split()), attributes)

    def one_pass(number: int) -> Pass:
        own = {name: array[number] for name, array in arrays.items()}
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

    return list(map(one_pass, range(len(backward))))


def _check_alike(graph: Graph, layers: list[list[Pass]], units: int) -> None:
    """The layers of a stack share their axes and their lengths."""
    first = graph.layers[0]
    lengths = roles(first).get("sequence_lens")
    if lengths and graph.origin(lengths) != lengths:
        refuse("this computes its `sequence_lens`")
    for node, passes in zip(graph.layers, layers, strict=True):
        rows, columns = next(iter(passes[0].W.values())).shape
        differences = {
            "cell": node.op_type != first.op_type,
            "`hidden_size`": rows != units or (node != first and columns != units * len(passes)),
            "`direction`": len(passes) != len(layers[0]),
            "`sequence_lens`": roles(node).get("sequence_lens") != lengths,
        }
        if names := [name for name, differs in differences.items() if differs]:
            refuse(f"these differ in their {names[0]}")
        if _attributes(node).get("layout"):
            refuse("`layout` works only in a graph of one node")


def _fixed_starts(graph: Graph, values: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The start states that are constants other than zero. Any other must be zero, or an input."""
    fixed, inputs = {}, set[str]()
    for role in _STARTS:
        names = [roles(node).get(role, "") for node in graph.layers]
        parts = [values[name] for name in names if name and name in values]
        if not any(part.any() for part in parts):
            continue
        if len(parts) < len(names) or any(p.ndim != 3 or p.shape != parts[0].shape for p in parts):
            refuse(f"its `{role}` is not one state for each layer")
        stacked, origin = np.concatenate(parts), graph.origin(names[0])
        if all(name in graph.constants for name in names):
            fixed[role] = stacked
        elif graph.is_state(origin, stacked, values) and origin not in inputs:
            inputs.add(origin)
        else:
            refuse(f"its `{role}` is not zero, a constant or an input of its own")
    return fixed


def _activations(given: list[bytes] | None, usual: list[str], directions: int) -> list[str]:
    names = [name.decode(errors="replace") for name in given] if given else usual * directions
    if refused := [name for name in names if name.lower() not in _ACTIVATIONS]:
        raise ElmanError(f"from_onnx does not support `{refused[0]}` among the `activations`.")
    if len(names) < len(usual) * directions:
        raise ElmanError(
            f"`activations` has {len(names)} names, and needs {len(usual) * directions}."
        )
    return [name.lower() for name in names]


def _arrays(graph: Graph, node: onnx.NodeProto) -> dict[str, NDArray[Any]]:
    """The node's weights, by the specification's names."""
    names = roles(node)
    if names.get("sequence_lens") in graph.constants:
        raise ElmanError("from_onnx does not support fixed `sequence_lens`. Pass `lengths` to run.")
    weights = {role: name for role, name in names.items() if role in ("W", "R", "B", "P")}
    if free := [graph.origin(name) for name in weights.values() if name not in graph.constants]:
        if free[0] in graph.constants:
            refuse(f"the weights made from `{free[0]}` depend on an input")
        raise ElmanError(f"The graph leaves `{free[0]}` as an input. Give its value in `weights`.")
    return {role: _real(graph.constants[name]) for role, name in weights.items()}


def _real(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(np.float64 if values.dtype == np.float64 else np.float32)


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
