"""One update for every member, outside any epoch."""

import numpy as np

from elman._common.arrays import Reals
from elman._common.errors import ElmanError
from elman._training.engine import Engine
from elman._training.lanes import Group
from elman._training.state import State


def single_step(engine: Engine, state: State) -> tuple[Reals, dict[int, str]]:
    """Each member's loss before its update, and why any update was not kept."""
    if chunk := engine.settings["update_every"]:
        _check_chunk(engine, state, chunk)
    losses = np.full(len(state), np.nan)
    failures: dict[int, str] = {}

    def update(group: Group) -> None:
        with engine.attempt(state, group, 0, 1) as attempt:
            for _ in attempt:
                pass
            attempt.check_values()
            attempt.keep()
        losses[group.members] = attempt.losses[0, : len(group)]
        failures.update({int(group.members[row]): why for row, why in attempt.failures.items()})

    groups = engine.groups(np.flatnonzero(engine.sampler.data.sizes), state)
    engine.for_each(update, groups)
    if len(failures) < sum(map(len, groups)):
        state.go_on()
    return losses, failures


def _check_chunk(engine: Engine, state: State, chunk: int) -> None:
    sampler = engine.sampler
    if sampler.longest > chunk:
        raise ElmanError(
            f"These arrays have {sampler.longest} steps, and `update_every=` is {chunk}. "
            "Give `step` one chunk at a time, or give `fit` the whole stream."
        )
    if state.is_streaming.any() and sampler.stream_count != state.stream_count:
        raise ElmanError(
            f"These arrays have {sampler.stream_count} sequences, and the streams under way are "
            f"{state.stream_count}. To start new ones, call the trainer's `reset()`."
        )
    sizes = sampler.data.sizes[~state.is_streaming]
    if ((sizes > 0) & (sizes < sampler.stream_count)).any():
        raise ElmanError("The first chunk of a stream needs a step or more of every sequence.")
    state.stream_count = sampler.stream_count
