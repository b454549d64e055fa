"""What a model of a mapping is asked: from Python, by the command, in a sweep and in a report."""

import io
import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import elman
from elman import ElmanError
from elman._kinds.mapping.errors import edits
from elman._kinds.mapping.pairs import Pair
from elman._kinds.mapping.report import report_sections
from pairs import SMALL, new_verbs, verbs
from support import run_elman

COLUMNS = {"source": "lemma", "target": "form", "tags": "tags"}


def test_it_copies_stems_that_it_has_never_seen(inflector):
    table = new_verbs(100)
    assert inflector.predict(table)["prediction"].tolist() == table["form"].tolist()
    long = "patikumanitapuki"
    assert inflector.predict(long, tags="V;FUT")["prediction"][0] == f"a {long}"


@cache
def distance(a, b):
    if not (a and b):
        return len(a + b)
    return min(
        distance(a[1:], b) + 1, distance(a, b[1:]) + 1, distance(a[1:], b[1:]) + (a[0] != b[0])
    )


def test_edits_are_the_fewest():
    random = np.random.default_rng(0)
    words = ["".join(random.choice([*"abc"], random.integers(7))) for _ in range(400)]
    pairs = list(zip(words[::2], words[1::2], strict=True))
    assert [len(edits(tuple(a), tuple(b))) for a, b in pairs] == [distance(*pair) for pair in pairs]
    assert edits(tuple("kats"), tuple("skit")) == [("", "s"), ("a", "i"), ("s", "")]


TEST = pd.DataFrame(
    [
        ("tamipuk", "tamipukid", "regular"),
        ("nukapim", "nukupam", "irregular"),  # one of its two targets is predicted
        ("nukapim", "nukapimid", "irregular"),
        ("pinakut", "pinukit", "irregular"),  # four edits from `pinakutid`
        ("poxa", "poxad", "regular"),  # no prediction, so five
    ],
    columns=["lemma", "form", "class"],
).assign(tags="V;PST")


def test_errors_are_counted_by_word(inflector):
    with pytest.warns(UserWarning, match="row 5: unknown source symbol `o`"):
        result = inflector.evaluate(TEST, by="class")
        log_probs = inflector.score(TEST)["log_prob"]
    assert (result["words"], result["errors"], result["unscorable"]) == (4, 2, 1)
    assert result["word_error_rate"] == 0.5
    assert result["symbol_error_rate"] == (4 + 5) / (9 + 9 + 7 + 5)
    assert result["bits_per_symbol"] == pytest.approx(-log_probs.sum() / 36 / np.log(2))
    assert result["groups"]["irregular"]["symbol_error_rate"] == 4 / 16
    assert [(item["source"], item["prediction"], item["correct"]) for item in result["items"]] == [
        ("pinakut", "pinakutid", False),
        ("poxa", None, False),
        ("nukapim", "nukapimid", True),
        ("tamipuk", "tamipukid", True),
    ]


def test_learned_words_are_told_from_new_ones(inflector):
    with pytest.warns(UserWarning, match="3 of the 5 words .* were in the training data"):
        result = inflector.evaluate(pd.concat([verbs(400)[:3], TEST[2:4]]))
    assert (result["word_error_rate"], result["new_word_error_rate"]) == (0.2, 0.5)


def test_a_word_that_cannot_be_read_keeps_its_row(inflector):
    with pytest.warns(UserWarning) as caught:
        found = inflector.predict(["pa", "pä", "", "pa"], tags=["V;PST"] * 3 + ["V;IMP"], best=2)
    assert found["source"].tolist() == ["pa", "pa", "pä", "", "pa"]
    assert found["log_prob"].isna().tolist() == [False, False, True, True, True]
    for cause in ("U+00E4", "item 3: an empty source", "unknown tag `IMP`"):
        assert cause in str(caught[0].message)


@pytest.mark.filterwarnings("ignore:`damaged` runs against")
def test_ratings_are_correlated_with_the_probability_of_each_candidate(inflector):
    table = new_verbs(12)
    table = pd.concat([table, table.assign(form=table["lemma"])], ignore_index=True)
    table["rating"] = np.random.default_rng(0).normal(size=24) + np.repeat([3, 0], 12)
    damaged = inflector.lesion(share=0.5)
    result = inflector.evaluate(table, ratings="rating", by="tags", against={"damaged": damaged})
    ours, theirs = (model.score(table)["log_prob"] for model in (inflector, damaged))
    assert result["spearman"] == pytest.approx(spearmanr(ours, table["rating"])[0])
    assert result["against"][0]["spearman"] == pytest.approx(spearmanr(theirs, table["rating"])[0])
    assert result["rated"] == sum(group["rated"] for group in result["groups"].values()) == 24
    assert result["items"][12]["target"] == table["lemma"][0]


def test_states_follow_each_cell_along_its_word(inflector):
    w = inflector.weights
    tags = np.isin(inflector.symbols["tags"], ["V", "PST"])

    def first_state(cell, side, symbol):
        x = w[f"{side}.symbols"][inflector.symbols[side].index(symbol)]
        if side == "target":
            x = x + tags @ w["target_tags.weight"] + w["target_tags.bias"]
        return np.tanh(w[f"{cell}.W"] @ x + w[f"{cell}.bias"])

    for name, read, row, expected in (
        ("Y", "tam#", 0, first_state("forward", "source", "t")),
        ("backward.hidden", "tam#", 3, first_state("backward", "source", "#")),
        ("decoder.Y", "#tamid", 0, first_state("decoder", "target", "#")),
    ):
        table = inflector.states(["kipunaka", "tam"], name, tags="V;PST").query("source == 'tam'")
        assert "".join(table["symbol"]) == read
        np.testing.assert_allclose(table.filter(like="unit_").iloc[row], expected, atol=1e-5)
    with pytest.raises(ElmanError, match=r"Did you mean `decoder\.Y`"):
        inflector.states(["tam"], "decode.Y", tags="V;PST")


def test_a_lesion_cuts_units_off_in_the_cells_that_are_named(inflector, tmp_path):
    damaged = inflector.lesion(units=range(32), weights=["forward*", "backward*"])
    damaged.save(tmp_path / "damaged")
    weights = elman.load(tmp_path / "damaged").weights
    assert not (weights["forward.R"].any() or weights["backward_out.projection"].any())
    assert np.array_equal(weights["decoder.R"], inflector.weights["decoder.R"])
    table = new_verbs(50)
    assert damaged.evaluate(table)["word_error_rate"] > inflector.evaluate(table)["word_error_rate"]
    facts = dict(each for each in report_sections(damaged, None) if len(each) == 2)
    assert "which it has learned. Before it they had 0.0% word errors" in facts["After the damage"]


def test_snapshots_show_the_errors_falling(tmp_path):
    elman.train(verbs(400), **COLUMNS, epochs=4, learning_rate=0.001, snapshots=tmp_path, **SMALL)
    models = [elman.load(path) for path in sorted(tmp_path.glob("epoch*"))]
    rates = [model.evaluate(new_verbs(50))["symbol_error_rate"] for model in models]
    assert len(rates) == 4
    assert rates[0] > rates[-1]


@pytest.mark.slow
def test_a_sweep_gives_the_error_rates_of_its_models(tmp_path):
    test = new_verbs(30)
    results = elman.sweep(
        verbs(150), tmp_path, **COLUMNS, epochs=[1, 3], test=test, jobs=1, **SMALL
    )
    assert results["status"].tolist() == ["ok", "ok"]
    for row in results.to_dict("records"):
        model = elman.load(tmp_path / row["model"])
        assert row["test_word_error_rate"] == model.evaluate(test)["word_error_rate"]
        assert row["word_error_rate"] == model.held_out_score().measures["word_error_rate"]


def test_the_alignment_of_a_copied_stem_runs_in_order(inflector):
    found = inflector.networks.alignment(Pair(tuple("kinupat"), ("PST", "V"), tuple("kinupatid")))
    assert found.shape == (10, 8)
    np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-4)
    assert found.argmax(axis=1)[:7].tolist() == list(range(7))


@pytest.mark.filterwarnings("ignore:.*cannot be scored")
def test_the_report_draws_alignments_and_confusions(inflector, tmp_path):
    *_, alignments, confusions = report_sections(
        inflector.showing(TEST.replace("pinukit", "pinukut"), {}), ["tam"]
    )
    (axes,) = (draw() for draw in alignments.pictures)
    assert "".join(label.get_text() for label in axes.get_yticklabels()) == "tamid#"
    labels = [label.get_text() for label in confusions.pictures[0]().get_yticklabels()]
    assert labels == ["u → a", "∅ → i", "∅ → d"]
    elman.report(inflector, tmp_path / "page.html")
    assert "word errors" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.to_onnx("a.onnx"), "mapping cannot be exported"),
        (lambda model: model.run({}), "mapping cannot be exported"),
        (lambda model: model.fixed_points(), "mapping has no fixed points"),
        (lambda model: elman.figures.trajectories(model), "not for one of mapping"),
        (lambda model: model.predict(["pa"]), "reads tags"),
        (lambda model: model.predict(["pa" * 126], tags="V"), "more than 250"),
        (lambda model: model.predict(["pa"], tags="V", best=0), "best="),
        (lambda model: model.score(["pa"], tags="V"), "no targets"),
        (lambda model: model.evaluate(TEST, z_score=True), "needs `ratings=`"),
    ],
)
def test_what_cannot_work_is_refused_by_name(inflector, ask, message):
    with pytest.raises(ElmanError, match=message):
        ask(inflector)


def table_of(*arguments, **options):
    result = run_elman(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), sep="\t")


@pytest.mark.slow
def test_the_commands_remember_the_columns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in (("train", verbs(400)), ("test", new_verbs(9))):
        table.to_csv(f"{name}.tsv", sep="\t", header=False, index=False)
    flags = "--source 1 --target 2 --tags 3 --network elman --hidden 32 --epochs 12"
    assert not run_elman(
        "train", "train.tsv", "-o", "m", "--held-out", "h.csv", *flags.split()
    ).returncode
    assert len(pd.read_csv("h.csv")) == 40
    predicted = table_of("predict", "m", "test.tsv", "--best", 2)
    assert predicted["prediction"][::2].tolist() == new_verbs(9)["form"].tolist()
    scored = table_of("score", "m", "test.tsv")
    assert list(scored) == ["source", "target", "log_prob", "column_3"]
    np.testing.assert_allclose(scored["log_prob"], predicted["log_prob"][::2], atol=1e-5)
    assert (
        table_of("predict", "m", "-", "--tags", "V;FUT", input="kuma\n")["prediction"][0]
        == "a kuma"
    )
    result = json.loads(run_elman("eval", "m", "test.tsv", "--by", 3, "--json").stdout)
    assert (result["word_error_rate"], list(result["groups"])) == (0, ["V;FUT", "V;PST"])
    assert table_of("eval", "m", "test.tsv", "--show", "items")["correct"].all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "-", "--per-symbol"], "--per-symbol does not apply"),
        (["eval", "-", "--negatives", "edit"], "--negatives does not apply"),
        (["predict"], "Give one file"),
        (["sample"], "`sample` does not apply"),
    ],
)
@pytest.mark.slow
def test_a_command_refuses_what_is_for_other_kinds(inflector_path, arguments, message):
    result = run_elman(arguments[0], inflector_path, *arguments[1:], input="pa\n")
    assert result.returncode == 1
    assert message in result.stderr


def test_best_is_refused_for_words(model_path):
    assert "does not apply" in run_elman("predict", model_path, "--best", 2).stderr
