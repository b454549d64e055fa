"""The tour's page, in a real browser."""

import itertools

import pytest
from selenium.webdriver.common.keys import Keys

import elman
from browsing import CLASHES, DESKTOP, PHONE, visit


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
