"""What each of a network's inputs and parameters is to a table of trials."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from math import prod

import numpy as np

from elman._common.arrays import Reals, Weights
from elman._common.errors import ElmanError
from elman._compiler.graph.compose import connect, instantiate, scoped, supply
from elman._compiler.graph.dependencies import prune, reachable, tensor_sources
from elman._compiler.graph.examples import sees_batch
from elman._compiler.graph.likelihood import is_of_task
from elman._compiler.graph.recurrent_masks import mask_recurrence
from elman._compiler.language.algebra import only_if
from elman._compiler.language.ir import (
    LOG_LIKELIHOOD,
    LOG_PRIOR,
    NOISE_INPUTS,
    Program,
    Read,
    Sizes,
    Tensor,
)
from elman._compiler.network.network import Network
from elman._training.parameters import Shapes, parameter_shapes
from elman._training.quasi_newton import Box

LOSS, COUNTED, SHARE = (scoped("fit", name) for name in ("loss", "counted", "share"))
# A subject's prior is shared out among its sequences, so that any of them can make a batch.
_LOSS = """
    input log_likelihood[time, batch];
    input log_prior;
    input counted[time, batch];
    input share[batch];
    let loss = -sum[t, b](counted[t, b] * log_likelihood[t, b]) - sum[b](share[b] * log_prior);
"""
_MOST_IN_A_THEORY = 50
_MOST_IN_A_RECURRENT_THEORY = 12


def presence(observed: str) -> str:
    """The input that is 0 where an observation is missing."""
    return scoped("fit", f"has_{observed}")


class Roles:
    """Of a network that has observations."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.whole = whole = network.sound_program()
        data = [each for each in network.observations if not each.is_prior]
        if not data:
            raise ElmanError(
                f"{network.name} does not say how its data is distributed. Add an observation, "
                "such as `choice[t, b] ~ categorical_logit[a](…);`."
            )
        self.drawn = list(dict.fromkeys(each.tensor for each in data))
        self._counted = [each for each in data if not is_of_task(whole, each)]
        self.observed = list(dict.fromkeys(each.tensor for each in self._counted))

    @cached_property
    def program(self) -> Program:
        """The part that the likelihood and the priors need."""
        whole = self.whole
        if not self.observed:
            raise self._refusal("no parameter reaches any of its observations")
        totals = [name for name in (LOG_LIKELIHOOD, LOG_PRIOR) if name in whole.tensors]
        program = prune(whole, self.network.axis_sizes({}), totals)
        if "loss" in whole.named("let"):
            raise self._refusal(
                "a fit maximises the likelihood, so remove its `loss`, or use `Trainer`"
            )
        if sees_batch(program):
            raise self._refusal("each sequence must stand alone, and it mixes or counts them")
        if program.tensors.keys() & NOISE_INPUTS:
            raise self._refusal(
                "noise makes its likelihood random. Write it as an observation, with `~`"
            )
        for name in program.named("param"):
            if not program.is_static(name):
                raise self._refusal(f"the parameter `{name}` cannot be sized by time or batch")
        return program

    @property
    def to_fit(self) -> list[str]:
        """The inputs that the likelihood reads."""
        return self.program.named("input")

    @property
    def to_simulate(self) -> list[str]:
        """The inputs and parameters that the draws read."""
        simulator = self.network.simulator
        needed = reachable(self.drawn, tensor_sources(simulator))
        given = simulator.named("input", "param")
        return [name for name in given if name in needed and name not in NOISE_INPUTS]

    @cached_property
    def may_be_missing(self) -> list[str]:
        """The observed inputs that nothing reads but their own densities."""
        sources = tensor_sources(self.network.simulator)
        parents = [parent for name in self.observed for parent in sources[name]]
        read = reachable(parents, {**sources, **dict.fromkeys(self.drawn, ())})
        return [name for name in self.observed if name not in read]

    def masked(self, program: Program, gaps: Collection[str]) -> Program:
        """The program in which these observed inputs add a term only where they are present."""
        tensors = dict(program.tensors)
        equations = list(program.equations)
        for each in (each for each in self._counted if each.tensor in gaps):
            mask = presence(each.tensor)
            tensors[mask] = Tensor(mask, self.whole.tensors[each.tensor].axes, "input")
            for position in program.writers.get(each.term, ()):
                equation = equations[position]
                body = only_if(Read(mask, equation.target.indices), equation.body)
                equations[position] = replace(equation, body=body)
        return Program(program.axes, tensors, tuple(equations))

    def with_loss(self, gaps: Collection[str]) -> Program:
        program = self.masked(self.program, gaps)
        axes = {"time": str(program.time), "batch": str(program.batch)}
        loss = instantiate(_LOSS, "fit", axes, {name: name for name in (LOG_LIKELIHOOD, LOG_PRIOR)})
        return connect(
            program, loss if LOG_PRIOR in program.tensors else supply(loss, LOG_PRIOR, 0)
        )

    def is_a_network(self, parameters: int) -> bool:
        """Whether it would learn a subject's trials by heart, unless it is stopped early."""
        has_weights = bool(mask_recurrence(self.program)[1])
        return parameters > (_MOST_IN_A_RECURRENT_THEORY if has_weights else _MOST_IN_A_THEORY)

    def _refusal(self, cause: str) -> ElmanError:
        return ElmanError(f"{self.network.name} cannot be fitted: {cause}.")


@lru_cache(maxsize=16)
def stored_roles(text: str) -> Roles:
    """For a network's text `with_parts`. A worker parses it once."""
    return Roles(Network.stored(text))


class Parameters:
    """A network's parameters, laid end to end as one vector."""

    def __init__(self, program: Program, sizes: Sizes) -> None:
        self.shapes: Shapes = parameter_shapes(program, sizes)
        self.tensors = [program.tensors[name] for name in self.shapes]
        counts = list(map(prod, self.shapes.values()))
        self._ends = np.cumsum(counts)
        self.box = Box(*np.array([t.bounds for t in self.tensors], float).repeat(counts, axis=0).T)

    def __len__(self) -> int:
        return int(self._ends[-1])

    @property
    def names(self) -> list[str]:
        """Of each number, such as `rate` or `w_0`."""
        return [each for name, shape in self.shapes.items() for each in element_names(name, shape)]

    def split(self, points: Reals) -> Weights:
        """From [member, number] to each parameter, with a first axis of members."""
        parts = np.split(points, self._ends[:-1], axis=1)
        pairs = zip(self.shapes.items(), parts, strict=True)
        return {name: part.reshape(len(points), *shape) for (name, shape), part in pairs}

    def joined(self, weights: Mapping[str, Reals]) -> Reals:
        return np.hstack([weights[name].reshape(len(weights[name]), -1) for name in self.shapes])


def element_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """The columns for a tensor's elements."""
    return ["_".join([name, *map(str, place)]) for place in np.ndindex(shape)]
