"""A single step as one C header.

The last axis of each array is padded to whole vectors, and an equation runs along its target's in
vectors if it can. Weights are stored as vectors along that axis, in the order in which they are
read, so a matrix product needs no sum across lanes.
"""

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from math import isfinite, prod
from pathlib import Path
from string import Template
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from elman._compiler.bridges.listing import (
    INDENT,
    SIGNATURE,
    Bindings,
    Listing,
    comment,
    counter,
    filled,
    infix,
    nested,
)
from elman._compiler.bridges.stepped import Stepped
from elman._compiler.language.ir import Apply, Equation, Expr, Index, Range, Read, extent, variables

_FROM_LIBRARY = {"abs": "fabsf", "^": "powf"}
_OWN = ("max", "min", "relu", "sigmoid", "softplus")
_ON_VECTORS = ("relu", "sigmoid", "tanh")
_ARITHMETIC = ("+", "-", "*", "/")
_SUMS_AT_ONCE = 12  # side by side, so that each addition need not wait for the one before


def as_header(step: Stepped, stem: str, metadata: Mapping[str, Any]) -> str:
    return "\n".join(_Header(step, stem).lines(metadata)) + "\n"


class _Header(Listing):
    def __init__(self, step: Stepped, stem: str) -> None:
        super().__init__(step)
        plain = re.sub(r"[^A-Za-z0-9]+", "_", stem).strip("_")
        self._net = plain if plain[:1].isalpha() else f"net_{plain}".rstrip("_")
        self._lanes = f"{self._net.upper()}_LANES"
        lengths = (max(step.shape(name), default=1) for name in step.carried or self.computed)
        longest = max(lengths, default=1)
        self._widest = 16 if longest > 8 else 8 if longest > 4 else 4
        self._weights: dict[str, NDArray[Any]] = {}  # those that are read, by their names in C
        self._read: set[str] = set()

    def lines(self, metadata: Mapping[str, Any]) -> Iterator[str]:
        net, step = self._net, self.step
        inputs = [f"const float *{self.array(name)}" for name in step.inputs]
        outputs = [f"float *{self._output(name)}" for name in step.outputs]
        self._read.clear()
        body = list(self._step())
        reset = list(self._reset())
        yield from self._introduction(metadata)
        yield from (f"#ifndef {net.upper()}_ELMAN_H", f"#define {net.upper()}_ELMAN_H", "")
        yield from ("#include <math.h>", "#include <string.h>", "")
        yield from self._sizes_and_labels(metadata)
        prelude = Template(Path(__file__).with_name("prelude.h").read_text("utf-8"))
        yield prelude.substitute(net=net, NET=net.upper(), widest=self._widest)
        for name, values in self._weights.items():
            yield f"static const float {name}[{values.size}] {net.upper()}_ALIGNED = {{"
            yield from (*self.numbers(values), "};")
        members = [f"float {self._member(name)}[{self._room(name)}];" for name in step.carried]
        yield from (
            "",
            "typedef struct {",
            *_indented(members or ["char unused;"]),
            f"}} {net}_state;",
            "",
        )
        yield from nested([f"static inline void {net}_reset({net}_state *state)"], reset)
        yield ""
        parameters = ", ".join([f"{net}_state *state", *inputs, *outputs])
        unused = [f"(void){self.array(name)};" for name in step.inputs if name not in self._read]
        unused += [] if step.carried else ["(void)state;"]
        yield from nested([f"static inline void {net}_step({parameters})"], [*unused, *body])
        yield from ("", "#endif")

    def array(self, name: str) -> str:
        self._read.add(name)
        if name in self.step.carried:
            return f"state->{self._member(name)}"
        if name in self.step.constants:
            return self._weight(name, None)
        return self.identifier(name, name)

    def number(self, value: float) -> str:
        with np.errstate(over="ignore"):
            single = np.float32(value)
        if isfinite(single):
            return f"{single!s}f"
        return "NAN" if np.isnan(single) else "INFINITY" if single > 0 else "-INFINITY"

    def call(self, function: str, arguments: Sequence[str]) -> str:
        name = "(float)" if function == "real" else _FROM_LIBRARY.get(function, f"{function}f")
        return f"{f'{self._net}_{function}' if function in _OWN else name}({', '.join(arguments)})"

    def position(self, value: str, size: int) -> str:
        return f"{self._net}_position({value}, {size})"

    def loop(self, counter: str, values: range, stride: int | str = 1) -> str:
        advance = f"{counter}++" if stride == 1 else f"{counter} += {stride}"
        return f"for (int {counter} = {values.start}; {counter} < {values.stop}; {advance})"

    def stored_shape(self, name: str) -> Sequence[int]:
        shape = self.step.shape(name)
        is_dense = name in self.step.inputs or name in self.step.constants
        return shape if is_dense else self._padded(shape)

    def _padded(self, shape: Sequence[int]) -> list[int]:
        last = _last_slot(shape)
        return [n + -n % self._widest if slot == last else n for slot, n in enumerate(shape)]

    def _room(self, name: str) -> int:
        return prod(self.stored_shape(name))

    def _member(self, name: str) -> str:
        return self.identifier(name, f"{self.step.carried[name].label}_before")

    def _output(self, name: str) -> str:
        return self.identifier(("output", name), f"{name}_out")

    def _weight(self, name: str, lane_slot: int | None) -> str:
        """A constant's array: as it was declared, or cut along one slot into whole vectors."""
        identifier = self.identifier((name, lane_slot), name, f"{self._net}_")
        if identifier in self._weights:
            return identifier
        values = self.step.constants[name]
        if lane_slot is not None:
            rows = self._in_room(np.moveaxis(values, lane_slot, -1))
            values = np.array(np.split(rows, rows.shape[-1] // self._widest, axis=-1))
        self._weights[identifier] = values
        return identifier

    def _in_room(self, values: NDArray[Any]) -> NDArray[Any]:
        room = np.zeros(self._padded(values.shape), values.dtype)
        room[*map(slice, values.shape)] = values
        return room

    def _introduction(self, metadata: Mapping[str, Any]) -> Iterator[str]:
        net, step = self._net, self.step
        arrays = [*step.inputs, *step.outputs]
        tensors = [*step.inputs, *step.outputs.values()]
        sizes = (" x ".join(map(str, step.own_shape(name))) or "1" for name in tensors)
        details = (
            f"{k}: {json.dumps(v, ensure_ascii=False)}"
            for k, v in metadata.items()
            if k != "equations"
        )
        yield f"{SIGNATURE} It is C99 or C++, allocates nothing, and needs only libc and libm."
        yield from comment(
            f"\n    {net}_state state;\n    {net}_reset(&state);\n"
            f"    {net}_step(&state, {', '.join(arrays)});\n\n"
            f"Each call is one step. An output may be NULL. The arrays hold so many floats:\n"
            + "".join(f"    {name}: {size}\n" for name, size in zip(arrays, sizes, strict=True))
            + "\n".join(["", *details, "", metadata.get("equations", ""), "\n"])
        )

    def _sizes_and_labels(self, metadata: Mapping[str, Any]) -> Iterator[str]:
        arrays = {self.identifier(name, name): name for name in self.step.inputs}
        arrays |= {self._output(name): tensor for name, tensor in self.step.outputs.items()}
        for array, tensor in arrays.items():
            yield f"#define {self._net.upper()}_{array}SIZE {prod(self.step.shape(tensor))}"
        for name in (name for name in ("symbols", "classes") if name in metadata):
            texts = (f"{_string(str(label))}," for label in metadata[name])
            yield f"static const char *const {self._net}_{name}[] = {{"
            yield from (*filled(texts), "};")
        yield ""

    def _reset(self) -> Iterator[str]:
        yield "memset(state, 0, sizeof *state);"
        for name, values in self.step.first.items():
            if values.any():
                first = self.identifier(
                    ("first", name), f"first_{self.step.carried[name].label}", f"{self._net}_"
                )
                self._weights[first] = self._in_room(values)
                yield f"memcpy({self.array(name)}, {first}, sizeof {first});"

    def _step(self) -> Iterator[str]:
        is_whole = {e.target.tensor for e in self.equations if self._is_assigned_in_vectors(e)}
        for name in self.computed:
            array, room = self.array(name), self._room(name)
            start = "" if name in is_whole else " = {0}"
            yield f"float {array}[{room}] {self._net.upper()}_ALIGNED{start};"
            if self.start(name):
                yield f"{self.loop('i', range(room))} {array}[i] = -INFINITY;"
        yield ""
        for level in self.levels:
            groups = defaultdict(list)
            for equation in level:
                groups[self._loops_to_share(equation)].append(equation)
            for group in groups.values():
                yield from self._statements(group)
        yield ""
        for name, tensor in self.step.outputs.items():
            copy = self._copy(self._output(name), self.step.shape(tensor), tensor)
            yield from nested([f"if ({self._output(name)})"], copy)
        for name, each in self.step.carried.items():
            yield from self._copy(self.array(name), self.stored_shape(name), each.source)

    def _copy(self, target: str, shape: Sequence[int], source: str) -> Iterator[str]:
        if tuple(shape) == tuple(self.stored_shape(source)):
            yield f"memcpy({target}, {self.array(source)}, {prod(shape)} * sizeof(float));"
            return
        element, domain = self.program.whole(source)
        heads, bindings = self.loops(domain, {})
        place = self.place(element.indices, shape, bindings)
        yield from nested(heads, [f"{target}[{place}] = {self.element(element, bindings)};"])

    def _is_assigned_in_vectors(self, equation: Equation) -> bool:
        name = equation.target.tensor
        counts = (len(extent(over, self.step.sizes)) for over in equation.kept)
        fills = len(self.program.writers[name]) == 1 and prod(counts) == prod(self.step.shape(name))
        return fills and self._lane(equation) is not None

    def _loops_to_share(self, equation: Equation) -> Hashable:
        """Equal for products that can run in one pass, as a cell's gates can."""
        lane = self._lane(equation)
        others = (over for over in equation.kept if over != lane)
        if lane and len(equation.reduced) == 1 and not self.loops(others, {})[0]:
            return extent(lane, self.step.sizes), extent(equation.reduced[0], self.step.sizes)
        return id(equation)

    def _statements(self, group: Sequence[Equation]) -> Iterator[str]:
        if self._lane(group[0]):
            for start in range(0, len(group), _SUMS_AT_ONCE):
                yield from self._in_vectors(group[start : start + _SUMS_AT_ONCE])
            return
        for equation in group:
            lane = equation.reduced[-1] if equation.reduced else None
            if lane and self._can_run_along(equation, lane) and self._is_long(lane):
                yield from self._summed_in_vectors(equation, lane)
            else:
                yield from self.statement(equation)

    def _is_long(self, over: Range) -> bool:
        return len(extent(over, self.step.sizes)) > 4

    def _lane(self, equation: Equation) -> Range | None:
        """The variable of its target along which an equation can run in vectors, if any."""
        target = equation.target
        if (slot := _last_slot(self.step.shape(target.tensor))) is None:
            return None
        lane = next((r for r in equation.domain if Index(r.variable) == target.indices[slot]), None)
        return lane if lane and self._can_run_along(equation, lane) else None

    def _can_run_along(self, equation: Equation, lane: Range) -> bool:
        def suits(expr: Expr) -> bool:
            if lane.variable not in variables(expr):
                return True
            if isinstance(expr, Apply):
                return expr.op in (*_ARITHMETIC, *_ON_VECTORS) and all(map(suits, expr.args))
            return isinstance(expr, Read) and self._lane_slot(expr, lane) is not None

        is_whole = extent(lane, self.step.sizes) == range(self.step.sizes[lane.axis])
        is_sum = equation.combine == "sum"
        return is_whole and is_sum and suits(equation.target) and suits(equation.body)

    def _lane_slot(self, read: Read, lane: Range) -> int | None:
        """Where the lane stands in a read, if whole vectors can be loaded along it."""
        slots = [
            n for n, i in enumerate(read.indices) if lane.variable in variables(Read("", (i,)))
        ]
        shape = self.step.shape(read.tensor)
        if len(slots) != 1 or read.indices[slots[0]] != Index(lane.variable):
            return None
        has_room = self.stored_shape(read.tensor)[slots[0]] % self._widest == 0
        is_last = slots[0] == _last_slot(shape)
        return slots[0] if read.tensor in self.step.constants or (is_last and has_room) else None

    def _in_vectors(self, group: Sequence[Equation]) -> Iterator[str]:
        """The first equation's loops serve for them all."""
        net, first = self._net, group[0]
        lanes = [cast(Range, self._lane(equation)) for equation in group]
        heads, outside = self.loops((over for over in first.kept if over != lanes[0]), {})
        place = counter(lanes[0], outside)
        heads.append(self.loop(place, extent(lanes[0], self.step.sizes), self._lanes))
        scopes = [
            {**self.loops((r for r in e.kept if r != lane), {})[1], lane.variable: (place, 0)}
            for e, lane in zip(group, lanes, strict=True)
        ]
        lines: list[str] = []
        if first.reduced:
            lines, values = self._sums(group, lanes, scopes)
        else:
            values = [self._vector(first.body, lanes[0], scopes[0])]
        for equation, value, scope in zip(group, values, scopes, strict=True):
            target = f"&{self.element(equation.target, scope)}"
            if not self._is_assigned_in_vectors(equation):
                value = f"{net}_load({target}) + ({value})"
            lines.append(f"{net}_store({target}, {value});")
        return nested(heads, lines)

    def _sums(
        self, group: Sequence[Equation], lanes: Sequence[Range], scopes: Sequence[Bindings]
    ) -> tuple[list[str], list[str]]:
        """The lines that add up the terms, and then the code for each equation's total."""
        *outer, last = group[0].reduced
        heads, inside = self.loops(outer, scopes[0])
        terms = extent(last, self.step.sizes)
        count = next(
            n for n in (4, 2, 1) if len(terms) % n == 0 and n * len(group) <= _SUMS_AT_ONCE
        )
        heads.append(self.loop(place := counter(last, inside), terms, count))
        declared, added, totals = [], [], []
        for number, (equation, lane, scope) in enumerate(zip(group, lanes, scopes, strict=True)):
            sums = [f"sum{number * count + n}" for n in range(count)]
            starts = ", ".join(f"{each} = {self._net}_all(0)" for each in sums)
            declared.append(f"{self._net}_vector {starts};")
            for shift, each in enumerate(sums):
                bindings = {**inside, **scope, equation.reduced[-1].variable: (place, shift)}
                added.append(f"{each} += {self._vector(equation.body, lane, bindings)};")
            totals.append("({} + {}) + ({} + {})".format(*sums) if count == 4 else " + ".join(sums))
        return [*declared, *nested(heads, added)], totals

    def _summed_in_vectors(self, equation: Equation, lane: Range) -> Iterator[str]:
        """For a target that is too short for vectors, such as a single output."""
        net = self._net
        heads, bindings = self.loops((over for over in equation.domain if over != lane), {})
        terms, place = extent(lane, self.step.sizes), counter(lane, bindings)
        value = self._vector(equation.body, lane, {**bindings, lane.variable: (place, 0)})
        added = [f"sum += {net}_first({len(terms)} - {place}, {value});"]
        lines = [
            f"{net}_vector sum = {net}_all(0);",
            *nested([self.loop(place, terms, self._lanes)], added),
            f"{self.element(equation.target, bindings)} += {net}_total(sum);",
        ]
        return nested(heads or [""], lines)

    def _vector(self, expr: Expr, lane: Range, bindings: Bindings, within: int = 0) -> str:
        def printed(each: Expr, level: int) -> str:
            return self._vector(each, lane, bindings, level)

        net = self._net
        match expr:
            case _ if lane.variable not in variables(expr):
                return f"{net}_all({self.value(expr, bindings)})"
            case Apply(op, (left, right)):
                return infix(op, within, printed, left, right)
            case Apply(op, (x,)):
                return f"{net}_each_{op}({printed(x, 0)})"
            case Read(name, indices) if name in self.step.constants:
                slot = indices.index(Index(lane.variable))
                shape, width, at = self.step.shape(name), self._widest, bindings[lane.variable][0]
                block = [*shape[:slot], *shape[slot + 1 :], width]
                place = self.place([*indices[:slot], *indices[slot + 1 :]], block, bindings)
                if prod(block) > width and shape[slot] > width:
                    place += f" + {at} / {width} * {prod(block)} + {at} % {width}"
                else:
                    place = at if place == "0" else f"{place} + {at}"
                return f"{net}_load(&{self._weight(name, slot)}[{place}])"
            case Read():
                return f"{net}_load(&{self.element(expr, bindings)})"
        raise ValueError(f"{expr} cannot run in vectors")


def _string(text: str) -> str:
    """A literal in UTF-8, with all but letters and digits escaped."""
    points = text.encode(errors="replace")
    return '"{}"'.format("".join(chr(n) if bytes([n]).isalnum() else f"\\{n:03o}" for n in points))


def _last_slot(shape: Sequence[int]) -> int | None:
    return max((slot for slot, size in enumerate(shape) if size > 1), default=None)


def _indented(lines: Sequence[str]) -> Iterator[str]:
    return (INDENT + line for line in lines)
