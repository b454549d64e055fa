"""A generated program, with what several routes need of it."""

import re
from functools import cached_property
from random import Random

import numpy as np

import elman

INTO_SUPPORT = {
    "bernoulli": lambda values: values > 0,
    "bernoulli_logit": lambda values: values > 0,
    "poisson": lambda values: np.floor(6 * abs(values)),
    "normal": lambda values: values,
    "lognormal": np.exp,
    "gamma": np.exp,
    "beta": lambda values: 1 / (1 + np.exp(values)),
}


class NotApplicableError(Exception):
    """The route rightly does not take this program, so nothing was compared."""


def _allowed(values, tensor):
    """The values, moved into the tensor's support, or to a little inside its bounds."""
    if tensor.supports:
        return np.asarray(INTO_SUPPORT[tensor.supports[0].distribution](values), float)
    low, high = tensor.bounds
    # Not all to one value, since finite differences cannot judge a tie.
    margin = 0.05 + 0.1 * np.tanh(abs(values))
    return np.asarray(np.clip(values, low + margin, high - margin))


class Trial:
    """A case's network and arrays, and the interpreter's answers, each computed once."""

    def __init__(self, case):
        self.case = case
        self.network = elman.Network(case.source)
        self.program = self.network.sound_program()
        self.observed = [*case.families, "loss"]
        self.arrays = self.draw(case.seed, case.sizes)
        self.bptt = Random(case.seed).choice([1, 1, 2])

    def draw(self, seed, sizes):
        """A random array for each input and parameter."""
        random = np.random.default_rng(seed)
        arrays = {}
        for name, tensor in self.program.tensors.items():
            shape = [sizes.get(axis) for axis in tensor.axes]
            if tensor.index_of:
                arrays[name] = np.asarray(random.integers(sizes[tensor.index_of], size=shape))
            elif tensor.is_given and not tensor.integer:
                arrays[name] = _allowed(random.normal(0, 0.5, shape), tensor)
        return arrays

    def along(self, arrays, axis, positions):
        """The arrays at these positions of an axis."""
        return {
            name: array.take(positions, self.axes(name).index(axis))
            if axis in self.axes(name)
            else array
            for name, array in arrays.items()
        }

    def unless_it_uses(self, *functions):
        if any(re.search(rf"(?<!~ )\b{name}\(", self.case.source) for name in functions):
            raise NotApplicableError

    def axes(self, name):
        return self.program.tensors[name].axes

    def interpret(self, arrays, lengths=None):
        return self.network.run(arrays, self.observed, lengths=lengths, backend="reference")

    @cached_property
    def outputs(self):
        return self.interpret(self.arrays, self.case.lengths)

    @cached_property
    def gradients(self):
        return self.network.gradients(self.arrays, lengths=self.case.lengths, backend="reference")

    @cached_property
    def truncated_gradients(self):
        options = {"bptt": self.bptt, "lengths": self.case.lengths, "backend": "reference"}
        return self.network.gradients(self.arrays, **options)

    @property
    def carries_state(self):
        return any(read.is_recurrent for e in self.program.equations for read in e.reads)
