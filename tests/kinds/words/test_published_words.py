"""Lexicons in the forms that they are published in. Each message's advice is followed."""

import warnings
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import elman
from elman._tables.writing import save_table
from support import FORMATS, advice, lexicon, run_elman

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def train(tmp_path):
    def train(text, **options):
        if isinstance(text, str):
            (tmp_path / "words").write_text(text, encoding="utf-8")
        path = tmp_path / "words" if isinstance(text, str) else text
        return elman.train(path, network="kneser-ney", **options)

    return train


def words_of(model):
    return [" ".join(model.symbols[n] for n in word) for word in model.training_words]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("lo\t/lo/, /lɔ/\nmi\t/mi/\n", {}, ["l o", "l ɔ", "m i"]),
        ("lo\t/ l o /, / l ɔ /\nmi\t/ m i /\n", {}, ["l o", "l ɔ", "m i"]),
        ("dʒ.aʊ.n\nts.u.k\n", {}, ["dʒ aʊ n", "ts u k"]),
        ("dʒ.aʊ.n\nts.u.k\n", {"stress": "drop"}, ["dʒ aʊ n", "ts u k"]),
        ("B.L.IH.K\nS.T.AA.P\n", {}, ["B L IH K", "S T AA P"]),
        ("```csv\nword,n\np a,2\nt i,5\n```\n", {}, ["p a", "t i"]),
        ("pa.ta\nki.mun\n", {}, ["p a . t a", "k i . m u n"]),
        ("n.a\nt.i.k\n", {"separator": "none"}, ["n . a", "t . i . k"]),
        ("sh_a\nng_o_p\n", {"separator": "_"}, ["sh a", "ng o p"]),
        ("ᵐbiᵑgo\nseⁿde\nadⁿa\n", {}, ["ᵐb i ᵑg o", "s e ⁿd e", "a dⁿ a"]),
        ("ʻoʻe\nkʻa\n", {}, ["ʻ o ʻ e", "kʻ a"]),
        ("%pa%\n%t#%\n", {"boundary": "%"}, ["p a", "t #"]),
        ("한글\n나\n", {"hangul": "letters"}, ["ㅎ ㅏ ㄴ ㄱ ㅡ ㄹ", "ㄴ ㅏ"]),
        ("'pa-ta\nki\n", {"replace": {"'": "", "-": ""}}, ["p a t a", "k i"]),
        ('a\t"p a\nb\tt i\nc\t"k u\n', {"column": 2, "quoting": False}, ['"p a', "t i", '"k u']),
        ('"pa\nti\nku"\n', {"quoting": False}, ['" p a', "t i", 'k u "']),
        ('word,gloss\np a,"two\nlines"\nt i,x\n', {}, ["p a", "t i"]),
    ],
)
def test_a_transcription_is_cut_and_the_model_remembers_how(
    train, text, options, expected, tmp_path
):
    train(text, **options).save(tmp_path / "m")
    model = elman.load(tmp_path / "m")
    assert words_of(model) == expected
    layout = {name: options[name] for name in options.keys() & {"column", "quoting"}}
    symbols = model.score(tmp_path / "words", per_symbol=True, **layout)["symbol"]
    assert " ".join(symbols) == " ".join(f"{word} {model.symbols[0]}" for word in expected)


def test_an_old_model_cuts_as_it_was_trained_to(train, tmp_path):
    model = train("ᵐb a\nk aᵐ b a\n")
    del model.trained.settings["cuts_in_context"]
    model.save(tmp_path / "old")
    old = elman.load(tmp_path / "old")
    assert old.score("kaᵐba", per_symbol=True)["symbol"].tolist() == ["k", "aᵐ", "b", "a", "#"]


SUMMED = "word,count\npa,3\nti,4\nku,6\nTotal,13\n"


@pytest.mark.parametrize(
    ("text", "named", "unasked", "advised"),
    [
        ("pI\n#t\n", "`#t` is skipped as a comment", ["p I"], ["p I", "# t"]),
        (
            "item\nat\nme\n",
            "`item` is taken for a heading",
            ["a t", "m e"],
            ["i t e m", "a t", "m e"],
        ),
        (SUMMED, "`Total` has the sum", ["p a", "t i", "k u"], ["p a", "t i", "k u", "T o t a l"]),
        ("t a + p á/a\nk i\n", r"marks .* \+ á/a", ["t a + p á/a", "k i"], ["t a p a", "k i"]),
        ("language,ipa\nA,p a\nB,t i\n", "pools 2 languages", ["p a", "t i"], ["p a"]),
    ],
)
def test_a_guess_gets_a_warning_whose_advice_works(train, text, named, unasked, advised):
    with pytest.warns(UserWarning, match=named) as caught:
        assert words_of(train(text)) == unasked
    assert words_of(train(text, **advice(caught[0].message)[0])) == advised


def test_a_title_may_hold_the_delimiter(train):
    text = "Nouns, by count\n\nWORD,Freq\np a,9\nt i,4\nk u,2\n"
    with pytest.warns(UserWarning, match="`Nouns` is skipped as a title"):
        assert train(text, weight="token").counts.tolist() == [9, 4, 2]
    assert words_of(train(text, skip=2)) == ["p a", "t i", "k u"]


@pytest.mark.parametrize(
    ("text", "named", "more", "expected"),
    [
        ("p#t\nsI\n", "inside a word", {}, ["p # t", "s I"]),
        ("1\\pa\\4\\pA\n2\\ti\\7\\tI\n", "one word or columns", {"column": 4}, ["p A", "t I"]),
        ("pa|4\nti|7\n", "one word or columns", {}, ["p a", "t i"]),
        ("pa 4\nti 7\n", "one word or two columns", {}, ["p a", "t i"]),
        ('pa\n"ti\nku\n', "line 2 .*stray", {}, ["p a", '" t i', "k u"]),
        ('"pa\nti\nku"\n', "line 1 .*on to line 3", {}, ['" p a', "t i", 'k u "']),
        ('a\t"p a\nb\tt i"\n', "line 1 .*on to line 2", {"column": 2}, ['"p a', 't i"']),
        ('"p a;1,5\nt i;2,5\nk u;3\n', "line 1 .*stray", {}, ['"p a', "t i", "k u"]),
        ("p a\ntikumani\n", "has spaces, but", {}, ["p a", "t i k u m a n i"]),
    ],
)
def test_a_refusal_has_advice_that_works(train, text, named, more, expected):
    with pytest.raises(elman.ElmanError, match=named) as refusal:
        train(text)
    assert words_of(train(text, **advice(refusal.value)[0], **more)) == expected


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('word,gloss\n"p a","a 9" nail"\n"t i","x, y"\n', "line 2 .* stray quotation mark"),
        (f'word,gloss\n"p a",x\n"t i","{"y" * 200_000}"\n', "line 3 .*larger than field limit"),
        ("word,count\npa,1\n#NAME?,2\n", r"line 3 has the spreadsheet's error #NAME\?"),
    ],
    ids=["stray", "long", "lost"],
)
def test_a_broken_line_is_named(train, text, named):
    with pytest.raises(elman.ElmanError, match=named):
        train(text)


def test_a_dictionary_and_features_may_be_in_x_sampa(tmp_path):
    (tmp_path / "dictionary").write_text('pa\t"p a\nta\tt a\n')
    (tmp_path / "features").write_text('phone\tkind\n"p\tlips\nt\ttip\na\tvowel\n')
    files = {name: tmp_path / name for name in ("dictionary", "features")}
    with pytest.raises(elman.ElmanError, match="dictionary, line 1") as refusal:
        elman.train(["pa", "ta"], **files)
    model = elman.train(["pa", "ta"], hidden=12, epochs=0, **files, **advice(refusal.value)[0])
    assert words_of(model) == ['"p a', "t a"]


def test_look_alikes_are_named(train):
    model = train("ɡ a t͡ʃ\n")
    with pytest.warns(UserWarning, match="the model has `ɡ`") as caught:
        model.score("g a")
    assert np.isfinite(model.score("g a", **advice(caught[0].message)[0])["log_prob"][0])
    table = pd.DataFrame({"phone": ["t͡ʃ", "a", "e"], "kind": ["c", "é", "e\u0301"]})
    options = {"features": table, "hidden": 12, "epochs": 0}
    with pytest.raises(elman.ElmanError, match="It has `t͡ʃ`") as refusal:
        elman.train(["tʃ a"], **options)
    with pytest.warns(UserWarning, match="cannot tell some phones apart: a = e"):
        assert "t͡ʃ" in elman.train(["tʃ a"], **options, **advice(refusal.value)[0]).symbols


def test_labels_in_two_unicode_forms_are_one_group(train):
    model, words = train("\n".join(lexicon(50))), lexicon(6, seed=3)
    with warnings.catch_warnings(action="ignore"):
        found = model.evaluate(words, ratings=range(6), by=["é", "e\u0301"] * 3)
    assert list(found["groups"]) == ["é"]


def workbook(path, *rows, styled=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place in styled:
        book.active[place].number_format = "0.0"
    book.save(path)
    return path


def test_workbooks(train, tmp_path, monkeypatch):
    path = tmp_path / "book.xlsx"
    monkeypatch.setattr("elman._tables.workbook._MOST_CELLS", 100)
    workbook(path, ["pa_x000D_"], ["ti"], styled=["XFD1", "XFD2"])
    assert words_of(train(path)) == ["p a", "t i"]
    assert len(words_of(train(workbook(path, ["word", "n"], ["pa", "=1+1"], ["ti", 2])))) == 2
    with pytest.raises(elman.ElmanError, match="row 2, column `n` has a formula that was never"):
        train(path, weight="token", frequency="n")
    with pytest.raises(elman.ElmanError, match="row 2 has a formula that was never calculated"):
        train(workbook(path, ["pa"], ['="t"&"i"']))
    with pytest.raises(elman.ElmanError, match="limit of 100 cells"):
        train(workbook(path, ["pa", *[None] * 200, "x"]))
    monkeypatch.setattr("elman._tables.workbook._MOST_BYTES", 10_000)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("padding", " " * 10_000)
    with pytest.raises(elman.ElmanError, match="bytes when unpacked"):
        train(path)


def test_what_a_sheet_cannot_hold(tmp_path):
    save_table(path := tmp_path / "out.xlsx", [{"word": ["a\uffff"]}])
    assert openpyxl.load_workbook(path).active["A2"].value == "a\ufffd"
    for table in ({"word": ["a" * 32_768]}, {str(n): [1] for n in range(16_385)}):
        with pytest.raises(elman.ElmanError, match="Write this table as CSV"):
            save_table(path, [table])


def test_the_command_spells_its_advice_as_flags(tmp_path):
    (tmp_path / "words").write_bytes("form\nfarm\n".encode("utf-16-le"))
    line = ["train", "words", "-o", "m", "--network", "kneser-ney", "--encoding", "utf-16-le"]
    assert "If it is a word, give --no-header" in run_elman(*line, cwd=tmp_path).stderr
    assert "Read 2 words" in run_elman(*line, "--no-header", cwd=tmp_path).stderr


def test_an_empty_file_of_ratings_is_refused(train, tmp_path):
    (tmp_path / "empty").touch()
    with pytest.raises(elman.ElmanError, match=r"has no column `rating`\. It is empty"):
        train("p a\n").evaluate(tmp_path / "empty", ratings="rating")


def test_the_end_is_named_where_a_hash_is_a_phone():
    model = elman.train(["k # t", "t #"], boundary="none", hidden=4, epochs=1)
    counts = model.predict("t #").set_index("symbol")["lexicon_count"]
    assert counts.to_dict() == {"<end>": 1, "#": 0, "k": 0, "t": 0}
    further = elman.train(["t k"], start_from=model, epochs=1)
    assert sorted(map(further.inventory.spell, further.training_words)) == ["k # t", "t #", "t k"]
    assert elman.load(FORMATS / "2" / "replaced.safetensors").symbols[:2] == ["<end>", "#"]
    plain = elman.train(["k t"], boundary="none", hidden=4, epochs=1)
    with pytest.raises(elman.ElmanError, match="`#`"):
        elman.train(["k # t"], start_from=plain)
