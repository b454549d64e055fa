"""Parameters keep to their bounds."""

import numpy as np
import pytest

import elman

HEAD = "axis time: time; axis batch: batch; axis unit = 3; input x[time, batch];\n"
PUSHED = elman.Network(
    HEAD
    + """param up in -1..0.25; param down[unit] in 2..; param free in ..5 = 0;
    let loss = sum[t, b](x[t, b] * (sum[h](down[h]) - up + (free - 1) ^ 2));"""
)
ONES = {"x": np.ones((1, 1))}


@pytest.mark.parametrize("members", [None, 20])
@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_every_optimiser_stops_at_a_bound_and_the_file_keeps_it(optimizer, members, tmp_path):
    trainer = elman.Trainer(PUSHED, optimizer=optimizer, learning_rate=0.05, members=members)
    assert (trainer.weights["down"] > 2).all() and (
        np.abs(trainer.weights["up"] + 0.375) < 0.625
    ).all()
    trainer.fit(ONES, 400).save(tmp_path / "m")
    model = elman.load(tmp_path / "m")
    assert (model.weights["up"] == 0.25).all() and (model.weights["down"] == 2).all()
    np.testing.assert_allclose(model.weights["free"], 1, atol=0.02)
    again = elman.Trainer((model.members[0] if members else model).network, learning_rate=1)
    again.step(ONES)
    assert again.weights["up"] == 0.25


def test_pytorchs_optimisers_keep_them_too():
    torch = pytest.importorskip("torch")
    module = PUSHED.to_torch()
    optimiser = torch.optim.SGD(module.parameters(), lr=100)
    module(torch.ones(1, 1))["loss"].backward()
    optimiser.step()
    assert (module.up.item(), module.down.tolist(), module.free.item()) == (0.25, [2, 2, 2], 5)


def test_train_keeps_them():
    source = elman.Network.bundled()["elman"].replace("in unit];", "in unit] in 0..0.1;")
    model = elman.train(["b a", "d o"], network=elman.Network(source), hidden=4, epochs=60)
    assert (model.weights["R"].min(), model.weights["R"].max()) == (0, np.float32(0.1))


def test_a_prior_keeps_its_parameter_where_it_has_a_density():
    network = elman.Network(HEAD + "param p; p ~ beta(1, 1); x[t, b] ~ bernoulli(p);")
    model = elman.Trainer(network, learning_rate=0.1).fit(ONES, 50)
    assert 0.9999 < model.weights["p"] < 1


def test_weights_outside_them_are_refused():
    with pytest.raises(elman.ElmanError, match=r"`up` is given the value 0\.5"):
        elman.Trainer(PUSHED, weights={"up": 0.5})
    with pytest.raises(elman.ElmanError, match="`down` is given the value 1"):
        elman.Trainer(PUSHED).weights = {"down": [3, 1, 3]}


@pytest.mark.parametrize(
    ("declaration", "code", "words"),
    [
        ("param w in 1..0;", "bounds", "Write `in 0..1`"),
        ("param w in 0..1 = 2;", "bounds", "outside its bounds"),
        ("param w in 0..unit;", "syntax", "A bound is a number"),
        ("input w in 0..1;", "syntax", "Only a parameter"),
    ],
)
def test_a_mistake_gets_a_finding(declaration, code, words):
    finding, *_ = elman.Network(HEAD + declaration + "let y[t, b] = w * x[t, b];").audit()
    assert (finding.code, finding.line) == (code, 2) and words in finding.message


def test_a_lesions_noise_stays_inside():
    damaged = elman.Trainer(PUSHED).model().lesion(noise=100.0, weights=["up", "down"])
    assert damaged.weights["up"] in (-1, 0.25)
    assert damaged.weights["down"].min() == 2 < damaged.weights["down"].max()
