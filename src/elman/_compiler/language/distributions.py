"""The distributions that `~` names. Their densities and draws are in distributions.rnn."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elman._compiler.language.ir import UNBOUNDED

# A density has no logarithm at an open end of its support, so a prior keeps this far inside.
_MARGIN = 1e-6


@dataclass(frozen=True)
class Distribution:
    arguments: tuple[str, ...]
    values: str  # that it can give, in words
    holds: Callable[[NDArray[Any]], NDArray[np.bool_]]
    bounds: tuple[float, float] | None = None  # on a parameter that has it for a prior, if one may
    is_categorical: bool = False  # and so runs over a variable, as in `categorical[a](p[a])`

    def form(self, name: str) -> str:
        return f"`{name}{'[a]' * self.is_categorical}({', '.join(self.arguments)})`"


def _is_count(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((values >= 0) & (values < inf) & (values == np.floor(values)))


def _is_binary(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.isin(values, (0, 1))


def _is_positive(values: NDArray[Any]) -> NDArray[np.bool_]:
    return (values > 0) & (values < inf)


def _is_share(values: NDArray[Any]) -> NDArray[np.bool_]:
    return (values > 0) & (values < 1)


DISTRIBUTIONS: Mapping[str, Distribution] = {
    "categorical": Distribution(("p",), "positions", _is_count, is_categorical=True),
    "categorical_logit": Distribution(("x",), "positions", _is_count, is_categorical=True),
    "bernoulli": Distribution(("p",), "0 or 1", _is_binary),
    "bernoulli_logit": Distribution(("x",), "0 or 1", _is_binary),
    "poisson": Distribution(("rate",), "whole numbers from 0", _is_count),
    "normal": Distribution(("mean", "sd"), "finite numbers", np.isfinite, UNBOUNDED),
    "lognormal": Distribution(("mean", "sd"), "numbers above 0", _is_positive, (_MARGIN, inf)),
    "gamma": Distribution(("shape", "rate"), "numbers above 0", _is_positive, (_MARGIN, inf)),
    "beta": Distribution(("a", "b"), "numbers between 0 and 1", _is_share, (_MARGIN, 1 - _MARGIN)),
}
