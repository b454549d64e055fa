"""A single step as one JavaScript module. It computes in double precision."""

from collections.abc import Iterator, Mapping, Sequence
from math import isfinite, prod
from typing import Any

import numpy as np

from elman._common.javascript import as_json
from elman._compiler.bridges.listing import SIGNATURE, Listing, comment, nested
from elman._compiler.bridges.stepped import Stepped

_FUNCTIONS = {"^": "Math.pow", "real": "Number", **{n: n for n in ("relu", "sigmoid", "softplus")}}
_PRELUDE = """
const relu = (x) => (x < 0 ? 0 : x);
const sigmoid = (x) => 1 / (1 + Math.exp(-x));
const softplus = (x) => relu(x) + Math.log1p(Math.exp(-Math.abs(x)));

// One input, as a flat array. With `positions`, it holds whole numbers below that.
function taken(inputs, name, size, positions, fallback) {
    const given = Object.hasOwn(inputs, name) ? inputs[name] : undefined;
    if (given === undefined && fallback !== null) return new Float64Array(size).fill(fallback);
    if (given === undefined) throw new TypeError(`No array was given for ${name}.`);
    const flat = ArrayBuffer.isView(given) ? given : [given].flat(Infinity);
    if (flat.length !== size) {
        throw new RangeError(`${name} has ${flat.length} numbers, and one step needs ${size}.`);
    }
    if (positions && !flat.every((x) => Number.isInteger(x) && x >= 0 && x < positions)) {
        throw new RangeError(`${name} must hold whole numbers from 0 to ${positions - 1}.`);
    }
    return Float64Array.from(flat);
}

function refuseUnknown(given, known, taker) {
    const unknown = Object.keys(given).find((name) => !known.includes(name));
    if (unknown === undefined) return;
    throw new TypeError(`${taker} takes values by name, as in { ${known} }, and no ${unknown}.`);
}
"""


def as_module(step: Stepped, metadata: Mapping[str, Any]) -> str:
    return "\n".join(_Module(step).lines(metadata)) + "\n"


class _Module(Listing):
    def lines(self, metadata: Mapping[str, Any]) -> Iterator[str]:
        step = self.step
        yield f"{SIGNATURE} It has no imports."
        yield from comment(
            "\n    const net = create();\n"
            f"    const outputs = net.step({{ {', '.join(step.inputs)} }});\n"
            "    net.reset();\n\nEach output is a flat array. `info` has the shapes.\n\n"
            + metadata.get("equations", "")
        )
        info = {
            "inputs": {name: step.own_shape(name) for name in step.inputs},
            "outputs": {name: step.own_shape(tensor) for name, tensor in step.outputs.items()},
            **{name: value for name, value in metadata.items() if name != "equations"},
        }
        yield from ("", f"export const info = JSON.parse({as_json(as_json(info))});", _PRELUDE)
        firsts = {self._first(name): values for name, values in step.first.items()}
        for name, values in (
            {self.array(n): v for n, v in step.constants.items()} | firsts
        ).items():
            yield from (f"const {name} = new Float32Array([", *self.numbers(values), "]);")
        yield ""
        yield from nested(["export function create()"], self._create())

    def array(self, name: str) -> str:
        return self.identifier(name, name)

    def number(self, value: float) -> str:
        if not isfinite(value):
            return "NaN" if np.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        with np.errstate(over="ignore"):
            return str(np.float32(value)) if np.float32(value) == value else repr(float(value))

    def call(self, function: str, arguments: Sequence[str]) -> str:
        return f"{_FUNCTIONS.get(function, f'Math.{function}')}({', '.join(arguments)})"

    def position(self, value: str, size: int) -> str:
        return value

    def loop(self, counter: str, values: range, stride: int | str = 1) -> str:
        advance = f"{counter} += {stride}"
        return f"for (let {counter} = {values.start}; {counter} < {values.stop}; {advance})"

    def _first(self, name: str) -> str:
        return self.identifier(("first", name), f"first_{self.step.carried[name].label}")

    def _create(self) -> Iterator[str]:
        step = self.step
        for name in (*step.carried, *self.computed):
            yield f"const {self.array(name)} = new Float64Array({prod(step.shape(name))});"
        yield from nested(
            ["function reset()"], (f"{self.array(n)}.set({self._first(n)});" for n in step.carried)
        )
        yield from nested(["function step(inputs = {})"], self._step())
        yield from ("reset();", "return { step, reset };")

    def _step(self) -> Iterator[str]:
        step = self.step
        yield f"refuseUnknown(inputs, {as_json(list(step.inputs))}, 'step');"
        for name, default in step.inputs.items():
            axis = self.program.tensors[name].index_of
            details = (name, prod(step.shape(name)), axis and step.sizes[axis])
            listed = [*map(as_json, details), "null" if default is None else self.number(default)]
            yield f"const {self.array(name)} = taken(inputs, {', '.join(listed)});"
        for name in (name for name in self.computed if not self.is_assigned(name)):
            yield f"{self.array(name)}.fill({self.number(self.start(name))});"
        for equation in self.equations:
            yield from self.statement(equation)
        yield "const outputs = {"
        yield from (
            f"    [{as_json(n)}]: {self.array(t)}.slice()," for n, t in step.outputs.items()
        )
        yield "};"
        yield from (
            f"{self.array(n)}.set({self.array(each.source)});" for n, each in step.carried.items()
        )
        yield "return outputs;"
