"""Tables as people save them, frequencies, and the tables that elman writes."""

import csv
import io
import math
import re

import openpyxl
import pandas as pd
import pytest

import elman
from elman._common.options import checked
from elman._kinds.symbols.options import ReadingOptions
from elman._kinds.words.lexicon import read_lexicon
from elman._tables.table import Table
from elman._tables.writing import save_table
from support import WORDS, advice, run_elman, spaced

COUNTS = [12.5, 1200, 3, 40, 7, 1, 65, 2]
ROWS = [(word.replace(" ", ""), word, count) for word, count in zip(WORDS, COUNTS, strict=True)]


def table(line, top="", end="\n"):
    return top + "".join(line.format(*row, n=n) + end for n, row in enumerate(ROWS))


def workbook(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def read(tmp_path, content, weight="token", frequency=None, **options):
    path = tmp_path / "lexicon"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_lexicon(path, checked(ReadingOptions, options), weight, frequency)


SAVED = {
    "csv": table("{1},{2}", "word,frequency\n"),
    "no header": table("{1}\t{2}"),
    "counts first": table("{2}\t{1}"),
    "a spelling beside it": table("{0},{1},{2}", "word,transcription,count\n"),
    "headings in another language": table("{0}\t{1}\t{2}", "Wort\tLautung\tAnzahl\n"),
    "decimal commas": table("{1};{2}", "woord;aantal\r\n", "\r\n").replace(".", ","),
    "a title and padding": table("{1},{2},,", "My lexicon,,,\n,,,\nword,count,,\n") + ",,,\n",
    "pandas's index": table("{n},{1},{2}", ",word,count\n"),
    "R's quotes": table('"{n}","{1}",{2}', '"","word","count"\n'),
    "R's row names": table("{n}\t{1}\t{2}", "word\tcount\n"),
    "R's write.table": table('"{n}" "{1}" {2}', '"word" "count"\n'),
    "R's, with text last": table('{2} "{1}"', '"count" "word"\n'),
    "slashes": table("{0}\t/{0}/\t{2}", "spelling\tIPA\tfreq\n"),
    "Excel's Unicode text": table("{1}\t{2}", "word\tcount\r\n", "\r\n").encode("utf-16"),
    "thousands": table("{1},{2}", "word,count\n").replace("1200", '"1,200"'),
    "xlsx": workbook([["My lexicon"], [], ["spelling", "phones", "count"], *ROWS]),
}


@pytest.mark.parametrize("name", SAVED)
def test_equal_to_the_clean_table(tmp_path, name):
    lexicon = read(tmp_path, SAVED[name])
    assert (spaced(lexicon), lexicon.counts.tolist()) == (WORDS, COUNTS)


def test_tables_in_memory():
    frame = pd.DataFrame(ROWS, columns=["spelling", "phones", "count"])
    for source in (frame, frame.set_index("phones"), dict(zip(WORDS, COUNTS, strict=True))):
        lexicon = read_lexicon(source, weight="token")
        assert (spaced(lexicon), lexicon.counts.tolist()) == (WORDS, COUNTS)


def test_pronouncing_dictionaries(tmp_path):
    cmudict = ";;; a remark\nTOMATO  T AH0 M EY1 T OW2\nTOMATO(1)  T AH0 M AA1 T OW2\nO'S  OW1 Z\n"
    lexicon = read(tmp_path, cmudict, "row", stress="drop")
    assert spaced(lexicon) == ["T AH M EY T OW", "T AH M AA T OW", "OW Z"]
    assert spaced(read(tmp_path, cmudict, "row"))[2] == "OW1 Z"
    wikipron = "'t\tə t\nnull\tn ʏ l\nnan\tn ɑ n\nzee\tz eː\n"
    assert spaced(read(tmp_path, wikipron, "row")) == ["ə t", "n ʏ l", "n ɑ n", "z eː"]


@pytest.mark.parametrize(
    ("content", "message", "remedy"),
    [
        (table("{1},{1},{2}", "old,new,count\n"), "`old`, column `new`.*column=", {"column": 2}),
        (table("{1},{2},{2}", "word,a,b\n"), "frequency=", {"frequency": "B"}),
        (table("{1} {2}"), "delimiter=.space", {"delimiter": "space"}),
        ("word;count\n" + "".join(f"{w};1.200\n" for w in WORDS), "decimal=", {"decimal": ","}),
        (
            table("{1},{2},é", "word,count,x\n").encode("cp1252"),
            "encoding=",
            {"encoding": "cp1252"},
        ),
        (workbook([["notes"]], ROWS), "needs frequencies", {"sheet": "Sheet2"}),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_doubt_names_the_option_that_settles_it(tmp_path, content, message, remedy):
    with pytest.raises(elman.ElmanError, match=message):
        read(tmp_path, content)
    assert spaced(read(tmp_path, content, **remedy)) == WORDS


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b a,-1", "line 10.*from 0"),
        ("b a,", "line 10.*from 0"),
        ("b a,many", "line 10.*not a number"),
        ("b a,1,5", "line 10 has more cells"),
    ],
)
def test_a_bad_count_is_named(tmp_path, row, message):
    with pytest.raises(elman.ElmanError, match=message):
        read(tmp_path, SAVED["csv"] + row)


def test_a_damaged_workbook_is_named(tmp_path):
    with pytest.raises(elman.ElmanError, match="not an xlsx workbook"):
        read(tmp_path, SAVED["xlsx"][:-200])


@pytest.mark.parametrize(
    ("weight", "expected"),
    [
        ("row", [1, 1, 1]),
        ("type", [1, 1, 0]),
        ("token", [9, 4, 0]),
        ("log", [math.log(10), math.log(5), 0]),
    ],
)
def test_homophones_pool_their_weight(tmp_path, weight, expected):
    lexicon = read(tmp_path, "word,count\np a,2\nt a,4\np a,7\n", weight)
    assert lexicon.counts.tolist() == pytest.approx(expected)


def test_training_learns_the_weighted_shares():
    counts = {"p a": 90, "t a": 9, "k a": 1}
    model = elman.train(counts, weight="token", hidden=8, epochs=400, dropout=0, weight_decay=0)
    learned = model.predict().set_index("symbol").loc[["p", "t", "k"]]
    assert learned["lexicon_share"].tolist() == pytest.approx([0.9, 0.09, 0.01])
    assert learned["probability"].tolist() == pytest.approx([0.9, 0.09, 0.01], abs=0.01)


def test_scores_keep_the_other_columns(model, model_path, tmp_path):
    (path := tmp_path / "items.csv").write_text("id;word;rating\n007;b o;1,5\n008;;2\n009;l a;NA\n")
    with pytest.warns(UserWarning):
        scores = model.score(path)
    assert list(scores) == ["word", "log_prob", "bits_per_symbol", "id", "rating"]
    assert scores["id"].tolist() == ["007", "008", "009"]
    assert scores["rating"].tolist()[:2] == [1.5, 2]
    assert scores["log_prob"].isna().tolist() == [False, True, False]
    printed = run_elman("score", model_path, "-", input=path.read_text()).stdout
    assert [line.split("\t")[3] for line in printed.splitlines()] == ["id", "007", "008", "009"]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    words = ["=1+1", "@a", "-ing", "+v", "1-2", "007", "TRUE", "ʃ a"]
    columns = {"word": words, "=x": [-1.5] * 7 + [math.nan]}
    save_table(tmp_path / "t.xlsx", [columns])
    text, numbers = openpyxl.load_workbook(tmp_path / "t.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in text[1:]] == [(word, "s") for word in words]
    assert [cell.value for cell in numbers] == ["=x", *[-1.5] * 7, None]
    assert numbers[0].data_type == "s"

    save_table(tmp_path / "t.csv", [columns])
    header, *rows = csv.reader((tmp_path / "t.csv").read_text("utf-8").splitlines())
    assert header == ["\ufeffword", "'=x"]
    assert rows == [*([f"'{word}", "-1.5"] for word in words[:-1]), ["ʃ a", ""]]


def test_a_table_has_one_encoding_whatever_it_holds(tmp_path):
    save_table(tmp_path / "t.csv", [{"word": ["pa"]}])
    assert (tmp_path / "t.csv").read_bytes() == b"\xef\xbb\xbfword\r\npa\r\n"


def test_skipped_lines_may_hold_anything(tmp_path):
    assert spaced(read(tmp_path, '"Nouns" of 2020\n' + SAVED["csv"], skip=1)) == WORDS


SUSPECTS = ["1-Mar", "MAR1", "Sept 2", "$5", "(5)", "5 pm", " " * 300 + "=1+1", "-ing", "'-ing"]
HARMLESS = ["'tis", "P01", "marker1", "may", "e2"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_a_written_table_is_read_back(tmp_path, suffix):
    path = tmp_path / f"t{suffix}"
    notes = [note.strip() for note in SUSPECTS + HARMLESS]
    save_table(path, [{"word": ["pa"] * len(notes), "-x": notes}])
    found = Table(path, checked(ReadingOptions, {}))
    assert (found.headings, [cells[1] for _, cells in found]) == (["word", "-x"], notes)


def test_only_what_a_spreadsheet_would_change_is_guarded(tmp_path):
    save_table(tmp_path / "t.csv", [{"note": SUSPECTS + HARMLESS}])
    _, *rows = (tmp_path / "t.csv").read_text("utf-8").splitlines()
    assert rows == [f"'{note}" for note in SUSPECTS] + HARMLESS


def test_an_apostrophe_in_a_file_of_ones_own_is_a_symbol(tmp_path):
    assert spaced(read(tmp_path, "word,count\n'-a,3\n'1,2\n")) == ["' - a", "' 1"]


@pytest.mark.parametrize("ids", [["2E3", "101", "102"], ["1.1", "1.10", "1.2"]])
def test_other_columns_are_passed_on_as_typed(model, model_path, tmp_path, ids):
    rows = [[n, "b o", size] for n, size in zip(ids, ["1.50", "-2e-05", "NA"], strict=True)]
    pd.DataFrame(rows, columns=["id", "word", "size"]).to_csv(tmp_path / "in.csv", index=False)
    scores = model.score(tmp_path / "in.csv")
    assert (scores["id"].tolist(), scores["size"].tolist()[:2]) == (ids, [1.5, -2e-05])
    run_elman("score", model_path, "in.csv", "-o", "out.csv", cwd=tmp_path)
    _, *written = csv.reader((tmp_path / "out.csv").read_text("utf-8").splitlines())
    assert [row[3:] for row in written] == [[row[0], row[2]] for row in rows]


RATED = [f"2021-03-01 10:0{n}:00,{word},{n % 5 + 1}" for n, word in enumerate(WORDS)]
QUALTRICS = ['Start Date,Item shown,"How good is it, from 1 to 7?"', "{start},{word},{QID1}"]


@pytest.mark.parametrize("is_spaced", [True, False])
@pytest.mark.parametrize(
    ("above", "below", "named"),
    [(QUALTRICS, [], "line 2.*headings"), ([], ["END OF FILE"], "line 10.*closing note")],
)
def test_rows_about_the_data_are_not_rated(model, tmp_path, above, below, named, is_spaced):
    rows = RATED if is_spaced else [re.sub("(?<=[a-z]) ", "", row) for row in RATED]
    (clean := tmp_path / "clean.csv").write_text("\n".join(["Date,word,rating", *rows]))
    (path := tmp_path / "r.csv").write_text("\n".join(["Date,word,rating", *above, *rows, *below]))
    with pytest.warns(UserWarning, match=named):
        assert model.evaluate(path, ratings="rating") == model.evaluate(clean, ratings="rating")


@pytest.mark.parametrize("row", ["bola", "bola,", "bola,no answer"])
def test_a_word_with_no_rating_keeps_its_row(model, tmp_path, row):
    rows = [f"{word.replace(' ', '')},{n % 5}" for n, word in enumerate(WORDS)]
    (path := tmp_path / "r.csv").write_text("\n".join(["word,rating", row, *rows, row]))
    assert len(model.score(path)) == len(WORDS) + 2


@pytest.mark.parametrize("codes", [[77], [-9], [-99, -98]])
def test_a_code_for_no_rating_is_refused(model, codes):
    def result(first, **options):
        ratings = [*first, *[1, 2, 3, 4, 5, 6, 7, 3][len(first) :]]
        frame = pd.DataFrame({"word": WORDS, "rating": ratings})
        return model.evaluate(frame, ratings="rating", **options)

    with pytest.raises(elman.ElmanError, match=f"row 1, column `rating`: {codes[0]}") as refusal:
        result(codes)
    assert result(codes, **advice(refusal.value)[0]) == result([None] * len(codes))
