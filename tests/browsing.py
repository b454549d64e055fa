"""Chromium, for the tests of pages."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver

PHONE, DESKTOP = (375, 667), (1280, 800)
LAPTOP = (1366, 657)  # what a browser leaves of a small screen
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


@contextmanager
def opened_browser(profile):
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
        f"user-data-dir={profile}",
    ]:
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def visit(browser, path, size=DESKTOP, media="screen", scheme="light", place=""):
    metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    wishes = {"prefers-color-scheme": scheme, "prefers-reduced-motion": "reduce"}
    features = [{"name": name, "value": value} for name, value in wishes.items()]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media, "features": features})
    browser.get("about:blank")
    browser.get(path.as_uri() + place)
    return lambda selector: browser.find_element("css selector", selector)
