"""Simulating, recovering, comparing and saving fits, and the command."""

import io
import json
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import elman
from agents import AXES, BY, LEARNER, design, played, truth
from elman import ElmanError
from elman._studies.fitting import study
from support import FORMATS, run_elman

GUESSER = elman.Network(f"""{AXES} axis arm = 2; input choice[trial, block]: arm; param lean;
    choice[t, b] ~ categorical_logit[a](lean * a);""")


@pytest.fixture(scope="module")
def fits():
    return elman.fit(LEARNER, played(), **BY, folds=3)


def test_a_simulation_plays_the_agent_against_its_task():
    data = elman.simulate(LEARNER, design(blocks=40), {"rate": 0.3, "heat": 5}, sequence="block")
    chances = np.where(data["choice"], data["chance_1"], data["chance_0"])
    assert data["reward"].groupby(chances.round(1)).mean().tolist() == pytest.approx(
        [0.3, 0.7], abs=0.04
    )
    assert np.mean(chances > 0.5) > 0.7


def test_a_subjects_draws_are_its_own():
    agents = truth(3).assign(rate=0.3, heat=3.0)
    together = elman.simulate(LEARNER, design(), agents, **BY, seed=1)
    choices = together["choice"].to_numpy().reshape(3, -1)
    assert len(np.unique(choices, axis=0)) == 3
    alone = elman.simulate(LEARNER, design(), agents[1:2], **BY, seed=1)
    assert alone["choice"].tolist() == choices[1].tolist()
    assert not alone.equals(elman.simulate(LEARNER, design(), agents[1:2], **BY, seed=2))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"rate": 2, "heat": 1}, "its bounds are 0 and 1"),
        ({"rate": 0.5}, "No array was given for .*heat"),
        ({"rate": 0.5, "heat": 1, "cold": 1}, "no parameter `cold`"),
        (truth(1).assign(who="p0"), "no row for the subject `p9`"),
        (truth(3).drop(columns="who"), "3 rows, for 2 subjects"),
        (truth(2).drop(columns="heat"), "no column `heat`"),
    ],
)
def test_wrong_parameters_are_named(parameters, message):
    with pytest.raises(ElmanError, match=message):
        elman.simulate(LEARNER, played(2), parameters, **BY)


def test_a_fit_simulates_in_the_datas_own_labels(fits):
    ours = fits.simulate(seed=3)
    plain = elman.simulate(LEARNER, played(), fits.table, **BY, seed=3)
    assert list(ours) == list(played())
    assert ours["choice"].tolist() == np.array(["left", "right"])[plain["choice"]].tolist()
    assert not ours["choice"].equals(played()["choice"])


def test_recovery_is_a_fit_of_a_simulation(fits):
    found = fits.recover(seed=3)
    again = elman.fit(LEARNER, fits.simulate(seed=3), **BY).table
    assert found["rate"].equals(fits.table["rate"])
    assert found["rate_recovered"].equals(again["rate"])
    assert found["heat_recovered_se"].equals(again["heat_se"])


def test_saved_fits_hold_no_trials(fits, tmp_path):
    fits.save(path := tmp_path / "fits.safetensors")
    loaded = elman.load(path)
    assert path.stat().st_size < 4_000
    pd.testing.assert_frame_equal(loaded.table, fits.table)
    pd.testing.assert_frame_equal(loaded.trials(data=played()), fits.trials())
    pd.testing.assert_frame_equal(loaded.recover(design=design()), fits.recover())
    with pytest.raises(ElmanError, match="give `data=`"):
        loaded.trials()
    with pytest.raises(ElmanError, match="`p4`, who has not been fitted"):
        loaded.trials(data=played(6))
    with pytest.raises(ElmanError, match="holds the fits"):
        elman.report(path, tmp_path / "page.html")
    assert "holds the fits" in run_elman("states", path, "-").stderr


def test_stored_fits_open():
    fits = elman.load(FORMATS / "3" / "fits" / "coin.safetensors")
    assert fits.table[["who", "p", "p_se"]].round(4).values.tolist() == [["a", 0.75, 0.2165]]


@pytest.mark.parametrize(("folds", "criterion"), [(3, "held_out_log_likelihood"), (None, "aic")])
def test_a_comparison_is_paired_by_subject(fits, folds, criterion):
    backward = pd.concat(rows for _, rows in played().groupby("who"))
    rival = elman.fit(GUESSER, backward, **BY, folds=folds)
    found = elman.compare({"guesser": rival, "learner": fits})
    test = stats.ttest_rel(rival.table[criterion][::-1], fits.table[criterion])
    assert found.loc[0, ["difference_low", "difference_high"]].tolist() == pytest.approx(
        test.confidence_interval()
    )
    assert found["criterion"].tolist() == [criterion] * 2
    assert found["best_for"].tolist() == [0, 5]
    assert found["difference"][1] == 0


def test_what_cannot_be_compared_is_refused(fits):
    data = played()
    on_rewards = elman.fit(GUESSER, data, **BY, columns={"choice": "reward"})
    for rival, message in (
        (elman.fit(GUESSER, played(4), **BY), "has the subject `p5`"),
        (elman.fit(GUESSER, data[1:], **BY), "count different trials of the subject `p9`"),
        (elman.fit(GUESSER, data, **BY, folds=2), "different `folds=`"),
        (on_rewards, "predicts `reward`"),
        (elman.fit(GUESSER, data, **BY, optimizer="adamw"), "stopped early"),
    ):
        with pytest.raises(ElmanError, match=message):
            elman.compare({"ours": fits, "theirs": rival})


def test_ctrl_c_keeps_the_subjects_that_are_done(fits, monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    call = study.Study.__call__

    def interrupted(self, subjects):
        if subjects == [2]:
            signal.raise_signal(signal.SIGINT)
            assert self.is_interrupted.wait(60)
        return call(self, subjects)

    monkeypatch.setitem(study._WORK_OF_A_TASK, study.BFGS, 1)
    monkeypatch.setattr(study.Study, "__call__", interrupted)
    with pytest.raises(elman.Interrupted) as stop:
        elman.fit(LEARNER, played(), **BY, folds=3, threads=1)
    pd.testing.assert_frame_equal(stop.value.model.table, fits.table[:2])
    assert len(stop.value.model.trials()) == 2 * 285


@pytest.mark.slow
def test_a_cluster_gives_the_same_table(fits):
    from distributed import Client

    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with Client(host="127.0.0.1", set_as_default=False, **options) as client:
        found = elman.fit(LEARNER, played(), **BY, folds=3, scheduler=client)
    pd.testing.assert_frame_equal(found.table, fits.table)


@pytest.fixture
def _among_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    played().rename(columns={"reward": "points"}).to_csv("data.csv", index=False)
    Path("learner.rnn").write_text(LEARNER.source)
    Path("guesser.rnn").write_text(GUESSER.source)


FLAGS = "data.csv --subject who --sequence block --folds 3 --column reward=points"


@pytest.mark.usefixtures("_among_files")
def test_the_command_prints_the_table(fits):
    result = run_elman("fit", "learner.rnn", *FLAGS.split())
    found = pd.read_csv(io.StringIO(result.stdout), sep="\t")
    assert list(found) == list(fits.table)
    np.testing.assert_allclose(found["rate"], fits.table["rate"])
    assert "Held out, in 3 folds" in result.stderr


@pytest.mark.usefixtures("_among_files")
@pytest.mark.slow
def test_the_command_does_a_whole_study(fits):
    outputs = "--recover --trials trials.csv --plot plot.svg -o fits.csv --json"
    result = run_elman("fit", "learner.rnn", "guesser.rnn", *FLAGS.split(), *outputs.split())
    assert [row["best_for"] for row in json.loads(result.stdout)["comparison"]] == [5, 0]
    table = pd.read_csv("fits.csv").query("model == 'learner'")
    np.testing.assert_allclose(table["rate_recovered"], fits.recover()["rate_recovered"])
    trials = pd.read_csv("trials.csv").query("model == 'learner'")
    np.testing.assert_allclose(trials["surprise"], fits.trials()["surprise"])
    assert all(text in Path("plot.svg").read_text() for text in ("heat", "recovery", "Held-out"))


@pytest.mark.usefixtures("_among_files")
def test_the_fits_are_written_even_if_the_task_cannot_be_simulated():
    played().drop(columns="chance_0").to_csv("data.csv", index=False)
    result = run_elman(
        "fit", "learner.rnn", *FLAGS.split()[:5], "--recover", "-o", "fits.safetensors"
    )
    assert "no column `chance_0` for the input `chance`" in result.stderr
    assert len(elman.load("fits.safetensors").table) == 5
