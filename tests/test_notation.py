"""Functions, powers, lookups, noise, initialisers and the warning `no-gradient`."""

import numpy as np
import pytest
import torch

import elman
from elman._compiler.language.printer import show_program
from support import assert_same

BACKENDS = ["native", "reference"]
VECTORS = "axis n; input x[n]; input y[n];\n"


def errors(source):
    return [f"{finding.code}: {finding.message}" for finding in elman.Network(source).audit()]


def printed(network):
    return elman.Network(show_program(network._program))


EXPRESSIONS = {
    "sin(x[i]) * cos(y[i])": lambda x, y: x.sin() * y.cos(),
    "min(x[i], y[i])": torch.minimum,
    "3 * max(x[i], y[i])": lambda x, y: 3 * torch.maximum(x, y),
    "-x[i] ^ 2 + (-y[i]) ^ 3": lambda x, y: -(x**2) + (-y) ** 3,
    "(x[i] ^ 2) ^ 3 + (-2) ^ 2 * y[i] ^ 1 + x[i] ^ 0": lambda x, y: x**6 + 4 * y + 1,
    "x[i] ^ -3 + y[i] ^ 1.5": lambda x, y: x**-3 + y**1.5,
    "x[i] ^ (-1 / 4) + y[i] ^ 0.5": lambda x, y: x**-0.25 + y**0.5,
    "x[i] * stop_gradient(x[i] * y[i]) + y[i]": lambda x, y: x * (x * y).detach() + y,
    # The slopes inside are infinite at 0.
    "y[i] + x[i] * stop_gradient({ let r = sqrt(abs(x[i])); r * r })": (
        lambda x, y: y + x * x.abs().detach()
    ),
    "y[i] + x[i] * stop_gradient(sum[k in 0..3](sqrt(abs(x[k]))))": (
        lambda x, y: y + x * x[:3].abs().sqrt().sum().detach()
    ),
}


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_values_and_gradients_equal_pytorch(text):
    network = elman.Network(f"{VECTORS} let z[i] = {text}; let loss = sum[i](z[i]);")
    assert printed(network)._program.equations == network._program.equations
    arrays = {
        "x": np.array([0.0, -1.5, 2.0, 0.3, 0.7, np.nan, 1.0, -2.0]),
        "y": np.array([0.0, -1.5, 0.5, 4.0, -0.2, 1.0, np.nan, 3.0]),
    }
    x, y = (torch.tensor(values, requires_grad=True) for values in arrays.values())
    z = EXPRESSIONS[text](x, y)
    z.sum().backward()
    for backend in BACKENDS:
        found = network.run(arrays, "z", backend=backend)
        found |= network.gradients(arrays, backend=backend)
        for name, expected in {"z": z.detach(), "x": x.grad, "y": y.grad}.items():
            np.testing.assert_allclose(found[name], expected, rtol=1e-13, err_msg=name)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sine_and_cosine_are_accurate_at_every_scale(dtype):
    network = elman.Network("axis n; input x[n]; let s[i] = sin(x[i]); let c[i] = cos(x[i]);")
    spread = np.random.default_rng(0).normal(size=20_000) * np.logspace(-10, 30, 20_000)
    zeros = np.arange(-3000, 3000) * np.pi / 2
    x = np.concatenate([spread, zeros, [np.nan, np.inf, -np.inf]]).astype(dtype)
    found = network.run({"x": x})
    with np.errstate(invalid="ignore"):
        for name, function in (("s", np.sin), ("c", np.cos)):
            expected = function(x.astype(np.float64))
            np.testing.assert_allclose(found[name], expected, rtol=3 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x[i] ^ y[i]", "An exponent is a number"),
        ("x[i] ^ n", "An exponent is a number"),
        ("x[i] ^ (1 / 0)", "no finite value"),
        ("x[i] ** 2", "Write a power as"),
        ("min(x[i] + y[i])", "Write `min(a, b)`"),
        ("sin(x[i], y[i])", "Write `sin(x)`"),
    ],
)
def test_mistakes_in_calls_and_powers_are_named(text, message):
    (error,) = errors(f"{VECTORS} let z[i] = {text};")
    assert message in error


def test_the_new_names_are_not_reserved():
    network = elman.Network("""
        axis normal; input sin[normal]; param min; input noise = 2;
        let max[uniform] = sin(sin[uniform]) * min;
        let stop_gradient = { let cos = noise; sum[i](max[i]) * cos / normal };
    """)
    found = network.run({"sin": np.array([1.0, 2.0]), "min": 3.0})
    assert_same(found, {"stop_gradient": np.array(3 * (np.sin(1) + np.sin(2)))})
