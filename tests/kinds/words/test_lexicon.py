"""Word lists as people save them."""

import unicodedata

import numpy as np
import pytest

import elman
from elman._common.options import checked
from elman._kinds.symbols.options import ReadingOptions
from elman._kinds.words.lexicon import read_lexicon
from elman._tables.segments import segment
from support import WORDS, spaced

TEXT = "\n".join(WORDS) + "\n"


def read(tmp_path, content, **options):
    path = tmp_path / "words.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_lexicon(path, checked(ReadingOptions, options))


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (TEXT, "8 words (8 distinct)"),
        (TEXT.replace(" ", ""), "unspaced"),
        (TEXT.replace("\n", "\r\n").encode("utf-8-sig"), ""),
        (TEXT.replace("\n", "\r"), ""),
        (TEXT.encode("utf-16"), ""),
        (TEXT.replace("\n", " \t\n\n ").replace("o ", "o\u00a0 ").strip(), ""),
        (TEXT.replace("a\n", "a\u200b\n"), "removed an invisible character on line 1, 5"),
        ("# checked, twice\n" + TEXT, "skipped a comment on line 1"),
        ("".join(f"# {word} #\n" for word in WORDS), "removed the boundary mark # on line 1"),
        ("".join(f"/{word}/\n" for word in WORDS), "slashes"),
    ],
)
def test_equal_to_the_clean_file(tmp_path, content, note):
    lexicon = read(tmp_path, content)
    assert spaced(lexicon) == WORDS
    assert note in lexicon.notes[0]
    assert lexicon.notes[1] == "9 symbols: a b d e l m o s u"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("d͡ʒuːn", "d͡ʒ uː n"),
        ("dʒun", "d ʒ u n"),
        ("ˈpʰa.ˌla", "ˈ pʰ a . ˌ l a"),
        ("ᵐbo.ⁿdu", "ᵐb o . ⁿd u"),
        ("bɔ̃l̩", "b ɔ̃ l̩"),
        ("qʷʼeːt͡ɬʼ", "qʷʼ eː t͡ɬʼ"),
        ("ma˥˩", "m a ˥ ˩"),
    ],
)
def test_unspaced_ipa(text, expected):
    assert segment(text) == expected.split()


def test_spellings_of_one_symbol_agree(tmp_path):
    words = "ñõ\nd͡ʒé\n"
    lexicon = read(
        tmp_path, words + unicodedata.normalize("NFD", words).replace("\u0361", "\u035c")
    )
    assert spaced(lexicon) == ["ñ õ", "d͡ʒ é"] * 2
    assert lexicon.distinct == 2


def test_no_word_is_taken_for_something_else(tmp_path):
    assert spaced(read(tmp_path, "NA\nnull\n007\n")) == ["N A", "n u l l", "0 0 7"]
    assert spaced(read(tmp_path, "SH\nSH R\nTH\nK\n")) == ["SH", "SH R", "TH", "K"]


def test_mixed_spacing_is_asked_about(tmp_path):
    content = "cat\nice cream\ndog\n"
    with pytest.raises(elman.ElmanError, match=r"line 2 .*spacing="):
        read(tmp_path, content)
    assert spaced(read(tmp_path, content, spacing="unspaced"))[1] == "i c e c r e a m"
    assert spaced(read(tmp_path, content, spacing="spaced")) == ["cat", "ice cream", "dog"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "No words"),
        ("\ufeff\n  \r\n# nothing\n", "No words"),
        ("b o\nl é\n".encode("cp1252"), "line 2: not UTF-8"),
        (TEXT.encode("utf-16-le"), r"U\+0000"),
        (TEXT + "b o,3\n", "line 9 has a comma"),
        ("b o\nb # o\n", "line 2 has `#`"),
        ("a" * 2001, "limit for a word is 2,000"),
        ("".join(f"x s{n}\n" for n in range(10_001)), "limit is 10,000"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(elman.ElmanError, match=message):
        read(tmp_path, content)


def test_python_lists():
    assert spaced(read_lexicon([("SH", "IY"), ["OW"]])) == ["SH IY", "OW"]
    assert spaced(read_lexicon(np.array(WORDS))) == WORDS
    assert spaced(read_lexicon(set(WORDS))) == sorted(WORDS)
    for data, message in (
        ([], "No words"),
        (["a", None], "item 2"),
        (7, "int"),
    ):
        with pytest.raises(elman.ElmanError, match=message):
            read_lexicon(data)


def test_homophones_never_straddle_the_split():
    lexicon = read_lexicon(WORDS * 5)
    held = lexicon.held_out(3, np.random.default_rng(0), np.zeros(8, int))
    inside, outside = (set(lexicon.words.subset(chosen)) for chosen in (held, ~held))
    assert (len(inside), len(outside), held.sum()) == (3, 5, 15)


def test_the_bundled_lexicon():
    lexicon = read_lexicon("english")
    assert (len(lexicon.words), lexicon.distinct, len(lexicon.inventory.symbols)) == (
        114_907,
        114_907,
        40,
    )
