"""`elman explain`, in the terminal and in a browser."""

import json
import os
import re
import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys

import elman
from support import run_elman


def test_the_usual_example():
    values = json.loads(run_elman("explain", "--json").stdout)
    outputs = [step["output"][0] for step in values["steps"]]
    assert outputs == pytest.approx(
        [0.7126382544659663, 0.7007465273037881, 0.7317799057138826], abs=1e-12
    )
    assert (values["parameters"], values["loss"]) == (
        29,
        pytest.approx(0.035971009489426845, abs=1e-12),
    )
    assert values["one_step"]["updated_weights"]["W_hh"][0][1] == pytest.approx(0.200275, abs=5e-7)
    assert not np.any(values["one_step"]["delta_hidden_by_step"][:2])
    assert values["full_bptt"]["max_abs_diff_from_central_differences"] < 1e-9


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
def test_the_printed_arithmetic_gives_the_printed_results(activation):
    tour = elman.explain(
        [0.5, -1, 2], [0, 1, 0.2], hidden=3, activation=activation, initial_context=0.2, seed=1
    )
    text = str(tour).translate(str.maketrans({"×": "*", "−": "-", "½": "0.5", "²": "**2"}))
    sums = re.findall(r"^ +(?:h\d: +)?([(\d][-+*().\d e]*?) += +(\S+)", text, re.MULTILINE)
    assert len(sums) == 3 * (9 + 1) + 1
    for arithmetic, result in sums:
        assert eval(arithmetic) == pytest.approx(float(result), abs=1e-5)
    deltas = [
        eval(line) for line in re.findall(r"^ +h\d: (\(.*\) \* [^=\n]*)$", text, re.MULTILINE)
    ]
    expected = np.ravel(tour.values["full_bptt"]["delta_hidden_by_step"][::-1])
    assert deltas == pytest.approx(expected, abs=1e-5)


def test_weights_can_be_changed(tmp_path):
    (tmp_path / "w.json").write_text(json.dumps(elman.explain(hidden=2).values))
    printed = run_elman(
        "explain", "--weights", "w.json", "--set", "W_hh[0, 1]=7", "--json", cwd=tmp_path
    )
    expected = elman.explain(hidden=2).values["initial_weights"]
    expected["W_hh"][0][1] = 7
    assert json.loads(printed.stdout)["initial_weights"] == expected
    for options in (
        {"weights": {"W_hh[9,9]": 1}},
        {"targets": [1, 0]},
        {"inputs": []},
        {"hidden": 33},
    ):
        with pytest.raises(elman.ElmanError):
            elman.explain(**options)


@pytest.fixture
def browser(tmp_path):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    quiet = (
        "disable-background-networking disable-component-update disable-sync disable-quic "
        "no-first-run"
    )
    for flag in [
        "headless",
        "disable-gpu",
        *quiet.split(),
        f"user-data-dir={tmp_path / 'profile'}",
    ]:
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def test_the_page(browser, tmp_path):
    elman.explain().save(tmp_path / "tour.html")
    phone = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    browser.get((tmp_path / "tour.html").as_uri())

    def find(selector):
        return browser.find_element("css selector", selector)

    find("#next").click()
    assert len(browser.find_elements("css selector", ".token")) == 4
    find("body").send_keys(Keys.RIGHT * 4, Keys.LEFT)
    assert (find("#title").text, find("text.output").text) == ("Step 1: the output", "0.713")
    find("body").send_keys(" ", " ")
    assert (find("#title").text, find("#play").text) == ("Step 1: the copy to the context", "Play")
    find("#rewind").click()
    assert find("#rewind").text == "Pause"
    find("body").send_keys(Keys.HOME)
    widths = browser.execute_script(
        "return scenes.map((_, n) => (show(n), document.documentElement.scrollWidth))"
    )
    assert max(widths) <= 360
    assert re.search(r"right +100%", find("#lines").text)
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
