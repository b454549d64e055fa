"""Training's options, checked, with defaults that suit the amount of data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.checks import one_of, real_number, whole_number
from elman._common.errors import ElmanError
from elman._training.defaults import Defaults

_WARM_UP = 0.03  # the share of all updates over which a falling rate first rises


@dataclass(frozen=True)
class Settings:
    epochs: int
    batch_size: int
    optimizer: str
    learning_rate: float
    momentum: float | None
    weight_decay: float
    clip: float
    dropout: float
    recurrent_dropout: float
    schedule: str
    bptt: int | None
    update_every: int | None = None  # steps; only a stream has it
    reduction: str = "mean"
    freeze: tuple[str, ...] = ()

    @property
    def cut(self) -> int | None:
        """`bptt`, unless a stream's chunks end as soon anyway."""
        return None if (self.update_every or np.inf) <= (self.bptt or 0) else self.bptt

    def rates(self, updates: NDArray[np.int64], total: int) -> NDArray[np.float64]:
        """The learning rate at each of `updates`, which count from 0 to `total`."""
        if self.schedule == "constant":
            return np.full(len(updates), self.learning_rate)
        rise = np.minimum(1.0, (updates + 1) / (_WARM_UP * total))
        done = updates / total
        fall = 1 - done if self.schedule == "linear" else (1 + np.cos(np.pi * done)) / 2
        return np.asarray(self.learning_rate * rise * fall)


def random_streams(seed: int) -> list[np.random.Generator]:
    """For the split, the first weights and the order. None depends on what another draws."""
    return np.random.default_rng(seed).spawn(3)


def resolve(given: Mapping[str, Any], defaults: Defaults, freeze: tuple[str, ...]) -> Settings:
    """`given` has each field of Settings, as None where the caller left it open."""

    def option(name: str, default: object) -> object:
        return default if given[name] is None else given[name]

    optimizer = one_of("optimizer", given["optimizer"], ("adamw", "sgd"))
    is_sgd = optimizer == "sgd"
    if not is_sgd and given["momentum"] is not None:
        raise ElmanError("momentum is an option of the optimizer sgd, and adamw has none to set.")
    bptt: Any = option("bptt", "full")
    bptt = None if bptt == "full" else whole_number("bptt, unless it is `full`,", bptt)
    chunk = option("update_every", defaults.update_every and (bptt or defaults.update_every))
    dropout = real_number("dropout", option("dropout", defaults.dropout), below=1)
    return Settings(
        epochs=whole_number("epochs", option("epochs", defaults.epochs)),
        batch_size=whole_number("batch_size", option("batch_size", defaults.batch_size)),
        optimizer=optimizer,
        learning_rate=real_number(
            "learning_rate",
            option("learning_rate", 0.05 if is_sgd else defaults.learning_rate),
            positive=True,
        ),
        momentum=real_number("momentum", option("momentum", 0.9), below=1) if is_sgd else None,
        weight_decay=real_number(
            "weight_decay", option("weight_decay", 0.0 if is_sgd else defaults.weight_decay)
        ),
        clip=real_number("clip", given["clip"]),
        dropout=dropout,
        recurrent_dropout=real_number(
            "recurrent_dropout",
            option("recurrent_dropout", min(dropout, defaults.recurrent_dropout)),
            below=1,
        ),
        schedule=one_of("schedule", given["schedule"], ("linear", "cosine", "constant")),
        bptt=bptt,
        update_every=None if chunk is None else whole_number("update_every", chunk),
        reduction=one_of("reduction", given["reduction"], ("mean", "sum")),
        freeze=freeze,
    )
