"""Options that suit the amount of data, and the size of the network against it.

The constants were chosen on development splits of Dutch and English lexicons of 3,000 to 100,000
words. docs/commands.md states the same rules for users.
"""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Defaults:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    dropout: float


def units_for(symbols: int, most: int) -> int:
    """For data of so many symbols in all. Whole vectors of 16 waste no lanes."""
    return min(most, 16 * max(2, round(symbols**0.25)))


def defaults_for(words: int, symbols: int, parameters: int) -> Defaults:
    # The more parameters there are to each symbol, the more the network must be held back.
    dropout = round(min(max(0.2 + 0.11 * math.log(parameters / symbols), 0.0), 0.5), 2)
    return Defaults(
        epochs=min(max(round(14 * (100_000 / words) ** (1 / 3)), 4), 150),
        batch_size=16 * 2 ** sum(words >= step for step in (1_000, 8_000, 30_000)),
        learning_rate=0.01,
        weight_decay=min(max(dropout, 0.01), 0.1),
        dropout=dropout,
    )
