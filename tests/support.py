"""Data and oracles that several test files use."""

import ast
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import elman
from elman._kinds.base.figures import Fact
from elman._kinds.registry import MODELS
from elman._studies.report.summary import summary

FORMATS = Path(__file__).parent / "formats"  # files that released versions wrote

WORDS = ["b o l a", "d e s u", "l a b e", "s u m o", "m e d a", "b u s e", "d o m u", "l e b o"]

AXES = "axis time: time; axis batch: batch; axis feature; axis unit;\n"
HEADER = AXES + "input X[time, batch, feature];\n"


def with_loss(name):
    """A bundled network with a loss in which each output matters in its own way."""
    network = elman.Network.load(name)
    axes = network.program.tensors["Y"].axes
    units = "d, h" if len(axes) == 4 else "h"
    weights = "G[t, b, h] * (1 + d)" if len(axes) == 4 else "G[t, b, h]"
    return elman.Network(
        f"""{network.source}
        input G[time, batch, unit];
        let loss = sum[t, b, {units}](Y[t, b, {units}] * {weights})
            + sum[b, {units}](Y_h[b, {units}] * Y_h[b, {units}]);
        """
    )


def random_arrays(network, seed=0, scale=0.5, dtype=np.float64, **sizes):
    random = np.random.default_rng(seed)
    program = network.program
    sizes = {name: axis.default for name, axis in program.axes.items()} | sizes
    return {
        name: np.asarray(scale * random.normal(size=[sizes[a] for a in tensor.axes]), dtype)
        for name, tensor in program.tensors.items()
        if tensor.is_given
    }


def assert_same(actual, expected, tolerance=1e-10):
    assert actual.keys() == expected.keys()
    for name in expected:
        assert np.isfinite(expected[name]).all(), name
        assert actual[name].shape == np.shape(expected[name]), name
        scale = max(1.0, np.abs(expected[name]).max())
        np.testing.assert_allclose(
            actual[name], expected[name], rtol=0, atol=tolerance * scale, err_msg=name
        )


def assert_matches_finite_differences(network, arrays, gradients, lengths=None):
    """Along one random direction for each array, with the loss from the interpreter."""
    random, step = np.random.default_rng(1), 1e-6
    for name, array in arrays.items():
        direction = random.normal(size=array.shape)
        up, down = (
            network.run(
                {**arrays, name: array + sign * step * direction},
                "loss",
                lengths=lengths,
                backend="reference",
            )["loss"]
            for sign in (1, -1)
        )
        slope = (gradients[name] * direction).sum()
        np.testing.assert_allclose(
            slope, (up - down) / (2 * step), rtol=1e-5, atol=1e-7 * max(1, abs(up)), err_msg=name
        )


def lexicon(count, seed=0):
    """Distinct words of two to four syllables whose vowels agree: all of i e, or all of u o."""
    random, words = np.random.default_rng(seed), {}
    while len(words) < count:
        vowels = ["ie", "uo"][random.integers(2)]
        syllables = range(random.integers(2, 5))
        words[
            " ".join(
                f"{random.choice(list('ptkmn'))} {random.choice(list(vowels))}" for _ in syllables
            )
        ] = None
    return list(words)


def advice(message):
    """Each option that a message gives a value, as keywords."""
    pairs = re.findall(r'`(\w+)=("[^`]*"|\d+|True|False)`', str(message))
    return [{name: ast.literal_eval(value)} for name, value in pairs]


def spaced(lexicon):
    return [" ".join(lexicon.inventory.symbols[n] for n in word) for word in lexicon.words]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def command(*arguments):
    return [sys.executable, "-m", "elman", *map(str, arguments)]


def run_elman(*arguments, env=None, **options):
    """The real command in its own process. No run may end in a traceback."""
    result = subprocess.run(
        command(*arguments),
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, **(env or {})},
        **options,
    )
    assert "Traceback" not in result.stderr, result.stderr
    return result


def facts(model):
    """The labelled lines that open a model's report, without drawing its pictures."""
    of_kind = MODELS[model.kind].report_sections(model, None)
    return dict(summary(model, (each for each in of_kind if isinstance(each, Fact))))


def figure(text):
    """The first decimal number in some text."""
    return float(re.search(r"\d+\.\d+", text)[0])
