"""Where the searches for a handful of parameters start. They are the same for every subject."""

import numpy as np
from scipy.stats import qmc

from elman._common.arrays import Reals
from elman._compiler.network.initial import draw
from elman._compiler.network.network import Network
from elman._studies.fitting.roles import Parameters

_NEAREST = 0.01  # to a lone bound
_FARTHEST = 30.0
_FREE_REACH = 3.0  # from 0, with no bound


def starting_points(network: Network, parameters: Parameters, count: int, seed: int) -> Reals:
    """As [start, parameter]. In the first, a parameter has any start that the network gives it."""
    low, high = parameters.box
    sobol = qmc.Sobol(len(parameters), rng=seed)
    shares = sobol.random_base2((count - 1).bit_length())[:count].clip(1e-3, 1 - 1e-3)
    points = np.stack([_spread(*each) for each in zip(shares.T, low, high, strict=True)], axis=1)
    starts = parameters.split(points)
    random = np.random.default_rng(seed)
    carried = network.weights
    for tensor in parameters.tensors:
        first = starts[tensor.name][0, ...]
        if tensor.name in carried:
            first[...] = carried[tensor.name].clip(*tensor.bounds)
        elif tensor.initialiser:
            first[...] = draw(tensor, first.shape, random, sizes=network.axis_sizes({}))
    return parameters.joined(starts)


def _spread(shares: Reals, low: float, high: float) -> Reals:
    """Values for even shares of 0..1. Rates and weights are often small, so these crowd near 0."""
    if np.isfinite(low) != np.isfinite(high) and not low < 0 < high:
        distances = _NEAREST * (_FARTHEST / _NEAREST) ** shares
        return low + distances if np.isfinite(low) else high - distances
    ends = np.array([low, high])
    ends = np.where(np.isinf(ends), np.sign(ends) * _FREE_REACH, ends)
    # Evenly spaced in the square root of the distance from 0.
    first, last = np.sign(ends) * np.sqrt(np.abs(ends))
    roots = first + shares * (last - first)
    return np.asarray(roots * np.abs(roots))
