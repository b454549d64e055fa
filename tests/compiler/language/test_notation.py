"""Functions, powers, lookups, noise, initialisers and the warning `no-gradient`."""

import warnings
from functools import partial

import numpy as np
import onnxruntime
import pytest
from scipy import stats

import elman
from elman._compiler.backends import reference
from elman._compiler.graph.compose import connect, instantiate
from elman._compiler.language.printer import show_program
from elman._compiler.runtime.arguments import noise_seeds
from support import HEADER, WORDS, assert_matches_finite_differences, assert_same, random_arrays

BACKENDS = ["native", "reference"]
VECTORS = "axis n; input x[n]; input y[n];\n"


def errors(source):
    return [f"{finding.code}: {finding.message}" for finding in elman.Network(source).audit()]


def printed(network):
    return elman.Network(show_program(network.program))


EXPRESSIONS = {
    "sin(x[i]) * cos(y[i])": lambda x, y: x.sin() * y.cos(),
    "min(x[i], y[i])": lambda x, y: x.minimum(y),
    "3 * max(x[i], y[i])": lambda x, y: 3 * x.maximum(y),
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
def test_values_and_gradients_equal_pytorch(torch, text):
    network = elman.Network(f"{VECTORS} let z[i] = {text}; let loss = sum[i](z[i]);")
    assert printed(network).program.equations == network.program.equations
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


ROWS = "axis time: time; axis batch: batch; axis unit; axis subject; input X[time, batch, unit];"
LOOKUPS = f"""{ROWS}
    input who[batch]: subject; input word[time, batch]: subject;
    input next[unit]: unit; input friend[subject]: subject; input one: subject;
    param E[subject, unit]; param R[out unit, in unit]; param own[subject, out unit, in unit];
    let s[-1, b, h] = E[who[b], h];
    let s[t in 0..time, b, h] = tanh(
        X[t, b, h] + s[t - 1, b, next[h]] + E[one, h] * (h == word[t, b])
        + sum[k](R[h, k] * E[word[t, b], k]) + sum[k](R[h, k] * s[t - 1, b, next[k]])
        + sum[k](own[friend[who[b]], h, k] * s[t - 1, b, k])
    );
    let loss = sum[t, b, h](s[t, b, h] ^ 2);
"""
LENGTHS = [4, 2, 3]


def lookup_arrays():
    network, random = elman.Network(LOOKUPS), np.random.default_rng(0)
    arrays = random_arrays(network, scale=0.2, time=4, batch=3, unit=19, subject=5)
    word = random.integers(5, size=(4, 3)).astype(np.float32)
    word[2:, 1] = np.nan, 1e9  # padding
    whole = {"who": [4, 0, 4], "word": word, "next": random.integers(19, size=19), "one": 2}
    return network, arrays | whole | {"friend": np.array([1, 1, 0, 4, 3], np.uint8)}


def test_lookups_equal_numpy_and_their_gradients_scatter():
    network, a = lookup_arrays()
    expected = np.zeros((4, 3, 19))
    for b, who in enumerate(a["who"]):
        s = a["E"][who]
        for t, word in enumerate(a["word"][: LENGTHS[b], b].astype(int)):
            net = a["X"][t, b] + s[a["next"]] + a["E"][2] * (np.arange(19) == word)
            net += a["R"] @ (a["E"][word] + s[a["next"]]) + a["own"][a["friend"][who]] @ s
            expected[t, b] = s = np.tanh(net)
    for backend in BACKENDS:
        assert_same(printed(network).run(a, "s", lengths=LENGTHS, backend=backend), {"s": expected})
    gradients = network.gradients(a, lengths=LENGTHS)
    assert gradients.keys() == {"X", "E", "R", "own"}
    reals = {name: a[name] for name in gradients}
    whole = {name: np.nan_to_num(a[name]) % 19 % (19 if name == "next" else 5) for name in a}
    carrying = elman.Network(LOOKUPS, {name: whole[name] for name in a.keys() - reals})
    assert_matches_finite_differences(carrying, reals, gradients, LENGTHS)
    written_out = elman.Network(network.check(gradients=True).values["gradients"])
    assert_same(written_out.run(a, "d_E", lengths=LENGTHS), {"d_E": gradients["E"]})


def test_views_show_lookups():
    network = elman.Network(LOOKUPS)
    assert network.check(cell="s[-1, 2, 3]").values["cell"]["reads"] == ["E[who[2], 3]", "who[2]"]
    assert "word[1]" in network._repr_html_()


@pytest.mark.parametrize("who", [[0, 5, 0], [0, -1, 0], [0, 0.5, 0], [0, np.nan, 0], [0, 2**32, 0]])
def test_a_bad_index_is_refused(who):
    network, arrays = lookup_arrays()
    with pytest.raises(elman.ElmanError, match=r"`who\[1\]` is .* from 0 to 4"):
        network.run(arrays | {"who": who}, lengths=LENGTHS)


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("E[who[b], h]", "E[who[0], h]", "batch-mixing"),
        ("E[who[b], h]", "E[next[h], h]", "axis-mismatch: `next` runs along `unit`"),
        ("E[one, h]", "E[X[t, b, h], h]", "axis-mismatch: `X` is not an integer input"),
        ("E[word[t, b], k]", "E[word[t - 1, b], k]", "undefined-read"),
        ("E[who[b], h]", "E[who[b] + 1, h]", "syntax"),
        ("let loss", "let word[-1, b] = 0; let loss", "overlap"),
        ("let loss", "let z[who[0]] = 0; let loss", "syntax"),
        ("let loss", "input other[batch]: batch; let loss", "axis-mismatch: `other` cannot index"),
        ("one: subject", "one: subjects", "unknown-name"),
        ("one: subject", "one: subject = 0", "syntax"),
    ],
)
def test_mistakes_in_lookups_are_found(old, new, error):
    assert errors(LOOKUPS) == []
    (found,) = errors(LOOKUPS.replace(old, new))
    assert found.startswith(error)


NOISY = f"""{ROWS}
    input sigma = 0.5; param R[out unit, in unit];
    let drift[t in 0..time] = uniform(0.2);
    let s[-1, b, h] = normal(1);
    let s[t in 0..time, b, h] = tanh(
        X[t, b, h] + drift[t] + normal(sigma) + uniform(sigma, 1 + s[t - 1, b, h])
        + sum[k]((R[h, k] + normal(0.1)) * s[t - 1, b, k])
    );
    let last[b, h] = s[time - 1, b, h];
    let loss = sum[t, b, h](s[t, b, h] ^ 2);
"""


def test_draws_are_independent_and_have_their_distributions():
    network = elman.Network(f"""{ROWS}
        let a[t, b, h] = X[t, b, h] + normal(2);
        let c[t, b, h] = (normal(1) - normal(1)) * sqrt(2);
        let u[t, b, h] = uniform(3);
        let v[t, b, h] = uniform(-5, -2);
        let same[t, b, h] = {{ let n = normal(1); n - n }};
    """)
    arrays = {"X": np.zeros((40, 50, 33), np.float32)}
    found, other = network.run(arrays, seed=1), network.run(arrays, seed=2)
    assert_same(found, network.run(arrays, seed=1, backend="reference"), 1e-6)
    assert not found.pop("same").any()
    for name in "ac":
        assert stats.kstest(found[name].ravel(), "norm", (0, 2)).pvalue > 0.001
    for name, bounds in (("u", (-3, 6)), ("v", (-5, 3))):
        assert stats.kstest(found[name].ravel(), "uniform", bounds).pvalue > 0.001
    neighbours = [np.roll(found["a"], 1, axis) for axis in range(3)]
    samples = [draws.ravel() for draws in (*found.values(), other["a"], *neighbours)]
    assert np.abs(np.corrcoef(samples) - np.eye(8)).max() < 0.02


def test_the_gradient_sees_the_same_draws_and_the_seeds_stay_hidden():
    network = elman.Network(NOISY)
    arrays = random_arrays(network, time=4, batch=3, unit=5)
    arrays = {name: arrays[name] for name in ("X", "R", "sigma")}
    gradients = network.gradients(arrays, lengths=LENGTHS)
    assert gradients.keys() == arrays.keys()
    assert_matches_finite_differences(network, arrays, gradients, LENGTHS)
    assert_same(printed(network).run(arrays, "s"), network.run(arrays, "s"))
    source = network.check(gradients=True).values["gradients"]
    assert_same(elman.Network(source).run(arrays, "d_R", lengths=LENGTHS), {"d_R": gradients["R"]})
    with pytest.raises(elman.ElmanError) as refusal:
        network.run({"noise.seedz": 0})
    shown = source + network.describe() + network._repr_html_() + str(refusal.value)
    assert "noise.seed" not in shown.replace("noise.seedz", "")


@pytest.mark.parametrize("backend", BACKENDS)
def test_noise_is_the_same_in_pieces_and_in_blocks(backend):
    network, random = elman.Network(NOISY), np.random.default_rng(0)
    x, weights = random.normal(size=(45, 50, 2)), {"R": random.normal(size=(2, 2)) / 4}
    options = {"seed": 7, "backend": backend}
    whole = network.run({"X": x, **weights}, ["s", "last"], **options)
    assert_same(network.run({"X": x, **weights}, "last", **options), {"last": whole["last"]})
    state = None
    for piece in (slice(0, 2), slice(2, 3), slice(3, 9)):
        found, state = network.advance({"X": x[piece], **weights}, state, "s", **options)
        assert_same(found, {"s": whole["s"][piece]})


def test_each_example_of_a_ragged_stream_counts_its_own_steps():
    network = elman.Network(f"{ROWS} let Y[t, b, h] = X[t, b, h] + normal(1);")
    arrays = {"X": np.zeros((4, 3, 2))}
    whole = network.run({"X": np.zeros((8, 3, 2))})["Y"]
    found, _ = network.advance(arrays, network.advance(arrays, lengths=LENGTHS)[1])
    for b, length in enumerate(LENGTHS):
        np.testing.assert_array_equal(found["Y"][:, b], whole[length : length + 4, b])


def test_copies_of_a_program_look_up_their_own_tables_and_draw_their_own_noise():
    program = elman.Network(f"""{ROWS}
        input who[batch]: subject; param E[subject];
        let Y[t, b, h] = X[t, b, h] + E[who[b]] + normal(1);
    """).program
    both = connect(*(instantiate(program, scope, {}, {"X": "X"}) for scope in "pq"))
    arrays = {"X": np.zeros((50, 2, 50)), "p.who": [0, 1], "q.who": [1, 0], **noise_seeds(0, 2)}
    arrays |= {"p.E": [0, 10], "q.E": [20, 30]}
    sizes = {"time": 50, "batch": 2, "unit": 50, "subject": 2}
    p, q = reference.run(both, sizes, float, arrays, np.array([50, 50]), ["p.Y", "q.Y"]).values()
    np.testing.assert_allclose([p.mean((0, 2)), q.mean((0, 2))], [[0, 10], [30, 20]], atol=0.1)
    assert abs(np.corrcoef(p[:, 0].ravel(), q[:, 0].ravel())[0, 1]) < 0.08


@pytest.mark.usefixtures("torch")
def test_initialisers_use_arithmetic_and_two_bounds():
    network = elman.Network("""
        axis n = 10000; axis m = 4; param a[n] = normal(1.5 / sqrt(m));
        param b[n] = uniform(-5, -2); param c = 1 / m; let y[i] = a[i] + b[i] + c;
    """)
    a, b, c = (each.detach().numpy() for each in printed(network).to_torch().parameters())
    np.testing.assert_allclose([a.std(), b.min(), b.max(), c], [0.75, -5, -2, 0.25], rtol=0.02)


@pytest.mark.parametrize("backend", ["torch", "native"])
def test_a_module_looks_up_and_refuses_a_bad_index(torch, backend):
    network, arrays = lookup_arrays()
    weights = {name: arrays.pop(name) for name in ("E", "R", "own")}
    module = network.to_torch(weights, backend=backend)
    inputs = {name: torch.as_tensor(values) for name, values in arrays.items()}
    module(inputs, lengths=LENGTHS)["loss"].backward()
    expected = network.gradients(arrays | weights, wrt=list(weights), lengths=LENGTHS)
    assert_same({name: each.grad.numpy() for name, each in module.named_parameters()}, expected)
    for who in (5, -1):
        with pytest.raises(elman.ElmanError, match=r"`who\[1\]` is .* from 0 to 4"):
            module(inputs | {"who": torch.tensor([0, who, 0])}, lengths=LENGTHS)


def test_an_onnx_file_looks_up_and_fails_on_a_bad_index(tmp_path):
    network, arrays = lookup_arrays()
    weights = {name: arrays.pop(name) for name in ("E", "R", "own", "friend")}
    network.to_onnx(tmp_path / "a.onnx", weights, observe="s")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    whole = {name: np.nan_to_num(values).astype(np.int64) for name, values in arrays.items()}
    inputs = {name: np.asarray(values) for name, values in whole.items()}
    inputs |= {"X": arrays["X"].astype(np.float32), "lengths": np.array(LENGTHS)}
    expected = network.run(arrays | weights, "s", lengths=LENGTHS)
    assert_same({"s": session.run(None, inputs)[0]}, expected, 1e-5)
    for who in (5, -1):
        with pytest.raises(Exception, match="out of data bounds"):
            session.run(None, inputs | {"who": np.array([0, who, 0])})


def test_exports_refuse_noise_by_name(tmp_path):
    network = elman.Network(NOISY)
    for export in (network.to_torch, partial(network.to_onnx, tmp_path / "a.onnx")):
        with pytest.raises(elman.ElmanError, match="draws noise"):
            export(size={"unit": 2})


THRESHOLD = f"""{HEADER}
    param W[unit, feature]; param gain[unit];
    let v[t, b, h] = sum[i](W[h, i] * X[t, b, i]);
    let Y[t, b, h] = gain[h] * (v[t, b, h] > 0);
"""


def test_a_hard_threshold_gets_a_warning_and_a_surrogate_does_not():
    (finding,) = elman.Network(THRESHOLD).audit()
    assert (finding.code, finding.severity) == ("no-gradient", "warning")
    assert "`W`" in finding.message
    surrogate = "(v[t, b, h] + stop_gradient((v[t, b, h] > 0) - v[t, b, h]))"
    assert errors(THRESHOLD.replace("(v[t, b, h] > 0)", surrogate)) == []


def test_both_trainers_warn_of_weights_that_cannot_move():
    with pytest.warns(UserWarning, match="No gradient of the loss reaches `W`, "):
        elman.train(WORDS, network=elman.Network(THRESHOLD), hidden=2, epochs=0, valid=0)
    network = elman.Network(THRESHOLD + "let loss = sum[t, b, h](Y[t, b, h]);")
    with pytest.warns(UserWarning, match="No gradient of the loss reaches `W`, "):
        elman.Trainer(network)
    with warnings.catch_warnings(action="error"):
        elman.Trainer(network, freeze="W")


def test_train_draws_noise_while_it_learns_and_not_when_it_scores():
    def trained(noise, **options):
        source = elman.Network.load("elman").source.replace("+ bias[h]", f"+ bias[h] + {noise}")
        options |= {"hidden": 4, "layers": 2, "valid": 0, "dropout": 0}
        return elman.train(WORDS, network=elman.Network(source), **options)

    noisy, quiet = trained("normal(1)", epochs=3), trained("0", epochs=3)
    assert np.abs(noisy.weights["R"] - quiet.weights["R"]).max() > 1e-3
    without = trained("0", epochs=0, initial_weights=noisy.weights)
    np.testing.assert_allclose(*(each.score(WORDS)["log_prob"] for each in (noisy, without)), 1e-6)
