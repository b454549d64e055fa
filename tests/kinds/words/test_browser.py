"""A model of words as a JavaScript module and as a page, beside the model itself."""

import json
import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver.common.keys import Keys

import elman
from browsing import PHONE, visit
from stepping import in_node
from support import lexicon, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

IPA = ["t͡ʃaːn", "kʰaⁿdi", "ˈɡa.ma", "ʻaʻi", "n̩tɚ", "ᵐbé", "한글", "gak"]
SPACED = ["AA1 K", "t s a", "ts a ː", "aː + k", "t͡ʃ e", "g a", "</script> int", "=1 constructor"]
PIECES = [*"tskagɡnaeiːʰⁿᵐʻˈ. #+/[]|1", *"\u0361\u035c\u0301\u0329\u200b\u00a0ɚʧ한ㅎ", "AA", "K"]


def called(model, folder, expression):
    model.export(folder / "net.mjs")
    script = f'import * as net from "./net.mjs"; console.log(JSON.stringify({expression}));'
    return json.loads(in_node(script, folder))


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (IPA, {}),
        (IPA, {"stress": "drop", "hangul": "letters", "replace": "g=ɡ ː="}),
        (SPACED, {"ensemble": 2}),
        (SPACED, {"stress": "drop", "replace": "+= aː=a ts=c"}),
        (SPACED, {"tier": "a aː e s"}),
        (["t.s.a", "k.a.n|"], {"separator": ".", "boundary": "|"}),
        (["t͡ʃ a", "ɡ aː", "k ɚ", "s n i"], {"features": "ipa"}),
    ],
)
def test_words_are_cut_and_scored_as_the_model_does(words, options, tmp_path):
    model = elman.train(words, network="gru", hidden=4, epochs=2, **options)
    chance = random.Random(0)
    pieces = PIECES + 4 * model.symbols[1:]
    typed = ["".join(chance.choices(pieces, k=chance.randint(1, 4))) for _ in range(1500)]
    typed += [*words, *(f"/{word}/" for word in words), *(f"#{word}#" for word in words)]
    found = called(model, tmp_path, f"{json.dumps(typed)}.map((w) => [net.cut(w), net.score(w)])")
    assert [symbols for symbols, _ in found] == list(
        map(model.inventory.cut, model._read(typed, {}))
    )
    expected = model.score(typed)["log_prob"]
    assert 200 < expected.count() < len(typed) - 200
    np.testing.assert_allclose(np.array([score for _, score in found], float), expected, atol=1e-4)


def test_samples_follow_the_models_probabilities(tmp_path):
    model = elman.train(["b a", "b a", "b o", "d o"] * 5, hidden=6, epochs=60, valid=0, dropout=0)
    seeded = "((x) => () => (x = (x * 48271) % 2147483647) / 2147483647)(1)"
    drawn, coldest, started = called(
        model,
        tmp_path,
        f"[net.sample(4000, {{ random: {seeded} }}), net.sample(1, {{ temperature: 0 }}), "
        'net.sample(20, { prefix: "d" })]',
    )
    words, counts = zip(*Counter(drawn).most_common(3), strict=True)
    expected = np.exp(model.score(list(words))["log_prob"]) / (
        1 - model.predict().set_index("symbol")["probability"]["#"]
    )
    np.testing.assert_allclose(np.array(counts) / 4000, expected, atol=0.025)
    assert coldest == model.sample(1, temperature=0)
    assert len(started) == 20 and all(word.startswith("d") for word in started)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    words = [*lexicon(100), "</script> <!-- <img> $script", "=1 p"]
    model = elman.train(words, network="lstm", hidden=6, epochs=3)
    model.export(path := tmp_path_factory.mktemp("page") / "<b>$script.html")
    assert not any(word in path.read_text("utf-8") for word in words)
    return model, path


def test_the_page_scores_as_the_model_does(browser, page, tmp_path):
    model, path = page
    words = ["p i t e", "</script> <img>", "=1 p", "p ж", "kuno"]
    find = visit(browser, path, PHONE)
    assert find("h1").text == "<b>$script"
    find("#words").send_keys("\n".join(words))
    rows = browser.find_elements("css selector", "#rows tr")
    cells = [[cell.text for cell in row.find_elements("tag name", "td")] for row in rows]
    expected = model.score(words)
    assert [row[0] for row in cells] == words
    shown = [[float(cell or "nan") for cell in row[1:3]] for row in cells]
    np.testing.assert_allclose(shown, expected[["log_prob", "bits_per_symbol"]], atol=6e-4)
    along = model.score(words[0], per_symbol=True)
    assert cells[0][3].split()[::2] == along["symbol"].tolist()
    np.testing.assert_allclose(
        np.float64(cells[0][3].split()[1::2]), along["surprisal"], atol=0.051
    )
    assert cells[3][3] == "Unknown symbol “ж” (U+0436)"
    assert browser.execute_script("return document.documentElement.scrollWidth") <= PHONE[0]

    download = {"behavior": "allow", "downloadPath": str(tmp_path)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", download)
    browser.switch_to.active_element.send_keys(Keys.TAB * 2, Keys.ENTER)
    wait_for((tmp_path / "scores.csv").exists)
    table = pd.read_csv(tmp_path / "scores.csv")
    assert table["word"][2] == "'=1 p"
    np.testing.assert_allclose(table["log_prob"], expected["log_prob"], atol=1e-4)
    assert model.score(tmp_path / "scores.csv", column="word")["word"].tolist() == words
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_the_page_offers_what_may_come_next(browser, page):
    model, path = page
    find = visit(browser, path)
    find("#words").send_keys("k u\np")
    symbol, chance = model.predict("p").iloc[0, :2]
    assert find("#likeliest button").text == f"{symbol} {chance:.1%}"
    find("#likeliest button").send_keys(Keys.ENTER)
    assert find("#words").get_attribute("value") == f"k u\np {symbol}"
    assert browser.switch_to.active_element == find("#likeliest button")
    find("#invent").click()
    wait_for(lambda: find("#status").text == "7 words.")
