"""`~`: densities against SciPy, gradients against PyTorch, and draws against their laws."""

import numpy as np
import pytest
import scipy.special
from scipy import stats

import elman

HEAD = "axis time: time; axis batch: batch; input y[time, batch];\n"
CHOICE = "axis time: time; axis batch: batch; axis option; input y[time, batch]: option;\n"
LEARNER = """axis trial: time; axis block: batch; axis arm = 2;
input choice[trial, block]: arm; input reward[trial, block]; input chance[block, arm];
param rate in 0..1; param heat in 0..20;
let Q[-1, b, a] = 0.5;
let Q[t in 0..trial, b, a] =
    Q[t - 1, b, a] + (a == choice[t, b]) * rate * (reward[t, b] - Q[t - 1, b, a]);
reward[t, b] ~ bernoulli(chance[b, choice[t, b]]);
choice[t, b] ~ categorical_logit[a](heat * Q[t - 1, b, a]);
"""
# Each distribution, SciPy's for the same arguments, PyTorch's name, and some arguments.
FAMILIES = {
    "bernoulli": (stats.bernoulli, "Bernoulli", [(0.3,), (0.99,)]),
    "bernoulli_logit": (lambda x: stats.bernoulli(scipy.special.expit(x)), None, [(-1.0,)]),
    "poisson": (stats.poisson, "Poisson", [(0.2,), (9.5,), (10.0,), (350.0,)]),
    "normal": (stats.norm, "Normal", [(-3.0, 0.2)]),
    "lognormal": (lambda m, s: stats.lognorm(s, scale=np.exp(m)), "LogNormal", [(1.0, 0.7)]),
    "gamma": (
        lambda a, r: stats.gamma(a, scale=1 / r),
        "Gamma",
        [(0.3, 2.0), (1.0, 1.0), (40.0, 5.0)],
    ),
    "beta": (stats.beta, "Beta", [(0.5, 0.5), (2.0, 11.0)]),
}
CASES = [(name, values) for name, (_, _, cases) in FAMILIES.items() for values in cases]


def observing(name, values):
    """A network in which y has this distribution, and its parameters."""
    arrays = dict(zip("pq", values, strict=False))
    declared = "".join(f"param {each};" for each in arrays)
    return elman.Network(f"{HEAD}{declared} y[t, b] ~ {name}({', '.join(arrays)});"), arrays


@pytest.mark.parametrize(("name", "values"), CASES)
def test_a_density_is_scipys_and_its_gradient_pytorchs(name, values):
    network, arrays = observing(name, values)
    theirs = FAMILIES[name][0](*values)
    y = theirs.rvs((9, 3), random_state=0).astype(float)
    expected = (theirs.logpmf if hasattr(theirs, "pmf") else theirs.logpdf)(y)
    for backend in ("native", "reference"):
        found = network.run({**arrays, "y": y}, backend=backend)
        np.testing.assert_allclose(found["log_likelihood"], expected, 1e-11, 1e-13)
    if torch_name := FAMILIES[name][1]:
        torch = pytest.importorskip("torch")
        leaves = [torch.tensor(v, dtype=torch.float64, requires_grad=True) for v in values]
        (
            -getattr(torch.distributions, torch_name)(*leaves).log_prob(torch.tensor(y)).mean()
        ).backward()
        gradients = network.gradients({**arrays, "y": y})
        np.testing.assert_allclose(
            [gradients[n] for n in arrays], [each.grad for each in leaves], 1e-9
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_huge_logits_lose_nothing(dtype):
    x = np.array([1000, -1000, 999], dtype)
    network = elman.Network(CHOICE + "param x[option]; y[t, b] ~ categorical_logit[a](x[a]);")
    arrays = {"x": x, "y": [[0, 1, 2]]}
    expected = scipy.special.log_softmax(x.astype(float))
    np.testing.assert_allclose(network.run(arrays)["log_likelihood"][0], expected, 1e-6)
    np.testing.assert_allclose(network.gradients(arrays)["x"], np.exp(expected) - 1 / 3, 1e-5)
    for logit in (1000, -1000):
        network, _ = observing("bernoulli_logit", [0])
        arrays = {"p": dtype(logit), "y": np.array([[0, 1]], dtype)}
        assert sorted(network.run(arrays)["log_likelihood"][0]) == [-1000, 0]
        assert network.gradients(arrays)["p"] == np.sign(logit) / 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("name", "values"), CASES)
@pytest.mark.slow
def test_draws_fit_their_distribution(name, values, dtype):
    network, arrays = observing(name, map(dtype, values))
    y = network.simulate(arrays, lengths=[100] * 200, seed=1)["y"].ravel().astype(float)
    theirs = FAMILIES[name][0](*values)
    # A count's place within its own step of the distribution is made uniform.
    below = theirs.cdf(y - 1) if hasattr(theirs, "pmf") else theirs.cdf(y)
    uniform = np.random.default_rng(0).uniform(below, theirs.cdf(y))
    assert stats.kstest(uniform, "uniform").pvalue > 0.002
    assert abs(np.corrcoef(uniform[1:], uniform[:-1])[0, 1]) < 0.03


@pytest.mark.parametrize(
    "written", ["categorical[a](p[a])", "categorical_logit[a](log(p[a]) + 50)"]
)
def test_choices_are_drawn_by_their_chances(written):
    network = elman.Network(CHOICE + f"param p[option]; y[t, b] ~ {written};")
    p = np.array([0.1, 0.6, 0.3, 0])
    y = network.simulate({"p": p}, lengths=[100] * 100)["y"]
    counts = np.bincount(y.ravel(), minlength=4)
    assert counts[3] == 0 and stats.chisquare(counts[:3], 10_000 * p[:3]).pvalue > 0.002
    np.testing.assert_allclose(network.run({"p": p, "y": y})["log_likelihood"], np.log(p[:3])[y])


def test_one_file_plays_the_task_and_recovers_its_agent():
    network = elman.Network(LEARNER)
    assert network.audit() == []
    truth = {"rate": 0.3, "heat": 4.0}
    chance = np.tile([0.8, 0.2], (100, 1))
    played = network.simulate({**truth, "chance": chance}, "Q", lengths=[80] * 100)
    slow = network.simulate({**truth, "chance": chance}, lengths=[80] * 100, backend="reference")
    np.testing.assert_array_equal(played["choice"], slow["choice"])
    assert played["reward"][played["choice"] == 0].mean() == pytest.approx(0.8, abs=0.02)
    data = {name: played[name] for name in ("choice", "reward")}  # the task is not needed again
    np.testing.assert_allclose(network.run({**truth, **data}, "Q")["Q"], played["Q"])
    model = elman.Trainer(network, learning_rate=0.05, members=8).fit(data, 300, 100)
    for name, value in truth.items():
        np.testing.assert_allclose(model.weights[name], value, rtol=0.1)


def test_observations_of_other_shapes_are_summed_at_each_step():
    network = elman.Network(
        HEAD
        + """axis k = 2; input z[time, batch, k]; input label[batch]; param m;
        y[0, b] ~ normal(m, 1); y[t in 1..time, b] ~ normal(m * y[t - 1, b], 1);
        z[t, b, i] ~ normal(m, 2); label[b] ~ bernoulli_logit(m * y[time - 1, b]);"""
    )
    random = np.random.default_rng(0)
    y, z = random.normal(size=(4, 2)), random.normal(size=(4, 2, 2))
    expected = stats.norm.logpdf(y, 0.5 * np.vstack([np.ones(2), y[:-1]]))
    expected += stats.norm.logpdf(z, 0.5, 2).sum(axis=2)
    expected[[3, 1], [0, 1]] += scipy.special.log_expit(0.5 * y[[3, 1], [0, 1]])
    expected[2:, 1] = 0
    found = network.run({"y": y, "z": z, "label": [1, 1], "m": 0.5}, lengths=[4, 2])
    np.testing.assert_allclose(found["log_likelihood"], expected)
    assert network.simulate({"m": 0.5}, lengths=[3, 2])["z"].shape == (3, 2, 2)


@pytest.mark.parametrize("batch_size", [2, 8])
def test_a_prior_counts_once_whatever_the_batch(batch_size):
    network = elman.Network(HEAD + "param m; m ~ normal(0, 0.25); y[t, b] ~ normal(m, 1);")
    trainer = elman.Trainer(network, optimizer="sgd", learning_rate=0.05, momentum=0, clip=0)
    ones = {"y": np.ones((2, 8))}
    model = trainer.fit(ones, 200, batch_size)
    assert model.weights["m"] == pytest.approx(16 / (16 + 16), abs=1e-4)
    held_out = trainer.fit(ones, 1, batch_size, valid=ones).history[-1]["valid_loss"]
    assert held_out == pytest.approx(-stats.norm.logpdf(1, 0.5), abs=1e-4)


def test_a_loss_of_ones_own_may_read_the_sums_and_must_not_drop_a_prior():
    source = HEAD + "param m; m ~ normal(0, 1); y[t, b] ~ normal(m, 1);"
    source += "let loss = -sum[t, b](log_likelihood[t, b])"
    whole = elman.Network(source + " - log_prior;")
    assert whole.gradients({"y": [[3.0]], "m": 1.0})["m"] == -1
    assert whole.simulate({"m": 0.0}, lengths=[2])["y"].shape == (2, 1)
    with pytest.raises(elman.ElmanError, match="priors would count for nothing"):
        elman.Trainer(elman.Network(source + ";"))


def test_a_part_may_observe(tmp_path):
    (tmp_path / "agent.rnn").write_text(LEARNER)
    (tmp_path / "top.rnn").write_text(
        "axis time: time; axis batch: batch; axis key = 2; input pressed[time, batch]: key;"
        'use "agent.rnn" as agent(choice = pressed, heat = 2);'
    )
    network = elman.Network.load(tmp_path / "top.rnn")
    played = network.simulate({"agent.rate": 0.5, "agent.chance": [[0.9, 0.1]]}, lengths=[6])
    alone = {"choice": played["pressed"], "reward": played["agent.reward"], "rate": 0.5, "heat": 2}
    found = network.run({**played, "agent.rate": 0.5})["log_likelihood"]
    np.testing.assert_allclose(found, elman.Network(LEARNER).run(alone)["log_likelihood"])


def test_the_usual_slip_is_shown_with_its_chain_and_its_fix():
    (finding,) = elman.Network(LEARNER.replace("heat * Q[t - 1", "heat * Q[t")).audit()
    assert (finding.code, finding.line) == ("sees-its-answer", 8)
    assert "Q[t, b, a] on line 8, which reads choice[t, b] on line 6" in finding.message
    assert finding.message.endswith("Q[t - 1, b, a].")


@pytest.mark.parametrize(
    ("statements", "code"),
    [
        ("y[t, b] ~ normal(m * y[t, b], 1);", "sees-its-answer"),
        ("y[t in 0..time - 1, b] ~ normal(m * y[t + 1, b], 1);", "sees-its-answer"),
        (
            "let mean[b] = sum[t](y[t, b]) / time; y[t, b] ~ normal(m * mean[b], 1);",
            "sees-its-answer",
        ),
        (
            "let s[time, b] = 0; let s[t in 0..time, b] = s[t + 1, b] + y[t, b];"
            " y[t, b] ~ normal(m * s[t + 1, b], 1);",
            "sees-its-answer",
        ),
        (
            "y[t in 0..time - 1, b] ~ normal(m * z[t + 1, b], 1); z[t, b] ~ normal(m, 1);",
            "sees-its-answer",
        ),
        ("y[t, b] ~ normal(m * z[t, b], 1); z[t, b] ~ normal(y[t, b], 1);", "sees-its-answer"),
        ("y[t, b] ~ normal(m * z[t, b], 1); z[t, b] ~ normal(m, 1);", None),
        ("y[t in 0..time - 1, b] ~ normal(m * z[t + 1, b], 1);", None),  # z is not observed
        ("y[t, b] ~ normal(m, 1); y[t, b] ~ normal(m, 2);", "overlap"),
        ("y[t, b] ~ gaussian(m, 1);", "unknown-name"),
        ("y[t, b] ~ normal(m);", "syntax"),
        ("y", "syntax"),
        ("y[t, b] ~ categorical[a](m);", "axis-mismatch"),
        ("y[t] ~ normal(m, 1);", "rank-mismatch"),
        ("y[t, 0] ~ normal(m, 1);", "axis-mismatch"),
        ("let w[t, b] = m; w[t, b] ~ normal(0, 1);", "unknown-name"),
        ("let log_likelihood = 1; y[t, b] ~ normal(m, 1);", "overlap"),
        ("m ~ poisson(1);", "bounds"),
        ("param r in ..0; r ~ gamma(1, 1);", "bounds"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_gets_a_finding(statements, code):
    findings = elman.Network(HEAD + "input z[time, batch]; param m; " + statements).audit()
    errors = [(each.code, each.line) for each in findings if each.severity == "error"]
    assert errors == ([(code, 2)] if code else [])


@pytest.mark.parametrize(
    ("name", "wrong"), [("bernoulli", 2), ("poisson", 0.5), ("lognormal", 0), ("beta", 1)]
)
def test_data_outside_the_support_is_refused_at_its_line(name, wrong):
    values = FAMILIES[name][2][0]
    network, arrays = observing(name, values)
    y = FAMILIES[name][0](*values).rvs((3, 2), random_state=0).astype(float)
    y[2, 1] = wrong
    assert np.isfinite(network.run({**arrays, "y": y}, lengths=[3, 2])["log_likelihood"]).all()
    with pytest.raises(elman.ElmanError, match=rf"`y\[2, 1\]` is {wrong}, but(.|\n)* 2 \| param"):
        network.run({**arrays, "y": y})
    with pytest.raises(elman.ElmanError, match=r"`y\[0, 2, 1\]` is"):
        elman.Trainer(network, members=2).step({"y": [y, y]})


@pytest.mark.parametrize("backend", ["torch", "native"])
def test_a_module_refuses_data_outside_the_support(backend, torch):
    network, arrays = observing("bernoulli", [0.3])
    module = network.to_torch(arrays, observe="loss", backend=backend).double()
    with pytest.raises(elman.ElmanError, match="gives only 0 or 1"):
        module(torch.full((2, 2), 2.0, dtype=torch.float64))


@pytest.mark.parametrize("backend", ["native", "reference"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64])
def test_observed_data_may_be_whole_numbers(dtype, backend):
    network, arrays = observing("bernoulli", [0.3])
    found = network.run({**arrays, "y": np.array([[1, 0]], dtype)}, "loss", backend=backend)
    assert found["loss"] == pytest.approx(-np.log(0.3 * 0.7) / 2)


def test_arguments_that_make_no_distribution_cannot_be_drawn_from():
    for name, values in [
        ("bernoulli", [2]),
        ("normal", [0, -1]),
        ("gamma", [-1, 1]),
        ("poisson", [-1]),
        ("beta", [1, -2]),
    ]:
        network, arrays = observing(name, values)
        with pytest.raises(elman.ElmanError, match="cannot be drawn"):
            network.simulate(arrays, lengths=[2])
