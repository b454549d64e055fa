"""Each measure of the classic analysis, beside a plain calculation."""

import io
import math
from collections import defaultdict
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import elman
from elman import ElmanError
from elman._kinds.symbols import scoring
from elman._kinds.words.report import report_sections
from support import run_elman

pytestmark = pytest.mark.filterwarnings("ignore:.*(in the training data|cannot be scored)")

TRAINING = ["p a t", "s t a k", "t i p s", "k a", "a t", "p i t a", "ˈ s a t i k", "t a s k"]
TEST = {"s p a t s": 0, "t i": 3, "ˈ a k": 9.5, "k i t a": 10, "p x": 5, "s t": 2500, "k a t": 0.2}
KNOWN = [word for word in TEST if "x" not in word]
NONWORDS = ["t p a", "a a i", "t i", "k k", "s a p t i"]


@pytest.fixture(scope="module")
def model():
    return elman.train(TRAINING, valid=0, hidden=6, epochs=30, mix=0.2, ensemble=2)


def chances(model, prefix):
    return model.predict(list(prefix)).set_index("symbol")["probability"]


def part_of(symbols, place):
    vowels = [n for n, symbol in enumerate(symbols) if symbol in "ai"]
    if len(vowels) != 1 or symbols[place] == "ˈ":
        return None
    if symbols[place] == "#":
        return "end"
    return "onset" if place < vowels[0] else "nucleus" if place == vowels[0] else "coda"


GROUPS = {
    "position": lambda word, symbols, place: place + 1,
    "syllable_part": lambda word, symbols, place: part_of(symbols, place),
    "frequency": lambda word, *_: {0: 0, 0.2: 0.1, 3: 1, 9.5: 1, 10: 10, 2500: 1000}[TEST[word]],
}


@pytest.mark.parametrize("table", GROUPS)
@pytest.mark.parametrize("options", [{}, {"negatives": NONWORDS}, {"positions": (2, 3)}], ids=str)
def test_errors_and_surprisal_in_each_group(model, table, options, monkeypatch):
    monkeypatch.setattr(scoring, "_WORDS_AT_A_TIME", 3)
    result = model.evaluate(list(TEST), frequency=list(TEST.values()), **options)
    groups = defaultdict(list)
    for word in KNOWN:
        symbols = [*word.split(), "#"]
        for place in range(1, 3) if "positions" in options else range(len(symbols)):
            expected = chances(model, symbols[:place])
            prediction = word, expected[symbols[place]], expected.idxmax() != symbols[place]
            groups[GROUPS[table](word, symbols, place)].append(prediction)
    groups.pop(None, None)
    rows = {row.pop(table): row for row in result[f"by_{table}"]}
    assert rows.keys() == groups.keys() and len(rows) >= 2
    for label, predictions in groups.items():
        words, probabilities, errors = zip(*predictions, strict=True)
        expected = {"words": len(set(words)), "symbols": len(words), "error_rate": fmean(errors)}
        expected["bits_per_symbol"] = -np.log2(probabilities).mean()
        if threshold := result.get("threshold"):
            rejected = {word for word, chance, _ in predictions if chance < threshold * 0.9999}
            expected["words_rejected"] = len(rejected) / len(set(words))
        assert rows[label] == pytest.approx(expected, rel=1e-4)


def test_the_mean_over_words_and_the_area_under_the_curve(model):
    result = model.evaluate(list(TEST), negatives=NONWORDS)
    words, others = (model.score(each)["bits_per_symbol"] for each in (KNOWN, NONWORDS))
    assert result["word_mean_bits_per_symbol"] == pytest.approx(words.mean())
    assert result["word_mean_bits_per_symbol"] != pytest.approx(result["bits_per_symbol"])
    wins = stats.mannwhitneyu(others.round(5), words.round(5)).statistic
    assert wins % 1 == 0.5  # one word is in both lists
    assert result["auc"] == pytest.approx(wins / len(words) / len(others))


def test_the_curve_of_successors(model):
    following = defaultdict(set)
    for symbols in ([*word.split(), "#"] for word in TRAINING):
        for place, symbol in enumerate(symbols):
            following[tuple(symbols[:place])].add(symbol)
    found = {True: [], False: []}
    for prefix, attested in following.items():
        for symbol, chance in chances(model, prefix).items():
            found[symbol in attested].append(chance)
    result = model.evaluate(KNOWN, successors=True)
    for row in result["successor_curve"]:
        assert row["attested_rejected"] == pytest.approx(
            np.less(found[True], row["threshold"]).mean()
        )
        accepted = np.greater_equal(found[False], row["threshold"]).mean()
        assert row["unattested_accepted"] == pytest.approx(accepted)
    curve = pd.DataFrame(result["successor_curve"]).set_index("threshold")
    gaps = (curve["attested_rejected"] - curve["unattested_accepted"]).abs()
    assert gaps[result["successor_threshold"]] == gaps.min()
    assert result["successor_error_rate"] == pytest.approx(
        curve.loc[result["successor_threshold"]].mean()
    )


def test_a_sample_of_the_contexts_keeps_all_their_successors():
    model = elman.train(["a b", "a c", "b a", "c b", "c c"], network="kneser-ney", valid=0)
    distances = []
    for prefix in ("", "a", "c", "a b", "b a", "c c"):  # every other one of each length
        table = model.predict(prefix)
        distance = math.dist(table["probability"], table["lexicon_share"])
        distances += [distance] * int(table["lexicon_count"].sum())
    assert model._successors(every=2)["successor_distance"] == pytest.approx(fmean(distances))


@pytest.mark.parametrize("weight", ["token", "log"])
def test_the_report_draws_the_same_figures(weight):
    counts = dict(zip(TRAINING, [1, 1, 10, 10, 99, 100, 1000, 5], strict=True))
    model = elman.train(counts, network="kneser-ney", weight=weight, valid=0)
    sections = {getattr(each, "heading", ""): each for each in report_sections(model, None)}
    result = model.evaluate(TRAINING, frequency=list(counts.values()), successors=True)
    drawn = [
        [bar.get_height() for bar in draw().patches] for draw in sections["Where it errs"].pictures
    ]
    expected = [
        pytest.approx([row[measure] for row in result[f"by_{table}"]])
        for table in GROUPS
        for measure in ("bits_per_symbol", "error_rate")
    ]
    assert drawn == expected and "which it has learned" in sections["Where it errs"].text
    assert f"{result['successor_error_rate']:.1%}" in sections["What may follow"].text


@pytest.mark.slow
def test_the_command_shows_each_table(model, tmp_path):
    model.save(path := tmp_path / "m")
    pd.DataFrame({"word": list(TEST), "n": TEST.values()}).to_csv(tmp_path / "t.csv", index=False)
    arguments = ["eval", path, tmp_path / "t.csv", "--show", "frequencies"]
    assert "needs --frequency" in run_elman(*arguments).stderr
    result = run_elman(*arguments, "--frequency", "n", "--successors", "--plot", tmp_path / "p.svg")
    table = pd.read_csv(io.StringIO(result.stdout), sep="\t")
    assert run_elman(*arguments[:3], "--breakdown").stdout.startswith("position\twords")
    assert table["frequency"].tolist() == [0, 0.1, 1, 10, 1000]
    assert all(text in (tmp_path / "p.svg").read_text() for text in ("nucleus", "unattested"))


def test_the_tables_come_only_when_asked_for(model):
    tables = model.evaluate(KNOWN, breakdown=True).keys() - model.evaluate(KNOWN).keys()
    assert tables == {"by_position", "by_syllable_part"}


def test_frequencies_that_cannot_be_used_are_refused(model):
    with pytest.raises(ElmanError, match="negative number -2"):
        model.evaluate(["k a", "t i"], frequency=[3, -2])
    with pytest.raises(ElmanError, match="is for a model of words"):
        elman.train(["ab"], kind="text", hidden=2, epochs=1).evaluate(["ba"], frequency=[1])
