"""Every spelling of a missing value has one meaning, in every function that takes arrays."""

import numpy as np
import pandas as pd
import pytest

import elman

X = np.random.default_rng(0).uniform(-1, 1, (20, 6, 1))
PADDING = np.broadcast_to(np.arange(6) >= 4, (20, 6))
BITS = (X[..., 0] > 0).astype(int)
NETWORK = """axis time: time; axis batch: batch; input X[time, batch]; input Z[time, batch];
    input M[time, batch] = 1; param w = 0.5; let Y[t, b] = w * X[t, b];
    let loss = sum[t, b](M[t, b] * (Y[t, b] - Z[t, b]) ^ 2) / batch;"""


def train(targets, inputs=X, **options):
    return elman.train(inputs, targets=targets, hidden=4, epochs=1, **options)


def masked(values, hidden=-999):
    return np.ma.masked_equal(np.where(PADDING, hidden, values), hidden)


SPELLINGS = {
    "masked": masked,
    "masked rows": lambda values: list(masked(values)),
    "masked items": lambda values: [list(row) for row in masked(values)],
    "None": lambda values: masked(values).tolist(),
    "NaN": lambda values: masked(values).astype(object).filled(np.nan).tolist(),
    "NA": lambda values: [pd.array(row) for row in masked(values).tolist()],
    "frame": lambda values: pd.DataFrame(masked(values).tolist()).convert_dtypes(),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_a_missing_target_is_left_out_and_leaves_the_others_as_they_are(spell):
    for values, classes in (X[..., 0], None), (BITS, [0, 1]):
        model = train(spell(values))
        assert model.classes == classes
        cut = train(values[:, :4], X[:, :4]).evaluate(X[:, :4], values[:, :4])
        assert model.evaluate(X, spell(values)) == pytest.approx(cut, rel=1e-5)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, np.ma.masked], ids=repr)
@pytest.mark.parametrize("classes", [[0, 1], [False, True], ["a", "b"]], ids=str)
def test_a_gap_among_the_labels_of_sequences(gap, classes):
    labels = [gap] + [classes[bit] for bit in BITS[1:, 0]]
    model = train(labels)
    assert repr(model.classes) == repr(classes)
    assert model.evaluate(X, labels)["targets"] == 19


@pytest.mark.parametrize("dtype", ["Int64", "category"])
def test_a_column_of_labels_with_a_gap(dtype):
    labels = pd.Series([None, *BITS[1:, 0]], dtype="Int64").astype(dtype)
    assert repr(train(labels).classes) == "[0, 1]"


@pytest.mark.parametrize("code", [-100, -1, -999, 99])
def test_padding_among_labels_is_refused_and_the_advice_works(code):
    labels = np.where(PADDING, code, BITS)
    with pytest.raises(elman.ElmanError, match=rf"masked_equal\(y, {code}\)"):
        train(labels)
    assert train([np.ma.masked_equal(y, code) for y in labels]).classes == [0, 1]
    assert train(labels, target_weights=~PADDING).classes == [0, 1]
    assert len(train(labels.astype(str)).classes) == 3


def test_negative_labels_can_be_classes():
    assert train(2 * BITS - 1).classes == [-1, 1]
    with pytest.warns(UserWarning, match="-1 is read as a class"):
        assert train(np.rint(X[..., 0]).astype(int)).classes == [-1, 0, 1]


def test_codes_among_real_numbers_are_refused_but_an_outlier_is_not():
    for code in -999, -100, 9999:
        with pytest.raises(elman.ElmanError, match=f"targets holds {code}, which looks like"):
            train(np.where(PADDING, code, X[..., 0]))
    with pytest.raises(elman.ElmanError, match="targets holds -100"):
        train(np.where(PADDING, -100, BITS), readout="sigmoid")
    outliers = np.where(PADDING, -731.5, X[..., 0])
    assert train(outliers, outliers).evaluate(outliers, outliers)["targets"] == 120
    with pytest.raises(elman.ElmanError, match="inputs holds -999"):
        train(BITS).predict(np.where(PADDING, -999, X[..., 0]))


@pytest.mark.filterwarnings("ignore:The target 999 is far")
def test_a_measurement_made_of_nines_is_no_code():
    pressures = np.where(PADDING, 999, 1010 + X[..., 0])
    assert train(pressures, pressures).evaluate(pressures, pressures)["targets"] == 120
    counts = 500 + 500 * X[..., 0]
    few = [[1.0, 2.0, 999.0]]
    assert train(counts, counts).evaluate(few, few)["targets"] == 3


def test_the_advice_works_for_the_labels_of_sequences():
    labels = [-100, *BITS[1:, 0]]
    with pytest.raises(elman.ElmanError, match="-100 looks like a code"):
        train(labels)
    assert repr(train([np.ma.masked_equal(y, -100) for y in labels]).classes) == "[0, 1]"


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_a_missing_input_or_weight_is_refused(spell):
    model = train(BITS)
    for use in model.predict, model.states, lambda inputs: train(BITS, inputs):
        with pytest.raises(elman.ElmanError, match=r"sequence 0 has nan at \[4\]"):
            use(spell(X[..., 0]))
    with pytest.raises(elman.ElmanError, match="no value for a target"):
        model.evaluate(X, BITS, spell(np.ones((20, 6))))


def test_whole_numbers_as_inputs_are_said_to_be_magnitudes():
    words = [[0, 1, 2], [2, 1, 0]] * 10
    with pytest.warns(UserWarning, match=r"read as magnitudes.*np\.eye\(3\)"):
        train(["a", "b"] * 10, words)
    with pytest.warns(UserWarning, match="a column for each symbol"):
        train(["a", "b"] * 10, np.stack([words, words], axis=2))
    model = train(["a", "b"] * 10, [np.eye(3)[np.ravel(s)] for s in words])
    assert model.scaling["input_spread"].tolist() == [1, 1, 1]


def test_a_network_never_reads_what_lies_under_a_mask():
    network = elman.Network(NETWORK)
    values = np.ma.masked_equal([[2.0, 4.0], [6.0, -999.0]], -999)
    for given in values, list(values), values.tolist():
        found = network.run({"X": given, "w": 0.5}, "Y")["Y"]
        np.testing.assert_array_equal(found, [[1, 2], [3, np.nan]])
        loss = elman.Trainer(network).step({"X": given, "Z": given}, lengths=[2, 1])
        assert loss == pytest.approx((1 + 4 + 9) / 2)
    recurrent = elman.Network(
        NETWORK + "let s[-1, b] = 0; let s[t in 0..time, b] = w * s[t - 1, b] + X[t, b];"
    )
    with pytest.raises(elman.ElmanError, match="input is missing"):
        elman.Trainer(recurrent).model().fixed_points(data={"X": values, "Z": values})
    with pytest.raises(elman.ElmanError, match="no value for example 1"):
        network.run({"X": values, "w": 0.5}, "Y", lengths=np.ma.masked_equal([2, 1], 1))
    with pytest.raises(elman.ElmanError, match="`w` has nan"):
        elman.Trainer(network, weights={"w": np.ma.masked})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_trainer_says_where_a_trial_is_missing_and_its_advice_works(dtype):
    trainer = elman.Trainer(elman.Network(NETWORK))
    ones = np.ones((3, 2), dtype)
    targets = np.ma.masked_array(ones, [[0, 0], [0, 1], [0, 0]])
    for given in targets, targets.filled(np.nan):
        with pytest.raises(elman.ElmanError, match=r"`Z\[1, 1\]` is missing.*by a mask"):
            trainer.step({"X": ones, "Z": given})
    loss = trainer.step({"X": ones, "Z": targets.filled(0), "M": ~targets.mask})
    assert loss == pytest.approx(0.625)


def test_a_sweep_tells_a_masked_target_from_the_number_under_it(tmp_path):
    values = np.where(PADDING, 0.5, X[..., 0])
    targets = {"all": values, "some": masked(values, 0.5), "NA": [pd.NA, *values[1:, 0]]}
    results = elman.sweep(X, tmp_path, targets=targets, hidden=2, epochs=1, jobs=1)
    assert results.model.nunique() == 3
