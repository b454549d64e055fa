"""The recurrent layers that PyTorch and ONNX share, written out as equations with their weights."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Gates: TypeAlias = Mapping[str, NDArray[Any]]  # by the gate's name


@dataclass(frozen=True)
class Pass:
    """The weights of one layer in one direction. The gate names determine the kind of cell."""

    W: _Gates
    R: _Gates
    input_bias: _Gates
    recurrent_bias: _Gates
    activations: Sequence[str]  # for the gates, the candidate and the memory, where present
    is_backward: bool = False
    peepholes: _Gates = field(default_factory=dict)
    resets_after: bool = True  # a GRU's reset gate scales the product with R, not the state
    is_coupled: bool = False  # an LSTM's forget gate is 1 minus its input gate


def by_gate(names: str, stacked: NDArray[Any] | None) -> dict[str, NDArray[Any]]:
    gates = names.split()
    return {} if stacked is None else dict(zip(gates, np.split(stacked, len(gates)), strict=True))


class Equations:
    """Source and weights for `layers`, each a list of passes. States stack in that order."""

    def __init__(self, title: str, layers: Sequence[Sequence[Pass]], batch_first: bool) -> None:
        self.weights: dict[str, NDArray[Any]] = {}
        self._layers, self._passes = layers, sum(map(len, layers))
        self._step = "b, t" if batch_first else "t, b"
        self._states = {"hidden": "start"}
        if "input" in layers[0][0].R:
            self._states["cell"] = "start_cell"
        units, features = next(iter(layers[0][0].W.values())).shape
        stack = "state, " if self._passes > 1 else ""
        state_axis = f"axis state = {self._passes};  // each layer's directions, in turn"
        lines = [
            f"// {title}",
            "axis time: time;",
            "axis batch: batch;",
            f"axis feature = {features};",
            f"axis unit = {units};",
            *(["axis direction = 2;"] if len(layers[0]) > 1 else []),
            *([state_axis] if stack else []),
            "",
            f"input X[{'batch, time' if batch_first else 'time, batch'}, feature];",
            *(f"input {start}[{stack}batch, unit] = 0.0;" for start in self._states.values()),
        ]
        for number, layer in enumerate(layers):
            for direction, each in enumerate(layer):
                lines += ["", *self._pass(number, direction, each)]
        self.source = "\n".join(lines) + "\n"

    def _pass(self, layer: int, direction: int, cell: Pass) -> Iterator[str]:
        is_both, is_last = len(self._layers[0]) > 1, layer == len(self._layers) - 1
        tag = f"_{layer + 1}" if len(self._layers) > 1 else ""
        tag += "_back" if is_both and cell.is_backward else ""
        stack = f"{layer * len(self._layers[0]) + direction}, " if self._passes > 1 else ""
        before, first, last = (
            ("t + 1", "time", "0") if cell.is_backward else ("t - 1", "-1", "time - 1")
        )
        declarations: list[str] = []
        rules = list(self._rules(cell, tag, before, layer, declarations))
        yield from declarations
        yield ""
        for state, start in self._states.items():
            yield f"let {state}{tag}[{first}, b, h] = {start}[{stack}b, h];"
        for name, body in rules:
            step = "t in 0..time" if name in self._states else "t"
            yield f"let {name}{tag}[{step}, b, h] =\n    {body};"
        output = "Y" if is_last else f"layer_{layer + 1}"
        side = f"{direction}, " if is_both else ""
        yield f"let {output}[{self._step}, {side}h] = hidden{tag}[t, b, h];"
        for state in self._states:
            yield f"let Y_{state[0]}[{stack}b, h] = {state}{tag}[{last}, b, h];"

    def _rules(
        self, cell: Pass, tag: str, before: str, layer: int, declarations: list[str]
    ) -> Iterator[tuple[str, str]]:
        """Each `let` of one step. Adds the parameters that they read to `declarations`."""
        old = f"hidden{tag}[{before}, b, h]"

        def now(name: str) -> str:
            return f"{name}{tag}[t, b, h]"

        def parameter(stem: str, gate: str, axes: str, values: NDArray[Any]) -> str:
            name = f"{stem}{tag}" if gate == "hidden" else f"{stem}_{gate}{tag}"
            declarations.append(f"param {name}[{axes}];")
            self.weights[name] = np.array(values)
            return name

        def drive(gate: str) -> str:
            values, is_both = cell.W[gate], len(self._layers[0]) > 1
            if layer == 0:
                name = parameter("W", gate, "unit, feature", values)
                return f"sum[i]({name}[h, i] * X[{self._step}, i])"
            axes, indices = ("direction, in unit", "d, i") if is_both else ("in unit", "i")
            values = values.reshape(len(values), 2, -1) if is_both else values
            name = parameter("W", gate, f"out unit, {axes}", values)
            return f"sum[{indices}]({name}[h, {indices}] * layer_{layer}[{self._step}, {indices}])"

        def context(gate: str, factor: str = "") -> str:
            name = parameter("R", gate, "out unit, in unit", cell.R[gate])
            return f"sum[k]({name}[h, k] * {factor}hidden{tag}[{before}, b, k])"

        def bias(gate: str, *parts: _Gates, stem: str = "bias") -> str:
            if not cell.input_bias:
                return ""
            values = np.sum([part[gate] for part in parts], axis=0)
            return f" + {parameter(stem, gate, 'unit', values)}[h]"

        def net(gate: str, factor: str = "", memory: str = "") -> str:
            total = f"{drive(gate)}\n        + {context(gate, factor)}"
            if memory and cell.peepholes:
                name = parameter("peephole", gate, "unit", cell.peepholes[gate])
                total += f" + {name}[h] * {memory}"
            return total + bias(gate, cell.input_bias, cell.recurrent_bias)

        gate, *others = cell.activations
        if "hidden" in cell.R:
            yield "hidden", f"{gate}({net('hidden')})"
        elif "reset" in cell.R:
            yield from ((name, f"{gate}({net(name)})") for name in ("reset", "update"))
            if cell.resets_after:
                own = context("candidate")
                own += bias("candidate", cell.recurrent_bias, stem="recurrent_bias")
                total = drive("candidate") + bias("candidate", cell.input_bias)
                total += f"\n        + {now('reset')} * ({own})"
            else:
                total = net("candidate", factor=f"reset{tag}[t, b, k] * ")
            yield "candidate", f"{others[0]}({total})"
            yield "hidden", f"(1 - {now('update')}) * {now('candidate')} + {now('update')} * {old}"
        else:
            memory = f"cell{tag}[{before}, b, h]"
            yield "input", f"{gate}({net('input', memory=memory)})"
            if cell.is_coupled:
                yield "forget", f"1 - {now('input')}"
            else:
                yield "forget", f"{gate}({net('forget', memory=memory)})"
            yield "candidate", f"{others[0]}({net('candidate')})"
            yield "cell", f"{now('forget')} * {memory} + {now('input')} * {now('candidate')}"
            yield "output", f"{gate}({net('output', memory=now('cell'))})"
            yield "hidden", f"{now('output')} * {others[1]}({now('cell')})"
