"""The groups of rows that `by=` makes."""

import numpy as np
from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._kinds.symbols.entries import Entries

_MOST_GROUPS = 100


def groups_of(entries: Entries, by: object) -> dict[str, NDArray[np.bool_]]:
    """The rows of each group."""
    labels = np.array([] if by is None else entries.labels(by, "by"), object)
    if len(names := sorted(set(labels))) > _MOST_GROUPS:
        raise ElmanError(f"`by=` makes {len(names):,} groups, and the limit is {_MOST_GROUPS}.")
    return {name: labels == name for name in names}
