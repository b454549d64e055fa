"""The fixed points of a trained network, searched for around the states that it visits."""

from dataclasses import dataclass

import numpy as np

from elman._common.arrays import Integers, Reals, finite_array
from elman._common.checks import seed_number, whole_number
from elman._common.errors import ElmanError
from elman._compiler.network.dynamics import flattened
from elman._kinds.base import suitable


@dataclass(frozen=True)
class Visited:
    """Each state, with a row for each step of some sequences."""

    states: dict[str, Reals]
    lengths: Integers

    def __post_init__(self) -> None:
        if not np.isfinite(flattened(self.states)).all():
            raise ElmanError(
                "There are no states to search from: an input is missing, or the network overflows."
            )

    def starts(self, count: int | None, seed: int) -> dict[str, Reals]:
        """Starts near the states, and between and beyond them, where the saddles lie."""
        steps, size = flattened(self.states).shape
        if count is None:  # the work for each start grows faster than the square of the size
            count = suitable.within(16, 2**20 / size**2, 1024)
        count = whole_number("starts", count, most=10**6)
        random = np.random.default_rng(seed_number(seed))
        chosen = random.integers(steps, size=(count, 8))
        # With these shares alone, the starts would have the covariance of the visited states.
        shares = random.normal(size=chosen.shape) / np.sqrt(chosen.shape[1])
        shares[::4] = np.eye(chosen.shape[1])[0]
        # Half are scattered widely, for the points in directions that the data never took.
        scatter = np.resize([0.1, 1.0], count)
        starts = {}
        for name, rows in self.states.items():
            mixed = np.einsum("nk,nk...->n...", shares, rows[chosen] - rows.mean(axis=0))
            noise = np.einsum("n,n...->n...", scatter, random.normal(0, rows.std(), mixed.shape))
            starts[name] = rows.mean(axis=0) + mixed + noise
        return starts


def held_vector(held: object, width: int) -> Reals:
    row = np.zeros(width) if held is None else finite_array("`held=`", held)
    if row.size != width:
        raise ElmanError(f"`held=` has shape {row.shape}, and one step's input has {width} values.")
    return row.ravel()
