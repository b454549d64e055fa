"""Choosing the order of the n-gram baseline."""

import math

from elman._kinds.words import MAX_ORDER
from elman._kinds.words.held_out import Split
from elman._kinds.words.ngram import KneserNey

_ORDER_WITHOUT_HELD_OUT = 3
_WORTHWHILE_BITS = 0.001


def choose_order(order: int | None, parts: Split, symbols: int) -> tuple[int, float | None]:
    """An order, and its held-out bits per symbol. Unless given, it rises while they improve."""
    if not len(parts.held_out):
        return order or _ORDER_WITHOUT_HELD_OUT, None
    chosen, best = 1, math.inf
    for each in [order] if order else range(1, MAX_ORDER + 1):
        model = KneserNey(parts.training, parts.counts, symbols, each)
        bits = float(model.surprisal(parts.held_out).mean()) / math.log(2)
        if bits > best - _WORTHWHILE_BITS:
            break
        chosen, best = each, bits
    return chosen, best
