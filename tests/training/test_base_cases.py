"""Training on a stream runs the function that `predict` does, base cases and all."""

import numpy as np
import pytest

import elman
from support import HEADER, assert_same

DECLARED = f"{HEADER} param W[unit, feature]; param F[unit]; let Y[t, b, h] = s[t, b, h];"
DRIVE = "sum[i](W[h, i] * X[t, b, i])"
STARTS = {
    "at step 0": f"""let s[0, b, h] = F[h] * X[0, b, 0];
        let s[t in 1..time, b, h] = {DRIVE} + s[t - 1, b, h];""",
    "learned": f"let s[-1, b, h] = F[h]; let s[t in 0..time, b, h] = {DRIVE} + s[t - 1, b, h];",
    "from the input": f"""let s[-1, b, h] = F[h] * X[0, b, 0];
        let s[t in 0..time, b, h] = {DRIVE} + s[t - 1, b, h];""",
    "two steps": f"""let s[t in 0..2, b, h] = F[h] * (t + 1);
        let s[t in 2..time, b, h] = {DRIVE} + s[t - 2, b, h];""",
}
X, TARGETS = np.array([1.0, 1, 1, -1]), np.full(4, 0.5)
WEIGHTS = {"W": 1, "F": 0.25, "readout.weight": 1}
PLAIN = {"optimizer": "sgd", "momentum": 0, "clip": 0, "schedule": "constant", "hidden": 1}


def trained(start, **options):
    options = {**PLAIN, "epochs": 1, "initial_weights": WEIGHTS, **options}
    return elman.train(
        [X], targets=[TARGETS], network=elman.Network(DECLARED + STARTS[start]), **options
    )


def test_the_first_chunk_has_the_loss_that_predict_has():
    assert trained("at step 0", update_every=4).history[0]["train_loss"] == pytest.approx(0.53125)


@pytest.mark.parametrize("start", STARTS)
def test_one_chunk_is_the_same_update_as_one_sequence(start):
    stream, sequence = trained(start, update_every=4), trained(start)
    assert stream.weights["F"] != 0.25
    assert_same(stream.weights, sequence.weights, 1e-6)


@pytest.mark.parametrize("start", ["at step 0", "two steps"])
def test_later_chunks_go_on_from_the_first(start):
    model = trained(start, update_every=2, learning_rate=1e-20)
    expected = 0.5 * np.mean((model.predict([X])[0] - TARGETS) ** 2)
    assert model.history[0]["train_loss"] == pytest.approx(expected)


def test_a_chunk_must_get_past_the_base_cases():
    with pytest.raises(elman.ElmanError, match="at least 2 steps"):
        trained("two steps", update_every=1)


def test_a_start_state_learns_from_text_on_any_number_of_threads():
    network = elman.Network(DECLARED + STARTS["learned"].replace("+ s[", "+ 0.5 * s["))
    options = {"kind": "text", "network": network, "hidden": 3, "batch_size": 3, "update_every": 4}
    first, alone, shared = (
        elman.train(["abcabd"] * 9, epochs=epochs, threads=threads, **options).weights
        for epochs, threads in ((0, 1), (4, 1), (4, 2))
    )
    assert np.abs(alone["F"] - first["F"]).min() > 0.005
    assert_same(shared, alone, 1e-5)
