"""Which columns of the caller's arrays are standardised, and saying so."""

import numpy as np

from elman._common.arrays import Reals
from elman._common.errors import warn
from elman._kinds.base.numeric import Scaling

_FEW = 0.01  # a share of a column's values
_MOST_LISTED = 8


def scaling_for(rows: Reals, what: str) -> Scaling:
    """Standard scores for the columns that go beyond ±1. It warns of one that only just does."""
    beyond = (np.abs(rows) > 1).mean(axis=0)
    if (barely := np.flatnonzero((beyond > 0) & (beyond <= _FEW))).size:
        warn(
            f"A few values beyond ±1 cause {_columns(barely, what)} to be standardised. "
            "To prevent that, give `standardise=False`."
        )
    return Scaling.of(rows, leave_small=True)


def scaled_columns(inputs: Scaling, targets: Scaling) -> str:
    """Words for the columns that are standardised, or nothing if there is none."""
    found = {"inputs": inputs.changed_columns, "targets": targets.changed_columns}
    return " and ".join(_columns(numbers, what) for what, numbers in found.items() if numbers.size)


def _columns(numbers: np.ndarray, what: str) -> str:
    if len(numbers) > _MOST_LISTED:
        return f"{len(numbers):,} columns of the {what}"
    return f"column{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))} of the {what}"
