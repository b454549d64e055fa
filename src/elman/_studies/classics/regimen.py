"""How the classic networks were trained, as options of `train`."""

from typing import Any

import numpy as np

from elman._common.arrays import Reals
from elman._kinds.base.model import Model
from elman._kinds.train import train

CLASSIC: dict[str, Any] = {
    "network": "elman-sigmoid",
    "readout": "sigmoid",
    "loss": "squared",
    "reduction": "sum",
    "optimizer": "sgd",
    "learning_rate": 0.1,
    "momentum": 0,
    "schedule": "constant",
    "clip": 0,
    "batch_size": 1,
    "initial_range": 0.5,
    "valid": 0,
    "threads": 1,
    "progress": False,
}
RULES = {"one-step": 1, "BPTT-10": 10}  # the items between updates

_MOST_STEPS_AN_EPOCH = 40_000


def next_item_model(stream: Reals, passes: int, rule: str, seed: int, **options: Any) -> Model:
    """A model trained to predict each next row of a stream that wraps round."""
    # Several passes make one epoch, since an epoch of a tiny network is too short to be efficient.
    copies = max(
        n
        for n in range(1, passes + 1)
        if not passes % n and (n == 1 or n * len(stream) <= _MOST_STEPS_AN_EPOCH)
    )
    rows = np.concatenate([stream] * copies)
    regimen: dict[str, Any] = {"epochs": passes // copies, "update_every": RULES[rule], **options}
    following = np.roll(rows, -1, axis=0)
    model: Model = train([rows], targets=[following], seed=seed, **CLASSIC | regimen)
    return model


def untrained_model(stream: Reals, seed: int, **options: Any) -> Model:
    """The model that `next_item_model` starts from."""
    return next_item_model(stream[:10], 1, "one-step", seed, **options, epochs=0)


def misses(model: Model, stream: Reals) -> Reals:
    """A model's errors on a stream. Row n is the error in predicting row n + 1."""
    return np.asarray(model.predict([stream[:-1]])[0] - stream[1:])
