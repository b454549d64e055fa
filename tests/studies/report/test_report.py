"""What the report claims, in a real browser."""

import base64
import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import safetensors

import elman
import support
from browsing import CLASHES, DESKTOP, PHONE, visit
from elman._studies.report.pictures import figure
from support import FORMATS, lexicon

pytestmark = pytest.mark.slow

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
    find("summary").click()
    hidden = (
        "return [...document.querySelectorAll('.whole')].map(e => e.scrollWidth - e.clientWidth)"
    )
    assert max(browser.execute_script(hidden)) == 0
    for picture in browser.find_elements("css selector", ".whole img"):
        browser.execute_script("arguments[0].click()", picture)
    assert min(browser.execute_script(scales)) > 0.99
    assert browser.execute_script("return document.documentElement.scrollWidth") <= size[0]
    links = [a.get_attribute("hash") for a in browser.find_elements("css selector", "nav a")]
    assert len(links) == 10 and all(find(f"{link} h2") for link in links)
    assert find("a[download]").get_attribute("href") == find("img").get_attribute("src")

    find = visit(browser, kana[1], (718, 1000), "print")  # A4, less its margins
    assert find("#settings dl").is_displayed()
    boxes = "[...document.querySelectorAll('pre, .whole, body')]"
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


def printed(browser, path):
    """Each piece of text in the page, printed to A4, with its size in points."""
    if not shutil.which("pdftohtml"):
        pytest.skip("needs Poppler's pdftohtml")
    visit(browser, path, media="print")
    browser.execute_script("document.querySelector('details').open = true")
    made = browser.execute_cdp_cmd("Page.printToPDF", {"paperWidth": 8.27, "paperHeight": 11.69})
    (pdf := path.with_suffix(".pdf")).write_bytes(base64.b64decode(made["data"]))
    zoom = 3  # sizes are rounded to whole numbers after it
    command = ["pdftohtml", "-xml", "-stdout", "-i", "-zoom", str(zoom), pdf]
    xml = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    sizes = dict(re.findall(r'<fontspec id="(\d+)" size="(\d+)"', xml))
    texts = re.findall(r'<text [^>]*font="(\d+)">(.*?)</text>', xml)
    return [(text, int(sizes[font]) / zoom) for font, text in texts]


def test_printed_labels_are_of_7_points_or_more(browser, tmp_path):
    symbols = [letter + mark for letter in "pbtdkgmnszfvlrwjaeiouəɛɔ" for mark in ("", "ʰ", "ː")]
    random = np.random.default_rng(0)
    words = [" ".join(random.choice(symbols, 20)) for _ in range(60)]
    elman.report(elman.train(words, hidden=8, epochs=1), tmp_path / "report.html")
    texts = printed(browser, tmp_path / "report.html")
    assert min(size for _, size in texts) >= 7
    everything = " ".join(text for text, _ in texts)
    for label in ("Epoch", "(Ward)", "The next symbol", "Each symbol", "largest", "start", "Y_h"):
        assert label in everything
    assert everything.count("Part 1 of") == 1  # the graph: every other picture fits the paper


@pytest.mark.parametrize(("width", "height"), [(400, 300), (2300, 600), (600, 1500), (1500, 1500)])
def test_any_picture_is_printed_whole_and_legible(browser, kana, width, height, tmp_path):
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}"><text y="20" font-size="11">font-size: 1</text></svg>'
    )
    head = kana[1].read_text("utf-8").split("<body>")[0]
    (tmp_path / "p.html").write_text(f"{head}<body>{figure(svg, 'A picture')}", encoding="utf-8")
    visit(browser, tmp_path / "p.html", (710, 1000), "print")  # A4, less its margins
    windows = browser.execute_script(
        """const images = [...document.querySelectorAll("img, image")];
        return images.filter((image) => image.getBoundingClientRect().width).map((image) => {
            const whole = image.getBoundingClientRect();
            const seen = image.closest("svg, .whole").getBoundingClientRect();
            return [seen.x - whole.x, seen.y - whole.y, seen.width, seen.height, whole.width];
        })"""
    )
    scale = windows[0][-1] / width
    assert 7 <= 11 * scale * 72 / 96 < 8
    is_seen = np.zeros((int(height * scale) - 1, int(width * scale) - 1), bool)
    for left, top, across, down, _ in np.round(windows).astype(int):
        assert across <= 710 and down <= 1000
        is_seen[top : top + down, left : left + across] = True
    assert is_seen.all()


def test_an_error_that_is_not_on_record_is_not_shown_as_nan():
    model = elman.train(np.sin(np.arange(80) / 2), kind="series", hidden=3, epochs=1)
    model.held_out_score().baselines["naive"].clear()
    assert "naive not measured" in support.facts(model)["Baseline"]
