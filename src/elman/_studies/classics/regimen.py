"""How the classic networks were trained, as options of `train`."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from elman._common.arrays import Reals
from elman._kinds.run import Run
from elman._kinds.vectors.model import VectorModel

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


def next_item_models(
    streams: Mapping[int, Reals], passes: int, rule: str, **options: Any
) -> list[VectorModel]:
    """For each seed, a model trained to predict each next row of its stream, which wraps round.

    The streams are equally long, so that small networks can train side by side.
    """
    regimen = CLASSIC | {"epochs": passes, "update_every": RULES[rule], **options}
    runs = [
        Run([stream], regimen | {"targets": [np.roll(stream, -1, axis=0)], "seed": seed})
        for seed, stream in streams.items()
    ]
    return cast(list[VectorModel], Run.train_together(runs))


def next_item_model(
    stream: Reals, passes: int, rule: str, seed: int, **options: Any
) -> VectorModel:
    return next_item_models({seed: stream}, passes, rule, **options)[0]


def untrained_model(stream: Reals, seed: int, **options: Any) -> VectorModel:
    """The model that `next_item_model` starts from."""
    return next_item_model(stream[:10], 1, "one-step", seed, **options, epochs=0)


def misses(model: VectorModel, stream: Reals) -> Reals:
    """A model's errors on a stream. Row n is the error in predicting row n + 1."""
    return np.asarray(model.predict([stream[:-1]])[0] - stream[1:])
