"""Naming a value never changes a gradient, even where that value is not finite."""

import numpy as np
import pytest

import elman
from elman._compiler.graph.differentiate import differentiate
from support import with_loss

nan = np.nan
ROOT = "let r[k] = sqrt(X[k]);"
CHOICE = "let y[k] = if X[k] > 0 { r[k] } else { 2 * X[k] }; let loss = sum[k](y[k]);"
SECOND = "let loss = sum[k](if k == 1 { r[k] } else { 0 });"
# The equations, and the gradient at X = [-1, 1/64] and at X = [0, 1/64], by hand.
CASES = [
    (CHOICE.replace("r[k]", "sqrt(X[k])"), [2, 4]),
    (CHOICE.replace("r[k]", "tanh(sqrt(X[k]) - 0.125)"), [2, 4]),
    (ROOT + CHOICE, [2, 4]),
    (
        CHOICE.replace("= if", "= { let r = sqrt(X[k]); if")
        .replace("r[k]", "r")
        .replace("};", "}};"),
        [2, 4],
    ),
    ("let a[k] = log(X[k]); let c[k] = a[k] / 2; let r[k] = exp(c[k]);" + CHOICE, [2, 4]),
    (ROOT + "let loss = sum[k in 1..i](r[k]);", [0, 4]),
    (ROOT + "let loss = r[i - 1];", [0, 4]),
    (ROOT + "let loss = r[which];", [0, 4]),
    (ROOT + "let loss = sum[k in 0..i](if k == 0 { r[i - 1] } else { 3 * X[0] });", [3, 4]),
    (ROOT + "let loss = sum[k](X[k] * (r[k] > 0.1)) + r[1];", [0, 5]),
    (ROOT + "let loss = if X[0] > 0 { sum[k](r[k] * X[k]) } else { r[1] };", [0, 4]),
    (ROOT + "let loss = if X[0] > 0 { max[k](r[k]) } else { r[1] };", [0, 4]),
    ("let p[k, j] = sqrt(X[k]) * sqrt(X[j]); let loss = p[1, 1];", [0, 1]),
    # Here the branch is taken, even where a factor of zero follows.
    (ROOT + "let loss = sum[k](if X[k] < 1 { r[k] } else { 0 });", [nan, 4]),
    (ROOT + "let loss = sum[k](if X[k] < 1 { k * r[k] } else { 0 });", [nan, 4]),
    (ROOT + SECOND.replace(");", ") + r[0];"), [nan, 4]),
]


def gradients(network, arrays, route, **options):
    if route in ("native", "reference"):
        return network.gradients(arrays, backend=route, **options)
    torch = pytest.importorskip("torch")
    arrays = {name: np.asarray(values) for name, values in arrays.items()}
    weights = {name: arrays.pop(name) for name in network.program.named("param")}
    # The other outputs are computed too, and must not matter.
    observe = network.program.named("let")
    module = network.to_torch(weights, observe=observe, backend=route.split()[0]).double()
    inputs = {n: torch.tensor(a, requires_grad=a.dtype.kind == "f") for n, a in arrays.items()}
    inputs = {n: a for n, a in inputs.items() if n in module._portable.program.tensors}
    module(inputs, **options)["loss"].backward()
    leaves = inputs | dict(module.named_parameters())
    return {name: leaf.grad.numpy() for name, leaf in leaves.items() if leaf.grad is not None}


each_route = pytest.mark.parametrize(
    "route", ["reference", "native", "torch module", "native module"]
)


@each_route
@pytest.mark.parametrize(("equations", "expected"), CASES)
def test_only_what_is_taken_reaches_the_gradient(equations, expected, route):
    network = elman.Network("axis i = 2; input X[i]; input which: i;" + equations)
    for first in (-1.0, 0.0):
        found = gradients(network, {"X": [first, 1 / 64], "which": 1}, route)["X"]
        np.testing.assert_allclose(np.where(np.isfinite(found), found, nan), expected)


CELL = """
    axis time: time; axis batch: batch; axis feature; axis unit;
    input X[time, batch, feature]; param W[unit, feature]; param R[out unit, in unit];
    let logged[t, b, i] = log(%s);
    let new[t, b, j] = tanh(sum[i](W[j, i] * logged[t, b, i]) + sum[k](R[j, k] * h[t - 1, b, k]));
    let h[-1, b, j] = 0;
    let h[t, b, j] = if %s { new[t, b, j] } else { h[t - 1, b, j] };
    let loss = %s;
"""
PRESENT = "X[t, b, 0] > 0"


def cells(condition, loss):
    """A cell that skips the steps whose logarithm is not finite, and one that never takes those."""
    safe = f"if {PRESENT} {{ X[t, b, i] }} else {{ 1 }}"
    return [elman.Network(CELL % (value, condition, loss)) for value in ("X[t, b, i]", safe)]


def arrays_with_gaps():
    random = np.random.default_rng(0)
    X = random.uniform(0.5, 2, (6, 3, 5)) * random.choice([1, 1, 0, -1], (6, 3, 1))
    return {"X": X, "W": random.normal(0, 0.3, (7, 5)), "R": random.normal(0, 0.3, (7, 7))}


each_cell = pytest.mark.parametrize(
    ("condition", "loss"),
    [
        (PRESENT, "sum[t, b, j](h[t, b, j] ^ 2)"),
        (f"({PRESENT}) * (h[t - 1, b, j] < 0.2)", "sum[b, j](h[time - 1, b, j] ^ 2)"),
    ],
)


@each_route
@each_cell
def test_a_cell_that_skips_steps(condition, loss, route):
    network, safe = cells(condition, loss)
    expected = safe.gradients(arrays_with_gaps(), lengths=[6, 2, 5], backend="reference")
    found = gradients(network, arrays_with_gaps(), route, lengths=[6, 2, 5])
    for name in expected:
        assert np.isfinite(expected[name]).all() and expected[name].any()
        np.testing.assert_allclose(found[name], expected[name], atol=1e-12)


@each_cell
@pytest.mark.parametrize("options", [{"members": 16}, {"update_every": 2}, {"bptt": 2}])
@pytest.mark.slow
def test_training_a_cell_that_skips_steps(condition, loss, options):
    data = {"X": arrays_with_gaps()["X"]}
    found, expected = (
        elman.Trainer(network, size={"unit": 2}, threads=1, **options).fit(
            data, 2, lengths=[6, 2, 5]
        )
        for network in cells(condition, loss)
    )
    for name, weights in expected.weights.items():
        np.testing.assert_allclose(found.weights[name], weights, atol=1e-5)


@pytest.mark.parametrize("name", ["elman", "gru", "lstm"])
def test_a_bundled_cell_needs_no_flags(name):
    network = with_loss(name)
    sizes = network.axis_sizes({})
    derived = differentiate(network.program, sizes, "loss", network.program.named("param"))
    assert not [name for name in derived.program.tensors if "_reached" in name]
    portable = network._portable(None, ["Y", "Y_h"], {})
    assert portable.for_autograd.program == portable.program
