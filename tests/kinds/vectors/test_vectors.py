"""Training on arrays, and the classic regimens."""

import numpy as np
import pytest

import elman
from elman._compiler.network.bundled import bundled_networks
from elman._studies.classics.regimen import CLASSIC
from support import WORDS, assert_same

RANDOM = np.random.default_rng(0)
RAGGED = [RANDOM.normal(size=(length, 2)) for length in RANDOM.integers(2, 8, 400)]
STILL = {"learning_rate": 1e-30, "epochs": 1}  # too small a rate to move any weight


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def by_hand(weights, inputs, targets, context, every, is_one_step, passes):
    """Elman's regimen in NumPy: an update after `every` items, with momentum 0.5 and rate 0.3."""
    w = {name: values.astype(float) for name, values in weights.items()}
    velocity = dict.fromkeys(w, 0)
    for start in list(range(0, len(inputs), every)) * passes:
        states, gradient, later = [context], dict.fromkeys(w, 0), 0
        for x in inputs[start : start + every]:
            states.append(context := sigmoid(w["W"] @ x + w["R"] @ context + w["bias"]))
        for step in reversed(range(len(states) - 1)):
            h = states[step + 1]
            y = sigmoid(w["readout.weight"] @ h + w["readout.bias"])
            own = (y - targets[start + step]) * y * (1 - y)
            delta = (w["readout.weight"].T @ own + later) * h * (1 - h)
            later = 0 if is_one_step else w["R"].T @ delta
            terms = (
                np.outer(delta, inputs[start + step]),
                np.outer(delta, states[step]),
                delta,
                np.outer(own, h),
                own,
            )
            for name, term in zip(
                ("W", "R", "bias", "readout.weight", "readout.bias"), terms, strict=True
            ):
                gradient[name] = gradient[name] + term
        for name in w:
            velocity[name] = 0.5 * velocity[name] - 0.3 * gradient[name]
            w[name] += velocity[name]
    return w


@pytest.mark.parametrize(("every", "bptt"), [(1, "full"), (4, "full"), (4, 1)])
def test_a_stream_equals_the_classic_regimen_by_hand(every, bptt):
    inputs, targets, context = (
        RANDOM.random((23, 2)),
        RANDOM.random((23, 4)),
        np.array([0.1, 0.5, 0.9]),
    )
    options = CLASSIC | {
        "hidden": 3,
        "momentum": 0.5,
        "update_every": every,
        "bptt": bptt,
        "initial_context": context,
    }
    first = elman.train([inputs], targets=[targets], **options | STILL).weights
    model = elman.train(
        [inputs], targets=[targets], **options | {"epochs": 2, "learning_rate": 0.3}
    )
    assert_same(model.weights, by_hand(first, inputs, targets, context, every, bptt == 1, 2), 1e-5)
    assert 0.4 < max(np.abs(w).max() for w in first.values()) <= 0.5


@pytest.mark.parametrize("network", sorted(set(bundled_networks()) - {"bidirectional"}))
@pytest.mark.slow
def test_chunks_carry_every_networks_state(network):
    stream, options = RANDOM.random((1, 20, 2)), {"network": network, "hidden": 3, **STILL}
    model = elman.train(stream, targets=stream, update_every=3, **options)
    error = 0.5 * np.sum((model.predict(stream) - stream) ** 2, axis=2).mean()
    assert model.history[0]["train_loss"] == pytest.approx(error, rel=1e-5)


def test_lanes_keep_their_state_across_threads():
    stream = RANDOM.random((1, 300, 2))
    one, two = (
        elman.train(
            stream, targets=stream, update_every=4, batch_size=5, hidden=3, epochs=2, threads=n
        )
        for n in (1, 2)
    )
    assert_same(one.weights, two.weights, 1e-4)


def test_regression_at_every_step_in_the_targets_own_units():
    targets = [1000 + 50 * np.cumsum(x[:, 0]) for x in RAGGED]
    model = elman.train(RAGGED[:300], targets=targets[:300], network="gru", epochs=40)
    predicted = model.predict(RAGGED[300:])
    errors = np.concatenate(predicted) - np.concatenate(targets[300:])
    assert model.evaluate(RAGGED[300:], targets[300:])["rmse"] == pytest.approx(
        np.sqrt(np.mean(errors**2))
    )
    assert errors.std() < 0.15 * np.concatenate(targets).std()


@pytest.mark.parametrize("network", ["gru", "bidirectional"])
def test_a_class_for_each_sequence(network, tmp_path):
    labels = ["up" if x[0, 1] > 0 else "down" for x in RAGGED]
    elman.train(RAGGED[:300], targets=labels[:300], network=network, epochs=30).save(tmp_path / "m")
    model = elman.load(tmp_path / "m")
    right = np.mean(model.predict(RAGGED[300:]) == labels[300:])
    assert model.evaluate(RAGGED[300:], labels[300:])["accuracy"] == right > 0.9
    assert model.classes == ["down", "up"]
    np.testing.assert_allclose(model.predict(RAGGED, probabilities=True).sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("targets", "options", "shape"),
    [
        (np.ones(6), {}, (6,)),
        (np.ones((6, 3)), {}, (6, 3)),
        (np.ones((6, 4)), {}, (6, 4)),
        (np.ones((6, 4)), {"per": "sequence"}, (6, 4)),
        (np.ones((6, 4, 1)), {}, (6, 4, 1)),
        (np.arange(24).reshape(6, 4) % 3, {}, (6, 4)),
    ],
)
def test_predictions_have_the_targets_shape(targets, options, shape):
    inputs = np.zeros((6, 4, 2))
    assert (
        elman.train(inputs, targets=targets, hidden=3, epochs=1, **options).predict(inputs).shape
        == shape
    )


@pytest.mark.parametrize(
    ("inputs", "targets", "options", "message"),
    [
        ([[1.0], [np.nan]], [0.0, 1.0], {}, r"sequence 1 has nan at \[0\]"),
        ([np.ones((2, 3)), np.ones((2, 4))], [0.0, 1.0], {}, r"sequence 1 has shape \(2, 4\)"),
        ([[1.0], []], [0.0, 1.0], {}, "sequence 1 has shape"),
        ([["a"]], [0.0], {"kind": "vectors"}, "not an array of real numbers"),
        ([[1.0], [2.0]], [0.0], {}, "1 targets for 2"),
        ([[1.0, 2], [2.0]], [[0.0, 1], [1.0, 2, 3]], {}, "Sequence 1 has 1 steps"),
        ([[1.0], [2.0]], [1, 1], {}, "1 classes"),
        ([[1.0], [2.0]], [0.0, 3.0], {"readout": "sigmoid"}, "between 0 and 1"),
        ([[1.0], [2.0]], [0.0, 1.0], {"weight": "log"}, "`weight=` works only"),
        ([[1.0]], [[0.0]], {"network": "bidirectional", "update_every": 1}, "on a stream"),
        ([[1.0]], [[0.0]], {"freeze": "*"}, "Every parameter is frozen"),
        ([[1.0]], [[0.0]], {"freeze": "r"}, "no parameter `r`"),
        ([[1.0]], [[0.0]], {"initial_context": [1, 2]}, "2 values"),
    ],
)
def test_refused_with_the_cause(inputs, targets, options, message):
    with pytest.raises(elman.ElmanError, match=message):
        elman.train(inputs, targets=targets, hidden=3, **options)


def test_frozen_weights_stay(model):
    later = elman.train(WORDS, start_from=model, freeze=["R", "readout.*"], epochs=2)
    moved = {
        name for name, values in model.weights.items() if (values != later.weights[name]).any()
    }
    assert moved == {"W", "bias"}


def test_sigmoid_outputs_score_words_by_their_shares():
    model = elman.train(WORDS, loss="squared", hidden=4, epochs=5)
    w = model.weights
    outputs = sigmoid(w["readout.weight"] @ np.tanh(w["W"][:, 0] + w["bias"]) + w["readout.bias"])
    found = model.predict().set_index("symbol")["probability"][model.symbols]
    np.testing.assert_allclose(found, outputs / outputs.sum(), rtol=1e-5)
    first = model.score("b o", per_symbol=True)["surprisal"][0]
    assert 2**-first == pytest.approx(found["b"], rel=1e-5)


def test_a_lesioned_unit_is_as_good_as_absent(model):
    kept = [unit for unit in range(12) if unit not in (2, 7)]
    w = model.weights
    smaller = w | {"W": w["W"][kept], "R": w["R"][kept][:, kept], "bias": w["bias"][kept]}
    smaller["readout.weight"] = w["readout.weight"][:, kept]
    without = elman.train(WORDS, hidden=10, initial_weights=smaller, **STILL)
    np.testing.assert_allclose(
        model.lesion(units=[2, 7]).score(WORDS)["log_prob"],
        without.score(WORDS)["log_prob"],
        rtol=1e-5,
    )


def test_cuts_and_noise_fall_where_they_are_aimed(model):
    before, cut, noisy = (
        model.weights,
        model.lesion(share=0.25, weights="R"),
        model.lesion(noise=0.1, seed=3),
    )
    assert (cut.weights["R"] == 0).sum() == 36
    np.testing.assert_array_equal(cut.weights["W"], before["W"])
    assert (noisy.weights["R"] - before["R"]).std() == pytest.approx(0.1, rel=0.2)
    assert_same(noisy.weights, model.lesion(noise=0.1, seed=3).weights, 0)
    assert_same(model.weights, before, 0)
    with pytest.raises(elman.ElmanError, match="from 0 to 11"):
        model.lesion(units=[12])
