"""Every figure that is called held out is what `evaluate` gives on data that is not learned."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import elman
from support import FORMATS, facts, figure, lexicon

WORDS = lexicon(300)
SMALL = {"hidden": 4, "epochs": 3}
pytestmark = pytest.mark.filterwarnings("ignore:The earlier model has learned")


def bits(model, words):
    """By `evaluate`, which warns of any word that the model's record says it has learned."""
    with warnings.catch_warnings(action="error"):
        return model.evaluate(words)["bits_per_symbol"]


def near(value):
    return pytest.approx(value, abs=6e-4)  # a page has three decimals


@dataclass(frozen=True)
class Known:
    """A model, and what the test knows of it from the calls that made it."""

    model: elman.Model
    learned: frozenset  # by any part of it
    held_out: float | None  # the right figures, from before any refit or lesion
    fold: float | None
    is_damaged: bool = False


def trained(random, earlier, seen):
    words = WORDS[random.choice([0, 100]) :][:200]
    options = {"epochs": 2, "seed": int(random.integers(3)), "mix": random.choice([0, 0.5])}
    options |= {"order": 2} if options["mix"] else {}
    options |= {"start_from": earlier.model} if earlier else {"hidden": 4}
    options |= {"fold": "1/4"} if random.random() < 0.4 else {}
    is_refitted = bool(random.random() < 0.4)
    before = earlier.learned if earlier else frozenset()
    left_out = set()
    if "fold" in options:
        left_out = set(elman.train(words, fold="1/4", network="kneser-ney", valid=0).fold)
        if left_out <= before:
            with pytest.raises(elman.ElmanError, match="cannot test on fold"):
                elman.train(words, **options)
            seen["refused fold"] += 1
            return earlier
    plain = elman.train(words, refit=False, **options)
    held_out = plain.held_out
    assert not {*held_out} & (before | left_out) and {*plain.fold} == left_out - before
    model = elman.train(words, refit=True, **options) if is_refitted else plain
    assert model.settings["refit"] == (is_refitted and bool(held_out))
    learned = before | {*words} - left_out - (set() if is_refitted else {*held_out})
    seen.update(
        {"refit": model.settings["refit"], "mix": bool(options["mix"]), "fold": bool(left_out)}
    )
    seen.update({"start_from": bool(earlier and held_out), "nothing new": not held_out})
    fold = bits(model, model.fold) if left_out else None
    return Known(model, learned, bits(plain, held_out) if held_out else None, fold)


def check(known):
    model, found = known.model, facts(known.model)
    if known.held_out is None:
        assert found["Held out"].startswith("Nothing") and "Baseline" not in found
    else:
        assert figure(found["Held out"]) == near(known.held_out)
        is_learned = {*model.held_out} <= known.learned
        assert ("has since learned" in found["Held out"]) == is_learned
        if not (is_learned or known.is_damaged):
            assert figure(found["Held out"]) == near(bits(model, model.held_out))
    assert ("Fold" in found) == (known.fold is not None)
    if known.fold is not None:
        assert figure(found["Fold"]) == near(known.fold)
        stored = model.settings.get("fold_bits_per_symbol")
        assert stored is None if known.is_damaged else stored == pytest.approx(known.fold)
    if known.is_damaged:
        after = found["After the damage"]
        new = [word for word in model.held_out if word not in known.learned] or model.fold
        assert ("training words" in after) == (not new) and not {*new} & known.learned
        if new:
            assert figure(after) == near(bits(model, new))


def test_chains_of_operations_keep_every_figure_honest(tmp_path):
    seen = Counter()
    for seed in range(24):
        random = np.random.default_rng(seed)
        known = trained(random, None, seen)
        for operation in random.choice(["train", "train", "lesion", "save"], 4):
            if operation == "train":
                known = trained(random, known, seen)
            elif operation == "lesion":
                known = replace(known, model=known.model.lesion(noise=0.3), is_damaged=True)
            else:
                known.model.save(tmp_path / "model")
                known = replace(known, model=elman.load(tmp_path / "model"))
            seen[str(operation)] += 1
            check(known)
    assert len(seen) == 9 and min(seen.values()) >= 3, seen


@pytest.mark.parametrize(
    "data", [WORDS + WORDS[::2], dict.fromkeys(WORDS[:120], 6)], ids=["homophones", "tokens"]
)
def test_the_baseline_has_not_learned_the_words_that_it_is_scored_on(data):
    weight = {"weight": "token"} if isinstance(data, dict) else {}
    network = elman.train(data, **SMALL, **weight)
    ngrams = elman.train(data, network="kneser-ney", refit=False, **weight)
    assert ngrams.held_out == network.held_out
    with warnings.catch_warnings(action="ignore"):  # held-out tokens are of words that it knows
        expected = ngrams.evaluate(ngrams.held_out)["bits_per_symbol"]
        refitted = elman.train(data, network="kneser-ney", **weight)
        assert refitted.evaluate(ngrams.held_out)["bits_per_symbol"] < expected - 0.003
    assert figure(facts(network)["Baseline"]) == near(expected)
    assert figure(facts(refitted)["Held out"]) == near(expected)


@pytest.mark.parametrize("mix", [0, 0.5])
def test_an_ensemble_has_the_mean_of_its_seeds_and_each_member_its_own(mix):
    options = {"refit": False, "mix": mix, "order": 2 if mix else None, **SMALL}
    ensemble = elman.train(WORDS, ensemble=2, **options)
    alone = [elman.train(WORDS, seed=seed, **options) for seed in (0, 1)]
    found = facts(ensemble)
    assert "mean over the networks" in found["Held out"]
    assert figure(found["Held out"]) == near(np.mean([bits(m, m.held_out) for m in alone]))
    for member in ensemble.members:
        assert figure(facts(member)["Held out"]) == near(bits(member, member.held_out))


def test_a_sweep_can_choose_the_mix(tmp_path):
    options = {"valid": tuple(WORDS[250:]), "ensemble": 2, "jobs": 1, **SMALL}
    results = elman.sweep(WORDS[:250], tmp_path, mix=[0.1, 0.9], **options)
    expected = [bits(elman.load(tmp_path / name), WORDS[250:]) for name in results["model"]]
    assert results["bits_per_symbol"].tolist() == pytest.approx(expected)
    assert expected[0] > expected[1] + 0.1


def test_words_of_a_validation_file_that_are_learned_are_not_held_out():
    with pytest.warns(UserWarning, match="50 words .* not held out"):
        model = elman.train(WORDS[:250], valid=WORDS[200:], **SMALL)
    assert model.held_out == WORDS[250:]
    with pytest.warns(UserWarning, match="not held out"):
        model = elman.train(WORDS[:250], valid=WORDS[:9], **SMALL)
    assert facts(model)["Held out"].startswith("Nothing")


def test_a_slight_lesion_of_a_refitted_model_changes_nothing_and_is_not_called_held_out():
    after = facts(elman.train(WORDS, **SMALL).lesion(noise=1e-5))["After the damage"]
    assert "held" not in after and figure(after) == figure(after.split("Before")[1])


def test_only_a_refit_that_ran_is_recorded():
    stopped = elman.train(WORDS, after_epoch=lambda _: True, mix=0.5, **SMALL)
    snapshots = []
    elman.train(WORDS, after_epoch=snapshots.append, **SMALL)
    for model in (stopped, snapshots[-1], elman.train(WORDS, epochs=0)):
        assert model.settings["refit"] is False and "refit" not in facts(model)["Training"]
        assert figure(facts(model)["Held out"]) == near(bits(model, model.held_out))
    some = elman.train(WORDS, ensemble=2, after_epoch=lambda m: m.settings["seed"] == 0, **SMALL)
    assert [member.settings["refit"] for member in some.members] == [False, True]


def test_a_mixture_of_an_earlier_release_is_measured_as_a_whole():
    model = elman.load(FORMATS / "2" / "mixed-ensemble.safetensors")
    assert facts(model)["Held out"].startswith("No figure")
    member = model.members[1]
    assert figure(facts(member)["Held out"]) == near(bits(member, member.held_out))
    refitted = facts(elman.load(FORMATS / "2" / "refitted.safetensors"))
    assert "has since learned" in refitted["Held out"]


RANDOM = np.random.default_rng(0)
LINES = [" ".join(RANDOM.choice(["the", "cat", "dog", "sat", "ran"], 8)) for _ in range(200)]
INPUTS = list(RANDOM.normal(size=(200, 4, 2)))
TARGETS = [x.sum() for x in INPUTS]
COUNTS = RANDOM.poisson(0.7, 400).astype(float)


def test_a_text_is_measured_on_its_last_lines():
    model = elman.train(LINES, kind="text", **SMALL)
    assert model.held_out == list(range(model.held_out[0], 200)) and 5 < len(model.held_out) < 15
    assert figure(facts(model)["Held out"]) == near(bits(model, LINES[model.held_out[0] :]))


def test_vectors_are_measured_on_the_sequences_that_they_name():
    model = elman.train(INPUTS, targets=TARGETS, fold="2/5", **SMALL)
    assert (len(model.held_out), len(model.fold)) == (16, 40)
    assert not {*model.held_out} & {*model.fold}
    for label, chosen in (("Held out", model.held_out), ("Fold", model.fold)):
        result = model.evaluate([INPUTS[n] for n in chosen], [TARGETS[n] for n in chosen])
        assert figure(facts(model)[label]) == pytest.approx(result["rmse"], rel=1e-3)


def test_the_errors_of_many_series_are_over_all_of_them():
    y = np.append(RANDOM.normal(size=100), 100 * RANDOM.normal(size=100))
    frame = pd.DataFrame({"shop": ["a"] * 100 + ["b"] * 100, "t": [*range(100)] * 2, "y": y})
    model = elman.train(frame, kind="series", hidden=3, epochs=1)
    with pytest.warns(UserWarning, match="steps that it held out"):
        result = model.evaluate(frame)
    naive = np.sqrt((np.diff(y.reshape(2, 100))[:, -15:] ** 2).mean())
    assert (result["origins"], result["naive_rmse"]) == (30, pytest.approx(naive))
    found = facts(model)
    assert figure(found["Held out"]) == pytest.approx(result["rmse"], rel=1e-3)
    assert f"naive {naive:.4g}" in found["Baseline"]


@pytest.mark.parametrize(
    "y",
    [COUNTS, RANDOM.poisson(0.1, 400), np.arange(400) % 7, np.append(COUNTS[:280], np.zeros(120))],
    ids=["counts", "sparse", "periodic", "a flat end"],
)
def test_a_series_with_no_times_is_tested_on_its_new_rows_alone(y):
    model = elman.train(y[:300].astype(float), kind="series", hidden=3, epochs=0)
    assert model.evaluate(y.astype(float))["origins"] == 100


def test_a_series_is_known_again_by_its_end_or_despite_a_revision():
    model = elman.train(COUNTS[:300], kind="series", hidden=3, epochs=0)
    revised = np.where(np.arange(400) == 70, 9, COUNTS)
    for y in (COUNTS[250:], COUNTS[290:], revised):
        assert model.evaluate(y)["origins"] == 100
    with pytest.warns(UserWarning, match="flattering"):
        assert model.evaluate(COUNTS[50:200])["in_training"] == 30


@pytest.mark.parametrize(
    ("first", "more"),
    [
        ({"data": LINES[:190], "kind": "text"}, {"data": LINES}),
        ({"data": COUNTS[:380], "kind": "series"}, {"data": COUNTS}),
        (
            {"data": {"year": range(380), "y": COUNTS[:380]}, "kind": "series"},
            {"data": {"year": range(400), "y": COUNTS + 1}},
        ),
        ({"data": INPUTS[:190], "targets": TARGETS[:190]}, {"data": INPUTS, "targets": TARGETS}),
        (
            {"data": [COUNTS[:380]], "targets": [COUNTS[:380]], "update_every": 4},
            {"data": [COUNTS], "targets": [COUNTS], "update_every": 4},
        ),
    ],
    ids=["text", "series", "series with times", "vectors", "a stream"],
)
def test_going_on_holds_out_nothing_that_was_learned(first, more, tmp_path):
    elman.train(**first, valid=0, hidden=3, epochs=1).save(tmp_path / "old")
    options = {"start_from": tmp_path / "old", "valid": 0.2, "epochs": 1}
    later = elman.train(**more, **options)
    if later.kind == "series":
        assert later.held_out == [20]
    else:
        assert later.held_out and min(later.held_out) >= (380 if "update_every" in more else 190)
    with pytest.warns(UserWarning, match="has learned this data"):
        same = elman.train(**first, **options)
    assert facts(same)["Held out"].startswith("Nothing") and same.history[0]["valid_loss"] is None


def test_vectors_that_were_held_out_or_in_the_fold_stay_so():
    options = {"targets": TARGETS, "fold": "2/5", "epochs": 1}
    old = elman.train(INPUTS, hidden=3, **options)
    later = elman.train(INPUTS, start_from=old, seed=1, **options)
    assert (later.held_out, later.fold) == (old.held_out, old.fold)
    with pytest.raises(elman.ElmanError, match="cannot test on fold 1/5"):
        elman.train(
            INPUTS,
            start_from=elman.train(INPUTS, targets=TARGETS, valid=0, **SMALL),
            **options | {"fold": "1/5"},
        )


def test_a_series_is_known_again_after_an_edit_or_in_another_form():
    y = np.random.default_rng(0).normal(size=400)
    model = elman.train({"year": range(300), "y": y[:300]}, kind="series", hidden=3, epochs=0)
    for values in (np.delete(y, 150), np.insert(y, 150, 0), y.astype(np.float32)):
        renumbered = {"year": 1000 + np.arange(len(values)), "y": values}
        assert model.evaluate(renumbered)["origins"] == 100


@pytest.mark.parametrize("lines", [LINES[:90] + LINES[91:], sorted(LINES)], ids=["cut", "sorted"])
def test_a_text_is_known_again_in_another_order(lines):
    old = elman.train(LINES, kind="text", valid=0, hidden=3, epochs=1)
    with pytest.warns(UserWarning, match="has learned this data"):
        assert elman.train(lines, start_from=old, epochs=1, patience=1).held_out == []
    with pytest.warns(UserWarning, match="repeats training data"):
        assert elman.train(lines, kind="text", valid=LINES[::10], epochs=0).held_out == []


def test_given_weights_may_have_learned_anything():
    model = elman.train(WORDS, initial_weights={"R": np.eye(4)}, fold="1/5", **SMALL)
    assert all("may have learned" in facts(model)[label] for label in ("Held out", "Fold"))
    assert "may" not in facts(elman.train(WORDS, initial_weights={"R": 0}, **SMALL))["Held out"]


def test_an_old_file_of_vectors_can_stop_early_but_has_no_held_out_figure():
    old = elman.load(FORMATS / "2" / "vectors.safetensors")
    assert figure(facts(old)["Held out"]) == pytest.approx(old.history[-1]["valid_loss"], rel=1e-3)
    options = {"targets": [target > 0 for target in TARGETS], "start_from": old, "epochs": 1}
    with pytest.warns(UserWarning, match="does not say what it has learned"):
        assert elman.train(INPUTS, **options).held_out == []
    later = elman.train(INPUTS, valid=0.1, **options)
    assert len(later.held_out) == 20 and later.held_out_score() is None
