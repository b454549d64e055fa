"""Hidden states, figures and the report."""

import io
import re

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import elman
from support import HEADER, WORDS, lexicon, run_elman


def test_states_equal_the_formula(model, model_path):
    w, state, table = model.weights, np.zeros(12), model.states(["b o", "l"])
    assert table[["word", "position", "symbol"]].to_numpy().tolist() == [
        ["b o", 0, "#"],
        ["b o", 1, "b"],
        ["b o", 2, "o"],
        ["l", 0, "#"],
        ["l", 1, "l"],
    ]
    for symbol, found in zip("#bo", table.filter(like="unit_").to_numpy(), strict=False):
        state = np.tanh(w["W"][:, model.symbols.index(symbol)] + w["R"] @ state + w["bias"])
        np.testing.assert_allclose(found, state, atol=1e-5)
    printed = run_elman("states", model_path, "-", "--name", "drive", input="b o\n").stdout
    assert float(printed.splitlines()[1].split("\t")[3]) == pytest.approx(w["W"][0, 0])


def test_the_gradient_fades_at_the_rate_of_the_leak():
    leaky = """param W[unit, feature]; let h[-1, b, u] = 0;
        let h[t in 0..time, b, u] = 0.5 * h[t - 1, b, u] + sum[i](W[u, i] * X[t, b, i]);
        let Y[t, b, u] = h[t, b, u];"""
    model = elman.train(WORDS, network=elman.Network(HEADER + leaky), hidden=3, epochs=1)
    np.testing.assert_allclose(
        elman.figures.gradient_fade(model).lines[0].get_ydata(), 0.5 ** np.arange(5)
    )


@pytest.fixture(scope="module")
def odd_model():
    words = [w.replace("p", "<b>").replace("t", "$x$").replace("k", "_t͡ʃ") for w in lexicon(200)]
    return elman.train(words, hidden=12, epochs=8)


@pytest.mark.parametrize("name", elman.figures.__all__)
def test_a_figure_draws_on_the_given_axes_and_keeps_symbols_as_text(odd_model, name):
    axes, svg = Figure().add_subplot(), io.StringIO()
    words = {"words": ["<b> i $x$ e _t͡ʃ i"]} if name in ("trajectories", "surprisal") else {}
    assert getattr(elman.figures, name)(odd_model, axes=axes, **words) is axes and axes.has_data()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        axes.figure.savefig(svg, format="svg")
    if name not in ("learning_curve", "gradient_fade", "fixed_points"):
        assert {"&lt;b&gt;", "$x$", "_t͡ʃ"} <= set(re.findall(">([^<>]*)</text>", svg.getvalue()))


@pytest.mark.slow
def test_the_report(odd_model, tmp_path):
    odd_model.save(tmp_path / "<i>")
    assert (
        run_elman("report", "<i>", "-o", "r.html", "--word", "<b> i", cwd=tmp_path).returncode == 0
    )
    page = (tmp_path / "r.html").read_text("utf-8")
    assert page.count('src="data:image/svg+xml') == page.count("src=") == 14
    assert "<i>" not in page and "<b>" not in page
    assert "Vowels and consonants separate: the tree&#x27;s first split is between them." in page


@pytest.mark.parametrize(
    ("data", "options", "pictures"),
    [
        (WORDS, {"network": "kneser-ney"}, 5),
        (["a"], {"hidden": 1, "epochs": 1, "ensemble": 2}, 12),
        (np.sin(np.arange(40.0)), {"kind": "series", "hidden": 3, "epochs": 1}, 6),
    ],
)
def test_any_model_has_a_report(data, options, pictures, tmp_path):
    elman.report(elman.train(data, **options), tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text("utf-8").count("<img") == pictures
