"""What the report claims, in a real browser."""

import base64
import json
import re

import numpy as np
import pandas as pd
import pytest
import safetensors

import elman
from browsing import CLASHES, DESKTOP, PHONE, visit
from support import FORMATS, lexicon

OLD_MODELS = sorted(FORMATS.glob("*/*.safetensors"))


def reported(browser, model, folder):
    elman.report(model, folder / "report.html")
    visit(browser, folder / "report.html")
    lines = browser.find_elements("css selector", "body > dl > div")
    return dict(line.text.split("\n", 1) for line in lines)


def pictures(path):
    found = re.findall(r'<img alt="([^"]*)"[^>]*base64,([^"]*)"', path.read_text("utf-8"))
    return {name: base64.b64decode(content).decode() for name, content in found}


@pytest.fixture(scope="module")
def kana(tmp_path_factory):
    folder, letters = (
        tmp_path_factory.mktemp("kana"),
        str.maketrans("ptkmnieuo", "ぱたかまないえうお"),
    )
    words = [word.translate(letters) for word in lexicon(300)]
    (folder / "nouns.txt").write_text("\n".join([*words, "a b"]), encoding="utf-8")
    model = elman.train(
        folder / "nouns.txt", network="lstm", hidden=9, layers=2, epochs=30, refit=False
    )
    elman.report(model, folder / "report.html")
    return model, folder / "report.html"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*in the training data", "error:Glyph")
def test_the_report_opens_with_the_methods(browser, kana, tmp_path):
    model, damaged = kana[0], kana[0].lesion(share=0.9)
    facts = reported(browser, damaged, tmp_path)
    assert (facts["Data"], facts["Size"][:9]) == ("nouns.txt", "301 words")
    assert facts["Network"].startswith("lstm, 2 layers, 9 units")
    assert "axis unit = 9;" in browser.find_element("css selector", "pre").text
    rest = sorted(set(map(model.inventory.spell, model.training_words)) - set(model.held_out))
    ngrams = elman.train(
        rest, network="kneser-ney", order=int(facts["Baseline"].split()[-1]), valid=0
    )
    for label, measured in (
        ("Held out", model),
        ("After the damage", damaged),
        ("Baseline", ngrams),
    ):
        bits = measured.evaluate(model.held_out)["bits_per_symbol"]
        assert float(facts[label].split()[0]) == pytest.approx(bits, abs=0.002)
    assert "before the damage" in facts["Held out"] and "share 0.9" in facts["Damage"]
    assert "vowel" not in browser.find_element("css selector", "body").text.lower()


def test_labels_are_text_that_can_be_read(browser, kana, tmp_path):
    for name, svg in pictures(kana[1]).items():
        if not name.startswith("Weights"):
            (tmp_path / "p.svg").write_text(svg, encoding="utf-8")
            visit(browser, tmp_path / "p.svg")
            script = f"{CLASHES} return clashes(document.documentElement)"
            assert browser.execute_script(script) == [], name
        if name.startswith("How it represents"):
            assert set("ぱたかまないえうお") <= set(re.findall(">([^<>]*)</text>", svg))


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_the_report_fits_the_screen_and_the_paper(browser, kana, size):
    find = visit(browser, kana[1], size, scheme="dark")
    assert find("body").value_of_css_property("background-color") == "rgba(20, 20, 20, 1)"
    assert browser.execute_script("return document.documentElement.scrollWidth") <= size[0]
    scales = "return [...document.images].filter(i => i.width).map(i => i.width / i.naturalWidth)"
    assert min(browser.execute_script(scales)) > 0.84
    links = [a.get_attribute("hash") for a in browser.find_elements("css selector", "nav a")]
    assert len(links) == 8 and all(find(f"{link} h2") for link in links)
    assert find("a[download]").get_attribute("href") == find("img").get_attribute("src")

    find = visit(browser, kana[1], (718, 1000), "print")  # A4, less its margins
    assert find("#settings dl").is_displayed()
    boxes = "[...document.querySelectorAll('pre, figure div')]"
    assert not browser.execute_script(
        f"return {boxes}.some(e => e.scrollWidth > e.clientWidth + 1)"
    )


def test_a_series_has_its_forecast_and_errors(browser, tmp_path):
    months = pd.date_range("2001-01", periods=120, freq="MS").strftime("%Y-%m")
    frame = pd.DataFrame({"month": months, "sales": np.sin(np.arange(120) / 2)})
    elman.train(frame, kind="series", hidden=3, epochs=2).save(tmp_path / "m")
    facts = reported(browser, tmp_path / "m", tmp_path)
    assert facts["Size"] == "120 steps of 1 series, from 2001-01 to 2010-12"
    headings, row = (r.text.split() for r in browser.find_elements("css selector", "#forecast tr"))
    naive = np.sqrt(np.mean(np.diff(frame["sales"])[-18:] ** 2))
    assert f"naive {row[2]}" in facts["Baseline"]
    visit(browser, tmp_path / "report.html", PHONE)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= PHONE[0]
    assert (headings[2], float(row[2])) == ("naive", pytest.approx(naive, rel=1e-3))


def test_vectors_have_a_baseline(browser, tmp_path):
    inputs, classes = np.zeros((200, 2, 1)), ["a", "b", "c", "d"] * 50
    facts = reported(browser, elman.train(inputs, targets=classes, hidden=3, epochs=1), tmp_path)
    assert float(facts["Baseline"].split()[0]) == pytest.approx(2, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("path", OLD_MODELS, ids=lambda path: path.stem)
def test_an_old_model_shows_what_it_has(browser, path, tmp_path):
    with safetensors.safe_open(path, "numpy") as file:
        summary = json.loads(file.metadata()["elman"]).get("summary", {})
    expected = summary.get("Data", "Not recorded in this model file")
    assert reported(browser, path, tmp_path)["Data"] == expected


def test_a_line_that_was_cut_short_has_no_false_end():
    model = elman.train(["abcdefghij" * 30] * 3, kind="text", hidden=3, epochs=1)
    axes = elman.figures.surprisal(model.showing(["abcdefghij" * 30], {}))
    labels = [label.get_text() for label in axes.get_xticklabels()]
    assert len(labels) > 30 and "<eol>" not in labels


def test_a_page_replaces_no_other_file(kana, tmp_path):
    kana[0].save(tmp_path / "other")
    with pytest.raises(elman.ElmanError, match=r"end its name in \.html"):
        elman.report(kana[0], tmp_path / "other")
    with pytest.raises(elman.ElmanError, match=r"end its name in \.html"):
        elman.explain(hidden=1).save(tmp_path / "tour.pdf")


def test_a_pdf_has_real_fonts(model, tmp_path):
    elman.figures.components(model).figure.savefig(tmp_path / "f.pdf")
    assert b"/FontFile2" in (pdf := (tmp_path / "f.pdf").read_bytes()) and b"/Type3" not in pdf
