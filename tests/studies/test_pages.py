"""What the report and the tour claim, in a real browser."""

import base64
import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest
import safetensors
from selenium.webdriver.common.keys import Keys

import elman
from browsing import DESKTOP, PHONE, visit
from support import FORMATS, lexicon

OLD_MODELS = sorted(FORMATS.glob("*/*.safetensors"))
# Each text of a drawing that leaves the drawing or runs into another. A text's box is taller than
# its letters, so boxes may overlap a little.
CLASHES = """
    const clashes = (svg) => {
        const frame = svg.getBoundingClientRect();
        const texts = [...svg.querySelectorAll("text")];
        const boxes = texts.map((text) => text.getBoundingClientRect());
        const leaves = (a) => a.left < frame.left - 1 || a.right > frame.right + 1
            || a.top < frame.top - 1 || a.bottom > frame.bottom + 1;
        const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 0.35 * a.height;
        const isFaulty = (a, n) => leaves(a) || boxes.slice(0, n).some((b) => meet(a, b));
        return texts.filter((_, n) => boxes[n].width && isFaulty(boxes[n], n))
            .map((text) => text.textContent);
    };
"""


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


def test_the_tour_by_keyboard(browser, tmp_path):
    elman.explain().save(tmp_path / "tour.html")
    find = visit(browser, tmp_path / "tour.html", PHONE)
    find("#next").send_keys(" ")
    assert (find("#counter").text[:3], find("#play").text) == ("2 /", "Play")
    assert len(browser.find_elements("css selector", ".token")) == 4
    browser.execute_script("document.activeElement.blur()")
    find("body").send_keys(Keys.RIGHT * 4, Keys.LEFT)
    assert (find("#title").text, find("text.output").text) == ("Step 1: the output", "0.713")
    assert find("#lines").rect["y"] + find("#lines").rect["height"] < find("footer").rect["y"]
    find("body").send_keys(" ", " ")
    assert (find("#title").text, find("#play").text) == ("Step 1: the copy to the context", "Play")
    find("#rewind").click()
    assert find("#rewind").text == "Pause"
    assert visit(browser, tmp_path / "tour.html", place="#5")("#title").text == "Step 1: the output"
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"hidden": 5}, {"hidden": 8, "activation": "tanh"}], ids=str
)
def test_nothing_in_the_tour_is_clipped(browser, options, tmp_path):
    elman.explain(**options).save(tmp_path / "tour.html")
    for size in (PHONE, DESKTOP):
        visit(browser, tmp_path / "tour.html", size)
        faults = browser.execute_script(
            f"""{CLASHES} return scenes.flatMap((scene, n) => (show(n), [
                ...[...document.querySelectorAll("svg")].flatMap(clashes),
                ...($("lines").scrollWidth > $("lines").clientWidth ? ["too wide"] : []),
            ].map((fault) => `${{scene.title}}: ${{fault}}`)))"""
        )
        assert faults == []


def endings(browser, folder, **options):
    """The text and the figures of each learning chapter's last scene."""
    elman.explain(**options).save(folder / "tour.html")
    find = visit(browser, folder / "tour.html")
    for chapter in ("Learn 1, 1, 0", "Learn XOR"):
        browser.execute_script(
            "show(scenes.findLastIndex(s => s.chapter === arguments[0]))", chapter
        )
        assert len(find("#curve polyline").get_attribute("points").split()) > 30
        yield find("#text").text, find("#lines").text


@pytest.mark.parametrize(
    ("activation", "seed"), [*itertools.product(["sigmoid", "tanh"], [None, 3, 5])]
)
def test_the_tour_learns(browser, activation, seed, tmp_path):
    for text, figures in endings(browser, tmp_path, activation=activation, seed=seed):
        assert text.startswith("The network has learned") and figures.endswith(("99%", "100%"))


def test_the_tour_admits_that_it_has_not_learned(browser, tmp_path):
    _, (text, figures) = endings(browser, tmp_path, hidden=1)
    assert text.startswith("The network has not learned") and not figures.endswith("100%")
