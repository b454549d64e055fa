"""Running text."""

import unicodedata

import numpy as np
import pytest

import elman
from elman._kinds.text import reading as text_module
from elman._kinds.text.reading import Text, vocabulary_of
from support import run_elman

VERSE = 'Où est # le café?\n\n"It\'s 3.5 km," कहा.\nThe end'


def spelled(content, tmp_path, by_words=False, most=100):
    (path := tmp_path / "text").write_bytes(content)
    text = Text(path, "UTF-8")
    counts = text.counts(by_words)
    vocabulary = vocabulary_of(counts, by_words, most)
    return [vocabulary.symbols[n] for n in text.encode(vocabulary, counts.total())]


@pytest.mark.parametrize("block", [4, 2**18])
@pytest.mark.parametrize(
    "content",
    [
        VERSE.encode(),
        (VERSE + "\n").replace("\n", "\r\n").encode("utf-8-sig"),
        VERSE.replace("\n", "\r").encode("utf-16"),
        unicodedata.normalize("NFD", VERSE).encode(),
    ],
)
def test_any_saving_of_a_text_reads_alike(content, block, tmp_path, monkeypatch):
    monkeypatch.setattr(text_module, "_BLOCK", block)
    assert "".join(spelled(content, tmp_path)).replace("<eol>", "\n") == f"\n{VERSE}\n"
    words = '<eol> Où est # le café ? <eol> <eol> " It\'s 3.5 km , " कहा . <eol> The end <eol>'
    assert spelled(content, tmp_path, by_words=True) == words.split()


def test_the_vocabulary_keeps_the_commonest(tmp_path):
    assert spelled(b"a b a c b a", tmp_path, True, 2)[1:-1] == ["a", "b", "a", "<unk>", "b", "a"]


@pytest.mark.slow
def test_hello(tmp_path):
    (tmp_path / "hello.txt").write_text("hello")
    assert (
        run_elman("train", "hello.txt", "--kind", "text", "-o", "m", cwd=tmp_path).returncode == 0
    )
    drawn = run_elman("sample", "m", "--prefix", "hell", "-n", 5, "--seed", 0, cwd=tmp_path)
    assert drawn.stdout.split() == ["hello"] * 5
    scored = run_elman("score", "m", "-", "--per-symbol", input="hello\n\nhole\n", cwd=tmp_path)
    _, *rows = (line.split("\t") for line in scored.stdout.splitlines())
    assert [row[2] for row in rows] == [*"hello", "<eol>", *"hole", "<eol>"]
    assert max(float(row[3]) for row in rows[:6]) < 0.2 < 3 < float(rows[7][3])


def test_state_crosses_the_chunks():
    """With one step to a chunk, only carried state can tell the first `a` from the second."""
    model = elman.train(["aab" * 300], kind="text", bptt=1, hidden=8, epochs=3, batch_size=1)
    assert model.settings["update_every"] == 1
    assert [model.predict("aab" * 4 + end)["symbol"][0] for end in ("a", "aa")] == ["a", "b"]


def test_words_with_a_cut_off(tmp_path):
    random = np.random.default_rng(0)
    lines = [f"the {random.choice(['cat sits', 'dogs sit'])} on no{n}." for n in range(400)]
    elman.train(lines, kind="text", tokens="words", vocabulary=7, epochs=15).save(tmp_path / "m")
    model = elman.load(tmp_path / "m")
    good, bad = model.score(["the cat sits on mats.", "the cat sit on mats."])["log_prob"]
    assert good > bad + 3
    assert model.sample(1, prefix="the dogs", temperature=0.1) == ["the dogs sit on <unk> ."]
    assert model.history[-1]["valid_loss"] < 0.3


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b" \n\n", {}, "No text"),
        ("a\né".encode("cp1252"), {}, "line 2: not UTF-8"),
        ("ab".encode("utf-16-le"), {}, r"U\+0000"),
        (b"ab", {"column": 2}, "works only with `kind=.words"),
        (b"ab", {"network": "bidirectional"}, "can see"),
    ],
)
def test_refused_with_the_cause(content, options, message, tmp_path):
    (path := tmp_path / "text").write_bytes(content)
    with pytest.raises(elman.ElmanError, match=message):
        elman.train(path, kind="text", **options)


def test_lines_that_were_learned_are_counted():
    lines = ["the cat sat on the mat", "a man ate the oats", "no"]
    model = elman.train(lines, kind="text", hidden=3, epochs=1)
    with pytest.warns(UserWarning, match="2 of the 4 lines"):
        result = model.evaluate(["a cat ate the mat", *lines])
    new = model.evaluate(["a cat ate the mat", "no"])
    assert (result["in_training"], new["in_training"]) == (2, 0)
    assert result["new_bits_per_symbol"] == pytest.approx(new["bits_per_symbol"])
