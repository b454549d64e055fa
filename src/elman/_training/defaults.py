"""Options that suit the amount of data, and the size of the network against it.

The constants were chosen on development data. docs/training.md states the same rules for users.
"""

import math
from dataclasses import dataclass

# A large lexicon gets only so many multiply-adds in its forward passes: a few minutes' worth.
_LARGE_LEXICON, _MOST_WORK = 50_000, 3.6e12


@dataclass(frozen=True)
class Defaults:
    epochs: int
    batch_size: int
    learning_rate: float = 0.01
    weight_decay: float = 0.01
    dropout: float = 0.0
    recurrent_dropout: float = 0.0
    update_every: int | None = None


def units_for(steps: int, most: int, has_symbols: bool) -> int:
    """For data of so many steps in all. Whole vectors of 16 waste no lanes."""
    return min(most, 16 * max(2, round(steps**0.25 / (1 if has_symbols else 4))))


def for_words(words: int, steps: int, parameters: int) -> Defaults:
    epochs = _within(1, 26 * (40_000 / words) ** 0.25, 150)
    if words > _LARGE_LEXICON:
        epochs = _within(4, _MOST_WORK / (parameters * steps), 12)
    dropout = _dropout(parameters * epochs / 22, steps)
    return Defaults(
        epochs=epochs,
        batch_size=16 * 2 ** sum(words >= step for step in (1_000, 8_000, 30_000)),
        weight_decay=round(min(max(300 / words, 0.02), 0.1), 3) if dropout else 0.01,
        dropout=dropout,
        recurrent_dropout=dropout,
    )


def for_text(steps: int, parameters: int) -> Defaults:
    dropout = _dropout(parameters, steps) if steps >= 2_000 else 0.0  # too short to generalise
    return Defaults(
        epochs=_within(1, 10 * math.sqrt(1_000_000 / steps), 400),
        batch_size=_within(1, math.sqrt(steps) / 32, 32),
        weight_decay=min(max(dropout, 0.01), 0.1),
        dropout=dropout,
        recurrent_dropout=dropout / 2,
        update_every=32,
    )


def for_vectors(sequences: int, is_stream: bool) -> Defaults:
    if is_stream:
        return Defaults(epochs=20, batch_size=1)
    size = _within(1, math.sqrt(sequences), 32)
    return Defaults(epochs=_within(10, 3_000 * size / sequences, 500), batch_size=size)


def for_series(windows: int) -> Defaults:
    epochs = _within(5, 20_000 / windows, 100)
    return Defaults(
        epochs,
        batch_size=16,
        learning_rate=0.005,
        weight_decay=0.1,
        dropout=0.1,
        recurrent_dropout=0.1,
    )


def _dropout(parameters: float, steps: int) -> float:
    """The more parameters there are to each step, the more the network must be held back."""
    return round(min(max(0.2 + 0.11 * math.log(parameters / steps), 0.0), 0.5), 2)


def _within(least: int, value: float, most: int) -> int:
    return min(max(round(value), least), most)
