"""Operands of 16 bits: against NumPy that rounds as they do, the interpreter, and float32."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pytest

import elman
from elman._compiler.backends.native import jit, target
from support import lexicon

pytestmark = pytest.mark.filterwarnings("ignore:This processor has no instructions for")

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


SGD = {"optimizer": "sgd", "momentum": 0, "clip": 0, "learning_rate": 1, "threads": 1}
HOST = target.host()


def without(pattern, **changes):
    features = re.sub(rf"\+(?=[\w.-]*({pattern}))", "-", HOST.features)
    return replace(HOST, features=features, **changes)


PROCESSORS = {"this processor": HOST, "imitated": without("avx512bf16")}
if "+avx2" in HOST.features:
    PROCESSORS["AVX2"] = without("avx512|avx10|vnni", vector_bytes=32, registers=16)


@pytest.fixture(params=PROCESSORS)
def processor(request, monkeypatch):
    monkeypatch.setattr(target, "host", lambda: PROCESSORS[request.param])


def gradients_in_int16(arrays):
    """From weights of their own size, so that an update by SGD shows them."""
    weights = {name: arrays[name] for name in "WV"}
    trainer = elman.Trainer(elman.Network(TWO_LAYERS), weights=weights, precision="int16", **SGD)
    trainer.step({name: arrays[name] for name in "XC"})
    return {name: np.float32(weights[name]) - trainer.weights[name] for name in weights}


@pytest.mark.usefixtures("processor")
@pytest.mark.parametrize(
    ("steps", "batch", "features", "units", "results"), [(8, 4, 64, 64, 64), (67, 3, 65, 83, 99)]
)
def test_an_update_is_that_of_rounded_operands(steps, batch, features, units, results):
    random = np.random.default_rng(0)
    # Products of such numbers add up exactly, so that nothing but the rounding is compared.
    x, c = (random.integers(-300, 300, (steps, batch, n)) for n in (features, results))
    w, v = (random.integers(-3, 4, shape) for shape in [(units, features), (results, units)])
    network = elman.Network(TWO_LAYERS)
    trainer = elman.Trainer(network, weights={"W": w, "V": v}, precision="bfloat16", **SGD)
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
@pytest.mark.parametrize("case", ["normal", "all alike", "one large term", "of all sizes"])
def test_integers_give_the_interpreters_gradients(case):
    random = np.random.default_rng(0)
    shapes = {"X": (67, 3, 65), "C": (67, 3, 99), "W": (83, 65), "V": (99, 83)}
    arrays = {name: random.normal(size=shape) for name, shape in shapes.items()}
    for values in arrays.values():
        if case == "all alike":  # parallel operands give the largest sum that there can be
            values[...] = -3
        elif case == "one large term":  # and this the largest number
            values[(0,) * values.ndim] = 1e3
    if case == "of all sizes":  # a gradient that has faded, beside a large one, and none at all
        arrays["C"] *= np.array([1e-30, 1e6, 0])[:, None]
    exact = elman.Network(TWO_LAYERS).gradients(arrays, backend="reference")
    for name, found in gradients_in_int16(arrays).items():
        error = np.abs(found - exact[name]).max() / np.abs(exact[name]).max()
        assert 1e-6 < error < 1e-3


@pytest.mark.usefixtures("processor")
@pytest.mark.parametrize("fault", ["sqrt(Z[t, b, i])", "1 / (Z[t, b, i] + 1)"])
@pytest.mark.slow
def test_rounding_to_integers_hides_no_value_that_is_not_finite(fault):
    source = TWO_LAYERS.replace("input X[", "input Z[") + f"let X[t, b, i] = {fault};"
    trainer = elman.Trainer(elman.Network(source), size={"unit": 40}, precision="int16", **SGD)
    arrays = {"Z": np.ones((2, 3, 41)), "C": np.ones((2, 3, 40))}
    trainer.step(arrays)
    arrays["Z"][1, 2, 40] = -1
    with pytest.raises(elman.Diverged):
        trainer.step(arrays)


@pytest.mark.skipif(not HOST.is_x86, reason="compiles for x86-64")
@pytest.mark.parametrize(
    ("cpu", "features", "vector_bytes", "registers"),
    [("alderlake", "+avxvnni", 32, 16), ("icelake-server", "+avx512vnni", 64, 32)],
)
def test_vnni_is_used_where_there_is_one(cpu, features, vector_bytes, registers, monkeypatch):
    class CompiledError(Exception):
        """The code is for another processor, and must not run."""

    def load(text, host):
        with jit.optimised(text, host) as (module, machine):
            raise CompiledError(machine.emit_assembly(module))

    host = target.Target(HOST.triple, cpu, features, vector_bytes, registers)
    monkeypatch.setattr(target, "host", lambda: host)
    monkeypatch.setattr(jit, "load", load)
    with pytest.raises(CompiledError) as caught:
        gradients_in_int16(
            {"W": np.ones((64, 64)), "V": np.ones((64, 64))}
            | dict.fromkeys("XC", np.ones((1, 1, 64)))
        )
    assembly = str(caught.value)
    assert "vpdpwssd" in assembly and "vpmaddwd" not in assembly


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["bfloat16", "int16"])
@pytest.mark.parametrize(("network", "threads"), [("lstm", 1), ("gru", 2)])
def test_a_cell_learns_as_in_float32(network, threads, precision):
    options = {"network": network, "hidden": 67, "epochs": 2, "threads": threads}
    half, full = (elman.train(lexicon(300), precision=p, **options) for p in (precision, "float32"))
    assert (half.settings["precision"], full.settings["precision"]) == (precision, "float32")
    ours, theirs = (model.history[-1]["valid_loss"] for model in (half, full))
    assert ours != theirs
    assert ours == pytest.approx(theirs, abs=0.005)


@pytest.mark.parametrize(
    ("triple", "cpu", "features", "vector_bytes", "expected"),
    [
        ("x86_64", "znver4", "+avx512bf16", 64, "bfloat16"),
        ("x86_64", "sapphirerapids", "+avx512bf16", 64, "int16"),
        ("x86_64", "znver3", "+avx2", 32, "int16"),
        ("x86_64", "nehalem", "", 16, None),
        ("aarch64", "apple-m1", "", 16, None),
    ],
)
def test_each_processor_has_its_fastest_operands(
    triple, cpu, features, vector_bytes, expected, monkeypatch
):
    host = target.Target(triple, cpu, features, vector_bytes, 16)
    monkeypatch.setattr(target, "host", lambda: host)
    assert target.fastest_operands() == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fastest", "hidden", "expected"),
    [("int16", 128, "int16"), ("int16", 8, "float32"), (None, 128, "float32")],
)
def test_auto_takes_pairs_only_where_they_are_faster(fastest, hidden, expected, monkeypatch):
    monkeypatch.setattr("elman._training.precision.fastest_operands", lambda: fastest)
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


@pytest.mark.parametrize(("steps", "expected"), [(5, "float32"), (50, "int16")])
def test_auto_rounds_the_weights_only_for_enough_rows(steps, expected, monkeypatch):
    monkeypatch.setattr("elman._training.precision.fastest_operands", lambda: "int16")
    sizes = dict.fromkeys(("feature", "unit", "result"), 32)
    trainer = elman.Trainer(elman.Network(TWO_LAYERS), size=sizes, precision="auto")
    trainer.model()  # settles nothing
    trainer.step(dict.fromkeys("XC", np.ones((steps, 1, 32))))
    assert trainer.model().settings["precision"] == expected
