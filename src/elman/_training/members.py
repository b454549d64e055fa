"""One trained network, and how such are stored in a model file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from elman._common.archive import Arrays, Header, Part, expect
from elman._common.arrays import Reals, Weights
from elman._training.parameters import Shapes

HISTORY = ("train_loss", "valid_loss", "learning_rate")
VALID_LOSS = HISTORY.index("valid_loss")


@dataclass(frozen=True, eq=False)
class Member:
    seed: int
    weights: Weights
    history: Reals  # [epoch, HISTORY], with NaN for a validation loss that was not measured
    best_epoch: int  # the one that `weights` are from; 0 before any

    @property
    def best_loss(self) -> float | None:
        """The validation loss of that epoch, if it was measured."""
        loss = self.history[self.best_epoch - 1, VALID_LOSS] if self.best_epoch else np.nan
        return None if np.isnan(loss) else float(loss)

    @property
    def records(self) -> list[dict[str, Any]]:
        """The history, with a dict for each epoch."""
        rows = np.where(np.isnan(self.history), np.array(None), self.history).tolist()
        return [
            {"seed": self.seed, "epoch": epoch, **dict(zip(HISTORY, row, strict=True))}
            for epoch, row in enumerate(rows, 1)
        ]


def member_scopes(members: Sequence[Member]) -> list[str]:
    """What tells the members' weights apart by name. A lone network needs nothing."""
    return [f"seed{member.seed}" if len(members) > 1 else "" for member in members]


def stacked_weights(members: Sequence[Member]) -> Weights:
    """A copy of each parameter, with a first axis of members."""
    return {name: np.array([m.weights[name] for m in members]) for name in members[0].weights}


def pack_members(members: Sequence[Member], is_stacked: bool = False) -> Part:
    """A population `is_stacked`, since a header has no room to name each of its arrays."""
    records = [
        {"seed": member.seed, "best_epoch": member.best_epoch, "epochs": len(member.history)}
        for member in members
    ]
    history = np.concatenate([np.zeros((0, len(HISTORY))), *(m.history for m in members)])
    if is_stacked:
        weights = {f"weights/{name}": w for name, w in stacked_weights(members).items()}
    else:
        weights = {
            f"weights/{number}/{name}": values
            for number, member in enumerate(members)
            for name, values in member.weights.items()
        }
    return {"members": records}, {"history": history, **weights}


def stored_weights(arrays: Arrays, member: int, names: Sequence[str]) -> Weights:
    """One member's parameters, whether or not they are stacked."""
    return {
        name: arrays[f"weights/{name}"][member, ...]
        if f"weights/{name}" in arrays
        else arrays[f"weights/{member}/{name}"]
        for name in names
    }


def unpack_members(
    shapes: Shapes, dtype: DTypeLike, header: Header, arrays: Arrays
) -> tuple[Member, ...]:
    form = {"seed": int, "best_epoch": int, "epochs": int}
    records = expect("members", header["members"], [form])
    ends = np.cumsum([0, *(record["epochs"] for record in records)])
    history = arrays["history"].astype(np.float64).reshape(ends[-1], len(HISTORY))
    if not np.isfinite(np.delete(history, VALID_LOSS, axis=1)).all():
        raise ValueError("its history is not finite")
    members = []
    for number, record in enumerate(records):
        weights = stored_weights(arrays, number, list(shapes))
        for name, values in weights.items():
            if values.shape != shapes[name] or values.dtype != dtype:
                raise ValueError(f"{name} does not fit the equations")
        if not 0 <= record["best_epoch"] <= record["epochs"]:
            raise ValueError("its best epoch is not in its history")
        epochs = history[ends[number] : ends[number + 1]]
        members.append(Member(record["seed"], weights, epochs, record["best_epoch"]))
    return tuple(members)
