"""Cross-validation: the part of the data that `fold=` leaves out."""

import re

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError


def left_out(fold: object, count: int) -> NDArray[np.bool_]:
    """Marks one of some equal parts of `count` things. The parts are the same for every seed."""
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", str(fold))
    number, folds = map(int, match.groups()) if match else (0, 0)
    if not (1 <= number <= folds and 2 <= folds <= count):
        raise ElmanError(
            f"`fold=` is written like 2/5, the second of five, and cannot be {fold!r}. "
            f"There may be from 2 to {count:,} folds."
        )
    return np.asarray(np.random.default_rng(0).permutation(count) % folds == number - 1)
