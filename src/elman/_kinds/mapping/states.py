"""A mapping's states: the encoder's along a source, and the decoder's along a target."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._common.arrays import spans
from elman._common.errors import ElmanError, suggestion
from elman._compiler.graph.compose import scoped
from elman._kinds.base.model import Trace
from elman._kinds.mapping.networks import Networks
from elman._kinds.mapping.pairs import Pair
from elman._kinds.mapping.transducer import Transducer
from elman._kinds.symbols.inventory import END


def state_named(transducer: Transducer, name: str) -> str:
    """A plain name, such as `Y`, is that of the encoder's last layer as it reads forward."""
    cells = transducer.cells
    known = {state: scoped(cells[-3], state) for state in transducer.cell_states}
    known |= {scoped(cell, state): scoped(cell, state) for cell in cells for state in [*known]}
    if name not in known:
        raise ElmanError(f"No state is called `{name}`. {suggestion(str(name), known)}")
    return known[name]


def traces(networks: Networks, pairs: Sequence[Pair], state: str) -> Iterator[Trace]:
    """For each network, the state just after it has read each symbol, in the order of the word.

    The decoder reads the boundary and then the prediction, and the encoder the source and then
    the boundary.
    """
    alphabets = networks.alphabets
    is_of_decoder = state.startswith("decoder.")
    if is_of_decoder:
        found = networks.predictions(pairs)
        if not all(found):
            raise ElmanError("The network overflows, so it has no prediction to follow.")
        pairs = [p._replace(target=best.target) for p, (best,) in zip(pairs, found, strict=True)]
    dataset = alphabets.dataset(pairs)
    spelled = list(map(alphabets.spelled, pairs))
    if is_of_decoder:
        words = [(alphabets.target.symbols[END], *pair.target) for pair in pairs]
    else:
        words = [(*pair.source, alphabets.source.symbols[END]) for pair in pairs]
    lengths = np.array(list(map(len, words)))
    places = spans(0 * lengths, lengths)
    steps = lengths.repeat(lengths) - 1 - places if state.startswith("backward") else places
    rows = dataset.starts.repeat(lengths) + steps

    def for_each_symbol(field: str) -> NDArray[Any]:
        return np.array([each[field] for each in spelled], object).repeat(lengths)

    labels = {field: for_each_symbol(field) for field in spelled[0] if field != "target"}
    if is_of_decoder:
        labels["prediction"] = for_each_symbol("target")
    labels["position"] = places + (not is_of_decoder)
    labels["symbol"] = np.array([symbol for word in words for symbol in word], object)
    for weights in networks.weights:
        values = networks.transducer.compute(weights, dataset, state)
        yield Trace({state: values[rows]}, lengths, labels)
