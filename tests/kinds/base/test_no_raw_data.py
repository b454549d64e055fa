"""A model of text, vectors or series holds none of its data, and its pictures do without."""

import base64
import re

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import elman
from elman._common.plots import new_axes
from elman._kinds.series.plot import draw_continued
from support import FORMATS, run_elman

QUICK = {"hidden": 4, "epochs": 1}
SECRET = "my password is hunter2"
VALUES = np.random.default_rng(0).uniform(-1, 1, (12, 30, 2))


def stored(model, tmp_path):
    model.save(tmp_path / "m.safetensors")
    return load_file(tmp_path / "m.safetensors")


def drawn_text(page):
    """What the page says, in its pictures too."""
    text = page.read_text("utf-8")
    pictures = re.findall(r'src="data:image/svg\+xml;base64,(.*?)"', text)
    return text + "".join(base64.b64decode(picture).decode() for picture in pictures)


def test_no_array_spells_the_text(tmp_path):
    model = elman.train([SECRET] * 50, kind="text", **QUICK)
    start = [model.symbols.index(letter) for letter in SECRET[:5]]
    for values in stored(model, tmp_path).values():
        assert str(start)[1:-1] not in str(values.ravel().tolist())
    assert b"hunter2" not in (tmp_path / "m.safetensors").read_bytes()


@pytest.mark.parametrize(
    "data, options", [(VALUES, {"targets": VALUES[..., :1]}), (VALUES[0], {"kind": "series"})]
)
def test_no_array_has_the_values_or_their_standard_scores(tmp_path, data, options):
    column = VALUES[0, :, 0]
    arrays = stored(elman.train(data, **options, **QUICK), tmp_path)
    for name, values in arrays.items():
        # However a copy were scaled, some stride through it would follow the column.
        for stride in (1, 2):
            flat = values.ravel().astype(float)[::stride][:20]
            if len(flat) == 20 and flat.std():
                fits = (np.corrcoef(flat, column[n : n + 20])[0, 1] for n in (0, 1))
                assert max(fits) < 0.99, name


@pytest.mark.parametrize("kind", ["text", "vectors", "series"])
def test_an_old_file_opens_and_is_saved_without_its_data(tmp_path, kind):
    file = FORMATS / "2" / f"{kind}.safetensors"
    raw = {name for name in load_file(file) if re.match("words|excerpt|tail|last_values", name)}
    assert raw and raw.isdisjoint(stored(elman.load(file), tmp_path))


def test_the_commonest_symbols_are_those_of_the_whole_text():
    preface = [" ".join(f"rare{n}" for n in range(k, k + 10)) for k in range(0, 70, 10)] * 140
    model = elman.train(preface + ["the cat sat"] * 500, kind="text", tokens="words", **QUICK)
    for picture in (elman.figures.successors, elman.figures.cluster_tree):
        labels = {label.get_text() for label in picture(model).get_yticklabels()}
        assert labels > {"the", "cat", "sat"}


def test_the_gradient_is_measured_on_the_data_that_is_given():
    model = elman.train(VALUES, targets=VALUES[..., :1], **QUICK)
    fades = (elman.figures.gradient_fade(model, data=d) for d in (None, VALUES[:, :7]))
    assert [len(axes.lines[0].get_ydata()) for axes in fades] == [30, 7]


@pytest.mark.slow
def test_a_report_shows_a_series_only_when_it_is_given(tmp_path):
    frame = pd.DataFrame({"year": range(1900, 1930), "level": VALUES[0, :, 0]})
    (tmp_path / "s.csv").write_text("Gauge\n\n" + frame.to_csv(index=False), "utf-16")
    elman.train(frame, kind="series", **QUICK).save(tmp_path / "m")
    page = tmp_path / "r.html"
    elman.report(tmp_path / "m", page)
    assert "random inputs" in drawn_text(page) and ">observed<" not in drawn_text(page)
    data = ["--data", tmp_path / "s.csv", "--encoding", "utf-16"]
    assert run_elman("report", tmp_path / "m", "-o", page, *data).returncode == 0
    assert "random inputs" not in drawn_text(page) and ">observed<" in drawn_text(page)


@pytest.mark.slow
def test_a_report_follows_the_lines_of_the_text_that_is_given(tmp_path):
    model = elman.train([SECRET] * 50, kind="text", **QUICK)
    page = tmp_path / "r.html"
    elman.report(model, page)
    assert "made up" in drawn_text(page) and SECRET not in drawn_text(page)
    elman.report(model, page, data=[SECRET])
    assert SECRET in drawn_text(page)


def test_data_that_a_report_cannot_use_is_refused(tmp_path):
    with pytest.raises(elman.ElmanError, match="`encoding=` needs `data=`"):
        elman.report(FORMATS / "2" / "text.safetensors", tmp_path / "r.html", encoding="utf-16")
    with pytest.raises(elman.ElmanError, match="`data=` is for a model from"):
        elman.report(FORMATS / "2" / "custom.safetensors", tmp_path / "r.html", data={})


def test_interpolated_values_have_a_mark_of_their_own():
    values = np.sin(np.arange(50) / 3)
    values[[20, 21, 23]] = np.nan
    model = elman.train(values, kind="series", missing="interpolate", **QUICK)
    series = model._read(values, {})
    draw_continued(axes := new_axes(4, 3), series, series.runs[0], 0, [0.0])
    lines = {line.get_label(): line for line in axes.lines}
    np.testing.assert_array_equal(lines["observed"].get_ydata(), values)
    assert np.flatnonzero(lines["observed"].get_markevery()).tolist() == [22]
    assert (lines["interpolated"].get_xdata() - series.axis(series.runs[0])[0]).tolist() == [
        20,
        21,
        23,
    ]
