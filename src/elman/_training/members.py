"""One trained network of an ensemble, and how such are stored in an archive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from elman._common.archive import Arrays, Header, Part, expect
from elman._common.arrays import Weights

_EPOCH = {"epoch": int, "train_loss": float, "valid_loss": float | None, "learning_rate": float}
_RECORD = {"seed": int, "best_epoch": int, "history": [_EPOCH]}


@dataclass(frozen=True)
class Member:
    seed: int
    weights: Weights
    history: list[dict[str, Any]]  # a record for each epoch
    best_epoch: int  # the one that `weights` are from; 0 before any

    @property
    def best_loss(self) -> float | None:
        """The held-out loss of `weights`, if it was measured."""
        return self.history[self.best_epoch - 1]["valid_loss"] if self.history else None


def member_scopes(members: Sequence[Member]) -> list[str]:
    """What tells the members' weights apart by name. A lone network needs nothing."""
    return [f"seed{member.seed}" if len(members) > 1 else "" for member in members]


def pack_members(members: Sequence[Member]) -> Part:
    records = [{"seed": m.seed, "best_epoch": m.best_epoch, "history": m.history} for m in members]
    return {"members": records}, {
        f"weights/{number}/{name}": values
        for number, member in enumerate(members)
        for name, values in member.weights.items()
    }


def unpack_members(
    shapes: Mapping[str, tuple[int, ...]], header: Header, arrays: Arrays
) -> tuple[Member, ...]:
    members = []
    for number, record in enumerate(expect("members", header["members"], [_RECORD])):
        weights = {name: arrays[f"weights/{number}/{name}"] for name in shapes}
        for name, values in weights.items():
            if values.shape != shapes[name] or values.dtype != np.float32:
                raise ValueError(f"{name} does not fit the equations")
        history, best_epoch = record["history"], record["best_epoch"]
        if not min(1, len(history)) <= best_epoch <= len(history):
            raise ValueError("its best epoch is not in its history")
        members.append(Member(record["seed"], weights, history, best_epoch))
    return tuple(members)
