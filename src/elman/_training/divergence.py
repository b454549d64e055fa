"""Noticing that training has blown up, and finding out why."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from elman._common.arrays import Reals, Weights
from elman._compiler.backends import reference
from elman._compiler.graph.dependencies import prune
from elman._compiler.language.ir import Program
from elman._training.dataset import Dataset
from elman._training.objective import Metric, Objective, with_sources

_LOWER_THE_RATE = "Lower the learning rate, or clip the gradient harder."
_MOST_TRACED_STEPS = 2_001  # the interpreter is slow

# These messages, and those that the functions give, have the cause and the remedy.
WEIGHTS_OVERFLOWED = f"the weights overflowed. {_LOWER_THE_RATE}"
VALIDATION_OVERFLOWED = (
    "the network overflows on held-out data. Bound its state, with tanh for instance."
)


def overflow(objective: Objective, sound: Weights, batch: Dataset, loss: float, update: int) -> str:
    """The message for an update whose loss or gradient was not finite.

    `sound` holds weights from before it. If the equations overflow even with those, the
    equations are to blame; otherwise the steps were too large.
    """
    what = "the gradient overflowed" if np.isfinite(loss) else f"the loss became {loss}"
    longest = batch.take(np.argsort(batch.lengths)[-1:]).copied()
    return f"{what} at update {update}. {_blame(objective, sound, longest)}"


def has_risen(metric: Metric, losses: Reals, first_losses: Reals) -> NDArray[np.bool_]:
    """Whether each loss is NaN, or far worse than guessing and than when training began."""
    return ~(losses < 5 * np.maximum(metric.of_guessing, np.abs(first_losses)))


def rise(metric: Metric, first_loss: float, loss: float) -> str:
    what = f"the loss rose from {first_loss:.3g} to {loss:.3g} {metric.unit}".rstrip()
    return f"{what}. {_LOWER_THE_RATE}"


def _blame(objective: Objective, weights: Weights, sequence: Dataset) -> str:
    """Names the first state that overflows on one sequence, if any does."""
    states = objective.states
    program = with_sources(objective.program, objective.one_hot, objective.noise)
    program = prune(program, objective.sizes, states)
    steps = min(int(sequence.lengths[0]), _MOST_TRACED_STEPS)
    sizes = {**objective.sizes, str(program.time): steps, str(program.batch): 1}
    given = {**weights, **objective.constants, **sequence.shared, **sequence.feeds}
    arrays = {
        name: _laid_out(program, name, given.get(name, 0), steps)
        for name in program.named("input", "param")
    }
    dtype = next(iter(weights.values())).dtype
    found = reference.run(program, sizes, dtype, arrays, np.array([steps]), states)
    values = {
        n: np.moveaxis(v, program.tensors[n].axes.index(str(program.time)), 0)
        for n, v in found.items()
    }
    # Past this size a square overflows, as the gradient's norm and AdamW's second moment do.
    wild = {name: ~(np.abs(v) < 1e19).reshape(steps, -1).all(axis=1) for name, v in values.items()}
    if not (culprits := [name for name in wild if wild[name].any()]):
        return _LOWER_THE_RATE
    first = min(culprits, key=lambda name: wild[name].argmax())
    step = int(wild[first].argmax())
    how = "is not a number" if np.isnan(values[first][step]).any() else "grows without bound"
    return (
        f"`{first}` {how}, from step {step} of {steps}. "
        "Bound it in the equations, for instance with tanh, and keep log, sqrt and / in range."
    )


def _laid_out(program: Program, name: str, values: ArrayLike, steps: int) -> NDArray[Any]:
    """One sequence's array with its axes as declared. A single number stands for all of it."""
    array = np.asarray(values)
    axes = program.tensors[name].axes
    if array.ndim and program.batch in axes:
        dynamic = [axes.index(axis) for axis in (program.batch, program.time) if axis in axes]
        array = np.moveaxis(
            array[None] if len(dynamic) == 2 else array, range(len(dynamic)), dynamic
        )
    window = [slice(steps if axis == program.time else None) for axis in axes[: array.ndim]]
    return np.asarray(array[*window, ...])
