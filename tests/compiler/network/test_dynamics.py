"""Jacobians and fixed points, against PyTorch, finite differences and plain runs."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import elman
from support import HEADER, WORDS, assert_same, random_arrays, with_loss

SIZES = {"time": 4, "batch": 2, "feature": 2, "unit": 3}
CELL = (
    HEADER + "let s[t in -2..0, b in 0..batch, h in 0..unit] = 0.0; let s[t in 0..time, b, h] = {};"
)


def test_gradients_of_chosen_arrays():
    network = with_loss("elman")
    arrays = random_arrays(network, **SIZES)
    every = network.gradients(arrays, backend="reference")
    assert_same(network.gradients(arrays, wrt="R"), {"R": every["R"]})
    assert list(network.gradients(arrays, wrt=["X", "W"], backend="reference")) == ["X", "W"]
    with pytest.raises(elman.ElmanError, match=r"`wrt=`.*`Y`"):
        network.gradients(arrays, wrt="Y")


@pytest.mark.parametrize("backend", ["native", "reference"])
@pytest.mark.parametrize(("of", "wrt"), [("Y_h", "start"), ("Y", "X"), ("Y_h", "R")])
def test_a_jacobian_matches_finite_differences(of, wrt, backend):
    network, options = elman.Network.load("elman"), {"lengths": [4, 2], "backend": backend}
    arrays = random_arrays(network, **SIZES) | {"start": np.zeros((2, 3))}
    given = {name: values for name, values in arrays.items() if name != "start"}
    jacobian = network.jacobian(given, of, wrt, **options)
    direction = np.random.default_rng(1).normal(size=arrays[wrt].shape)
    up, down = (
        network.run({**arrays, wrt: arrays[wrt] + step * direction}, of, **options)[of]
        for step in (1e-6, -1e-6)
    )
    product = {"start": "bhk,bk->bh", "X": "bthui,ubi->tbh", "R": "bhjk,jk->bh"}[wrt]
    np.testing.assert_allclose(np.einsum(product, jacobian, direction), (up - down) / 2e-6, 0, 1e-7)


def test_a_jacobian_matches_pytorch(torch):
    gru, x, start = torch.nn.GRU(2, 3).double(), np.ones((4, 2, 2)), np.zeros((1, 2, 3))
    whole = torch.autograd.functional.jacobian(
        lambda s: gru(torch.tensor(x), s)[1], torch.tensor(start)
    )
    jacobian = elman.from_torch(gru).jacobian({"X": x})
    np.testing.assert_allclose(jacobian, np.einsum("bhbk->bhk", whole[0, :, :, 0]), atol=1e-10)


def test_an_lstms_points_stay_and_have_the_eigenvalues_of_one_step():
    network = elman.Network.load("lstm")
    arrays = random_arrays(network, scale=2, **SIZES | {"time": 1, "batch": 1})
    cell, hidden = np.random.default_rng(0).normal(size=(2, 50, 3))
    found = network.fixed_points(arrays, {"cell": cell, "hidden": hidden})
    assert len(found) >= 1

    def step(point):
        at = {**arrays, "start_cell": point[None, :3], "start": point[None, 3:]}
        return np.hstack(list(network.run(at, ["Y_c", "Y_h"], backend="reference").values()))[0]

    points = np.hstack([found.states["cell"], found.states["hidden"]])
    for point, eigenvalues in zip(points, found.eigenvalues, strict=True):
        np.testing.assert_allclose(step(point), point, atol=1e-9)
        matrix = [(step(point + move) - step(point - move)) / 2e-6 for move in 1e-6 * np.eye(6)]
        np.testing.assert_allclose(np.poly(eigenvalues), np.poly(np.array(matrix)), atol=1e-6)


def test_a_delay_of_two_steps_with_an_input_for_each_start():
    network = elman.Network(CELL.format("s[t - 1, b, h] + 2 * s[t - 2, b, h] + X[t, b, 0]"))
    found = network.fixed_points({"X": np.float32([[[2], [4], [2]]])}, {"s": np.ones((3, 1))})
    np.testing.assert_allclose(found.states["s"][np.argsort(found.start % 2), 0], [-1, -2])
    np.testing.assert_allclose(found.eigenvalues, [[2, -1], [2, -1]])


@pytest.mark.parametrize(
    ("rule", "stability"),
    [
        ("s[t - 1, b, h]", ["marginal"] * 8),
        ("s[t - 1, b, h] + 0.001", []),
        ("s[t - 1, b, h] + exp(-s[t - 1, b, h])", []),
        ("tanh(s[t - 1, b, h])", ["marginal"]),
    ],
)
def test_line_attractors_drifts_and_multiple_roots(rule, stability):
    starts = {"s": np.linspace(-2, 2, 8)[:, None]}
    assert elman.Network(CELL.format(rule)).fixed_points({}, starts).stability == stability


def test_a_function_of_a_matrix_state_is_not_counted():
    network = elman.Network(f"""{HEADER}
        let x[-1, b, h in 0..unit, i in 0..feature] = 0.0;
        let r[t in -1..time, b, h, i] = tanh(x[t, b, h, i]);
        let x[t in 0..time, b, h, i] = 0.5 * x[t - 1, b, h, i] + r[t - 1, b, h, i] + X[t, b, i];
    """)
    found = network.fixed_points({"X": [0, 0]}, {"x": np.full((2, 3, 2), 0.01)})
    assert {name: rows.shape for name, rows in found.states.items()} == {"x": (1, 3, 2)}
    np.testing.assert_allclose(found.eigenvalues, np.full((1, 6), 1.5))


@pytest.mark.parametrize(
    ("name", "steps", "starts", "message"),
    [
        ("elman", 1, {"s": np.ones((5, 3))}, "must hold the states `hidden`"),
        ("elman", 1, {"hidden": np.ones((5, 4))}, "makes `unit` 4"),
        ("elman", 1, {"hidden": np.full((5, 3), np.nan)}, "has nan"),
        ("elman", 2, {"hidden": np.ones((5, 3))}, "just one step"),
        ("bidirectional", 1, {}, "runs in pieces"),
    ],
)
def test_what_is_refused(name, steps, starts, message):
    network = elman.Network.load(name)
    arrays = random_arrays(network, **SIZES | {"time": steps, "batch": 1})
    with pytest.raises(elman.ElmanError, match=message):
        network.fixed_points(arrays, starts)


@pytest.mark.parametrize(
    ("options", "state"), [({"layers": 2}, "layer2.hidden"), ({"network": "jordan"}, "context")]
)
def test_a_model_settles_at_a_point_that_was_found(options, state):
    inputs = np.random.default_rng(0).normal(50, 10, size=(8, 6, 2))
    model = elman.train(inputs, targets=inputs[..., 0], hidden=3, epochs=1, **options)
    found = model.fixed_points([55, 40], starts=32)
    last = model.states(np.tile([55.0, 40.0], (1, 300, 1)), state).filter(like="unit").iloc[-1]
    assert np.abs(found.states[state] - last.to_numpy()).max(axis=1).min() < 1e-4


def test_a_symbol_is_held_and_drawn(model):
    found, axes = model.fixed_points("a", WORDS, starts=64), Figure().add_subplot()
    weights, point = model.weights, found.states["hidden"][0]
    net = weights["W"][:, model.symbols.index("a")] + weights["R"] @ point + weights["bias"]
    np.testing.assert_allclose(np.tanh(net), point, atol=1e-9)
    assert elman.figures.fixed_points(model, "a", WORDS, axes=axes, starts=64) is axes
    assert sum(len(marks.get_offsets()) for marks in axes.collections) == len(found)
    with pytest.raises(elman.ElmanError, match="one symbol"):
        model.fixed_points("a b")


def test_a_series_is_held_at_its_mean_by_default():
    values = 50 + 10 * np.random.default_rng(0).normal(size=60)
    model = elman.train(values, kind="series", hidden=3, epochs=1)
    centre = next(iter(model._coding.series.values())).scaling.centre
    assert_same(model.fixed_points(centre).states, model.fixed_points().states)


def test_a_trainers_model_searches_from_the_states_of_its_data():
    weights, data = {"W": [[1.0]], "R": [[2.0]]}, {"X": np.linspace(-1, 1, 12).reshape(3, 4, 1)}
    model = elman.Trainer(with_loss("elman"), weights=weights).model()
    assert model.fixed_points(data=data).stability == ["stable", "stable", "1 unstable direction"]
    (point,) = model.fixed_points({"X": [3]}, data).states["hidden"]
    np.testing.assert_allclose(np.tanh(3 + 2 * point), point)
    assert len(elman.figures.fixed_points(model, data=data).lines) == 4
