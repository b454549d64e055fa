"""Reading a table of trials as people keep it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import elman
from agents import AXES, BY, LEARNER, NORMAL, by_hand, played
from elman import ElmanError


def fitted(data, **options):
    return elman.fit(LEARNER, data, **BY | options, restarts=3).table


def test_a_table_gives_the_same_fit_however_it_is_kept(tmp_path):
    data = played(2)
    expected = fitted(data)
    is_right = data["choice"] == "right"
    for choice in (is_right, is_right + 1, is_right + 9.0, data["choice"].astype("category")):
        pd.testing.assert_frame_equal(fitted(data.assign(choice=choice)), expected)
    pd.testing.assert_frame_equal(fitted(data.set_index(["who", "block"])), expected)
    renamed = data.rename(columns={"choice": "Key", "reward": "Reward"})
    renamed.assign(Reward=data["reward"] * 1.0).to_csv(tmp_path / "a.csv", sep=";", decimal=",")
    renamed.assign(Reward=np.where(data["reward"], "TRUE", "FALSE")).to_csv(
        tmp_path / "b.tsv", sep="\t"
    )
    renamed.to_excel(tmp_path / "c.xlsx", index=False)
    for name in ("a.csv", "b.tsv", "c.xlsx"):
        pd.testing.assert_frame_equal(fitted(tmp_path / name, columns={"choice": "key"}), expected)


def test_a_missed_trial_is_skipped_if_the_equations_read_it(capsys):
    data = played(1).astype({"reward": float})
    data.loc[[0, 70], "choice"] = [None, "miss"]
    data.loc[100, "reward"] = np.nan
    fits = elman.fit(LEARNER, data, **BY, na_values="miss", progress=True)
    (row,) = fits.table.itertuples()
    assert (row.n, row.skipped) == (282, 3)
    expected, surprises = by_hand(data.drop([0, 70, 100]), row.rate, row.heat)
    trials = fits.trials()
    assert list(trials)[-4:] == ["log_likelihood", "Q_0", "Q_1", "surprise"]
    assert trials.index[trials["surprise"].isna()].tolist() == [0, 70, 100]
    np.testing.assert_allclose(trials["log_likelihood"].dropna(), expected)
    np.testing.assert_allclose(trials["surprise"].dropna(), surprises)
    notes = capsys.readouterr().err
    assert "left as 0, right as 1" in notes
    assert "Skipped 3 as missed trials" in notes


TWO_MEASURES = elman.Network(f"""{AXES}
    input pressed[trial, block]; input seconds[trial, block]; param p in 0..1; param slowing;
    let expected[t in 0..trial, b] = slowing * t + pressed[t, b];
    let late[t, b] = log(seconds[t, b]) - expected[t, b];
    pressed[t, b] ~ bernoulli(p);
    seconds[t, b] ~ lognormal(expected[t, b], 1);""")


def test_a_missing_observation_that_nothing_reads_only_loses_its_term():
    data = pd.DataFrame({"pressed": [1, 0, None, 1, 1], "seconds": [2, None, 9, 5, 7]})
    fits = elman.fit(TWO_MEASURES, data)
    (row,) = fits.table.itertuples()
    steps, late = np.array([0, 2, 3]), np.log([2, 5, 7]) - 1
    assert (row.n, row.skipped) == (4, 1)
    assert [row.p, row.slowing] == pytest.approx([0.75, steps @ late / (steps @ steps)], rel=1e-5)
    densities = stats.lognorm.logpdf([2, 5, 7], 1, scale=np.exp(row.slowing * steps + 1))
    assert row.log_likelihood == pytest.approx(densities.sum() + np.log(0.75**3 * 0.25))
    assert fits.trials("late")["late"].isna().tolist() == [False, True, True, False, False]


def test_only_trials_with_a_term_count():
    assert elman.fit(NORMAL, {"y": [1, None, 2, 4]}).table[["n", "skipped"]].values.tolist() == [
        [3, 1]
    ]
    walk = elman.Network(
        f"""{AXES} input y[trial, block]; param sd in 0.01..;
        y[t in 1..trial, b] ~ normal(y[t - 1, b], sd);"""
    )
    (row,) = elman.fit(
        walk, {"y": [5, 6, 8, 0, 2], "b": [1, 1, 1, 2, 2]}, sequence="b"
    ).table.itertuples()
    assert (row.n, row.sd) == (3, pytest.approx(np.sqrt(3)))


def test_inputs_of_a_sequence_or_a_subject_come_from_columns_too():
    network = elman.Network(f"""{AXES} input x[block, trial]; input report[block]; input gain = 1.0;
        param w; report[b] ~ normal(w * gain * sum[t](x[b, t]), 1);""")
    data = pd.DataFrame(
        {
            "who": [*"aaabb"],
            "block": [1, 1, 2, 1, 1],
            "x": [1, 2, 3, 4, 6],
            "report": [None, 6, 6, 5, 5],
        }
    )
    assert elman.fit(network, data, **BY).table["w"].tolist() == pytest.approx([2, 0.5])
    fits = elman.fit(network, data.assign(gain=[2, 2, 2, 0.5, 0.5]), **BY)
    assert fits.table["w"].tolist() == pytest.approx([1, 1])
    assert fits.table["n"].tolist() == [2, 1]
    with pytest.raises(ElmanError, match="row 4, column `report` changes within its sequence"):
        elman.fit(network, data.assign(report=[6, 6, 6, 5, 4]), **BY)


def test_positions_stay_themselves_when_one_is_never_chosen():
    network = elman.Network(f"""{AXES} axis arm = 3; input choice[trial, block]: arm; param w;
        choice[t, b] ~ categorical_logit[a](w * (a == 2));""")
    for labels in ([0, 2, 2], [1, 3, 3], pd.Categorical([*"acc"], [*"abc"])):
        assert elman.fit(network, {"choice": labels}).table["w"][0] == pytest.approx(
            np.log(4), rel=1e-4
        )
    with pytest.warns(UserWarning, match="labels for only 2"):
        elman.fit(network, {"choice": [*"acc"]})


def test_a_block_that_comes_back_is_pointed_out():
    data = played(1).assign(
        block=lambda table: table["block"] % 3, day=lambda table: table.index >= 129
    )
    with pytest.warns(UserWarning, match="row 129, column `block` goes back"):
        fitted(data)
    pd.testing.assert_frame_equal(fitted(data, sequence=["day", "block"]), fitted(played(1)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"choice": "lfet"}, r"line 9, column `choice`: `lfet` is a label too many"),
        ({"reward": 2}, r"line 9, column `reward` is 2, but `bernoulli` gives only 0 or 1"),
        ({"reward": "yes"}, r"line 9, column `reward`: `yes` is not a number"),
        ({"who": None}, r"line 9, column `who` is empty"),
        ({"block": "#REF!"}, r"line 9, column `block` has the spreadsheet's error"),
    ],
)
def test_a_wrong_cell_is_named_by_its_line(change, message, tmp_path):
    data = played(1).astype(object)
    data.loc[7, [*change]] = [*change.values()]
    data.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(ElmanError, match=message):
        fitted(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subject": "whom"}, "no column `whom` for `subject=`. Did you mean `who`"),
        ({"columns": {"reward": "points"}}, "no column `points` for the input `reward`"),
        ({"columns": {"rewards": "reward"}}, "no input `rewards`"),
        ({"columns": {"reward": ["chance_0", "chance_1"]}}, "takes 1 column"),
        ({"size": {"arms": 3}}, "no axis `arms`"),
        ({"folds": 2, "sequence": None}, "no subject has two"),
        ({"optimizer": "newton"}, "bfgs"),
        ({"sheet": "a"}, "has no effect"),
        ({"threads": 2, "scheduler": "x"}, "does not go with"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(ElmanError, match=message):
        fitted(played(1), **options)


@pytest.mark.parametrize(
    ("equations", "message"),
    [
        ("param p; let z[t, b] = p * y[t, b];", "does not say how its data is distributed"),
        ("y[t, b] ~ normal(0, 1);", "no parameter reaches"),
        ("param p; y[t, b] ~ normal(p + normal(1), 1);", "noise makes its likelihood random"),
        ("param p; y[t, b] ~ normal(p, 1); let loss = p;", "remove its `loss`"),
        ("param k; y[t, b] ~ normal(k, 1);", "two columns `k`"),
        ("param p; input x[trial]; y[t, b] ~ normal(p * x[t], 1);", "Give it the batch axis"),
    ],
)
def test_a_network_that_cannot_be_fitted_is_refused(equations, message):
    with pytest.raises(ElmanError, match=message):
        elman.fit(
            elman.Network(f"{AXES} input y[trial, block]; {equations}"), {"y": [1.0], "x": [1.0]}
        )
