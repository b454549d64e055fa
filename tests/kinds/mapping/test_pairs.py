"""Reading pairs, and keeping each source to one side of a split."""

import numpy as np
import pandas as pd
import pytest

import elman
from elman import ElmanError
from pairs import SMALL, new_verbs, verbs

COLUMNS = {"source": "lemma", "target": "form", "tags": "tags"}


def untrained(data, **options):
    return elman.train(data, epochs=0, **SMALL, **options)


def symbols_of(targets, **options):
    model = untrained(["ab"] * len(targets), targets=targets, valid=0, **options)
    return model.symbols["target"][1:]


@pytest.mark.parametrize(
    ("targets", "options", "expected"),
    [
        (["t͡ʃ aː", "aː", "t aː t"], {}, ["aː", "t", "t͡ʃ"]),
        (["t͡ʃaː", "taːt"], {}, ["aː", "t", "t͡ʃ"]),
        (["AH0 SH", "SH"], {}, ["AH0", "SH"]),
        (["sehe", "sehe es", "esse"], {}, [" ", "e", "h", "s"]),
        (["sehe esse", "esse sehe"], {}, [" ", "e", "h", "s"]),
        (["sehe esse", "esse sehe"], {"spacing": "spaced"}, ["esse", "sehe"]),
        (["a b", "b a"], {"spacing": "unspaced"}, [" ", "a", "b"]),
        ([["walk", "PAST"], ["walk"]], {}, ["PAST", "walk"]),
        (["/ˈa b/, /b b/", "/a a/"], {"stress": "drop"}, ["a", "b"]),
        (["a#b"], {}, ["#", "a", "b"]),
    ],
)
def test_a_side_is_cut_by_its_own_spacing(targets, options, expected):
    assert symbols_of(targets, **options) == expected


def test_a_word_that_lacks_its_spaces_is_named():
    with pytest.raises(ElmanError, match=r"item 3 \(`katat`\) has none"):
        symbols_of(["k a t", "t a k", "katat", "a t"])


def test_a_table_reads_alike_however_it_was_saved(inflector, tmp_path):
    table = new_verbs(20)
    expected = inflector.score(table)["log_prob"].tolist()
    table.to_excel(tmp_path / "a.xlsx", index=False)
    table[["tags", "form", "lemma"]].to_csv(tmp_path / "b.csv", sep=";", encoding="utf-16")
    table.assign(tags=table["tags"].str[2:] + " ; V;").to_csv(tmp_path / "c.csv", index=False)
    table.to_csv(tmp_path / "d.tsv", sep="\t", index=False, header=False)
    for name in ("a.xlsx", "b.csv", "c.csv"):
        assert inflector.score(tmp_path / name)["log_prob"].tolist() == expected
    by_number = inflector.score(tmp_path / "d.tsv", source=1, target=2, tags=3)
    assert by_number["log_prob"].tolist() == expected
    lists = inflector.score(
        table["lemma"], table["form"], tags=[t.split(";") for t in table["tags"]]
    )
    assert lists["log_prob"].tolist() == expected


@pytest.mark.parametrize(("first", "count"), [("source,target", 2), ("target,targets", 3)])
def test_usual_headings_are_no_pair(first, count, tmp_path):
    (path := tmp_path / "a.csv").write_text(f"{first}\nwalk,walks\ntag,tags\n")
    assert len(untrained(path, source=1, target=2).learned_pairs) == count


@pytest.mark.slow
def test_a_label_is_one_whole_symbol(tmp_path):
    words = verbs(120).drop_duplicates("lemma")["lemma"]
    genders = ["feminine noun" if word[-1] in "aiu" else "masc./neuter" for word in words]
    pd.DataFrame({"gender": genders, "noun": words}).to_csv(path := tmp_path / "a.csv", index=False)
    model = elman.train(path, label="gender", epochs=30, valid=0, **SMALL)
    assert model.symbols["target"][1:] == ["feminine noun", "masc./neuter"]
    found = model.predict(["tamimu", "tamim"], best=5)
    assert found["prediction"].tolist() == [model.symbols["target"][n] for n in (1, 2, 2, 1)]
    assert np.exp(found["log_prob"][:2]).sum() == pytest.approx(1, abs=0.01)
    with pytest.warns(UserWarning, match="were in the training data"):
        assert model.evaluate(path)["word_error_rate"] == 0


def test_strings_as_targets_of_numbers_are_still_classes():
    assert elman.train([[0.5], [1.0]], targets=["a", "b"], epochs=0).kind == "vectors"
    assert untrained(np.array(["a", "b"]), targets=pd.Series(["b", "a"])).kind == "mapping"


def test_all_rows_of_a_source_stay_on_one_side():
    table = verbs(150)
    model = untrained(table, **COLUMNS, valid=0.2, fold="2/3")
    learned = {"".join(pair.source) for pair in model.learned_pairs}
    sides = [learned, set(model.held_out), set(model.fold)]
    assert list(map(len, sides)) == [80, 20, 50]
    assert set.union(*sides) == set(table["lemma"])
    assert len(model.learned_pairs) == table["lemma"].isin(learned).sum() > 80


def test_a_held_out_figure_is_that_of_evaluate():
    table = verbs(150)
    model = elman.train(table, **COLUMNS, valid=0.2, fold="2/3", epochs=2, **SMALL)
    record = model.trained.record
    for sources, score in ((model.held_out, record.score), (model.fold, record.fold_score)):
        result = model.evaluate(table[table["lemma"].isin(sources)])
        assert result["in_training"] == 0
        assert score.measures == pytest.approx({name: result[name] for name in score.measures})
    best = model.history[model.settings["best_epoch"] - 1]
    assert best["valid_loss"] == pytest.approx(record.score.measures["bits_per_symbol"], rel=1e-5)


def test_a_file_to_hold_out_loses_what_is_trained_on_or_unknown():
    table = verbs(150)
    valid = pd.concat([table[:2], new_verbs(5), table[:1].assign(lemma="pox")])
    with pytest.warns(UserWarning) as caught:
        model = untrained(table, **COLUMNS, valid=valid)
    assert ["`o`" in str(caught[0].message), "2 sources" in str(caught[1].message)] == [True, True]
    assert model.held_out == list(dict.fromkeys(new_verbs(5)["lemma"]))
    assert len(model.learned_pairs) == len(table)


def test_going_on_holds_out_nothing_that_was_learned(inflector):
    with pytest.warns(UserWarning, match="has learned this data"):
        assert elman.train(verbs(400), start_from=inflector, epochs=1).held_out == []
    new = new_verbs(200)
    both = pd.concat([verbs(100), new])
    further = elman.train(both, start_from=inflector, epochs=1)
    assert set(further.held_out) <= set(new["lemma"])
    assert further.held_out
    assert set(inflector.learned_pairs) < set(further.learned_pairs)
    with pytest.raises(ElmanError, match="does not know: `x`"):
        elman.train(verbs(9).assign(form="x"), start_from=inflector)


def test_a_row_with_an_empty_side_is_left_out_of_training():
    with pytest.warns(UserWarning, match="Left out 2 .* item 2"):
        model = untrained(["ab", "", "b"], targets=["x", "y", None])
    assert model.symbols["target"] == ["#", "x"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (verbs(9), {"source": "lemma"}, "no targets"),
        (verbs(9), {"source": "lemma", "target": "fromm"}, "Did you mean `form`"),
        (verbs(9), {"source": 1, "target": "lemma"}, "both column `lemma`"),
        (verbs(9), {"target": "form", "label": "tags"}, "not both"),
        (verbs(9), {**COLUMNS, "dictionary": "english"}, "`dictionary=` has no effect"),
        (verbs(9), {**COLUMNS, "mix": 0.5}, "works only with"),
        (verbs(9), {**COLUMNS, "valid": verbs(9, 1), "refit": True}, "does not learn a file"),
        (["a", "b"], {"targets": ["a"]}, "1 values, for 2 words"),
        (["a", "b"], {"targets": ["a", "b"], "tags": ";"}, "no tags in the training data"),
        (["a", "b"], {"targets": [1, 2]}, "A word is a string"),
        (["a" * 251], {"targets": ["a"]}, "item 1 has a word of more than 250"),
        (["a"], {"targets": ["a" * 10**6]}, "more than 250"),
    ],
)
def test_a_mistake_is_named(data, options, message):
    with pytest.raises(ElmanError, match=message):
        untrained(data, **options)
