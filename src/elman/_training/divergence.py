"""Noticing that training has blown up, and saying why. Each message has a cause and a remedy."""

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._training.objective import Metric
from elman._training.tracing import Culprit

_LOWER_THE_RATE = "Lower the learning rate, or clip the gradient harder."
_BOUND_IT = "Bound it in the equations, for instance with tanh, and keep log, sqrt and / in range."
_SCALE_IT = "No weight had moved yet, so scale the loss or the inputs down."


def overflow(what: str, culprit: Culprit | None, has_learned: bool, has_moved: bool) -> str:
    """The message for an overflow, which `what` describes.

    The `culprit` overflows even with weights from before it, which earlier updates have made if
    `has_learned`. With no culprit the steps were too large, if any weight `has_moved` by then.
    """
    if culprit is None:
        return f"{what}. {_LOWER_THE_RATE if has_moved else _SCALE_IT}"
    subject = (
        f"The gradient through `{culprit.name}`" if culprit.is_gradient else f"`{culprit.name}`"
    )
    where = "" if culprit.step is None else f", from step {culprit.step}"
    message = f"{what}. {subject} {culprit.fault}{where}. {_BOUND_IT}"
    if has_learned and culprit.is_learned:
        return f"{message} Or the updates took it there. {_LOWER_THE_RATE}"
    return message


def has_risen(metric: Metric, losses: Reals, first_losses: Reals) -> NDArray[np.bool_]:
    """Whether each loss is NaN, or far worse than guessing and than when training began."""
    first = np.where(np.isnan(first_losses), np.inf, np.abs(first_losses))
    return ~(losses < 5 * np.maximum(metric.of_guessing, first))


def rise(metric: Metric, first_loss: float, loss: float) -> str:
    what = f"the loss rose from {first_loss:.3g} to {loss:.3g} {metric.unit}".rstrip()
    return f"{what}. {_LOWER_THE_RATE}"
