"""Models that stand side by side are measured on the same words."""

import json

import pandas as pd
import pytest

import elman
from support import lexicon, run_elman

pytestmark = pytest.mark.filterwarnings("ignore:.*(cannot be scored|Left out|were read as)")
WORDS = lexicon(400)
TEST = WORDS[300:]
SHARED = [word for word in TEST if not {"k", "m"} & set(word)]


def counted(words, **options):
    return elman.train(words, network="kneser-ney", order=2, **options)


@pytest.fixture(scope="module")
def models():
    """Each lacks a symbol that the other has."""
    return [counted([word for word in WORDS[:300] if absent not in word]) for absent in "km"]


def test_the_command_counts_the_words_that_all_can_score(models, tmp_path):
    for name, model in zip("ab", models, strict=True):
        model.save(tmp_path / name)
    rated = pd.DataFrame({"word": TEST, "rating": [len(word) % 7 for word in TEST]})
    rated.to_csv(tmp_path / "t.csv", index=False)
    result = run_elman("eval", "a", "b", "t.csv", "--ratings", "rating", "--json", cwd=tmp_path)
    assert "warning: a: Left out" in result.stderr and "warning: b: Left out" in result.stderr
    for model, found in zip(models, json.loads(result.stdout)["models"], strict=True):
        alone = model.evaluate(rated[rated["word"].isin(SHARED)], ratings="rating")
        for measure in ("words", "bits_per_symbol", "rated", "spearman"):
            assert found[measure] == pytest.approx(alone[measure])
        assert found["unscorable"] == len(TEST) - len(SHARED)


def test_pairs_and_nonwords_are_shared_too(models):
    pairs = pd.DataFrame({"good": TEST, "bad": [word[::-1] for word in TEST]})
    for model, other in (models, models[::-1]):
        assert model.evaluate(pairs, pairs="good,bad", beside=other)["pairs"] == len(SHARED)
        found = model.evaluate(iter(TEST), negatives=iter(pairs["bad"]), beside=[other])
        assert found["words"] == found["nonwords"] == len(SHARED)
    first, second = (
        model.evaluate(TEST, negatives="edit", beside=other)["errors_by_length"]
        for model, other in (models, models[::-1])
    )
    assert [row["nonwords"] for row in first] == [row["nonwords"] for row in second]


def test_each_model_reads_the_words_in_its_own_way():
    plain, respelled = counted(WORDS[:300]), counted(WORDS[:300], replace="k=q")
    ratings = plain.score(TEST)["log_prob"]
    found = plain.evaluate(TEST, ratings=ratings, beside=respelled, against={"q": respelled})
    assert found["words"] == len(TEST)
    assert found["against"][0]["spearman"] == pytest.approx(1, abs=0.001)


def test_lines_count_only_if_the_same_tokens_are_unknown():
    options = {"kind": "text", "tokens": "words", "hidden": 4, "epochs": 1}
    wide, narrow = (elman.train([line] * 9, **options) for line in ("a b c", "a b"))
    for model, other in ((wide, narrow), (narrow, wide)):
        found = model.evaluate(["b a", "b c", "z z"], beside=other)
        assert found["bits_per_symbol"] == pytest.approx(
            model.evaluate(["b a", "z z"])["bits_per_symbol"]
        )


def test_what_cannot_be_compared_is_refused(models):
    with pytest.raises(elman.ElmanError, match="cannot be compared"):
        models[0].evaluate(["m i m i m i m i m i"], beside=models[1])
    with pytest.raises(elman.ElmanError, match="`beside=` takes other models of words"):
        models[0].evaluate(TEST, beside="model.safetensors")
