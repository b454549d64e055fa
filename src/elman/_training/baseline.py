"""Choosing the order of the n-gram baseline."""

import math

from elman._checks import whole_number
from elman._model.ngram import MAX_ORDER, KneserNey
from elman._training.held_out import Split
from elman._training.progress import Reporter

NAME = "kneser-ney"
_ORDER_WITHOUT_HELD_OUT = 3
_WORTHWHILE_BITS = 0.001


def choose_order(given: object, parts: Split, symbols: int, reporter: Reporter) -> int:
    """Unless it is given, the order rises for as long as the held-out words gain by it."""
    if given is not None:
        return whole_number("order", given, most=MAX_ORDER)
    if not len(parts.held_out):
        return _ORDER_WITHOUT_HELD_OUT
    chosen, best = 1, math.inf
    for order in range(1, MAX_ORDER + 1):
        model = KneserNey(parts.training, parts.counts, symbols, order)
        bits = float(model.surprisal(parts.held_out).mean()) / math.log(2)
        if bits > best - _WORTHWHILE_BITS:
            break
        chosen, best = order, bits
    reporter.note(f"Kneser-Ney does best at order {chosen}: held-out {best:.3f} bits per symbol.")
    return chosen
