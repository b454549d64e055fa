"""An epoch's words, when some count for more than others."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from elman._data.inventory import Encoded

_MOST_EMPHASIS = 2  # in units of the mean count


@dataclass(frozen=True)
class Presentations:
    words: Encoded
    emphasis: NDArray[np.float64]  # on each one's loss

    @staticmethod
    def of(words: Encoded, counts: NDArray[np.float64] | None = None) -> "Presentations":
        """Every word that counts is shown, and its emphases add up to its count.

        Frequencies span many powers of ten, and clipping would flatten one huge gradient. So a
        frequent word is shown several times instead. An epoch grows by half at the most.
        """
        if counts is None:
            return Presentations(words, np.ones(len(words)))
        relative = counts / counts[counts > 0].mean()
        copies = np.ceil(relative / _MOST_EMPHASIS).astype(np.int64)
        chosen = np.repeat(np.arange(len(words)), copies)
        return Presentations(words.take(chosen), relative[chosen] / copies[chosen])
