"""Damage to a trained network: units cut off, connections cut, and noise.

A unit is cut off by zeroing its outgoing weights wherever that is enough. Where it is not, as with
weights that pass through a `let`, the wiring gets a `Silence`, which gates the unit's readers.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from elman._common.arrays import Weights
from elman._common.checks import as_list, real_number, whole_number
from elman._common.errors import ElmanError
from elman._compiler.graph.units import Connection
from elman._compiler.language.algebra import factors
from elman._compiler.language.ir import Program, Read
from elman._kinds.task.wiring import Silence, Wiring
from elman._training.parameters import matching


@dataclass(frozen=True)
class Lesion:
    wiring: Wiring  # of the damaged model
    units: list[int]
    share: float
    noise: float
    names: tuple[str, ...]
    columns: set[tuple[str, int]]  # the parameters, and their slots, in which `units` are zeroed

    @staticmethod
    def of(wiring: Wiring, units: object, share: object, noise: object, names: object) -> "Lesion":
        named = None if names is None else matching("weights", names, wiring.shapes)
        matrices = tuple(name for name, shape in wiring.shapes.items() if len(shape) > 1)
        chosen: list[int] = []
        columns: list[tuple[str, int] | None] = []
        if listed := as_list(units):
            last = wiring.sizes[wiring.unit_axis] - 1
            chosen = [whole_number("A unit", unit, least=0, most=last) for unit in listed]
            silence = Silence(tuple(chosen), named)
            program = wiring.body
            cut = silence.cuts(program, wiring.unit_axis)
            gates_outputs = wiring.units_are_outputs and not named
            if not (cut or gates_outputs):
                raise ElmanError(
                    "None of those weights carries the units' output, so none would be cut."
                )
            columns = [_column(program, connection, cut) for connection in cut]
            if None in columns or gates_outputs:
                wiring = wiring.silenced(silence)
        return Lesion(
            wiring,
            chosen,
            1.0 if share == 1 else real_number("share", share, below=1),
            real_number("noise", noise, below=1e30),
            named or matrices or tuple(wiring.shapes),
            set(filter(None, columns)),
        )

    @property
    def record(self) -> dict[str, Any]:
        weights = list(self.names)
        return {"units": self.units, "share": self.share, "noise": self.noise, "weights": weights}

    def apply(self, weights: Weights, random: np.random.Generator) -> Weights:
        damaged = {name: np.array(values) for name, values in weights.items()}
        for name in self.names:
            values = damaged[name]
            values += random.normal(0, self.noise, values.shape)
            if self.noise:
                values.clip(*self.wiring.forward.tensors[name].bounds, out=values)
            values.flat[random.permutation(values.size)[: round(self.share * values.size)]] = 0
        for name, slot in self.columns:
            np.moveaxis(damaged[name], slot, 0)[self.units] = 0
        return damaged


def _column(
    program: Program, connection: Connection, cut: list[Connection]
) -> tuple[str, int] | None:
    """A parameter's slot whose zeros would cut this connection, and harm nothing but such ones."""

    def is_outgoing(position: int, read: Read, slot: int) -> bool:
        equation = program.equations[position]
        is_factor = equation.combine == "sum" and read in factors(equation.body)
        return is_factor and any(
            (c.position, c.unit) == (position, read.indices[slot]) for c in cut
        )

    for read in program.equations[connection.position].reads:
        if program.tensors[read.tensor].kind == "param" and connection.unit in read.indices:
            slot = read.indices.index(connection.unit)
            equations = enumerate(program.equations)
            uses = [(n, use) for n, e in equations for use in e.reads if use.tensor == read.tensor]
            if all(is_outgoing(position, use, slot) for position, use in uses):
                return read.tensor, slot
    return None
