"""One update, compiled: the gradient, the state that a stream carries on, and the optimiser."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.errors import ElmanError
from elman._common.options import code_options
from elman._compiler.backends import reference
from elman._compiler.backends.native import Driver, Ports, Routine
from elman._compiler.graph.compose import derived, supply
from elman._compiler.graph.differentiate import differentiate
from elman._compiler.graph.pieces import (
    NotPiecewiseError,
    Pieces,
    in_pieces,
    opening,
    state_in,
    state_out,
)
from elman._compiler.language.ir import Program, Tensor
from elman._training import optimisers
from elman._training.objective import Objective, with_sources
from elman._training.options import Settings


def step_for(objective: Objective, settings: Settings) -> "Step":
    code = code_options(Settings, settings)
    return objective.cache.get(tuple(code.values()), lambda: Step(objective, code))


class Step:
    """The native code of an update. `settings` holds only the options that shape code."""

    def __init__(self, objective: Objective, settings: Settings) -> None:
        program, sizes, chunk = objective.program, objective.sizes, settings["update_every"]
        self.carried: dict[str, str] = {}  # a stream's state after a chunk, and before the next
        if chunk:
            self._pieces = pieces = _in_pieces(objective)
            self._opening = opening(pieces, sizes)
            program, sizes = pieces.later, {**sizes, **pieces.sizes}
            self.carried = {state_out(name): state_in(name) for name in pieces.carried}
        self.trained = [n for n in program.named("param") if n not in (settings["freeze"] or ())]
        if not self.trained:
            raise ElmanError("Every parameter is frozen, so nothing can be learned.")

        bptt = settings["bptt"]
        cut = bptt if isinstance(bptt, int) and not (chunk and chunk <= bptt) else None
        stopped = [n for n in (*objective.no_gradient, *self.carried) if n in program.tensors]
        backward = differentiate(program, sizes, objective.loss, self.trained, cut, stopped)
        gradient = with_sources(backward.program, objective.one_hot, objective.noise)
        update = optimisers.update_routine(program, backward.gradients, settings)
        self.optimiser_state = [n for n in update.in_place.values() if n not in self.trained]

        summed = (objective.loss, *backward.gradients.values())
        routines = [Routine(gradient, (*summed, *self.carried)), update]
        if self.carried:
            routines.insert(1, _carry(program, self.carried))
        kept = {*objective.constants, *self.carried.values()}
        feeds = [name for name in gradient.named("input") if name not in kept]
        feeds += [name for name in optimisers.SCHEDULED if name in update.program.tensors]
        drains = (objective.loss, *([optimisers.SQUARED_NORM] if settings["clip"] else []))
        self.driver = Driver(routines, sizes, Ports(tuple(feeds), drains, summed))

    def first_state(self, arrays: Mapping[str, ArrayLike], lanes: int) -> dict[str, NDArray[Any]]:
        """The state that a stream's base cases stand for, given the weights and the constants."""
        if not self.carried:
            return {}
        program, steps = self._opening, self._pieces.shortest_first
        sizes = {**self.driver.plan.sizes, str(program.time): steps, str(program.batch): lanes}
        given = {name: np.asarray(arrays.get(name, 0)) for name in program.tensors}
        lengths = np.full(lanes, steps)
        state = reference.run(program, sizes, np.float32, given, lengths, self.carried)
        return {self.carried[name]: values for name, values in state.items()}


def _in_pieces(objective: Objective) -> Pieces:
    try:
        return in_pieces(objective.program, objective.sizes, [objective.loss], carries_totals=False)
    except NotPiecewiseError as error:
        raise ElmanError(f"This network cannot be trained on a stream: {error}.") from None


def _carry(forward: Program, carried: Mapping[str, str]) -> Routine:
    """Copies the state after one chunk over the state before it."""
    program, in_place = replace(forward, tensors={}, equations=()), {}
    for after, before in carried.items():
        copy = derived(after, "copy")
        tensors = {**program.tensors, copy: Tensor(copy, forward.tensors[after].axes)}
        program = supply(replace(program, tensors=tensors), copy, after)
        in_place[copy] = before
    return Routine(program, tuple(in_place), in_place)
