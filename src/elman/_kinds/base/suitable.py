"""Rules of thumb that the kinds' defaults share.

The constants were chosen on development data. docs/training.md states the rules for users.
"""

import math


def units(vectors: float) -> int:
    """Units in whole vectors of 16, which waste no lanes."""
    return 16 * max(2, round(vectors))


def dropout(parameters: float, steps: int) -> float:
    """The more parameters there are to each step, the more the network must be held back."""
    return round(min(max(0.2 + 0.11 * math.log(parameters / steps), 0.0), 0.5), 2)


def within(least: int, value: float, most: int) -> int:
    return min(max(round(value), least), most)
