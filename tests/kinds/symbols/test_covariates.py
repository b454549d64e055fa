"""Covariates, regions, entropy, matched pseudowords and spellings, against plain computations."""

import io
import re
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

import elman
from support import lexicon, run_elman

LEXICON = lexicon(400)
ITEMS = [*LEXICON[:3], "p i t", "k u m i n e", "p", "p i z e"]


@pytest.fixture(scope="module")
def ngrams():
    return elman.train(LEXICON, network="kneser-ney", order=3)


@pytest.fixture(scope="module")
def english():
    return elman.train("english", network="kneser-ney", order=3, valid=0)


@cache
def distance(a, b):
    if not (a and b):
        return len(a + b)
    swapped = distance(a[1:], b[1:]) + (a[0] != b[0])
    return min(swapped, distance(a[1:], b) + 1, distance(a, b[1:]) + 1)


def positional(word, counts, size):
    total = 0
    for at in range(len(word) - size + 1):
        there = [(w[at : at + size], n) for w, n in counts.items() if len(w) >= at + size]
        same = sum(n for gram, n in there if gram == word[at : at + size])
        total += same / (sum(n for _, n in there) or 1)
    return total


@pytest.mark.filterwarnings("ignore:1 of 7")
@pytest.mark.parametrize("weight", ["row", "token", "log"])
def test_covariates(weight):
    counts = {word: 1 + number % 7 for number, word in enumerate(LEXICON)}
    rows = [word for word, count in counts.items() for _ in range(count)]
    model = elman.train(rows, network="kneser-ney", weight=weight, valid=0)
    weigh = {"row": np.sign, "token": np.log10, "log": np.log1p}[weight]
    weights = {w.replace(" ", ""): weigh(n) for w, n in counts.items()}
    for row in model.score(ITEMS, covariates=True).itertuples():
        word = row.word.replace(" ", "")
        others = sorted(distance(word, other) for other in weights if other != word)
        assert (row.length, row.is_word) == (len(word), word in weights)
        assert (row.neighbours, row.pld20) == (others.count(1), np.mean(others[:20]))
        assert row.positional == pytest.approx(positional(word, weights, 1))
        assert row.biphone == pytest.approx(positional(word, weights, 2))


@pytest.mark.parametrize(
    ("counts", "share"), [([100, 10, 1], 2 / 3), ([0.1, 0.01, 0.001], 2 / 3), ([1, 1, 1], 1 / 3)]
)
def test_no_word_has_a_negative_weight_and_some_have_a_positive_one(counts, share):
    words = dict(zip(["p a", "t i", "k u"], counts, strict=True))
    model = elman.train(words, network="kneser-ney", weight="token")
    assert model.score("p", covariates=True)["positional"][0] == pytest.approx(share)


def test_positions_cover_a_region(ngrams):
    bits = ngrams.score("p i t e", per_symbol=True)["surprisal"]
    for positions, part in (((1, 2), bits[:2]), ("2-9", bits[1:]), (3, bits[2:3])):
        (row,) = ngrams.score("p i t e", positions=positions).itertuples()
        assert row.log_prob == pytest.approx(-part.sum() * np.log(2))
        assert row.bits_per_symbol == pytest.approx(part.mean())
        found = ngrams.evaluate(["p i t e k"], positions=positions)
        assert found["symbols"] == len(part) + (positions == "2-9")
    assert ngrams.score("p i t", per_symbol=True, positions="2-3")["symbol"].tolist() == ["i", "t"]
    with pytest.warns(UserWarning, match="too short for `positions=`"):
        assert ngrams.score("p", positions=5)["log_prob"].isna().all()
    for wrong in (0, (3, 2), "onset", (1, 2, 3)):
        with pytest.raises(elman.ElmanError, match="`positions=`"):
            ngrams.score("p", positions=wrong)


@pytest.mark.filterwarnings("ignore:1 of 7")
def test_entropy_is_that_of_the_prediction():
    model = elman.train(LEXICON, hidden=12, epochs=2, mix=0.3, ensemble=2)
    table = model.score(ITEMS, per_symbol=True, entropy=True)
    assert table.groupby("item")["word"].first().to_dict() == dict(enumerate(ITEMS, 1))
    assert table[table["item"] == 7]["entropy"].isna().all()
    for row in table[table["item"] < 7].itertuples():
        chances = model.predict(row.word.split()[: row.position - 1])["probability"]
        assert row.entropy == pytest.approx(-(chances * np.log2(chances)).sum(), rel=1e-4)
    with pytest.raises(elman.ElmanError, match="`entropy=` needs `per_symbol=True`"):
        model.score(ITEMS, entropy=True)


@pytest.mark.slow
def test_pseudowords_match_their_templates(english):
    templates = ["garden", "window", "pocket", "silver", "magnet", "tunnel"]
    table = english.sample(3, like=templates, dictionary="english", seed=0)
    assert table["template"].tolist() == np.repeat(templates, 3).tolist()
    assert table["word"].is_unique and table["reason"].isna().all()
    real = english.score(table["template"], dictionary="english", covariates=True)
    made = english.score(table["word"], covariates=True)
    assert not made["is_word"].any()
    for column in ("log_prob", "neighbours"):
        assert np.allclose(table[f"{column}_gap"].astype(float), made[column] - real[column])
    assert table["log_prob_gap"].abs().mean() < 0.3 and table["neighbours_gap"].abs().mean() < 1

    def shape(word):
        return [phone[0] in "AEIOU" for phone in word.split()]

    assert list(map(shape, made["word"])) == list(map(shape, real["phones"]))


def test_a_template_that_cannot_be_matched_keeps_its_rows(ngrams, tmp_path):
    ngrams.save(tmp_path / "m")
    result = run_elman("sample", tmp_path / "m", "--like", "-", "-n", 4, input="p z\ne\n")
    table = pd.read_csv(io.StringIO(result.stdout), sep="\t")
    assert table["template"].tolist() == ["p z"] * 4 + ["e"] * 4
    assert sorted(table["word"].dropna()) == ["i", "o", "u"] and "5 of 8 rows" in result.stderr
    assert "`z`" in table["reason"][0] and "no more non-words" in table["reason"][7]
    with pytest.raises(elman.ElmanError, match="`prefix=` does not go with `like=`"):
        ngrams.sample(like=["p i"], prefix="p")


def test_vowels_can_be_listed_for_any_script():
    words = [w.replace(" ", "").translate(str.maketrans("ptkmnieuo", "пткмниеуо")) for w in LEXICON]
    with pytest.raises(elman.ElmanError, match="Give `vowels=`"):
        elman.train(words, network="kneser-ney").sample(like=words[:1])
    model = elman.train(words, network="kneser-ney", vowels="и е у о")
    for listed in (None, "иеуо", ["и", "е", "у", "о"]):
        made = model.sample(5, like=["питеки"], vowels=listed, seed=0)["word"]
        assert all(re.fullmatch("([пткмн][иеуо]){3}", word) for word in made)
    with pytest.raises(elman.ElmanError, match="LATIN SMALL LETTER E"):
        model.sample(like=["пи"], vowels="e и")


def test_spellings_are_looked_up(english):
    with pytest.warns(UserWarning) as caught:
        table = english.score(["GYM", "Don’t", "read", "zzzq"], dictionary="english")
    assert table["phones"][:3].tolist() == ["JH IH M", "D OW N T", "R EH D"]
    assert table["log_prob"][:3].equals(english.score(table["phones"][:3])["log_prob"])
    several, missing = (str(warning.message) for warning in caught)
    assert "read. The first of each is used" in several
    assert "`zzzq` is not in the dictionary" in missing and np.isnan(table["log_prob"][3])


@pytest.mark.parametrize(
    "text",
    ["Pete\tp i t e\nko\tk o\nko\tk o\n", "ipa,spelling\np i t e,PETE\nk o,ko\n"],
)
def test_a_dictionary_of_ones_own(ngrams, text, tmp_path):
    (path := tmp_path / "own.txt").write_text(text)
    items = pd.DataFrame({"condition": ["a", "b"], "word": ["pete", "KO"]})
    assert ngrams.score(items, dictionary=path)["phones"].tolist() == ["p i t e", "k o"]
    trained = elman.train(["pete", "ko"], dictionary=path, network="kneser-ney")
    assert trained.symbols == ["#", *"eikopt"]


def test_spellings_scored_as_phones_get_a_hint(english):
    with pytest.warns(UserWarning, match='`GYM` was read as `G Y M`.*dictionary="english"'):
        english.score(["GYM"])
    with warnings.catch_warnings(action="error"):
        english.score(["BLIHK", "BNIHK", "G Y M", "AY"])


def test_exclusion_lists(english):
    real = set(english.score(["cat", "bat"], dictionary="english")["phones"])
    small = elman.train([*real, "K AE B"], network="kneser-ney", order=2)
    options = {"length": 3, "seed": 0}
    assert real <= set(small.sample(200, **options))
    with warnings.catch_warnings(action="ignore"):  # most of English has other phones
        assert not real & set(small.sample(200, exclude="english", **options))
    stressed = ["K AE1 T", "B AE1 T"]
    with pytest.warns(UserWarning, match='2 of the 2 .* exclude nothing.* `stress="drop"`'):
        small.sample(exclude=stressed)
    assert not real & set(small.sample(200, exclude=stressed, stress="drop", **options))
