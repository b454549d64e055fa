"""Options that suit the amount of data, and the size of the network against it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Defaults:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    dropout: float
    recurrent_dropout: float = 0.0


def units_for(words: int, most: int) -> int:
    return 64 if words < 1000 else most


def defaults_for(words: int, length: float, parameters: int) -> Defaults:
    if words < 1_000:
        return Defaults(60, 16, 0.01, 0.2, 0.2)
    if words < 10_000:
        return Defaults(40, 32, 0.005, 0.2, 0.2)
    if words < 50_000:
        return Defaults(20, 64, 0.005, 0.1, 0.1)
    return Defaults(12, 128, 0.01, 0.01, 0.0)
