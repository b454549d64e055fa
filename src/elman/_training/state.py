"""The state of training, as one value. Every array in it has a first axis of members."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from elman._common.archive import Arrays, Header, Part, under
from elman._common.arrays import Integers, Weights
from elman._training import optimisers
from elman._training.members import HISTORY, VALID_LOSS, Member
from elman._training.options import Settings
from elman._training.parameters import Shapes

_ARRAYS = ("values", "best", "updates", "epochs", "best_epoch", "is_stopped", "is_streaming")


@dataclass(frozen=True)
class Layout:
    """What a member's row of `State.values` holds: the weights that learn, and then the moments."""

    weights: Shapes
    moments: Shapes  # the optimiser's
    frozen: Shapes  # the other parameters, which are kept apart
    dtype: np.dtype[Any]

    @staticmethod
    def of(
        shapes: Shapes, needed: Iterable[str], settings: Settings, dtype: np.dtype[Any]
    ) -> "Layout":
        """Of the parameters with these `shapes`, the loss depends on those `needed`."""
        trained = {name: shapes[name] for name in needed if name not in (settings["freeze"] or ())}
        moments = {m: shapes[name] for name in trained for m in optimisers.moments(name, settings)}
        frozen = {name: shape for name, shape in shapes.items() if name not in trained}
        return Layout(trained, moments, frozen, dtype)

    @cached_property
    def weight_count(self) -> int:
        return sum(map(prod, self.weights.values()))

    @cached_property
    def width(self) -> int:
        return self.weight_count + sum(map(prod, self.moments.values()))

    @property
    def bytes_per_member(self) -> int:
        """In a state, which also keeps the best weights, and in the model that is made from it."""
        frozen = sum(map(prod, self.frozen.values()))
        return (self.width + 2 * self.weight_count + 2 * frozen) * self.dtype.itemsize

    def views(self, rows: NDArray[Any], with_moments: bool = True) -> dict[str, NDArray[Any]]:
        """Each tensor in some rows, by name and with a first axis of rows."""
        views = {}
        start = 0
        for name, shape in {**self.weights, **(self.moments if with_moments else {})}.items():
            views[name] = rows[:, start : start + prod(shape)].reshape(len(rows), *shape)
            start += prod(shape)
        return views


class State:
    """All that the next update depends on. Compiled code works on a copy of it.

    `starts` has each member's first weights, and the generator of its order and its noise.
    """

    def __init__(
        self, layout: Layout, seeds: Sequence[int], starts: Iterable[tuple[Weights, Generator]]
    ) -> None:
        count = len(seeds)
        self.layout = layout
        self.seeds = seeds
        self.values = np.zeros((count, layout.width), layout.dtype)
        self.frozen = {n: np.zeros((count, *s), layout.dtype) for n, s in layout.frozen.items()}
        self.randoms: list[Generator] = []
        views = self.weights
        for member, (weights, random) in enumerate(starts):
            for name, values in weights.items():
                views[name][member] = values
            self.randoms.append(random)
        self._names = list(weights)  # in the order of their declarations
        self.updates = np.zeros(count, np.int64)
        self.revision = object()  # a new one after every change to `values`

        # What a stream hands on, as [member, sequence, …] or, with no batch axis, [member, …].
        self.carried: dict[str, NDArray[Any]] = {}
        self.is_streaming = np.zeros(count, bool)
        self.stream_count = 0  # of sequences, in the chunks that `step` is given

        self.history = np.zeros((count, 0, len(HISTORY)))  # with room to spare
        self.epochs = np.zeros(count, np.int64)
        # These are about the latest fit.
        self.best = self.values[:, : layout.weight_count].copy()
        self.best_epoch = np.zeros(count, np.int64)
        self.is_stopped = np.zeros(count, bool)
        self.failures: dict[int, str] = {}  # how each member that diverged did so

    def __len__(self) -> int:
        return len(self.seeds)

    @property
    def weights(self) -> dict[str, NDArray[Any]]:
        """A view of each parameter."""
        return {**self.layout.views(self.values, with_moments=False), **self.frozen}

    def copy_weights(self) -> dict[str, NDArray[Any]]:
        views = self.weights
        return {name: views[name].copy() for name in self._names}

    def set_weights(self, weights: Weights) -> None:
        views = self.weights
        for name, values in weights.items():
            views[name][...] = values
        self.revision = object()
        self.go_on()

    def weights_in(self, rows: NDArray[Any], members: Integers) -> dict[str, NDArray[Any]]:
        """Every parameter of some members, given rows like theirs in `values` or in `best`."""
        return self.layout.views(rows, with_moments=False) | {
            name: w[members] for name, w in self.frozen.items()
        }

    def members(self) -> list[Member]:
        """Each network as it is now: at its best epoch if it has stopped, and else at its last."""
        weights = self.copy_weights().items()
        history = self.history[:, : self.epochs.max()].copy()
        kept = np.where(self.is_stopped, self.best_epoch, self.epochs).tolist()
        return [
            Member(seed, {name: w[n, ...] for name, w in weights}, history[n, :epochs], kept[n])
            for n, (seed, epochs) in enumerate(zip(self.seeds, self.epochs.tolist(), strict=True))
        ]

    def go_on(self) -> None:
        """Leaves the latest fit behind, as before any other change to the weights."""
        self.is_stopped[:] = False
        self.best_epoch[:] = self.epochs
        self.failures = {}

    def reset_streams(self) -> None:
        self.carried = {}
        self.is_streaming[:] = False

    def make_room(self, epochs: int) -> None:
        """Lets the history take so many more epochs."""
        if (needed := int(self.epochs.max()) + epochs) > self.history.shape[1]:
            self.history = np.pad(self.history, [(0, 0), (0, needed), (0, 0)])

    def best_losses(self, members: Integers) -> NDArray[np.float64]:
        return np.asarray(self.history[members, self.best_epoch[members] - 1, VALID_LOSS])

    def mark_best(self, members: Integers) -> None:
        self.best[members] = self.values[members, : self.layout.weight_count]
        self.best_epoch[members] = self.epochs[members]

    def stop(self, members: Integers) -> None:
        """Ends the fit for these members, with their best weights."""
        self.values[members, : self.layout.weight_count] = self.best[members]
        self.is_stopped[members] = True
        if len(members):
            self.revision = object()

    def pack(self) -> Part:
        header = {
            "randoms": [random.bit_generator.state for random in self.randoms],
            "failures": {str(member): text for member, text in self.failures.items()},
        }
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        arrays["history"] = self.history[:, : self.epochs.max()]
        arrays |= _prefixed("frozen/", self.frozen) | _prefixed("carried/", self.carried)
        return header, arrays

    def restore(self, header: Header, arrays: Arrays) -> None:
        """Takes back what `pack` gave, for a state of the same run."""
        for random, saved in zip(self.randoms, header["randoms"], strict=True):
            random.bit_generator.state = saved
        self.failures = {int(member): text for member, text in header["failures"].items()}
        for name in _ARRAYS:
            getattr(self, name)[...] = arrays[name]
        self.revision = object()
        self.history = np.array(arrays["history"])
        self.carried = {name: np.array(v) for name, v in under("carried/", arrays).items()}


def _prefixed(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {prefix + name: values for name, values in arrays.items()}
