"""Beam search for the likeliest targets of many sources at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from elman._common.arrays import Integers, Reals, log_mean_exp
from elman._kinds.mapping.stepping import State, Stepper
from elman._kinds.symbols.inventory import END, Word

_HOPELESS = 10  # nats behind the `best` unfinished targets, which is 22,000 times less likely


class Found(NamedTuple):
    target: Word
    log_prob: float


def beam_width(best: int) -> int:
    return 4 * best


def search(
    networks: Sequence[Stepper], count: int, best: int, longest: int, space: int | None
) -> list[list[Found]]:
    """For each of `count` sources, up to `best` targets of 1 to `longest` symbols, the best first.

    A symbol can only lower a probability. So the search of a source ends when none of its
    unfinished targets is likelier than the `best` finished ones.

    `space` is the number of the space, if that is a symbol. As in any word that is read, it stands
    only between other symbols.
    """
    found: list[list[tuple[float, int, int]]] = [[] for _ in range(count)]
    to_beat = np.full(count, -np.inf)
    # The unfinished targets, in the order of their sources.
    words = np.arange(count)
    previous = np.full(count, END)
    log_probs = np.zeros(count)
    states = [State() for _ in networks]
    trail: list[tuple[Integers, Integers]] = []  # for each step, each one's parent and its symbol
    while len(words):
        steps = [n.step(words, previous, state) for n, state in zip(networks, states, strict=True)]
        longer = log_probs[:, None] + log_mean_exp([each for each, _ in steps])
        is_at_edge = np.isin(previous, (END, space or END))
        longer[np.flatnonzero(is_at_edge)[:, None], (END, space or END)] = -np.inf
        ends = longer[:, END]
        for place in np.flatnonzero(ends > to_beat[words]).tolist():
            listed = found[words[place]]
            listed.append((ends[place], len(trail), place))
            listed.sort(key=lambda each: -each[0])
            del listed[best:]
            if len(listed) == best:
                to_beat[words[place]] = listed[-1][0]
        if len(trail) == longest:
            break
        longer[:, END] = -np.inf
        parents, previous = _likeliest(longer, words, to_beat, best)
        words = words[parents]
        log_probs = longer[parents, previous]
        states = [n.kept(state, parents) for n, (_, state) in zip(networks, steps, strict=True)]
        trail.append((parents, previous))
    return [
        [Found(_traced(trail[:length], place), float(log_prob)) for log_prob, length, place in each]
        for each in found
    ]


def _likeliest(
    longer: Reals, words: Integers, to_beat: Reals, best: int
) -> tuple[Integers, Integers]:
    """The rows and columns of `longer` that stay in the beam."""
    width = beam_width(best)
    firsts = np.flatnonzero(np.diff(words, prepend=-1))
    places = np.arange(len(words)) - firsts.repeat(np.diff(firsts, append=len(words)))
    table: Reals = np.full((len(firsts), width, longer.shape[1]), -np.inf)
    table[np.cumsum(places == 0) - 1, places] = longer
    table = table.reshape(len(firsts), -1)
    top = np.argpartition(-table, width - 1, axis=1)[:, :width]
    log_probs = np.take_along_axis(table, top, axis=1)
    least = np.maximum(to_beat[words[firsts]], np.sort(log_probs)[:, -best] - _HOPELESS)
    is_kept = log_probs > least[:, None]
    places, symbols = np.divmod(top, longer.shape[1])
    return (firsts[:, None] + places)[is_kept], symbols[is_kept]


def _traced(trail: Sequence[tuple[Integers, Integers]], place: int) -> Word:
    symbols = []
    for parents, previous in reversed(trail):
        symbols.append(int(previous[place]))
        place = parents[place]
    return tuple(reversed(symbols))
