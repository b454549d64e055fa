"""Noticing that training has blown up, and finding out why."""

import numpy as np

from elman._backends import reference
from elman._data.inventory import Encoded
from elman._graph.dependencies import prune
from elman._model.predictor import Weights
from elman._model.task import SEEN, WordTask, with_symbols
from elman._training.stepper import Updates

_LOWER_THE_RATE = "Lower the learning rate, or clip the gradient harder."


def are_finite(weights: Weights) -> bool:
    return all(np.isfinite(values).all() for values in weights.values())


def non_finite(task: WordTask, sound: Weights, words: Encoded, updates: Updates) -> str | None:
    """The cause, if a loss or a gradient of these updates was not finite.

    `sound` holds weights from before them. If the equations overflow even with those, the
    equations are to blame; otherwise the steps were too large.
    """
    latest = updates.latest
    finite = np.isfinite(updates.losses[latest]) & np.isfinite(updates.squared_norms[latest])
    if finite.all():
        return None
    batch = latest.start + int(finite.argmin())
    loss, chosen = updates.losses[batch], updates.words_of(batch)
    what = "the gradient overflowed" if np.isfinite(loss) else f"the loss became {loss}"
    longest = chosen[words.lengths[chosen].argmax()]
    seen = words.stream[words.starts[longest] :][: words.lengths[longest]]
    return f"{what} at update {batch + 1}. {_blame(task, sound, seen)}"


def runaway(weights: Weights, bits: float, first_bits: float, symbols: int) -> str | None:
    """The cause, if an epoch ended far worse than guessing, and than training began."""
    if not are_finite(weights):
        return f"the weights overflowed. {_LOWER_THE_RATE}"
    guessing = float(np.log2(symbols))
    if bits < 5 * max(guessing, first_bits):
        return None
    cause = f"the loss rose to {bits:.3g} bits per symbol, where guessing scores {guessing:.3g}"
    return f"{cause}. {_LOWER_THE_RATE}"


def _blame(task: WordTask, weights: Weights, seen: reference.Array) -> str:
    forward = task.forward
    states = [
        name
        for name in forward.named("let", "local")
        if forward.tensors[name].axes[:1] == (forward.time,)
        and not name.startswith(("task.", "readout."))
    ]
    program = prune(with_symbols(forward), task.sizes, states)
    sizes = {**task.sizes, str(program.time): len(seen), str(program.batch): 1}
    arrays = {**weights, **task.constants, SEEN: seen[:, None]}
    values = reference.run(program, sizes, np.float32, arrays, np.array([len(seen)]), states)
    # Past this size a square overflows, as the gradient's norm and AdamW's second moment do.
    wild = {
        name: ~(np.abs(v) < 1e19).reshape(len(seen), -1).all(axis=1) for name, v in values.items()
    }
    first = min(
        (name for name in wild if wild[name].any()), key=lambda n: wild[n].argmax(), default=None
    )
    if first is None:
        return _LOWER_THE_RATE
    step = int(wild[first].argmax())
    how = "is not a number" if np.isnan(values[first][step]).any() else "grows without bound"
    return (
        f"`{first}` {how}, from step {step} of a word of {len(seen) - 1} symbols. "
        "Bound it in the equations, for instance with tanh, and keep log, sqrt and / in range."
    )
