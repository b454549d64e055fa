"""The tour's page, in a real browser."""

import itertools
import math
import re

import numpy as np
import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys

import elman
from browsing import CLASHES, DESKTOP, LAPTOP, PHONE, visit
from elman._studies.tour import learning
from elman._studies.tour.scenes import Scene

pytestmark = pytest.mark.slow

# The names of the units that a value lies on.
COVERED_NAMES = """[...document.querySelectorAll(".name")].filter((name) => {
    const a = name.getBoundingClientRect();
    return [...document.querySelectorAll(".token")].some((token) => {
        const b = token.getBoundingClientRect();
        return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    });
}).map((name) => name.textContent)"""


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
                ...({COVERED_NAMES}),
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


def each_scene(browser, expression):
    """The value of some JavaScript at every scene."""
    return browser.execute_script(
        f"{CLASHES} return scenes.map((scene, n) => (show(n), {expression}))"
    )


@pytest.mark.parametrize(
    "options",
    [
        {"activation": "relu", "hidden": 6},
        {"activation": "relu", "seed": 0},
        {"activation": "relu", "seed": 8},
        {"activation": "relu", "weights": {"W_hh": 0.9}},
        {"activation": "relu", "weights": {"W_hh": 5}},
        {"activation": "relu", "weights": {"W_hh": 1000}},
        {"activation": "tanh", "hidden": 1, "seed": 2},
        {"activation": "tanh", "hidden": 8, "seed": 1, "inputs": [-3]},
        {"activation": "sigmoid", "hidden": 2, "inputs": [12, 15, 18], "targets": 21},
    ],
    ids=str,
)
def test_every_scene_opens_and_the_verdict_fits_the_bars(browser, options, tmp_path):
    elman.explain(**options).save(tmp_path / "tour.html")
    browser.get_log("browser")  # which empties it
    find = visit(browser, tmp_path / "tour.html")
    count = int(find("#counter").text.split()[-1])
    drawn = each_scene(browser, "document.querySelector('main').innerHTML")
    assert len(set(drawn)) == count > 15
    assert not re.search("NaN|Infinity|undefined|null", "".join(drawn))
    assert browser.get_log("browser") == []

    endings = {scene["chapter"]: scene for scene in browser.execute_script("return scenes")}
    for scene in (endings["Learn 1, 1, 0"], endings["Learn XOR"]):
        if chart := scene["chart"]:
            misses = np.abs(np.subtract(chart["outputs"], chart["targets"]))[chart["known"]]
            assert ("has not learned" in scene["text"]) == (misses.max() >= 0.5)
        else:
            assert "too large to hold" in scene["text"]


def test_a_page_is_never_written_with_nan(tmp_path, monkeypatch):
    scene = Scene("Learn", "A title", "A text", layers={"output": [math.nan]})
    monkeypatch.setattr(learning, "learning", lambda example: [scene])
    with pytest.raises(ValueError, match="JSON"):
        elman.explain().save(tmp_path / "tour.html")
    assert not (tmp_path / "tour.html").exists()


@pytest.mark.parametrize("options", [{"weights": {"W_hh": 1e39}}, {"initial_context": 1e39}])
def test_numbers_too_large_to_train_are_refused_by_name(options, tmp_path):
    with pytest.raises(elman.ElmanError, match=r"`(W_hh|initial_context)` is too large"):
        elman.explain(**options).save(tmp_path / "tour.html")


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"activation": "tanh", "hidden": 1}, "Try another seed, or more hidden units."),
        ({"activation": "relu", "hidden": 8, "weights": {"b_h": -9}}, "Try another seed, or tanh"),
    ],
)
def test_the_advice_is_something_that_has_not_been_tried(browser, options, advice, tmp_path):
    _, (text, _) = endings(browser, tmp_path, **options)
    assert advice in text


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    elman.explain().save(path := tmp_path_factory.mktemp("tour") / "tour.html")
    return path


def press(browser, keys):
    """Unlike an element's `send_keys`, this leaves the focus where it is."""
    ActionChains(browser).send_keys(keys).perform()


def place(find):
    return int(find("#counter").text.split()[0])


@pytest.mark.parametrize("control", ["#next", "#back", "nav button:nth-child(2)"])
def test_space_plays_after_a_click(browser, usual, control):
    find = visit(browser, usual, place="#5")
    find(control).click()
    press(browser, " ")
    assert find("#play").text == "Pause"


def test_arrows_step_after_a_speed_is_chosen(browser, usual):
    find = visit(browser, usual)
    find("#speed").send_keys(Keys.UP)
    press(browser, Keys.RIGHT * 2 + Keys.LEFT)
    assert (place(find), find("#speed option:checked").text) == (2, "Slow")
    press(browser, " ")
    assert find("#play").text == "Pause"


def test_buttons_say_what_they_would_do(browser, usual):
    find = visit(browser, usual)

    def disabled():
        buttons = browser.find_elements("css selector", "footer [aria-disabled=true]")
        return [button.accessible_name for button in buttons]

    assert disabled() == ["Back", "Rewind"]
    press(browser, Keys.END + Keys.LEFT + " ")
    assert disabled() == ["Play", "Next"]
    find("#rewind").click()
    assert (find("#rewind").accessible_name, disabled()) == ("Pause", [])


@pytest.mark.parametrize("size", [PHONE, LAPTOP])
def test_learning_happens_in_view(browser, usual, size):
    find = visit(browser, usual, size)
    room = each_scene(
        browser,
        """scene.chart && document.querySelector("footer").getBoundingClientRect().top
            - Math.max(...["curve", "chart"].map((id) => $(id).getBoundingClientRect().bottom))""",
    )
    room = [each for each in room if each is not None]
    assert len(room) == 20 and min(room) >= 0 and find("#curve").rect["width"] > 330


def test_a_reader_who_scrolls_to_watch_learning_stays_there(browser, usual):
    find = visit(browser, usual, PHONE, place="#40")
    browser.execute_script("scrollTo(0, 60)")
    press(browser, Keys.RIGHT)
    assert (place(find), browser.execute_script("return scrollY")) == (41, 60)


def test_on_a_phone_the_words_come_before_the_numbers(browser, usual):
    visit(browser, usual, PHONE)
    assert all(each_scene(browser, '$("text").offsetTop < $("lines").offsetTop'))


def test_a_sum_that_wraps_ends_in_its_result(browser, usual):
    find = visit(browser, usual, PHONE, place="#8")
    # The characters in the order in which they are seen: by line, and then from the left.
    seen = browser.execute_script(
        """const walker = document.createTreeWalker($("lines"), NodeFilter.SHOW_TEXT);
        const seen = [];
        while (walker.nextNode()) {
            for (let n = 0; n < walker.currentNode.length; n++) {
                const range = new Range();
                range.setStart(walker.currentNode, n);
                range.setEnd(walker.currentNode, n + 1);
                const box = range.getBoundingClientRect();
                seen.push([Math.round(box.top / 4), box.left, String(range)]);
            }
        }
        return seen;"""
    )
    assert find("#title").text == "Step 2: the context contributes"
    assert len({line for line, _, _ in seen}) >= 8
    text = "".join(character for _, _, character in sorted(seen) if character.strip())
    sums = [each.replace("×", "*").split("=") for each in re.split(r"h\d:", text)[1:]]
    assert len(sums) == 4
    for terms, result in sums:
        assert eval(terms) == pytest.approx(float(result), abs=1e-5)


def test_small_deltas_are_drawn_to_three_digits(browser, usual):
    find = visit(browser, usual, place="#21")
    drawn = "".join(text.text for text in browser.find_elements("css selector", "text.hidden"))
    plain = drawn.replace("×10", "e").translate(str.maketrans("−⁻⁴", "--4"))
    expected = elman.explain().values["full_bptt"]["delta_hidden_by_step"][1]
    assert list(map(float, re.findall(r".*?e-4", plain))) == pytest.approx(expected, rel=2e-3)
    assert "deltas, by BPTT" in find("#caption").text
