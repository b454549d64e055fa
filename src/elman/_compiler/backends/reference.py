"""The NumPy interpreter: what a program means, written to be checked by eye rather than fast.

At each step an equation's variables become index arrays: the live examples along axis 0, and
each static variable along an axis of its own. The body is then plain NumPy broadcasting.
"""

from collections.abc import Callable, Collection, Mapping
from itertools import product
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from elman._compiler.backends.extents import margin_for, margins, require_memory
from elman._compiler.graph.dependencies import edges
from elman._compiler.graph.schedule import schedule
from elman._compiler.language.ir import (
    Apply,
    Const,
    Equation,
    Expr,
    Index,
    Noise,
    Position,
    Program,
    Read,
    Size,
    Sizes,
    extent,
)
from elman._compiler.language.noise import box_muller

Array: TypeAlias = NDArray[Any]
_Point: TypeAlias = Mapping[str, Any]  # variable -> int or index array

_OPERATIONS: Mapping[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "neg": np.negative,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "if": np.where,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "relu": lambda x: np.maximum(x, 0),
    "softplus": lambda x: np.logaddexp(x, 0),
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "floor": np.floor,
    "sin": np.sin,
    "cos": np.cos,
    "min": np.minimum,
    "max": np.maximum,
    "^": np.power,
    "stop_gradient": lambda x: x,
}


def run(
    program: Program,
    sizes: Sizes,
    dtype: DTypeLike,
    arrays: Mapping[str, Array],
    lengths: Array,
    outputs: Collection[str],
) -> dict[str, Array]:
    """Computes `outputs`, unspecified past each sequence's length. `sizes` covers every axis."""
    interpreter = _Interpreter(program, sizes, np.dtype(dtype), lengths)
    for name in program.named("input", "param"):
        interpreter.visible(name)[...] = arrays[name]
    with np.errstate(all="ignore"):
        interpreter.run()
    return {name: interpreter.visible(name).copy() for name in outputs}


class _Interpreter:
    def __init__(
        self, program: Program, sizes: Sizes, dtype: np.dtype[Any], lengths: Array
    ) -> None:
        self.program, self.sizes, self.dtype, self.lengths = program, sizes, dtype, lengths
        self.margins = margins(program, sizes)
        shapes = {name: self._shape(name) for name in program.tensors}
        require_memory(sum(map(prod, shapes.values())) * dtype.itemsize, "This run")
        self.values = {
            name: np.zeros(shape, np.int64 if program.tensors[name].integer else dtype)
            for name, shape in shapes.items()
        }
        for equation in program.equations:
            if equation.combine == "max":
                self.values[equation.target.tensor][...] = -np.inf

    def _shape(self, name: str) -> list[int]:
        room = self.margins[name].total
        axes = self.program.tensors[name].axes
        return [self.sizes[axis] + (room if axis == self.program.time else 0) for axis in axes]

    def _origins(self, name: str) -> list[int]:
        axes = self.program.tensors[name].axes
        return [self.margins[name].before if axis == self.program.time else 0 for axis in axes]

    def visible(self, name: str) -> Array:
        """The tensor without its base cases."""
        slots = zip(self._origins(name), self.program.tensors[name].axes, strict=True)
        window: tuple[Any, ...] = (*(slice(at, at + self.sizes[axis]) for at, axis in slots), ...)
        return np.asarray(self.values[name][window])

    def run(self) -> None:
        program = self.program
        for stage in schedule(len(program.equations), edges(program, self.sizes)):
            equations = [program.equations[position] for position in stage.equations]
            ranges = [step for step in map(program.step, equations) if step]
            room = margin_for((step.start, step.stop) for step in ranges)
            steps = range(-room.before, self.sizes[ranges[0].axis] + room.after) if ranges else [0]
            for step in steps[:: stage.direction or 1]:
                for equation in equations:
                    self._execute(equation, step)

    def _execute(self, equation: Equation, step: int) -> None:
        rows = self._live_rows(equation, step)
        if not rows:
            return
        static = [over for over in equation.domain if not self.program.is_dynamic(over.axis)]
        spans = [extent(over, self.sizes) for over in static]
        shape = (len(rows), *map(len, spans))
        require_memory(prod(shape) * self.dtype.itemsize, "The reference interpreter")
        row, *grids = np.ix_(np.arange(len(rows)), *(np.arange(s.start, s.stop) for s in spans))
        point = {variable: np.array([r[variable] for r in rows])[row] for variable in rows[0]}
        point.update(zip((over.variable for over in static), grids, strict=True))

        value = np.broadcast_to(self._value(equation.body, point), shape)
        target = self.values[equation.target.tensor]
        place = self._place(equation.target, point)
        flat = np.ravel_multi_index(place, target.shape) if target.ndim else 0
        combine = np.add if equation.combine == "sum" else np.maximum
        combine.at(target.reshape(-1), np.broadcast_to(flat, shape), value)

    def _live_rows(self, equation: Equation, step: int) -> list[_Point]:
        """The values of the time and batch variables at `step`, within each sequence's length."""
        examples = [over for over in equation.domain if over.axis == self.program.batch]
        times = [over for over in equation.domain if over.axis == self.program.time]
        names = [over.variable for over in (*examples, *times)]
        rows: list[_Point] = []
        for chosen in product(*(extent(over, self.sizes) for over in examples)):
            point = dict(zip(names, chosen, strict=False))
            spans = [range(self._index(r.start, point), self._index(r.stop, point)) for r in times]
            if times:
                is_live = step in spans[0] and not self._is_cut(equation, step, point)
                spans[0] = range(step, step + is_live)
            rows += [dict(zip(names, chosen + at, strict=True)) for at in product(*spans)]
        return rows

    def _is_cut(self, equation: Equation, step: int, point: _Point) -> bool:
        if not (cut := equation.truncation):
            return False
        last = self._index(self.program.last_step(equation), point)
        here, there = (min(max(t, 0), last) // cut.length for t in (step, step + cut.offset))
        return bool(here != there)

    def _value(self, expr: Expr, point: _Point) -> Array:
        match expr:
            case Const(value):
                result: Any = value
            case Position(Index(Size(self.program.time, ()), offset)) if len(self.lengths):
                result = self.lengths.mean() + offset
            case Position(index):
                result = self._index(index, point)
            case Read(tensor):
                result = self.values[tensor][self._place(expr, point)]
            case Noise(is_normal=True):
                result = self._value(box_muller(expr), point)
            case Noise(keys, shift=shift):
                *first, last = (self._index(key, point) for key in keys)
                result = _noise([*first, last + sum(self._index(by, point) for by in shift)])
            case Apply(op, args):
                result = _OPERATIONS[op](*(self._value(arg, point) for arg in args))
        return np.asarray(result, self.dtype)

    def _place(self, access: Read, point: _Point) -> tuple[Any, ...]:
        slots = zip(access.indices, self._origins(access.tensor), strict=True)
        return tuple(self._index(index, point) + origin for index, origin in slots)

    def _index(self, index: Index, point: _Point) -> Any:
        match index.base:
            case None:
                base: Any = 0
            case str(variable):
                base = point[variable]
            case Size(self.program.time, ()) if len(self.lengths):
                base = self.lengths.max()
            case Size(axis, ()):
                base = self.sizes[axis]
            case Size(_, owners):
                lengths = (self.lengths[point[owner]] for owner in owners)
                base = np.min(np.broadcast_arrays(*lengths), axis=0)
            case Read(tensor) as lookup:
                base = self.values[tensor][self._place(lookup, point)]
        return base + index.offset


def _noise(keys: list[Any]) -> Array:
    state = np.zeros((), np.uint32)
    for key in keys:
        state = state + np.asarray(key).astype(np.uint32) * np.uint32(Noise.KEY_FACTOR)
        for shift, factor in Noise.ROUNDS:
            state = (state ^ (state >> shift)) * np.uint32(factor)
    return np.asarray((state >> 8) / 2**24)
