"""One update, compiled: the gradient, the state that a stream carries on, and the optimiser."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._compiler.backends import reference
from elman._compiler.backends.native.driver import Driver
from elman._compiler.backends.native.frame import Ports
from elman._compiler.backends.native.plan.lower import Routine
from elman._compiler.graph.compose import supply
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
from elman._kinds.task import templates as parts
from elman._kinds.task.predictor import Weights
from elman._kinds.task.task import Task, one_hot
from elman._training import optimisers
from elman._training.options import Settings

_FED = ("X", parts.SEEN, parts.NEXT, parts.WANTED, parts.COUNTED, parts.SHARE, parts.SEED)


@dataclass(frozen=True)
class Step:
    task: Task
    driver: Driver
    trained: tuple[str, ...]
    moments: tuple[str, ...]  # the optimiser's own state
    pieces: Pieces | None  # for a stream

    @property
    def carried(self) -> list[str]:
        return list(map(state_in, self.pieces.carried if self.pieces else ()))

    def first_state(self, weights: Weights, lanes: int) -> dict[str, NDArray[Any]]:
        """What a stream's base cases stand for."""
        if self.pieces is None or not self.pieces.carried:
            return {}
        program, steps = opening(self.pieces, self.task.sizes), self.pieces.shortest_first
        sizes = {**self.driver.plan.sizes, str(program.time): steps, str(program.batch): lanes}
        given = dict.fromkeys(program.tensors, np.zeros(())) | {**weights, **self.task.constants}
        names = {state_out(name): state_in(name) for name in self.pieces.carried}
        state = reference.run(program, sizes, np.float32, given, np.full(lanes, steps), names)
        return {names[name]: values for name, values in state.items()}


def step_for(task: Task, settings: Settings) -> Step:
    # Rates and the like are inputs, so only whether they are zero shapes the code.
    numbers = (settings.momentum, settings.weight_decay, settings.clip, settings.dropout)
    shape = (
        *map(bool, (*numbers, settings.recurrent_dropout, settings.update_every)),
        settings.optimizer,
        settings.cut,
        settings.freeze,
    )
    return task.once(shape, lambda: _compiled(task, settings))


def _compiled(task: Task, settings: Settings) -> Step:
    forward = task.equations(settings.dropout > 0, settings.recurrent_dropout > 0)
    pieces = _in_pieces(task, forward) if settings.update_every else None
    forward, sizes = task.with_loss(pieces.later if pieces else forward), dict(task.sizes)
    handed = {state_out(name): state_in(name) for name in pieces.carried} if pieces else {}
    sizes |= pieces.sizes if pieces else {}
    trained = [name for name in forward.named("param") if name not in settings.freeze]
    if not trained:
        raise ElmanError("Every parameter is frozen, so nothing can be learned.")

    constants = [name for name in (parts.SHIFT, *handed) if name in forward.tensors]
    derived = differentiate(forward, sizes, parts.LOSS, trained, settings.cut, constants)
    summed = (parts.LOSS, *derived.gradients.values())
    gradient = Routine(task.compilable(derived.program), (*summed, *handed))
    update = optimisers.update_routine(forward, derived.gradients, settings)
    inputs = gradient.program.named("input")
    feeds = (*(name for name in _FED if name in inputs), *optimisers.scheduled(settings))
    drains = (parts.LOSS, *([optimisers.SQUARED_NORM] if settings.clip else []))
    routines = [gradient, *([_carry(forward, handed)] if handed else []), update]
    moments = tuple(name for name in update.in_place.values() if name not in trained)
    driver = Driver(routines, sizes, Ports(feeds, drains, summed))
    return Step(task, driver, tuple(trained), moments, pieces)


def _in_pieces(task: Task, forward: Program) -> Pieces:
    try:
        return in_pieces(forward, task.sizes, [parts.ERROR, one_hot(forward)])
    except NotPiecewiseError as error:
        raise ElmanError(f"This network cannot be trained on a stream: {error}.") from None


def _carry(forward: Program, handed: Mapping[str, str]) -> Routine:
    """Copies the state after one chunk over the state before it."""
    program, in_place = replace(forward, tensors={}, equations=()), {}
    for after, before in handed.items():
        axes, copy = forward.tensors[after].axes, f"{before}.next"
        tensors = {**program.tensors, copy: Tensor(copy, axes)}
        program = supply(replace(program, tensors=tensors), copy, after)
        in_place[copy] = before
    return Routine(program, tuple(in_place), in_place)
