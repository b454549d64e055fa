"""A lesion silences a unit for every reader, however the weights are written."""

import numpy as np
import pytest

import elman
from support import HEADER

DECLARED = f"""{HEADER} param W[unit, feature]; param R[out unit, in unit]; param bias[unit];
    let s[-1, b, h] = 0; let Y[t, b, h] = s[t, b, h];"""
THROUGH_A_LET = "sum[k](J[h, k] * s[t - 1, b, k])); let J[h, k] = (abs(R[h, k])"
READERS = {
    "plain": "sum[k](R[h, k] * s[t - 1, b, k])",
    "through a let": THROUGH_A_LET,
    "through a function": "sum[k](exp(R[h, k]) * sigmoid(s[t - 1, b, k])) / 4",
    "tied": "sum[k](R[h, k] * s[t - 1, b, k]) + R[h, 0] * R[0, h]",
    "with no weights": "sum[k](s[t - 1, b, k]) * R[h, h]",
    "a maximum": "max[k](R[h, k] * s[t - 1, b, k])",
    "by position": "R[h, h] * s[t - 1, b, 0]",
}
X = np.random.default_rng(0).uniform(-1, 1, (4, 5, 2))


def network_with(reader):
    rule = f"tanh(sum[i](W[h, i] * X[t, b, i]) + bias[h] + {reader})"
    return elman.Network(f"{DECLARED} let s[t in 0..time, b, h] = {rule};")


def model_of(network, **options):
    return elman.train(
        X, targets=X[..., 0], network=network, **{"hidden": 3, "epochs": 0} | options
    )


def deaf_to_unit_0(network, bias, **options):
    """Whether a lesioned model predicts the same, whatever unit 0's own bias makes it do."""
    models = [model_of(network, initial_weights={bias: [b, 0, 0]}, **options) for b in (-1, 1)]
    assert not np.allclose(*(model.predict(X) for model in models))
    return np.allclose(*(model.lesion(units=[0]).predict(X) for model in models), atol=1e-7)


@pytest.mark.parametrize("reader", READERS)
def test_no_reader_hears_the_unit(reader):
    assert deaf_to_unit_0(network_with(READERS[reader]), "bias")


def test_nor_does_a_normalisation_or_a_later_layer():
    assert deaf_to_unit_0("lstm-peephole-norm", "bias_candidate")
    assert deaf_to_unit_0(network_with(THROUGH_A_LET), "layer2.bias", layers=2)


def test_weights_through_a_let_are_lesioned_as_plain_ones_are(tmp_path, torch):
    weights = {"R": np.arange(1, 10).reshape(3, 3) / 9}
    plain, indirect = (
        model_of(network_with(r), initial_weights=weights)
        for r in (READERS["plain"], THROUGH_A_LET)
    )
    for names in (None, "R", "readout.weight"):
        indirect.lesion(units=[0], weights=names).save(tmp_path / "model")
        expected, stored = plain.lesion(units=[0], weights=names), elman.load(tmp_path / "model")
        np.testing.assert_allclose(stored.states(X), expected.states(X), atol=1e-6)
        exported = stored.to_torch()(torch.tensor(X, dtype=torch.float32).transpose(0, 1))
        np.testing.assert_allclose(
            exported["prediction"].detach()[..., 0].T, expected.predict(X), atol=1e-6
        )


def test_tied_weights_keep_their_other_use():
    model = model_of(network_with(READERS["tied"]))
    np.testing.assert_array_equal(model.lesion(units=[0]).weights["R"], model.weights["R"])


@pytest.mark.parametrize("reader", ["through a let", "through a function"])
def test_recurrent_dropout_finds_the_recurrence(reader):
    network, still = network_with(READERS[reader]), {"learning_rate": 1e-20, "epochs": 1}
    whole, dropped = (model_of(network, recurrent_dropout=rate, **still) for rate in (0, 0.5))
    assert abs(dropped.history[0]["train_loss"] - whole.history[0]["train_loss"]) > 1e-4
