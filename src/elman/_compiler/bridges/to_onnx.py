"""Exports a program as an ONNX model."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from elman._common.errors import ElmanError
from elman._compiler.bridges.arrays import Body
from elman._compiler.bridges.fused_cells import Cell, fused_cells, last_steps, originals
from elman._compiler.bridges.portable import LENGTHS, Portable
from elman._compiler.bridges.stepped import Stepped
from elman._compiler.graph.audit import nominal_sizes
from elman._compiler.graph.compose import derived, renamed
from elman._compiler.graph.dependencies import prune
from elman._compiler.language.ir import Axis, Equation, Program, Read, Tensor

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

    builder = _Builder(portable, graph, given, defaults, lengths)
    for cell in fused_cells(program, portable.weights, list(portable.outputs.values())):
        builder.add_operator(cell)
    for name, result in builder.computed(portable.outputs).items():
        is_integer = program.tensors[portable.outputs[name]].integer  # as a stateful step's may be
        is_plain = is_integer or result in builder.from_operators
        graph.nodes.append(helper.make_node("Identity" if is_plain else _COPY, [result], [name]))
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


def as_stateful_onnx(step: Stepped, metadata: Mapping[str, Any]) -> onnx.ModelProto:
    """One step, for a batch of one.

    Each part of the state is an input `NAME_in` and an output `NAME_out`. The metadata `state` has
    the values to begin with.
    """
    program = step.program
    names = {name: f"{each.label}_in" for name, each in step.carried.items()}
    outputs = {
        **step.outputs,
        **{f"{each.label}_out": each.source for each in step.carried.values()},
    }
    if (
        clash := {*names.values(), *outputs} & {*step.inputs}
        or {*names.values()} & program.tensors.keys()
    ):
        raise ElmanError(f"This export has a `{min(clash)}` of its own, so rename that tensor.")
    # The tensors keep clear of the outputs' names, and the batch is an axis like any other.
    names = {
        name: derived(name, "now") for name in program.tensors if name not in step.inputs
    } | names
    program = renamed(program, lambda name: names.get(name, name))
    program = replace(program, axes={name: Axis(name) for name in program.axes})
    # JSON has no infinity, from which a maximum starts.
    first = {names[name]: np.nan_to_num(values).tolist() for name, values in step.first.items()}
    constants = {names[name]: values for name, values in step.constants.items()}
    outputs = {name: names.get(tensor, tensor) for name, tensor in outputs.items()}
    return as_onnx(Portable(program, step.sizes, constants, outputs, {**metadata, "state": first}))


@dataclass
class _Builder:
    """Adds the nodes of a program. What an operator has computed becomes an input of the rest."""

    portable: Portable
    graph: "_Graph"
    given: dict[str, str]  # these arrays also tell the sizes
    defaults: dict[str, str]
    lengths: str | None
    from_operators: set[str] = field(default_factory=set)  # they are zero beyond a sequence's end

    def computed(
        self, outputs: Mapping[str, str], program: Program | None = None
    ) -> dict[str, str]:
        """The array for each name, given the tensor behind it."""
        portable = self.portable
        sizes = {**nominal_sizes(portable.program), **portable.sizes}
        kept = [*outputs.values(), *self.given, *self.defaults]
        pruned = prune(program or portable.program, sizes, kept)
        portable = replace(portable, program=pruned, outputs=outputs)
        found = portable.run(self.graph, self.given, self.defaults, self.lengths)
        ready = {n: self.given.get(tensor, "") for n, tensor in outputs.items()}
        return found | {n: array for n, array in ready.items() if array in self.from_operators}

    def add_operator(self, cell: Cell) -> None:
        program = self.portable.program
        *_, source = originals(program, cell.input)
        x = self.given.get(source) or self.computed({source: source})[source]
        firsts = list(map(self._first_state, cell.starts))
        hidden, *finals = self.graph.recurrent(cell, x, firsts, self.lengths)
        self.from_operators.update([hidden, *finals])

        made = {cell.states[0]: hidden}
        made |= {name: finals[state] for name, state in last_steps(program, cell).items()}
        for name in program.tensors:  # copies, such as `Y`
            for original in made.keys() & originals(program, name):
                made[name] = made[original]
        self.given |= made
        # Only its last step is read of a memory, so that one can stand for them all.
        for memory, final in zip(cell.states[1:], finals[1:], strict=True):
            self.defaults[memory] = self.graph.unsqueeze(final, [0])
        inputs = {n: Tensor(n, program.tensors[n].axes, "input") for n in (*made, *cell.states)}
        rest = (e for e in program.equations if e.target.tensor not in inputs or e in cell.starts)
        program = Program(program.axes, {**program.tensors, **inputs}, tuple(rest))
        self.portable = replace(self.portable, program=program)

    def _first_state(self, start: Equation) -> str:
        """An array that broadcasts to [batch, unit]."""
        program = self.portable.program
        name = derived(start.target.tensor, "start")
        tensor = Tensor(name, program.tensors[start.target.tensor].axes[1:])
        equation = replace(start, target=Read(name, start.target.indices[1:]))
        program = Program(
            program.axes, {**program.tensors, name: tensor}, (*program.equations, equation)
        )
        ready = {**self.defaults, **self.given}.get([*originals(program, name)][-1])
        return ready or self.computed({name: name}, program)[name]


class _Graph:
    """The array `Operations` for ONNX. Each adds nodes, and an array is an output's name."""

    has_gradients = False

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
        left, right, result = re.split(",|->", formula)
        for matrix, rows, order in ((left, right, arrays), (right, left, arrays[::-1])):
            # Weights times the last axis. Runtimes do that far faster as a plain product.
            summed, new = rows[-1:], result[-1:]
            if len(matrix) == 2 and {*matrix} == {summed, new} and result == rows[:-1] + new:
                weights = self.transpose(order[0], [matrix.index(summed), matrix.index(new)])
                return self._node("MatMul", order[1], weights)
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

    def recurrent(
        self, cell: Cell, x: str, firsts: Sequence[str], lengths: str | None
    ) -> list[str]:
        """The hidden state at every step, and then each state after the last."""
        gates = cell.gates
        biases = [*(gate.bias for gate in gates), *(gate.recurrent_bias for gate in gates)]
        width = max(gate.W.shape[1] for gate in gates)
        drives = [np.broadcast_to(gate.W, (len(gate.W), width)) for gate in gates]
        stacked = (np.concatenate(each) for each in (drives, [gate.R for gate in gates], biases))
        weights = [self.constant(each[None].astype(np.float32)) for each in stacked]
        batch = self._node("Shape", x, start=1, end=2)
        counts = ""
        if lengths is not None:
            steps = self._node("Min", lengths, self._node("Shape", x, end=1))
            counts = self._node("Cast", self._node("Expand", steps, batch), to=TensorProto.INT32)
        one = self.constant(np.array([1]))
        shape = self._node("Concat", one, batch, self.constant(np.array([len(gates[0].R)])), axis=0)
        inputs = [x, *weights, counts, *(self._node("Expand", first, shape) for first in firsts)]
        every, *finals = outputs = [self._fresh() for _ in range(1 + len(firsts))]
        settings = {"hidden_size": len(gates[0].R), **cell.attributes}
        direction = "reverse" if cell.is_backward else "forward"
        self.nodes.append(
            helper.make_node(cell.operator, inputs, outputs, direction=direction, **settings)
        )
        zero = self.constant(np.array([0]))
        return [
            self._node("Squeeze", every, one),
            *(self._node("Squeeze", f, zero) for f in finals),
        ]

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
