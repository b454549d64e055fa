"""Noticing that training has blown up, and finding out why."""

import numpy as np

from elman._compiler.backends import reference
from elman._compiler.graph.dependencies import prune
from elman._kinds.task.predictor import Weights
from elman._kinds.task.task import Task
from elman._training.dataset import Examples
from elman._training.stepper import Updates

_LOWER_THE_RATE = "Lower the learning rate, or clip the gradient harder."
_MOST_TRACED_STEPS = 2_001  # the interpreter is slow


def are_finite(weights: Weights) -> bool:
    return all(np.isfinite(values).all() for values in weights.values())


def non_finite(task: Task, sound: Weights, updates: Updates) -> str | None:
    """The cause, if a loss or a gradient of these updates was not finite.

    `sound` holds weights from before them. If the equations overflow even with those, the
    equations are to blame; otherwise the steps were too large.
    """
    latest = updates.latest
    finite = np.isfinite(updates.losses[latest]) & np.isfinite(updates.squared_norms[latest])
    if finite.all():
        return None
    batch = latest.start + int(finite.argmin())
    loss, examples = updates.losses[batch], updates.examples_of(batch)
    what = "the gradient overflowed" if np.isfinite(loss) else f"the loss became {loss}"
    longest = examples.take(np.argsort(examples.lengths)[-1:]).copied()
    number = updates.done - latest.stop + batch + 1
    return f"{what} at update {number}. {_blame(task, sound, longest)}"


def runaway(task: Task, weights: Weights, loss: float, first_loss: float) -> str | None:
    """The cause, if an epoch ended far worse than guessing, and than training began."""
    if not are_finite(weights):
        return f"the weights overflowed. {_LOWER_THE_RATE}"
    form = task.form
    is_choice = (form.output, form.loss) == ("softmax", "cross-entropy")
    guessing = float(np.log2(max(form.targets, 2))) if is_choice else form.targets
    if loss < 5 * max(guessing, first_loss):
        return None
    return f"the loss rose from {first_loss:.3g} to {loss:.3g} {form.loss_unit}. {_LOWER_THE_RATE}"


def _blame(task: Task, weights: Weights, sequence: Examples) -> str:
    forward, steps = task.forward, min(int(sequence.lengths[0]), _MOST_TRACED_STEPS)
    states = [
        name
        for name in forward.named("let", "local")
        if forward.tensors[name].axes[:1] == (forward.time,)
        and not name.startswith(("task.", "readout.", "choice."))
    ]
    program = prune(task.compilable(forward), task.sizes, states)
    sizes = {**task.sizes, str(program.time): steps, str(program.batch): 1}
    inputs = {name: rows[:steps, None] for name, rows in sequence.rows.items()}
    arrays = {**weights, **task.constants, **inputs}
    values = reference.run(program, sizes, np.float32, arrays, np.array([steps]), states)
    # Past this size a square overflows, as the gradient's norm and AdamW's second moment do.
    wild = {name: ~(np.abs(v) < 1e19).reshape(steps, -1).all(axis=1) for name, v in values.items()}
    first = min(
        (name for name in wild if wild[name].any()), key=lambda n: wild[n].argmax(), default=None
    )
    if first is None:
        return _LOWER_THE_RATE
    step = int(wild[first].argmax())
    how = "is not a number" if np.isnan(values[first][step]).any() else "grows without bound"
    return (
        f"`{first}` {how}, from step {step} of {steps}. "
        "Bound it in the equations, for instance with tanh, and keep log, sqrt and / in range."
    )
