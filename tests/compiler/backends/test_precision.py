"""bfloat16 operands: against NumPy that rounds as they do, and against float32."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import elman
from elman._compiler.backends.native import target
from support import lexicon

pytestmark = pytest.mark.filterwarnings("ignore:This processor has no instructions for bfloat16")

TWO_LAYERS = """
axis time: time; axis batch: batch;
axis feature; axis unit; axis result;
input X[time, batch, feature];
input C[time, batch, result];
param W[unit, feature];
param V[result, unit];
let H[t, b, h] = sum[i](W[h, i] * X[t, b, i]);
let Y[t, b, o] = sum[h](V[o, h] * H[t, b, h]);
let loss = sum[t, b, o](C[t, b, o] * Y[t, b, o]);
"""


def rounded(values):
    """To 8 significant bits, with ties to even."""
    fraction, exponent = np.frexp(np.asarray(values, np.float32).astype(np.float64))
    return np.ldexp(np.round(fraction * 256) / 256, exponent)


@pytest.fixture(params=["this processor", "portable"])
def processor(request, monkeypatch):
    host = target.host()
    if request.param == "portable":
        without = replace(host, features=host.features.replace("+avx512bf16", "-avx512bf16"))
        monkeypatch.setattr(target, "host", lambda: without)


@pytest.mark.usefixtures("processor")
@pytest.mark.parametrize(
    ("steps", "batch", "features", "units", "results"), [(8, 4, 64, 64, 64), (67, 3, 65, 83, 99)]
)
def test_an_update_is_that_of_rounded_operands(steps, batch, features, units, results):
    random = np.random.default_rng(0)
    # Products of such numbers add up exactly, so that nothing but the rounding is compared.
    x, c = (random.integers(-300, 300, (steps, batch, n)) for n in (features, results))
    w, v = (random.integers(-3, 4, shape) for shape in [(units, features), (results, units)])
    options = {"optimizer": "sgd", "momentum": 0, "clip": 0, "learning_rate": 1, "threads": 1}
    network = elman.Network(TWO_LAYERS)
    trainer = elman.Trainer(network, weights={"W": w, "V": v}, precision="bfloat16", **options)
    trainer.step({"X": x, "C": c})

    def gradients(cut):
        hidden, into_hidden = cut(x) @ cut(w).T, cut(c) @ cut(v)
        pairs = {"V": (c, hidden), "W": (into_hidden, x)}
        return {n: np.einsum("tbi,tbj->ij", cut(a), cut(b)) for n, (a, b) in pairs.items()}

    exact = gradients(np.asarray)
    for name, expected in gradients(rounded).items():
        found, size = {"W": w, "V": v}[name] - trainer.weights[name], np.abs(expected).max()
        assert np.abs(found - expected).max() < 2e-6 * size
        assert np.abs(found - exact[name]).max() > 2e-4 * size
    assert trainer.model().settings["precision"] == "bfloat16"


@pytest.mark.usefixtures("processor")
@pytest.mark.parametrize(("network", "threads"), [("lstm", 1), ("gru", 2)])
def test_a_cell_learns_as_in_float32(network, threads):
    options = {"network": network, "hidden": 67, "epochs": 2, "threads": threads}
    half, full = (
        elman.train(lexicon(300), precision=p, **options) for p in ("bfloat16", "float32")
    )
    assert (half.settings["precision"], full.settings["precision"]) == ("bfloat16", "float32")
    ours, theirs = (model.history[-1]["valid_loss"] for model in (half, full))
    assert ours != theirs
    assert ours == pytest.approx(theirs, abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gains", "hidden", "expected"),
    [(True, 128, "bfloat16"), (True, 8, "float32"), (False, 128, "float32")],
)
def test_auto_takes_bfloat16_only_where_it_is_faster(gains, hidden, expected, monkeypatch):
    speed = "faster" if gains else "slower"
    monkeypatch.setattr("elman._training.precision.bfloat16_speed", lambda: speed)
    for kind, data in [("words", lexicon(50)), ("text", ["the cat sat"] * 9)]:
        model = elman.train(data, kind=kind, hidden=hidden, epochs=0)
        assert model.settings["precision"] == expected
    series = elman.train(np.sin(np.arange(99)), kind="series", hidden=hidden, epochs=0)
    assert series.settings["precision"] == "float32"


def test_bfloat16_says_when_it_is_idle_or_imitated(monkeypatch):
    with pytest.raises(elman.ElmanError, match="no effect"):
        elman.train(lexicon(50), hidden=8, epochs=0, precision="bfloat16")
    monkeypatch.setattr(target.Target, "has_bfloat16", False)
    with warnings.catch_warnings(action="always"), pytest.warns(UserWarning, match="imitated"):
        elman.train(lexicon(50), hidden=64, epochs=0, precision="bfloat16")
