"""`use`: a network inside another."""

import pickle

import numpy as np
import pytest

import elman
from support import random_arrays

HEAD = "axis time: time; axis batch: batch; axis feature; input X[time, batch, feature];\n"
TWO_GRUS = (
    HEAD
    + """use gru as lower(X = X, unit = 5);
use gru as upper(X = lower.Y);
let Y[t, b, h] = upper.Y[t, b, h];
let loss = sum[t, b, h](Y[t, b, h] ^ 2);"""
)
LEAK = """axis step: time; axis case: batch;
input drive[step, case]; input start[case] = 0.0; param keep in 0..1 = 0.5;
let level[-1, b] = start[b];
let level[t in 0..step, b] = keep * level[t - 1, b] + drive[t, b];"""
FLAT = "axis time: time; axis batch: batch; input x[time, batch];\n"
ONES = np.ones((3, 1))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "cells").mkdir()
    (tmp_path / "cells" / "leak.rnn").write_text(LEAK)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("backend", ["native", "reference"])
def test_two_layers_are_one_after_the_other(backend):
    network, gru = elman.Network(TWO_GRUS), elman.Network.load("gru")
    assert network.audit() == []
    sizes = {"lower.unit": 5, "upper.unit": 4}
    arrays = random_arrays(network, time=6, batch=3, feature=2, **sizes)
    values = arrays["X"]
    for part in ("lower.", "upper."):
        own = {n.removeprefix(part): v for n, v in arrays.items() if n.startswith(part)}
        values = gru.run({**own, "X": values}, lengths=[6, 2, 4])["Y"]
    found = network.run(arrays, "Y", lengths=[6, 2, 4], backend=backend)
    np.testing.assert_allclose(found["Y"], values, atol=1e-12)
    assert list(network.run(arrays)) == ["loss"]  # and none of the parts' own outputs


def test_what_is_left_is_the_parts_own():
    trainer = elman.Trainer(elman.Network(TWO_GRUS), size={"upper.unit": 3, "feature": 2})
    shapes = {name: values.shape for name, values in trainer.weights.items()}
    assert (shapes["lower.W_reset"], shapes["upper.W_reset"]) == ((5, 2), (3, 5))


def test_two_parts_share_a_parameter_and_a_recurrence_runs_through_them(folder):
    network = elman.Network(
        FLAT
        + """param k in 0..1;
        use "cells/leak.rnn" as a(drive = fed, keep = k);
        use "cells/leak.rnn" as c(drive = a.level, keep = k, start = 2);
        let fed[t, b] = x[t, b] - c.level[t - 1, b];
        let loss = sum[t, b](c.level[t, b]);"""
    )

    def by_hand(k):
        a, c, total = 0, 2, 0
        for _ in range(3):
            a = k * a + 1 - c
            total += (c := k * c + a)
        return total

    arrays = {"x": ONES, "k": 0.3}
    assert network.run(arrays)["loss"] == pytest.approx(by_hand(0.3))
    slope = (by_hand(0.3 + 1e-6) - by_hand(0.3 - 1e-6)) / 2e-6
    assert network.gradients(arrays)["k"] == pytest.approx(slope)


def test_a_model_holds_its_parts_and_opens_no_other_file(folder, monkeypatch):
    (folder / "cells" / "twice.rnn").write_text(
        FLAT + 'use "leak.rnn" as one(drive = x); let y[t, b] = 2 * one.level[t, b];'
    )
    source = FLAT + 'use "cells/twice.rnn" as p(x = x); let loss = sum[t, b](p.y[t, b] ^ 2);'
    (folder / "top.rnn").write_text(source)
    monkeypatch.chdir("/")
    network = elman.Network.load(folder / "top.rnn")
    assert network.source == source
    model = elman.Trainer(network).fit({"x": ONES, "p.one.start": [1.0]}, epochs=2)
    model.save(folder / "m")
    cell = elman.train(["b a", "d o"], network="stacked", hidden=3, epochs=1)
    cell.save(folder / "cell")

    monkeypatch.setattr("elman._compiler.network.parts.read_source", None)
    for again in (elman.load(folder / "m"), pickle.loads(pickle.dumps(model))):
        keep = again.weights["p.one.keep"]
        assert again.run({"x": ONES}, ["p.y"])["p.y"][0, 0] == pytest.approx(2 * (keep + 1))
    assert elman.load(folder / "cell").score("b o").equals(cell.score("b o"))
    (finding,) = elman.Network.stored(source).audit()
    assert "not stored here" in finding.message


def test_train_stacks_a_network_of_parts():
    network = elman.Network(
        HEAD + "axis unit; use mgu as cell(X = X, unit = unit); let Y[t, b, h] = cell.Y[t, b, h];"
    )
    options = {"hidden": 4, "layers": 2, "epochs": 2}
    ours, theirs = (elman.train(["b a", "d o"], network=n, **options) for n in (network, "mgu"))
    for name, values in theirs.weights.items():
        scope, dot, own = name.rpartition(".")
        named = name if scope == "readout" else f"{scope}{dot}cell.{own}"
        np.testing.assert_allclose(ours.weights[named], values, atol=1e-6)
    with pytest.raises(elman.ElmanError, match="a part called `readout`"):
        elman.train(["b a"], network=elman.Network(network.source.replace("cell", "readout")))


def test_a_network_of_parts_can_be_lesioned():
    source = TWO_GRUS.replace("unit = 5", "unit = unit").replace(
        "lower.Y)", "lower.Y, unit = unit)"
    )
    model = elman.Trainer(elman.Network("axis unit = 3;" + source), size={"feature": 2}).model()
    arrays = {"X": np.ones((2, 1, 2))}
    cut = {
        n: np.where([1, 0, 1], w, 0) if w.shape == (3, 3) else w for n, w in model.weights.items()
    }
    expected = model.network.run({"X": np.float32(arrays["X"]), **cut}, "upper.hidden")
    found = model.lesion(units=[1]).run(arrays, ["upper.hidden"])
    np.testing.assert_allclose(found["upper.hidden"], expected["upper.hidden"], atol=1e-6)


@pytest.mark.parametrize(
    ("statement", "code", "marked", "words"),
    [
        ("use grue as g;", "unknown-name", "grue", "Did you mean `gru`"),
        ('use "no.rnn" as g;', "unknown-name", '"no.rnn"', "no file"),
        ("use gru as g(Z = X);", "unknown-name", "Z", "no input, parameter or axis"),
        ("use gru as g(hidden = X);", "unknown-name", "hidden", "no input"),
        ("use gru as g(X = Z);", "unknown-name", "Z", "No tensor"),
        ("use gru as g(X = X, X = X);", "overlap", "X", "bound twice"),
        ("use gru as g(X = X, start = X);", "rank-mismatch", "X", "has 3 indices"),
        ("use gru as g(X = X, unit = time);", "axis-mismatch", "time", "different roles"),
        ("use gru as g(X = X, unit = 0);", "axis-mismatch", "0", "no size"),
        ("use gru as g(X = X, unit = wide);", "unknown-name", "wide", "no axis"),
        ("use gru as g(X = X[0]);", "syntax", "X[0]", "whole tensor"),
        ("use gru as g; use mgu as g;", "overlap", "g", "another part's name"),
        ("input Z[batch, time, feature]; use gru as g(X = Z);", "axis-mismatch", "Z", "runs along"),
        ("input Z[time, batch, time]; use gru as g(X = Z);", "axis-mismatch", "Z", "runs along"),
        ("use gru as g(X = X); let g.start[b, h] = 1;", "overlap", "g.start[b, h]", "bind it"),
        ('param k; use "cells/leak.rnn" as g(keep = k);', "bounds", "k", "may leave"),
    ],
)
def test_a_wrong_use_is_marked(folder, statement, code, marked, words):
    finding, *_ = elman.Network(HEAD + statement).audit()
    assert (finding.code, finding.line) == (code, 2) and words in finding.message
    assert statement[finding.column - 1 :][: finding.excerpt.count("^")] == marked


def test_a_finding_in_a_part_shows_both_lines(folder):
    (folder / "bad.rnn").write_text(LEAK.replace("level[t - 1", "level[t - 2"))
    (finding,) = elman.Network(FLAT + 'use "bad.rnn" as g(drive = x);').audit()
    assert (finding.code, finding.line) == ("undefined-read", 2)
    assert 'use "bad.rnn"' in finding.excerpt and "   4 | let level[t in" in finding.excerpt
    assert "g.level[-2, b]" in finding.message


def test_a_circle_of_parts_is_named(folder):
    for name, other in ("ab", "ba"):
        (folder / f"{name}.rnn").write_text(f'use "./{other}.rnn" as p;')
    (finding,) = elman.Network.load("a.rnn").audit()
    assert finding.code == "cycle" and '"b.rnn" → "a.rnn" → "b.rnn"' in finding.message


def test_parts_that_would_expand_past_the_limit_are_refused(folder):
    (folder / "0.rnn").write_text("let y = 1;")
    for n in range(19):
        (folder / f"{n + 1}.rnn").write_text("".join(f'use "{n}.rnn" as p{k};' for k in range(9)))
    (finding,) = elman.Network.load("19.rnn").audit()
    assert "longer than the limit" in finding.message
