"""What the notation means, and what `run` and `gradients` accept."""

import math
import pickle

import numpy as np
import pytest

import elman
from support import HEADER, assert_matches_finite_differences, assert_same, random_arrays, with_loss

SCALARS = "axis time: time; axis batch: batch; input x[time, batch];\n"
both_backends = pytest.mark.parametrize("backend", ["native", "reference"])


@both_backends
@pytest.mark.parametrize(
    ("equations", "expected"),
    [
        ("let y[-1, b] = 0; let y[t, b] = x[t, b] + y[t - 1, b];", [[1, 10], [3, 30], [6, 0]]),
        ("let y[time, b] = 0; let y[t, b] = x[t, b] + y[t + 1, b];", [[6, 30], [5, 20], [3, 0]]),
        ("let y[0, b] = 5; let y[t + 1, b] = x[t, b] + y[t, b];", [[5, 5], [6, 15], [8, 0]]),
        ("let y[b] = sum[t](x[t, b]) / time;", [2, 15]),
        ("let y[b] = max[t](-x[t, b]);", [-1, -10]),
        ("let y[b] = x[time - 1, b];", [3, 20]),
        ("let y[t] = sum[b](x[t, b]);", [11, 22, 3]),
        ("let y = sum[t](sum[b](x[t, b]));", 36),
        ("let y = sum[t in 0..time, b in 0..batch](1);", 5),
        (
            "let y[t in 0..time, b] = sum[s](if s <= t { x[s, b] } else { 0 });",
            [[1, 10], [3, 30], [6, 0]],
        ),
        ("let y[t in 1..time, b] = x[t, b] - x[t - 1, b];", [[0, 0], [1, 10], [1, 0]]),
        ("let y[b, 0] = x[0, b]; let y[b, 1] = -1 - 2 * -3;", [[1, 5], [10, 5]]),
        ("mixes batch let y[t, b] = x[t, b] - sum[c](x[t, c]);", [[-10, -1], [-20, -2], [0, 0]]),
        (
            "let y[-1, b] = 1; let g[t, b] = 2 * y[t - 1, b];"
            "let y[0, b] = g[0, b] + 100; let y[t in 1..time, b] = g[t, b] + x[t, b];",
            [[102, 102], [206, 224], [415, 0]],
        ),
    ],
)
def test_meaning_on_ragged_sequences(backend, equations, expected):
    x = np.array([[1, 10], [2, 20], [3, np.nan]])
    y = elman.Network(SCALARS + equations).run({"x": x}, "y", lengths=[3, 2], backend=backend)["y"]
    assert y.tolist() == expected


def test_axes_of_equal_size_are_not_confused():
    network = elman.Network(
        SCALARS + "let h[-1, b] = 0; let h[t, b] = tanh(x[t, b] + 0.5 * h[t - 1, b]);"
    )
    h = network.run({"x": [[1, 0], [0, 0]]})["h"]
    np.testing.assert_allclose(h.T, [[0.7616, 0.3634], [0, 0]], atol=1e-4)


def test_no_state_leaks_between_calls():
    network = elman.Network.load("elman")
    arrays = random_arrays(network, time=4, batch=1, feature=1, unit=3)
    whole = network.run(arrays)
    assert list(whole) == ["Y", "Y_h"]
    assert_same(network.run(arrays), whole, 0)
    half = network.run({**arrays, "X": arrays["X"][:2]})
    rest = network.run({**arrays, "X": arrays["X"][2:], "start": half["Y_h"]})
    np.testing.assert_array_equal(np.concatenate([half["Y"], rest["Y"]]), whole["Y"])


def test_no_value_leaks_from_an_earlier_call():
    network, sizes = with_loss("lstm"), {"time": 4, "batch": 3, "feature": 2, "unit": 19}
    arrays = random_arrays(network, **sizes)
    network.gradients({name: array * np.nan for name, array in arrays.items()})
    expected = network.gradients(arrays, lengths=[1, 3, 2], backend="reference")
    assert_same(network.gradients(arrays, lengths=[1, 3, 2]), expected)


def test_a_result_does_not_depend_on_neighbours():
    network = with_loss("elman")
    pair = random_arrays(network, dtype=np.float32, time=40, batch=2, feature=3, unit=20)
    alone = {**pair, "X": pair["X"][:2, :1], "G": pair["G"][:2, :1], "start": pair["start"][:1]}
    beside = network.gradients(pair, lengths=[2, 40])["X"]
    np.testing.assert_array_equal(beside[:2, :1], network.gradients(alone)["X"])
    assert not beside[2:, 0].any()


def test_any_memory_layout_is_accepted_and_left_alone():
    network = elman.Network.load("elman")
    arrays = random_arrays(network, time=3, batch=2, feature=4, unit=5)
    awkward = {
        **arrays,
        "X": np.repeat(arrays["X"], 2, axis=2)[:, :, ::2],
        "R": np.asfortranarray(arrays["R"]),
        "W": arrays["W"].astype(">f8"),
    }
    for array in awkward.values():
        array.flags.writeable = False
    assert_same(network.run(awkward), network.run(arrays), 0)


@both_backends
def test_gradients_at_awkward_points(backend):
    network = elman.Network(
        "axis n; input x[n]; input spare[n];"
        "let loss = max[i](x[i]) + sum[i](if x[i] > 0 { let r = sqrt(x[i]); r } else { 0 });"
    )
    gradients = network.gradients({"x": [4, -1, 4, 0]}, backend=backend)
    assert gradients["x"].tolist() == [0.75, 0, 0.75, 0]  # equal maxima share; no 0 × NaN
    assert gradients["spare"].tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize(
    "equations",
    [
        "mixes batch let y[t, b, i] = X[t, b, i] - sum[c](X[t, c, i]) / batch;",
        "let w[t, s, b] = tanh(sum[i](X[t, b, i] * X[s, b, i])); let y[t, b, i] = sum[s](w[t, s, "
        "b] * X[s, b, i]);",
        "input M[feature, feature]; let S[i, j] = M[i, j] * M[j, i] + M[i, i]; let y[t, b, i] = "
        "sum[j](S[i, j] * X[t, b, j]);",
        "let X[-1, b, i] = 0.5; let y[t, b, i] = X[t, b, i] * X[t - 1, b, i];",
        "let y[t, b, 0] = 1; let y[t, b, i in 1..feature] = X[t, b, i - 1] * X[t, b, i];",
    ],
)
def test_unusual_shapes(equations):
    network = elman.Network(HEADER + equations + "let loss = sum[t, b, i](tanh(y[t, b, i]));")
    arrays, lengths = random_arrays(network, time=4, batch=3, feature=19), [4, 1, 3]
    gradients = network.gradients(arrays, lengths=lengths)
    assert_same(gradients, network.gradients(arrays, lengths=lengths, backend="reference"))
    assert_matches_finite_differences(network, arrays, gradients, lengths)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"W": None}, {}, r"No array was given for W\[unit, feature\]"),
        ({"w": np.zeros((5, 4))}, {}, "no input or parameter `w`"),
        ({"W": np.zeros((4, 5))}, {}, "makes `unit` 4, but `start` makes it 5"),
        ({"X": np.zeros((3, 4))}, {}, r"declared X\[time, batch, feature\]"),
        ({"X": np.zeros((0, 2, 4))}, {}, "`time` is empty"),
        ({"X": np.zeros((3, 2, 4), int)}, {}, "dtype int"),
        ({"X": np.zeros((3, 2, 4), np.float16)}, {}, "dtype float16"),
        ({"X": np.zeros((3, 2, 4), np.float32)}, {}, "`X` is float32 but `start` is float64"),
        ({"X": [[1], [2, 3]]}, {}, "not an array of numbers"),
        ({"X": "words"}, {}, "dtype"),
        ({}, {"lengths": [3, 0]}, "between 1 and 3"),
        ({}, {"lengths": [3, 4]}, "between 1 and 3"),
        ({}, {"lengths": [3]}, "each of the 2 examples"),
        ({}, {"lengths": [1.5, 2]}, "whole number"),
        ({}, {"observe": ["hiden"]}, "Did you mean `hidden`"),
        ({}, {"backend": "gpu"}, "native, reference"),
    ],
)
def test_bad_arguments_are_named(change, options, message):
    network = elman.Network.load("elman")
    arrays = random_arrays(network, time=3, batch=2, feature=4, unit=5) | change
    with pytest.raises(elman.ElmanError, match=message):
        network.run({name: a for name, a in arrays.items() if a is not None}, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"of": "Y"}, "needs one number"), ({"of": "cost"}, "No `let`"), ({"bptt": 0}, "bptt")],
)
def test_bad_gradient_requests_are_named(options, message):
    with pytest.raises(elman.ElmanError, match=message):
        with_loss("elman").gradients({}, **options)


def test_bounds_are_checked_again_at_the_real_sizes():
    network = elman.Network("axis n; input x[n]; let y = x[4];")
    assert network.run({"x": np.arange(5.0)})["y"] == 4
    with pytest.raises(elman.ElmanError, match=r"x\[4\], which lies outside"):
        network.run({"x": np.arange(4.0)})


def test_a_fixed_example_needs_equal_lengths():
    network = elman.Network(SCALARS + "mixes batch let y[t, b] = x[t, b] - x[t, 0];")
    assert network.run({"x": [[1, 3], [2, 7]]})["y"].tolist() == [[0, 2], [0, 5]]
    with pytest.raises(elman.ElmanError, match="whose length"):
        network.run({"x": [[1, 3], [2, 7]]}, lengths=[1, 2])


@both_backends
def test_sizes_beyond_memory_are_refused(backend):
    network = elman.Network(
        "axis n = 1000000000; input x[n] = 1; let y[i, j, k] = x[i] * x[j] + x[k];"
    )
    with pytest.raises(elman.ElmanError, match="GiB"):
        network.run({}, backend=backend)


def test_loading(tmp_path):
    path = tmp_path / "réseau.rnn"
    path.write_bytes("input é;\r\nlet y = exp(é);\r\n".encode("utf-16"))
    network = pickle.loads(pickle.dumps(elman.Network.load(path)))
    assert network.run({"é": 1})["y"] == pytest.approx(math.e, rel=1e-15)
    with pytest.raises(elman.ElmanError, match="Did you mean `lstm`"):
        elman.Network.load("lsmt")


@pytest.mark.parametrize("backend", ["native", "reference"])
def test_a_ragged_batch_has_a_gradient_through_the_last_step_of_a_pooled_tensor(backend):
    network = elman.Network("""
        axis time: time; axis batch: batch; input X[time, batch];
        let pooled[t] = sum[b](X[t, b]); let loss = 3 * pooled[time - 1];
    """)
    found = network.gradients({"X": np.ones((2, 2))}, lengths=[1, 2], backend=backend)
    assert found["X"].tolist() == [[0, 0], [0, 3]]
