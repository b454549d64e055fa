"""The nodes around an ONNX graph's recurrent layers, and the check that they only stack them.

Those nodes are run once on random numbers, with more random numbers in place of each layer's
results. They may move values but not change them, so exact comparison shows where each one went.
"""

from collections.abc import Collection, Mapping
from typing import Any, NoReturn

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from elman._common.errors import ElmanError

_ROLES = ("X", "W", "R", "B", "sequence_lens", "initial_h", "initial_c", "P")
_DOMAINS = ("", "ai.onnx")
_MOVE_SEQUENCES = ("Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")
_MOVE_STATES = (*_MOVE_SEQUENCES, "Concat", "Gather", "Slice", "Split")
_NOT_FOLDED = ("Bernoulli", "Dropout", "If", "Loop", "Multinomial", "Random", "Scan")
_PROBE_SIZES = (3, 2)  # for a free axis in the first slot, and in any other


def roles(layer: onnx.NodeProto) -> dict[str, str]:
    """A recurrent node's inputs, keyed by the specification's names."""
    return {role: name for role, name in zip(_ROLES, layer.input, strict=False) if name}


def refuse(reason: str) -> NoReturn:
    raise ElmanError(
        f"from_onnx takes one stack of RNN, GRU or LSTM nodes, and {reason}. "
        "Export the recurrent module alone, or use from_torch."
    )


class Graph:
    """A graph's recurrent `layers`, and the `constants` that do not depend on its inputs."""

    def __init__(
        self, model: onnx.ModelProto, cells: Collection[str], given: Mapping[str, ArrayLike]
    ) -> None:
        self._graph = graph = model.graph
        versions = (each.version for each in model.opset_import if each.domain in _DOMAINS)
        self._opset = next(versions, onnx.defs.onnx_opset_version())
        self._producers = {name: node for node in graph.node for name in node.output if name}
        self._random = np.random.default_rng(0)
        self.layers = [n for n in graph.node if n.op_type in cells and n.domain in _DOMAINS]
        self.is_one_node = sum(node.op_type != "Constant" for node in graph.node) == 1
        if not self.layers:
            found = ", ".join(dict.fromkeys(node.op_type for node in graph.node)) or "no node"
            refuse(f"this has {found}. PyTorch unrolls an nn.RNN unless it has `dynamo=False`")
        if not all("X" in roles(layer) for layer in self.layers):
            raise ElmanError("The graph is damaged: a recurrent node has no `X`.")
        self._refuse_unfoldable()

        read = {name for node in graph.node for name in node.input}
        if unknown := sorted(given.keys() - read):
            raise ElmanError(f"The graph has no input `{unknown[0]}`.")
        self.constants = {
            each.name: _array(each) for each in graph.initializer if each.name in read
        }
        self.constants |= {name: np.asarray(values) for name, values in given.items()}
        for node in graph.node:
            is_foldable = all(name in self.constants for name in node.input if name)
            if is_foldable and node not in self.layers:
                self.constants = self._run(node, self.constants) | self.constants
        if not self.is_one_node:
            self._refuse_changed_values()

    def origin(self, name: str) -> str:
        """The input, constant or layer's result that `name` comes from, by first operands."""
        return self._path(name)[-1]

    def probe(self, directions: int, units: int, features: int) -> dict[str, NDArray[Any]]:
        """Every value in the graph, for random inputs and random results of its layers."""
        x = self.origin(self.layers[0].input[0])
        shapes = {each.name: _shape(each) for each in self._graph.input}
        if len(shapes.get(x, ())) not in (2, 3):
            refuse(f"`{x}` is not an input with a shape for a sequence")
        for output in self._graph.output:
            # PyTorch can write the example's length into the last Reshape, though time is free.
            is_y = self.origin(output.name) in self.layers[-1].output[:1]
            if is_y and len(_shape(output)) == len(shapes[x]):
                pairs = zip(shapes[x][:-1], _shape(output), strict=False)
                shapes[x][:-1] = [own or fixed for own, fixed in pairs]
        shapes[x][-1] = shapes[x][-1] or features
        values = {name: self._noise(*shape) for name, shape in shapes.items()} | self.constants
        for node in self._graph.node:
            if node in self.layers:
                if (sequence := values.get(node.input[0])) is None or sequence.ndim != 3:
                    refuse(f"`{node.input[0]}` does not have three axes")
                steps, examples = sequence.shape[:2]
                state = (directions, examples, units)
                for name, shape in zip(node.output, ((steps, *state), state, state), strict=False):
                    values[name] = self._noise(*shape)
            elif not all(name in values for name in node.output):
                values |= self._run(node, values)
        return values

    def is_batch_first(self, values: Mapping[str, NDArray[Any]]) -> bool:
        """Checks that each layer reads the one below, and that each output is one of ours."""
        name = self.layers[0].input[0]
        x = values[self.origin(name)]
        swaps = [n for n in self._path(name)[:-1] if self._producers[n].op_type == "Transpose"]
        batch_first = x.ndim == 3 and len(swaps) % 2 == 1
        x = x[:, None] if x.ndim == 2 else x
        below = x.swapaxes(0, 1) if batch_first else x
        for layer in self.layers:
            if not np.array_equal(values[layer.input[0]], below):
                self._refuse_moved(layer.input[0], "the input or the layer below")
            y = values[layer.output[0]] if any(layer.output[:1]) else np.zeros((1, 1, 1, 0))
            below = y.swapaxes(1, 2).reshape(len(y), y.shape[2], -1)  # [time, batch, both ways]
        results = [below.swapaxes(0, 1)] if batch_first else [below, y]
        for slot in (1, 2):
            if all(any(layer.output[slot : slot + 1]) for layer in self.layers):
                results.append(np.concatenate([values[n.output[slot]] for n in self.layers]))
        for output in self._graph.output:
            found = np.squeeze(values.get(output.name, np.nan))
            if not any(np.array_equal(found, result.squeeze()) for result in results):
                self._refuse_moved(output.name, "the whole of Y, Y_h or Y_c")
        return batch_first

    def is_state(
        self, name: str, stacked: NDArray[Any], values: Mapping[str, NDArray[Any]]
    ) -> bool:
        """Whether `name` is an input other than X, and holds the layers' `stacked` states."""
        taken = {*self._producers, *self.constants, self.origin(self.layers[0].input[0])}
        return name not in taken and np.array_equal(values[name].squeeze(), stacked.squeeze())

    def _refuse_moved(self, name: str, wanted: str) -> NoReturn:
        steps = [self._producers[n].op_type for n in self._path(name) if n in self._producers]
        refuse(f"`{name}`, from {', '.join(reversed(steps)) or 'an input'}, is not {wanted}")

    def _refuse_unfoldable(self) -> None:
        pending = {name for name, node in self._producers.items() if node.input}
        for node in self._graph.node:
            if node.domain not in _DOMAINS or node.op_type.startswith(_NOT_FOLDED):
                refuse(f"this also computes {node.op_type}")
            if early := pending.intersection(node.input):
                raise ElmanError(f"The graph is damaged: it reads `{min(early)}` before making it.")
            pending -= set(node.output)

    def _refuse_changed_values(self) -> None:
        """Inputs and layers' results may only be moved, and only states may be cut or joined."""
        sequences = {self.origin(self.layers[0].input[0])} - self.constants.keys()
        states = {each.name for each in self._graph.input} - self.constants.keys() - sequences
        refused = []
        for node in self._graph.node:
            if node in self.layers:
                sequences.update(filter(None, node.output[:1]))
                states.update(filter(None, node.output[1:]))
            elif node.op_type != "Shape":
                for names, moves in ((sequences, _MOVE_SEQUENCES), (states, _MOVE_STATES)):
                    if names.intersection(node.input):
                        names.update(node.output)
                        refused += [] if node.op_type in moves else [node.op_type]
        if refused:
            refuse(f"this also computes {', '.join(dict.fromkeys(refused))}")

    def _path(self, name: str) -> list[str]:
        node = self._producers.get(name)
        if node is None or node in self.layers or not node.input:
            return [name]
        return [name, *self._path(node.input[0])]

    def _noise(self, *shape: int) -> NDArray[Any]:
        sizes = [size or _PROBE_SIZES[min(slot, 1)] for slot, size in enumerate(shape)]
        return self._random.random(sizes, np.float32)

    def _run(
        self, node: onnx.NodeProto, values: Mapping[str, NDArray[Any]]
    ) -> dict[str, NDArray[Any]]:
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
        alone = helper.make_graph([node], "node", [], outputs)
        try:
            evaluator = ReferenceEvaluator(alone, {"": self._opset})
            results = evaluator.run(None, {name: values[name] for name in node.input if name})
        except Exception as error:  # the evaluator passes on whatever NumPy raises
            refuse(f"its {node.op_type} node cannot be evaluated ({error})")
        return dict(zip(node.output, map(np.asarray, results), strict=False))


def _shape(value: onnx.ValueInfoProto) -> list[int]:
    """The declared sizes, with 0 for one that is free."""
    return [max(each.dim_value, 0) for each in value.type.tensor_type.shape.dim]


def _array(tensor: onnx.TensorProto) -> NDArray[Any]:
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        raise ElmanError(f"`{tensor.name}` is in another file. Pass the model's path.")
    try:
        return numpy_helper.to_array(tensor)
    except (KeyError, TypeError, ValueError):
        raise ElmanError(f"The graph's `{tensor.name}` is damaged.") from None
