"""Noticing that training has blown up, and finding out why."""

import numpy as np

from elman._common.arrays import Weights
from elman._compiler.backends import reference
from elman._compiler.graph.dependencies import prune
from elman._training.dataset import Dataset
from elman._training.objective import Metric, Objective, with_sources
from elman._training.stepper import Updates

_LOWER_THE_RATE = "Lower the learning rate, or clip the gradient harder."
_MOST_TRACED_STEPS = 2_001  # the interpreter is slow


class DivergenceError(Exception):
    """Training blew up. The message gives the cause and the remedy."""


def are_finite(weights: Weights) -> bool:
    return all(np.isfinite(values).all() for values in weights.values())


def check_updates(objective: Objective, sound: Weights, updates: Updates) -> None:
    """Raises if a loss or a gradient of these updates was not finite.

    `sound` holds weights from before them. If the equations overflow even with those, the
    equations are to blame; otherwise the steps were too large.
    """
    latest = updates.latest
    finite = np.isfinite(updates.losses[latest]) & np.isfinite(updates.squared_norms[latest])
    if finite.all():
        return
    batch = latest.start + int(finite.argmin())
    loss, sequences = updates.losses[batch], updates.sequences_of(batch)
    what = "the gradient overflowed" if np.isfinite(loss) else f"the loss became {loss}"
    longest = sequences.take(np.argsort(sequences.lengths)[-1:]).copied()
    number = updates.done - latest.stop + batch + 1
    raise DivergenceError(f"{what} at update {number}. {_blame(objective, sound, longest)}")


def check_epoch(metric: Metric, weights: Weights, loss: float, first_loss: float) -> None:
    """Raises if an epoch ended far worse than guessing, and than training began."""
    if not are_finite(weights):
        raise DivergenceError(f"the weights overflowed. {_LOWER_THE_RATE}")
    if not loss < 5 * max(metric.of_guessing, first_loss):
        rise = f"the loss rose from {first_loss:.3g} to {loss:.3g} {metric.unit}"
        raise DivergenceError(f"{rise}. {_LOWER_THE_RATE}")


def _blame(objective: Objective, weights: Weights, sequence: Dataset) -> str:
    """Names the first state that overflows on one sequence, if any does."""
    program, states = objective.program, objective.states
    program = prune(
        with_sources(program, objective.one_hot, objective.noise), objective.sizes, states
    )
    steps = min(int(sequence.lengths[0]), _MOST_TRACED_STEPS)
    sizes = {**objective.sizes, str(program.time): steps, str(program.batch): 1}
    inputs = {name: rows[:steps, None] for name, rows in sequence.rows.items()}
    given = {**weights, **objective.constants, **inputs}
    arrays = {name: np.asarray(given.get(name, 0)) for name in program.tensors}  # any seed will do
    values = reference.run(program, sizes, np.float32, arrays, np.array([steps]), states)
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
