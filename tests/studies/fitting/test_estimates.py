"""What `fit` finds and claims, beside SciPy, statsmodels and closed forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from statsmodels.tools.numdiff import approx_hess

import elman
from agents import AXES, BY, LEARNER, NORMAL, by_hand, design, played, truth
from elman._studies.fitting import study
from elman._training import quasi_newton

LOGISTIC = elman.Network(f"""{AXES} axis predictor;
    input x[trial, block, predictor]; input y[trial, block]; param w[predictor]; param bias;
    y[t, b] ~ bernoulli_logit(sum[p](w[p] * x[t, b, p]) + bias);""")


def test_the_maximum_and_its_errors_are_those_of_a_plain_calculation():
    data = played(3)
    table = elman.fit(LEARNER, data, **BY).table
    assert table["who"].tolist() == ["p9", "p8", "p7"]
    for row in table.itertuples():
        rows = data[data["who"] == row.who]

        def loss(point, rows=rows):
            return -by_hand(rows, *point)[0].sum()

        theirs = optimize.minimize(loss, [0.3, 3], bounds=[(0, 1), (0, 20)], tol=1e-12)
        assert row.log_likelihood == pytest.approx(-theirs.fun, abs=1e-7)
        assert [row.rate, row.heat] == pytest.approx(theirs.x, rel=1e-4)
        errors = np.sqrt(np.linalg.inv(approx_hess(theirs.x, loss)).diagonal())
        assert [row.rate_se, row.heat_se] == pytest.approx(errors, rel=1e-3)
        assert (row.n, row.skipped, row.k, row.converged, row.at_bound) == (285, 0, 2, True, "")


def regression(count=400):
    random = np.random.default_rng(0)
    x = random.normal(size=(count, 3)) * [1, 0.01, 100] + [0, 0, 500]
    y = random.random(count) < 1 / (1 + np.exp(2 - x @ [1, 50, 0.004]))
    return pd.DataFrame(x, columns=["x_0", "x_1", "x_2"]).assign(y=y)


def test_a_logistic_regression_agrees_with_statsmodels():
    data = regression()
    (ours,) = elman.fit(LOGISTIC, data).table.to_dict("records")
    theirs = sm.Logit(data["y"], sm.add_constant(data.filter(like="x_"), prepend=False)).fit(disp=0)
    names = ["w_0", "w_1", "w_2", "bias"]
    assert [ours[name] for name in names] == pytest.approx(theirs.params.tolist(), rel=1e-5)
    assert [ours[f"{name}_se"] for name in names] == pytest.approx(theirs.bse.tolist(), rel=1e-5)
    measures = [ours[name] for name in ("log_likelihood", "aic", "bic")]
    assert measures == pytest.approx([theirs.llf, theirs.aic, theirs.bic])


@pytest.mark.parametrize(("mean", "sd"), [(0, 1), (650, 120), (-3e4, 0.5), (0.002, 0.01)])
def test_data_of_any_scale_gives_the_closed_form(mean, sd):
    y = np.random.default_rng(0).normal(mean, sd, 200)
    (row,) = elman.fit(NORMAL, {"y": y}).table.itertuples()
    assert [row.mean, row.sd] == pytest.approx([y.mean(), y.std()], abs=1e-4 * sd)
    assert [row.mean_se, row.sd_se] == pytest.approx(y.std() / np.sqrt([200, 400]), rel=1e-4)


def test_a_prior_counts_once_and_stays_out_of_the_likelihood():
    network = elman.Network(
        f"{AXES} input y[trial, block]; param p; p ~ beta(3, 5); y[t, b] ~ bernoulli(p);"
    )
    data = {"y": [1, 1, 1, 1, 0, 1], "block": [1, 1, 2, 2, 2, 3]}
    (row,) = elman.fit(network, data, sequence="block").table.itertuples()
    assert row.p == pytest.approx(7 / 12)
    assert row.p_se == pytest.approx((7 / row.p**2 + 5 / (1 - row.p) ** 2) ** -0.5)
    assert row.log_likelihood == pytest.approx(stats.bernoulli.logpmf(data["y"], row.p).sum())


def test_intervals_cover_the_truth_about_as_often_as_they_claim():
    agents = truth(400)
    data = elman.simulate(LEARNER, design(blocks=10), agents, **BY)
    table = elman.fit(LEARNER, data, **BY, restarts=4).table
    for name in ("rate", "heat"):
        errors = (table[name] - agents[name]) / table[f"{name}_se"]
        assert errors.count() > 390
        assert 0.92 < (errors.dropna().abs() < 1.96).mean() < 0.98


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda data: data.assign(x_1=2 * data["x_0"]), "w_0, w_1"),
        (lambda data: data.assign(x_1=0.0), "w_1"),
        (
            lambda data: data.assign(x_1=data["y"] * (data.index < 50)),
            "w_1",
        ),  # its best is infinite
    ],
)
def test_what_the_data_do_not_determine_is_marked(change, expected):
    fits = elman.fit(LOGISTIC, change(regression()))
    (row,) = fits.table.to_dict("records")
    assert row["undetermined"] == expected
    for name in ("w_0", "w_1", "w_2", "bias"):
        assert np.isnan(row[f"{name}_se"]) == (name in expected)
    assert "1 of 1: the data do not determine a parameter." in str(fits)


def test_a_value_on_a_bound_is_marked_and_so_is_what_it_silences():
    """This subject leaves an arm when it pays, so no heat above 0 suits it, and no rate matters."""
    data = pd.DataFrame({"choice": [0, 1] * 30, "reward": 1})
    fits = elman.fit(LEARNER, data)
    (row,) = fits.table.itertuples()
    assert {row.at_bound, row.undetermined} == {"heat", "rate"}
    assert np.isnan([row.rate_se, row.heat_se]).all()
    assert row.log_likelihood == pytest.approx(60 * np.log(0.5))
    assert "1 of 1: a parameter is on a bound." in str(fits)


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(quasi_newton, "_MOST_ROUNDS", 1)
    fits = elman.fit(LEARNER, played(), **BY, restarts=1)
    assert not fits.table["converged"].any()
    assert fits.table.filter(like="_se").isna().all(axis=None)
    assert "5 of 5: the search did not converge." in str(fits)


def test_a_fold_is_scored_by_a_fit_that_never_saw_it():
    data = played(1)
    (row,) = elman.fit(LEARNER, data, **BY, folds=3).table.itertuples()
    total = 0
    for fold in range(3):
        is_in = data["block"] % 3 == fold
        (rest,) = elman.fit(LEARNER, data[~is_in], **BY).table.itertuples()
        total += by_hand(data[is_in], rest.rate, rest.heat)[0].sum()
    assert row.held_out_log_likelihood == pytest.approx(total, abs=1e-4)


def test_a_subjects_result_does_not_depend_on_the_others(monkeypatch):
    data = played()
    together = elman.fit(LEARNER, data, **BY, folds=2, threads=1).table
    monkeypatch.setitem(study._WORK_OF_A_TASK, study.BFGS, 1)
    mixed = data[data["who"] > "p6"].sort_values("block", kind="stable")
    apart = elman.fit(LEARNER, mixed, **BY, folds=2, threads=2).table
    pd.testing.assert_frame_equal(apart, together[:3], check_exact=True)


def test_one_subjects_failure_does_not_stop_the_rest():
    network = elman.Network(f"""{AXES} input y[trial, block]; input most[trial, block];
        param p in 0..1; y[t, b] ~ bernoulli(p * most[t, b]);""")
    data = {"who": [*"aabbcc"], "y": [1, 0, 1, 0, None, None], "most": [1, 1, 0, 1, 1, 1]}
    with pytest.warns(UserWarning, match="2 of the subjects could not be fitted. The first is `b`"):
        table = elman.fit(network, data, "who").table
    assert table["p"].tolist() == pytest.approx([0.5, np.nan, np.nan], nan_ok=True)
    assert table["converged"].tolist() == [True, False, False]
    assert table["message"][2] == "It has no trial that counts."


TINY = elman.Network(f"""{AXES} axis arm = 2; axis unit = 2;
    input choice[trial, block]: arm; input reward[trial, block];
    let seen[t, b, 0] = 2 * choice[t, b] - 1;
    let seen[t, b, 1] = (2 * choice[t, b] - 1) * reward[t, b];
    use elman as agent(X = seen, unit = unit);
    param V[arm, unit];
    choice[t, b] ~ categorical_logit[a](sum[h](V[a, h] * agent.hidden[t - 1, b, h]));
""")


@pytest.mark.slow
def test_a_network_stops_early_and_claims_no_more():
    data = played(3)
    fits = elman.fit(TINY, data, **BY, folds=2)
    table = fits.table
    assert table[["aic", "bic"]].isna().all(axis=None)
    assert "3 of 3: the fit stopped early" in str(fits)
    assert table["held_out_log_likelihood"].sum() > table["n"].sum() * np.log(0.5)
    by_trial = fits.trials().groupby("who", sort=False)["log_likelihood"].sum()
    np.testing.assert_allclose(by_trial, table["log_likelihood"])
    alone = elman.fit(TINY, data[data["who"] == "p8"], **BY, folds=2).table
    pd.testing.assert_frame_equal(alone, table[1:2].reset_index(drop=True), rtol=1e-6)


def test_nothing_of_a_fold_reaches_the_networks_that_are_tested_on_it(monkeypatch):
    found = []
    trained = study.trained
    monkeypatch.setattr(study, "trained", lambda *given: found.append(trained(*given)) or found[-1])
    data = played(1)
    changed = data.assign(reward=data["reward"].where(data["block"] % 2 == 1, 1 - data["reward"]))
    for table in (data, changed):
        elman.fit(TINY, table, **BY, folds=2)
    are_same = [np.array_equal(*points) for points in zip(*found, strict=True)]
    assert are_same == [False, True, False]  # with all blocks, without the even ones, and the odd


def test_a_subject_with_nothing_to_hold_out_gets_no_network():
    with pytest.warns(UserWarning, match="too few trials to hold some out"):
        table = elman.fit(LEARNER, played(2)[:288], **BY, optimizer="adamw").table
    assert table["rate"].isna().tolist() == [False, True]


def test_the_optimizer_can_be_overruled():
    data = played(1)
    exact = elman.fit(LEARNER, data, **BY).table
    rough = elman.fit(LEARNER, data, **BY, optimizer="adamw").table
    assert rough.filter(regex="_se|aic").isna().all(axis=None)
    assert -8 < (rough["log_likelihood"] - exact["log_likelihood"])[0] <= 0
    assert elman.fit(TINY, data, **BY, optimizer="bfgs", restarts=2).table["aic"].notna().all()
