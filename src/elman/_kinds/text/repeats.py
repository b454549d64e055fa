"""Telling whether some lines were trained on, in whatever order they now come."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._kinds.base.fingerprints import Digests, sequence_digests
from elman._kinds.symbols.inventory import END, Encoded
from elman._training.dataset import Dataset

_SHORTEST_LINE = 8  # in tokens. Shorter ones recur in any text
_MOST_KEPT = 50_000
_TOKENS_AT_A_TIME = 2**19
_EXCESS = 0.15  # of repeated lines, over the share that a text repeats of its own


def line_digests(stream: NDArray[Any]) -> Digests:
    """One for each line that is not short. They have 32 bits, too few to give a line away."""
    found = [np.zeros(0, np.uint64)]
    for first in range(0, len(stream), _TOKENS_AT_A_TIME):
        part = stream[first : first + _TOKENS_AT_A_TIME + 1]
        ends = np.flatnonzero(part == END)
        found.append(_of_long_lines(Dataset({"tokens": part}, ends[:-1] + 1, np.diff(ends) - 1)))
    return np.concatenate(found)


def are_among(lines: Encoded, learned: Digests) -> NDArray[np.bool_]:
    """For each line, whether its digest is there. A short line has none."""
    tokens = lines.stream.astype(np.uint16)
    dataset = Dataset({"tokens": tokens}, lines.starts + 1, lines.lengths - 1)
    found = np.zeros(len(lines), bool)
    found[dataset.lengths >= _SHORTEST_LINE] = np.isin(_of_long_lines(dataset), learned)
    return found


def _of_long_lines(lines: Dataset) -> Digests:
    lines = lines.take(lines.lengths >= _SHORTEST_LINE)
    return sequence_digests(lines) >> np.uint64(32) if len(lines) else np.zeros(0, np.uint64)


def kept(digests: Digests) -> Digests:
    """The smallest of them, which are a fair sample of a long text, and all of a short one."""
    return np.unique(digests)[:_MOST_KEPT]


def are_learned(lines: Digests, learned: Digests, training: Digests) -> bool:
    """Whether clearly more of the `lines` are among those `learned` than new ones would be.

    `learned` is as `kept` gives it. `training` shows how much such a text repeats itself.
    """
    if len(learned) == _MOST_KEPT:
        lines = lines[lines <= learned[-1]]
    if not len(lines):
        return False
    counts = np.unique(training, return_counts=True)[1]
    usual = counts[counts > 1].sum() / max(1, len(training))
    return bool(np.isin(lines, learned).mean() > usual + _EXCESS)
