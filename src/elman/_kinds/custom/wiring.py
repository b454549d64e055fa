"""The equations that a `Trainer` was given, with the sizes and the inputs that it trained with."""

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from elman._common.archive import Part
from elman._common.arrays import Weights
from elman._common.cache import Cache
from elman._common.errors import ElmanError
from elman._compiler.graph import units
from elman._compiler.language.builder import fresh
from elman._compiler.language.ir import Program
from elman._compiler.language.printer import show_program
from elman._compiler.network.network import Network
from elman._compiler.runtime.arguments import check_shapes
from elman._kinds.task.wiring import Silence, Wiring
from elman._training.parameters import Shapes

_parsed = lru_cache(maxsize=8)(Network.stored)  # so that models of one source share compiled code


class CustomWiring(Wiring):
    """In a population, a fixed input with one more axis than declared is each member's own."""

    units_are_outputs = False

    def __init__(self, source: str, shapes: Shapes, constants: Weights) -> None:
        self.network = _parsed(source)
        self.forward = self.network.sound_program()
        self.shapes = shapes
        self.constants = constants
        self.sizes = check_shapes(self.forward, shapes, {})
        self.cache = Cache()

    def of_member(self, number: int) -> "CustomWiring":
        if not self._by_member:
            return self
        return CustomWiring(self.network.with_parts, self.shapes, self.constants_of(number))

    def constants_of(self, number: int) -> Weights:
        return {**self.constants, **{n: self.constants[n][number, ...] for n in self._by_member}}

    @cached_property
    def _by_member(self) -> list[str]:
        tensors = self.forward.tensors
        return [name for name, v in self.constants.items() if v.ndim > len(tensors[name].axes)]

    @property
    def unit_axis(self) -> str:
        """The axis called `unit`, or else the only one that its values at each step run along."""
        if "unit" in self.sizes:
            return "unit"
        program = self.forward
        axes = {
            a
            for t in program.tensors.values()
            if program.time in t.axes and not t.is_given
            for a in t.axes
        }
        if len(static := axes & self.sizes.keys()) != 1:
            raise ElmanError("Cannot tell which axis `units=` counts along. Call it `unit`.")
        return static.pop()

    @property
    def body(self) -> Program:
        return self.forward

    def silenced(self, silence: Silence) -> Self:
        """The gate goes into the equations, so that the model's `network` has it too."""
        axis = self.unit_axis
        alive = fresh("alive", self.forward.tensors, self.forward.axes)
        program = units.silence(self.forward, axis, silence.cuts(self.forward, axis), alive)
        is_alive = ~np.isin(np.arange(self.sizes[axis]), silence.units)
        constants = {**self.constants, alive: is_alive.astype(np.float32)}
        return type(self)(show_program(program), self.shapes, constants)

    def pack(self) -> Part:
        arrays = {f"inputs/{name}": values for name, values in self.constants.items()}
        return {"network": None, "equations": self.network.with_parts}, arrays


def as_trained(
    network: Network,
    shapes: Shapes,
    sizes: Mapping[str, int],
    inputs: Mapping[str, NDArray[Any] | None],
) -> CustomWiring:
    """The wiring in which no default says other than training did. `inputs` are a `Journal`'s.

    An input that had no one value loses its default, so that a call must give it.
    """
    program = network.program
    source = network.with_parts
    constants = {n: v for n, v in network.weights.items() if n not in shapes and n not in inputs}
    for name, value in inputs.items():
        tensor = program.tensors[name]
        default = tensor.initialiser.value if tensor.initialiser else None
        if value is not None and default is not None and (value == value.dtype.type(default)).all():
            continue
        if value is None and program.time in tensor.axes:
            continue  # it is data, and its default says what no data means
        if value is not None and program.is_static(name):
            constants[name] = value[0, ...] if (value == value[:1]).all() else value
        elif name in network.weights and value is None and not program.is_static(name):
            constants[name] = network.weights[name]
        elif default is not None:
            source = _with_default(source, "input", name, None if value is None else value.item())
    by_weights = {axis for name in shapes for axis in program.tensors[name].axes}
    for axis, size in sizes.items():
        if axis not in by_weights and size != program.axes[axis].default:
            source = _with_default(source, "axis", axis, size)
    return CustomWiring(source, shapes, constants)


def _with_default(source: str, keyword: str, name: str, default: float | None) -> str:
    """The source, with another default in one declaration. Its comments and its lines stay."""
    # The lines of stored parts are blanked out with the comments.
    code = re.sub(r"//.*|\n\|.*", lambda comment: " " * len(comment[0]), source)
    declaration = re.search(
        rf"\b{keyword}\s+{re.escape(name)}(?![\w.])[^=;]*?(\s*=[^;]*|\s*);", code
    )
    if declaration is None and "." in name and "\npart " in source:  # so write the parts out
        return _with_default(show_program(_parsed(source).program), keyword, name, default)
    if declaration is None:
        raise ValueError(f"there is no {keyword} {name}")
    start, stop = declaration.span(1)
    return source[:start] + ("" if default is None else f" = {default!r}") + source[stop:]
