"""How near some predictions are to their targets."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import Reals
from elman._kinds.vectors.reading import Targets


def measures(
    targets: Targets, predictions: Reals, log_likelihoods: Reals | None, output: str
) -> dict[str, Any]:
    """`predictions` and `log_likelihoods` have a row for each step. `output` is the readout's."""
    known = targets.is_known
    wanted = targets.rows[known]
    given = predictions[known]
    weights = targets.weights[known]

    def mean(values: NDArray[Any]) -> float:
        return float(np.average(values.reshape(len(values), -1).mean(axis=1), weights=weights))

    result = {
        "targets": len(wanted),
        "rmse": math.sqrt(mean((given - wanted) ** 2)),
        "mae": mean(np.abs(given - wanted)),
    }
    if output == "softmax" or targets.classes:
        result["accuracy"] = mean(given.argmax(axis=1) == wanted.argmax(axis=1))
    elif output == "sigmoid":
        result["accuracy"] = mean(((given > 0.5) == (wanted > 0.5)).all(axis=1))
    if log_likelihoods is not None:
        result["log_likelihood"] = float(weights @ log_likelihoods[known])
        result["bits_per_target"] = -mean(log_likelihoods[known]) / math.log(2)
    return result


def of_the_mean(training: Targets, targets: Targets, output: str) -> dict[str, Any]:
    """The measures of always predicting the mean of the training targets."""
    known = training.is_known
    mean = np.average(training.rows[known], axis=0, weights=training.weights[known])
    logs = None
    if output != "linear":
        chances = mean.clip(1e-9, 1 - 1e-9)
        misses = (1 - targets.rows) * np.log(1 - chances) * (output == "sigmoid")
        logs = (targets.rows * np.log(chances) + misses).sum(axis=1)
    return measures(targets, np.broadcast_to(mean, targets.rows.shape), logs, output)
