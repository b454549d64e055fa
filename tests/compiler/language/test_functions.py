"""`fn`, `logsumexp`, `softmax`, any exponent, and `pi`."""

import numpy as np
import pytest
import scipy.special

import elman

both = pytest.mark.parametrize("backend", ["native", "reference"])
VECTOR = "axis n; input x[n];\n"
MATRIX = "axis row; axis column; input x[row, column];\n"


@both
def test_a_function_reads_its_own_names_and_not_its_callers(backend):
    network = elman.Network(
        VECTOR
        + """param k;
        fn flow(level, inflow) = inflow - k * sqrt(level);
        fn twice(level) = { let x = flow(level, 9); flow(x, 0) + sum[j in 0..3](j * level) };
        let y[k] = twice(x[k] + 1) + sum[j in 0..n](twice(1) * (j == k));"""
    )
    x = np.array([0.0, 3, 8])

    def twice(level):
        return -0.5 * np.sqrt(9 - 0.5 * np.sqrt(level)) + 3 * level

    found = network.run({"x": x, "k": 0.5}, backend=backend)["y"]
    np.testing.assert_allclose(found, twice(x + 1) + twice(1))


def test_an_argument_is_drawn_once():
    network = elman.Network(VECTOR + "fn gap(a) = a - a; let y[i] = x[i] + gap(normal(1));")
    assert not network.run({"x": np.zeros(5)})["y"].any()


def test_the_new_words_are_not_reserved():
    network = elman.Network(
        "input use; input fn; param pi; param beta; let as = use + fn * pi;"
        "let softmax = as + beta; let logsumexp = softmax;"
    )
    assert network.run({"use": 1, "fn": 2, "pi": 3, "beta": 4})["logsumexp"] == 11
    found = elman.Network("input x = pi; let y = x + 2 ^ pi;").run({})["y"]
    assert found == pytest.approx(np.pi + 2**np.pi)


@pytest.mark.parametrize(
    ("statements", "code", "words"),
    [
        ("fn f(a) = f(a); let y = 1;", "cycle", "f → f"),
        ("fn f(a) = g(a); fn g(a) = 1 + f(a); let y = f(1);", "cycle", "f → g → f"),
        ("fn f(a) = a; let y = f(1, 2);", "syntax", "Write `f(a)`"),
        ("fn f(a, a) = a; let y = 1;", "syntax", "two arguments"),
        ("fn tanh(a) = a; let y = 1;", "overlap", "already"),
        ("fn f(a) = x[0]; let y = f(1);", "syntax", "nothing that has indices"),
        ("fn f(a) = i; let y[i] = f(x[i]);", "unknown-name", "`i`"),
        ("let y = softmax[i](x[0]);", "syntax", "in use here"),
        (
            "fn f0(a) = a + a;"
            + "".join(f"fn f{n + 1}(a) = f{n}(a) + f{n}(a);" for n in range(40))
            + "let y = f40(1);",
            "syntax",
            "longer than the limit",
        ),
        (
            "fn f0(a) = a;"
            + "".join(f"fn f{n + 1}(a) = f{n}(a);" for n in range(1500))
            + "let y = f1500(1);",
            "syntax",
            "deeper than the limit",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_gets_a_finding(statements, code, words):
    errors = [f for f in elman.Network(VECTOR + statements).audit() if f.severity == "error"]
    assert (errors[0].code, errors[0].line) == (code, 2) and words in errors[0].message


@both
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_softmax_and_logsumexp_do_not_overflow(backend, dtype, tolerance):
    network = elman.Network(
        MATRIX
        + """let total[r] = logsumexp[c](x[r, c]); let p[r, c] = softmax[c](x[r, c]);
        let loss = sum[r](total[r]);"""
    )
    x = np.array([[1000, -1000, 999], [-1000, -1001, -np.inf], [0.1, 0.2, 0.3]], dtype)
    found = network.run({"x": x}, ["total", "p"], backend=backend)
    expected = scipy.special.softmax(x.astype(float), axis=1)
    np.testing.assert_allclose(found["total"], scipy.special.logsumexp(x, axis=1), tolerance)
    np.testing.assert_allclose(found["p"], expected, tolerance)
    np.testing.assert_allclose(
        network.gradients({"x": x}, backend=backend)["x"], expected, tolerance
    )
    assert (
        network.run({"x": np.full_like(x, -np.inf)}, "total", backend=backend)["total"][0]
        == -np.inf
    )


def test_a_softmax_over_time_stops_at_each_length():
    network = elman.Network(
        "axis time: time; axis batch: batch; input x[time, batch];"
        " let p[t, b] = softmax[t](x[t, b]);"
    )
    found = network.run({"x": np.zeros((4, 2))}, lengths=[4, 2])["p"]
    assert found.T.tolist() == [[0.25] * 4, [0.5, 0.5, 0, 0]]


@both
def test_any_exponent_is_as_in_pytorch(backend):
    torch = pytest.importorskip("torch")
    network = elman.Network(VECTOR + "input y[n]; let z[i] = x[i] ^ y[i]; let loss = sum[i](z[i]);")
    pairs = [
        (2, 0.5),
        (0, 2),
        (0, 1),
        (0, 0),
        (3, 0),
        (-2, 3),
        (-2, 2),
        (-2, 0.5),
        (1, 7),
        (5, -1.5),
    ]
    x, y = (
        torch.tensor(each, dtype=torch.float64, requires_grad=True)
        for each in zip(*pairs, strict=True)
    )
    (z := x**y).sum().backward()
    arrays = {"x": x.detach().numpy(), "y": y.detach().numpy()}
    np.testing.assert_allclose(network.run(arrays, "z", backend=backend)["z"], z.detach())
    gradients = network.gradients(arrays, backend=backend)
    np.testing.assert_allclose(gradients["x"], x.grad)
    np.testing.assert_allclose(gradients["y"], y.grad)
    assert gradients["y"][1] == 0
