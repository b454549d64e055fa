"""What a study of arrays needs: known scaling, weights, likelihoods, folds and sweeps."""

import numpy as np
import pytest

import elman
from support import assert_same

RANDOM = np.random.default_rng(0)
INPUTS = [RANDOM.uniform(-1, 1, (length, 2)) for length in RANDOM.integers(3, 9, 60)]
SUMS = [x[:, 0].cumsum() / 8 for x in INPUTS]
LABELS = ["up" if x[0, 1] > 0 else "down" for x in INPUTS]
SMALL = {"hidden": 4, "epochs": 3}
FULL_BATCH = {**SMALL, "batch_size": 1000, "valid": 0}


def test_scaling_is_reported_and_can_be_switched_off(capsys, tmp_path):
    inputs = [x.copy() for x in INPUTS]
    inputs[0][0, 1] = 1.01
    with pytest.warns(UserWarning, match="A few values beyond ±1 cause column 1 of the inputs"):
        model = elman.train(inputs, targets=[40 * z for z in SUMS], progress=True, **SMALL)
    said = "column 1 of the inputs and column 0 of the targets"
    assert f"Standardising {said}" in capsys.readouterr().err
    assert said in repr(model)
    column, targets = np.concatenate(inputs)[:, 1], 40 * np.concatenate(SUMS)
    expected = {"input_centre": [0, column.mean()], "input_spread": [1, column.std()]}
    expected |= {"target_centre": [targets.mean()], "target_spread": [targets.std()]}
    assert_same(model.scaling, expected)
    with pytest.raises(elman.ElmanError, match="cannot change its `standardise=`"):
        elman.train(inputs, targets=SUMS, start_from=model, standardise=False)

    elman.train(inputs, targets=SUMS, standardise=False, **SMALL).save(tmp_path / "raw")
    raw = elman.load(tmp_path / "raw")
    assert "standardised" not in repr(raw)
    w, state = raw.weights, np.zeros(4)
    for x in 30 * inputs[0]:
        state = np.tanh(w["W"] @ x + w["R"] @ state + w["bias"])
    by_hand = w["readout.weight"] @ state + w["readout.bias"]
    assert raw.predict([30 * inputs[0]])[0, -1] == pytest.approx(by_hand[0], abs=1e-5)


def test_a_weight_of_two_is_a_target_shown_twice():
    counts = RANDOM.integers(0, 4, len(INPUTS))
    chosen = np.repeat(np.arange(len(INPUTS)), counts)
    inputs, labels = [INPUTS[n] for n in chosen], [LABELS[n] for n in chosen]
    repeated = elman.train(inputs, targets=labels, **FULL_BATCH)
    weighted = elman.train(INPUTS, targets=LABELS, target_weights=counts, **FULL_BATCH)
    assert_same(weighted.weights, repeated.weights, 1e-4)
    measures = weighted.evaluate(INPUTS, LABELS, counts) | {"targets": counts.sum()}
    assert measures == pytest.approx(weighted.evaluate(inputs, labels))


def test_a_weight_of_zero_is_a_missing_target():
    masks = [RANDOM.random(len(z)) < 0.6 for z in SUMS]
    gaps = [np.where(mask, z, np.nan) for mask, z in zip(masks, SUMS, strict=True)]
    weighted = elman.train(INPUTS, targets=SUMS, target_weights=masks, **SMALL)
    assert_same(weighted.weights, elman.train(INPUTS, targets=gaps, **SMALL).weights, 0)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2], "2 entries for 60 sequences"),
        ([[1, 2]] * 60, r"shape \(2,\) for sequence 0"),
        ([-1] * 60, "0 or more"),
        ([np.nan] * 60, "no value for a target"),
        ([0] * 60, "not all 0"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(elman.ElmanError, match=message):
        elman.train(INPUTS, targets=SUMS, target_weights=weights)


@pytest.mark.parametrize("options", [{}, {"ensemble": 2}, {"loss": "squared"}])
def test_the_log_likelihood_is_that_of_the_probabilities(options):
    model = elman.train(INPUTS, targets=LABELS, **SMALL, **options)
    columns = list(map(model.classes.index, LABELS))
    logs = np.log(model.predict(INPUTS, probabilities=True)[np.arange(60), columns])
    result = model.evaluate(INPUTS, LABELS)
    assert result["log_likelihood"] == pytest.approx(logs.sum(), rel=1e-5)
    assert result["bits_per_target"] == pytest.approx(-logs.mean() / np.log(2), rel=1e-5)


def test_a_sure_mistake_has_a_finite_log_likelihood():
    first = {"readout.weight": np.zeros((2, 4)), "readout.bias": [0, 500]}
    model = elman.train(INPUTS, targets=LABELS, hidden=4, epochs=0, initial_weights=first)
    assert model.evaluate(INPUTS[:1], ["down"])["log_likelihood"] == pytest.approx(-500)


def test_a_fold_is_tested_on_and_has_no_say_in_training():
    inputs = [5 * x for x in INPUTS]
    for number in (1, 2, 3):
        is_out = np.random.default_rng(0).permutation(60) % 3 == number - 1
        rest, fold = (
            [[items[n] for n in np.flatnonzero(side)] for items in (inputs, LABELS)]
            for side in (~is_out, is_out)
        )
        model = elman.train(inputs, targets=LABELS, fold=f"{number}/3", **SMALL)
        assert_same(model.weights, elman.train(rest[0], targets=rest[1], **SMALL).weights, 0)
        for name, value in model.evaluate(*fold).items():
            assert model.settings[f"fold_{name}"] == value


def test_a_sweep_takes_a_list_of_targets_as_one_value(tmp_path):
    test = (INPUTS[:9], LABELS[:9])
    options = {"targets": LABELS, "target_weights": [1, 2] * 30, "epochs": 2}
    results = elman.sweep(INPUTS, tmp_path, hidden=[3, 4], folds=2, test=test, jobs=1, **options)
    assert results[["hidden", "fold"]].to_numpy().tolist() == [[3, 1], [3, 2], [4, 1], [4, 2]]
    alone = elman.train(INPUTS, hidden=4, fold="2/2", **options)
    assert results["bits_per_target"][3] == alone.settings["fold_bits_per_target"]
    assert results["test_accuracy"][3] == alone.evaluate(*test)["accuracy"]


def test_a_sweep_pairs_targets_with_data_by_name_and_still_crosses_a_list(tmp_path):
    inputs, negated = {"first": INPUTS, "second": INPUTS}, [-z for z in SUMS]
    targets = {"second": negated, "first": SUMS}
    paired = elman.sweep(inputs, tmp_path / "paired", targets=targets, jobs=1, **SMALL)
    crossed = elman.sweep(INPUTS, tmp_path / "crossed", targets=[SUMS, negated], jobs=1, **SMALL)
    assert paired["data"].tolist() == ["first", "second"]
    expected = elman.train(INPUTS, targets=negated, **SMALL).weights
    for folder, results in (("paired", paired), ("crossed", crossed)):
        assert_same(elman.load(tmp_path / folder / results["model"][1]).weights, expected, 0)
    with pytest.raises(elman.ElmanError, match="same names as the data"):
        elman.sweep(inputs, tmp_path / "other", targets={"first": SUMS})
