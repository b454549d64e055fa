"""One update, compiled: the gradient, the state that a stream carries on, and the optimiser."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._common.options import code_options
from elman._compiler.backends import reference
from elman._compiler.backends.native import Executable, Ports, Routine
from elman._compiler.graph.compose import derived, supply
from elman._compiler.graph.differentiate import differentiate
from elman._compiler.graph.members import with_ends_as_sums
from elman._compiler.graph.pieces import (
    NotPiecewiseError,
    Pieces,
    in_pieces,
    opening,
    state_in,
    state_out,
)
from elman._compiler.language.ir import MEMBER, Program, Tensor
from elman._training import optimisers
from elman._training.objective import Objective, fed_inputs, with_sources
from elman._training.options import Settings
from elman._training.precision import operands_of


def step_for(objective: Objective, settings: Settings, lanes: int, dtype: np.dtype[Any]) -> "Step":
    """The step for these settings. It is compiled from only those options that shape code."""
    code = code_options(Settings, settings)

    def compiled() -> Step:
        sized = (
            replace(objective, sizes={**objective.sizes, MEMBER: lanes}) if lanes > 1 else objective
        )
        if code["update_every"]:
            return _stream_step(sized, code, dtype)
        return Step(sized, code, dtype, sized.program)

    return objective.cache.get((*code.values(), lanes), compiled)


class Step:
    """The native code of an update on `program`, which is the objective's or a piece of it.

    `carried` maps a stream's state after a chunk to the input that takes it, if any does.
    """

    def __init__(
        self,
        objective: Objective,
        settings: Settings,
        dtype: np.dtype[Any],
        program: Program,
        carried: Mapping[str, str] | None = None,
    ) -> None:
        self.loss = objective.loss
        self.carried = carried or {}
        self.lanes = objective.sizes.get(MEMBER, 1)
        self._constants = objective.constants
        # How a stream starts: by a step that runs its base cases, or from the state that they give.
        self.opening: Step | None = None
        self.fixed_opening: Program | None = None
        self.shortest_first = 1

        # A parameter that this piece does not read still gets its gradient of zero.
        whole = objective.program
        trained = [name for name in whole.named("param") if name not in (settings["freeze"] or ())]
        if not trained:
            raise ElmanError("Every parameter is frozen, so nothing can be learned.")
        self.trained = trained
        parameters = {name: whole.tensors[name] for name in trained}
        program = replace(program, tensors={**program.tensors, **parameters})
        if self.lanes > 1:
            program = with_ends_as_sums(program)

        bptt = settings["bptt"]
        chunk = settings["update_every"]
        cut = bptt if isinstance(bptt, int) and not (chunk and chunk <= bptt) else None
        self.cut = cut
        stopped = [n for n in (*objective.no_gradient, *self.carried) if n in program.tensors]
        backward = differentiate(program, objective.sizes, self.loss, trained, cut, stopped)
        gradient = with_sources(backward.program, objective.one_hot, objective.noise)
        update = optimisers.update_routine(program, backward.gradients, settings)

        summed = (self.loss, *backward.gradients.values())
        operands = operands_of(settings["precision"])
        routines = [Routine(gradient, (*summed, *self.carried), operands=operands), update]
        taken = {
            after: before for after, before in self.carried.items() if before in program.tensors
        }
        self.taken = list(taken.values())
        if taken:
            routines.insert(1, _carry(program, taken))
        feeds = [name for name in fed_inputs(gradient) if name not in self.carried.values()]
        feeds += [name for name in optimisers.SCHEDULED if name in update.program.tensors]
        drains = (self.loss, *([optimisers.SQUARED_NORM] if settings["clip"] else []))
        ports = Ports(tuple(feeds), drains, summed)
        self.executable = Executable(routines, objective.sizes, dtype, ports)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """Those that are fed with each batch, to this step or to its opening."""
        return self.executable.ports.feeds + (self.opening.inputs if self.opening else ())

    def first_state(self, examples: int) -> dict[str, NDArray[Any]]:
        """The state that fixed base cases stand for."""
        if (program := self.fixed_opening) is None:
            raise ValueError("this step has no fixed first state")
        sizes = {**self.executable.plan.sizes, str(program.time): 1, str(program.batch): examples}
        given = {name: np.asarray(self._constants[name]) for name in program.named("input")}
        lengths = np.ones(examples, np.int64)
        state = reference.run(program, sizes, self.executable.dtype, given, lengths, self.carried)
        return {self.carried[name]: values for name, values in state.items()}


def _stream_step(objective: Objective, settings: Settings, dtype: np.dtype[Any]) -> Step:
    pieces = _in_pieces(objective)
    objective = replace(objective, sizes={**objective.sizes, **pieces.sizes})
    carried = {state_out(name): state_in(name) for name in pieces.carried}
    step = Step(objective, settings, dtype, pieces.later, carried)
    step.shortest_first = pieces.shortest_first
    start = opening(pieces, objective.sizes)
    # Most base cases are constants before step 0, which need no second step to be compiled.
    if start and {*start.named("input", "param")} <= objective.constants.keys():
        step.fixed_opening = start
    else:
        step.opening = Step(objective, settings, dtype, pieces.first, carried)
    return step


def _in_pieces(objective: Objective) -> Pieces:
    try:
        return in_pieces(objective.program, objective.sizes, [objective.loss], carries_totals=False)
    except NotPiecewiseError as error:
        raise ElmanError(f"This network cannot be trained on a stream: {error}.") from None


def _carry(forward: Program, carried: Mapping[str, str]) -> Routine:
    """Copies the state after one chunk over the state before it."""
    program = replace(forward, tensors={}, equations=())
    in_place = {}
    for after, before in carried.items():
        copy = derived(after, "copy")
        tensors = {**program.tensors, copy: Tensor(copy, forward.tensors[after].axes)}
        program = supply(replace(program, tensors=tensors), copy, after)
        in_place[copy] = before
    return Routine(program, tuple(in_place), in_place)
