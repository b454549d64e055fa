"""Numeric series: reading them, forecasting, and testing forecasts."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import elman
from elman._common.options import checked
from elman._kinds.series import SeriesReadingOptions
from elman._kinds.series.measures import baselines
from elman._kinds.series.reading import Series
from support import run_elman

STEPS = np.arange(200)
SALES = pd.DataFrame(
    {
        "month": pd.date_range("2000-01-01", periods=200, freq="MS").strftime("%Y-%m"),
        "sales": 1e8 + 0.5 * STEPS + 4 * np.sin(STEPS * np.pi / 6),
        "gate": 1.0,
    }
)
QUICK = {"kind": "series", "hidden": 3, "epochs": 1}


def read(tmp_path, text, **options):
    (path := tmp_path / "series.csv").write_text(text)
    return Series(path, checked(SeriesReadingOptions, options))


@pytest.fixture(scope="module")
def model():
    return elman.train(SALES[:160], kind="series", network="gru")


@pytest.mark.parametrize(
    ("times", "following"),
    [
        ("1998|1999|2000", 2001),
        ("0.5|1.0|1.5", 2),
        ("2020-02-27|2020-02-28|2020-02-29", "2020-03-01"),
        ("2020-11-30|2020-12-31|2021-01-31", "2021-02-28"),
        ("2020-10|2020-11|2020-12", "2021-01"),
        ("Oct 2020|Nov 2020|Dec 2020", "Jan 2021"),
        ("2020 Q2|2020 Q3|2020 Q4", "2021Q1"),
        ("29.01.2020|30.01.2020|31.01.2020", "01.02.2020"),
        ("1/17/2020|1/24/2020|1/31/2020", "02/07/2020"),
        ("20200129|20200130|20200131", "20200201"),
        ("2020-01-01 21:00|2020-01-01 22:00|2020-01-01 23:00", "2020-01-02 00:00"),
        (
            "2020-03-29T00:00:00+01:00|2020-03-29T01:00:00+01:00|2020-03-29T03:00:00+02:00",
            "2020-03-29T04:00:00+02:00",
        ),
        ("|".join(pd.bdate_range("2020-01-06", periods=10).strftime("%Y-%m-%d")), "2020-01-20"),
    ],
)
def test_times_are_continued(tmp_path, times, following):
    rows = "".join(f"{time},{n % 2}.5\n" for n, time in enumerate(times.split("|")))
    series = read(tmp_path, "date,x\n" + rows)
    assert series.columns == ["x"]
    assert series.times.shown(series.calendar.after(series.runs[0].times[-1], 1)) == following


def test_newest_first_with_decimal_commas(tmp_path):
    series = read(
        tmp_path,
        "day;count\n2020-01-03;100000000,75\n2020-01-02;100000000,25\n2020-01-01;100000000,00\n",
    )
    assert (series.runs[0].values[:, 0] - 1e8).tolist() == [0, 0.25, 0.75]
    assert "sorted by time" in series.summary


def test_gaps_are_named_and_filled_only_on_request(tmp_path):
    text = "day,level\n2020-01-01,1\n2020-01-02,\n2020-01-03,NA\n2020-01-04,4\n2020-01-06,8\n"
    with pytest.raises(
        elman.ElmanError, match=r"`level` is missing on line 3, 4; 2020-01-05 is absent"
    ):
        read(tmp_path, text)
    series = read(tmp_path, text, missing="interpolate")
    assert series.runs[0].values[:, 0].tolist() == [1, 2, 3, 4, 6, 8]
    assert "interpolated" in series.summary


@pytest.mark.parametrize(
    ("text", "message", "remedy"),
    [
        (
            "d,x\n01/02/2020,5\n01/03/2020,7\n01/04/2020,6\n",
            "1 February 2020 or 02 January",
            {"date_format": "%d/%m/%Y"},
        ),
        ("t,x\n1,5\n2,7\n3.4,6\n", "line 4 is out of step", {"time": "none", "columns": "x"}),
        ("t,id,x\n1,10,5\n1,20,7\n2,20,6\n", "same time as line 2", {"series": "id"}),
        ("x\n5\n7\n\n6\n", "step 3 is absent", {"missing": "interpolate"}),
        ("year,week,x\n1,1,5\n1,2,7\n1,3,6\n", "time=", {"time": "week", "columns": "x"}),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(tmp_path, text, message, remedy):
    with pytest.raises(elman.ElmanError, match=message):
        read(tmp_path, text)
    assert read(tmp_path, text, **remedy).runs[-1].values[-1].tolist() == [6]


def test_a_trend_with_a_season_is_continued(model):
    ahead = model.forecast(SALES[:176], steps=24)
    assert ahead["month"].tolist() == SALES["month"][176:].tolist()
    assert np.abs(ahead["sales"] - SALES["sales"][176:].to_numpy()).max() < 3


def test_a_constant_column_stays_as_it_is(tmp_path):
    frame = pd.DataFrame({"latitude": 47.1234, "level": np.sin(STEPS), "height": 312.4})
    elman.train(frame, **QUICK).save(tmp_path / "m")
    model = elman.load(tmp_path / "m")
    here, elsewhere = (model.forecast(each, 3) for each in (frame, frame.assign(height=9e3)))
    assert (set(here["latitude"]), set(here["height"])) == ({47.1234}, {312.4})
    assert set(elsewhere["height"]) == {9e3}
    assert elsewhere["level"].tolist() == here["level"].tolist()


def test_a_column_may_be_constant_in_one_series_alone():
    values = np.append(np.full(200, 0.7), STEPS + np.sin(STEPS))
    frame = pd.DataFrame({"shop": np.repeat(["a", "b"], 200), "t": [*STEPS] * 2, "v": values})
    ahead = elman.train(frame, **QUICK).forecast(frame)["v"]
    assert ahead[0] == 0.7 and ahead[1] == pytest.approx(200, abs=3) and ahead[1] != values[-1]


def test_scaling_sees_only_the_training_part():
    values = np.append(np.tile([1.0, 3.0], 40), [1e6] * 21)
    (seen,) = elman.train(values, valid=0.2, **QUICK)._coding.series.values()
    assert (seen.scaling.centre, seen.scaling.spread) == pytest.approx((2, 1), abs=0.02)


def test_errors_are_those_of_forecasts_from_each_unseen_origin(model):
    result, sales = model.evaluate(SALES[:166], steps=2), SALES["sales"].to_numpy()
    misses = [model.forecast(SALES[:n], 2)["sales"] - sales[n : n + 2] for n in range(160, 165)]
    found, _ = result["by_column"]
    assert (result["origins"], result["period"]) == (5, 12)
    assert found["rmse"] == pytest.approx(np.sqrt(np.mean(np.square(misses))), rel=1e-4)
    assert found["seasonal_naive_mae"] == pytest.approx(6)
    assert result["by_step"][1]["naive_mae"] == pytest.approx(
        np.abs(sales[161:166] - sales[159:164]).mean()
    )
    with pytest.warns(UserWarning, match="Training saw all"):
        model.evaluate(SALES[:160])


def test_the_autoregression_recovers_a_recurrence():
    values = np.sin(STEPS / 3)[:, None] + 5
    found = baselines(values, np.array([150]), 10, None, [False])["autoregression"]
    np.testing.assert_allclose(found[0], values[150:160], atol=1e-6)


def test_the_autoregression_is_fitted_to_all_the_past():
    values = np.zeros(60)
    for step, noise in enumerate(np.random.default_rng(3).normal(size=59), 1):
        values[step] = 0.8 * values[step - 1] + noise
    line = scipy.stats.linregress(values[:-1], values[1:])  # AIC chooses one lag here
    found = baselines(values[:, None], np.array([60]), 1, None, [False])["autoregression"]
    assert found.item() == pytest.approx(line.intercept + line.slope * values[-1])


def test_many_series_keep_their_own_scales(tmp_path):
    dates = pd.date_range("2020-01-01", periods=40)
    parts = [
        pd.DataFrame({"shop": n, "x": size * (2 + np.sin(STEPS[:40]))}, dates)
        for n, size in (("=a", 1), ("b", 1000))
    ]
    frame = pd.concat(parts)
    elman.train(frame, **QUICK).save(tmp_path / "m")
    ahead = (model := elman.load(tmp_path / "m")).forecast(frame)
    assert (list(ahead), ahead["date"][0]) == (["shop", "date", "x"], pd.Timestamp("2020-02-10"))
    assert ahead["x"][1] == pytest.approx(1000 * ahead["x"][0], rel=1e-4)
    with pytest.raises(elman.ElmanError, match="no series `c`"):
        model.forecast(frame.replace("b", "c"))


@pytest.mark.slow
def test_the_commands(model, tmp_path):
    model.save(tmp_path / "m")
    SALES.assign(month=pd.to_datetime(SALES["month"])).to_excel(tmp_path / "s.xlsx", index=False)
    printed = run_elman(
        "forecast", "m", "s.xlsx", "--steps", 3, "--plot", "p.png", cwd=tmp_path
    ).stdout
    table = pd.read_csv(io.StringIO(printed))
    assert table["month"].tolist() == ["2016-09-01", "2016-10-01", "2016-11-01"]
    np.testing.assert_allclose(
        table["sales"] - 1e8, model.forecast(SALES, 3)["sales"] - 1e8, rtol=1e-5
    )
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    result = json.loads(
        run_elman("eval", "m", "s.xlsx", "--steps", 6, "--json", cwd=tmp_path).stdout
    )
    assert result["by_column"][0]["rmse"] < result["by_column"][0]["naive_rmse"]
    assert "It has: forecast, evaluate" in run_elman("sample", "m", cwd=tmp_path).stderr


def test_models_side_by_side_are_tested_from_the_same_times():
    early, late = (elman.train(SALES[:rows], **QUICK) for rows in (100, 150))
    assert early.evaluate(SALES)["origins"] == 100
    pair = early.evaluate(SALES, beside=late), late.evaluate(SALES, beside=[early])
    assert [result["origins"] for result in pair] == [50, 50]
    assert len({result["by_column"][0]["naive_rmse"] for result in pair}) == 1
