"""Series in the forms that they are published in. Each message's advice is followed."""

import warnings

import numpy as np
import pandas as pd
import pytest

import elman
from support import advice

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def table(header, times, row="{time},{n}.5"):
    return "\n".join([header, *(row.format(time=time, n=n) for n, time in enumerate(times))]) + "\n"


def dated(start, count, frequency, spelling="%Y-%m-%d", **zone):
    return list(pd.date_range(start, periods=count, freq=frequency, **zone).strftime(spelling))


@pytest.fixture
def ahead(tmp_path):
    """Two steps of a forecast by a stored model, which has to remember the options."""

    def ahead(text, **options):
        (path := tmp_path / "series").write_text(text, encoding="utf-8")
        elman.train(path, kind="series", hidden=3, epochs=0, **options).save(tmp_path / "m")
        model = elman.load(tmp_path / "m")
        others = {name: options[name] for name in options.keys() & {"delimiter", "footer"}}
        forecast = model.forecast(path, 2, plot=tmp_path / "p.svg" if options else None, **others)
        with warnings.catch_warnings(action="ignore"):  # training has given them already
            forecast.attrs["last"] = [
                run.values[-1].tolist() for run in model._read(path, others).runs
            ]
        return forecast

    return ahead


ZONED = "%Y-%m-%d %H:%M:%S%z"
BERLIN = {"tz": "Europe/Berlin"}


@pytest.mark.parametrize(
    ("header", "times", "following"),
    [
        ("date,v", dated("2021-01", 12, "BME"), ["2022-01-31", "2022-02-28"]),
        ("date,v", dated("2019-01", 24, "BME"), ["2021-01-29", "2021-02-26"]),
        ("date,v", dated("2018-01", 16, "BQS"), ["2022-01-03", "2022-04-01"]),
        ("date,v", dated("2021-01", 9, "WOM-3FRI"), ["2021-10-15", "2021-11-19"]),
        ("date,v", dated("2021-01", 9, "SMS"), ["2021-05-15", "2021-06-01"]),
        ("date,v", dated("2021-01-04", 9, "28D"), ["2021-09-13", "2021-10-11"]),
        (
            "date,v",
            dated("2022-03-07", 15, "B", ZONED, tz="Asia/Seoul"),
            ["2022-03-28T00:00:00+09:00", "2022-03-29T00:00:00+09:00"],
        ),
        (
            "date,v",
            dated("2022-01", 6, "MS", ZONED, **BERLIN),
            ["2022-07-01T00:00:00+02:00", "2022-08-01T00:00:00+02:00"],
        ),
        (
            "date,v",
            dated("2022-10-30", 8, "h", ZONED, **BERLIN),
            ["2022-10-30T07:00:00+01:00", "2022-10-30T08:00:00+01:00"],
        ),
        (
            "Date,Time,v",
            dated("2022-05-13", 48, "h", "%d/%m/%Y,%H:%M"),
            ["15/05/2022 00:00", "15/05/2022 01:00"],
        ),
        (
            "date,hour,v",
            dated("2022-05-13", 48, "h", "%Y-%m-%d,%H"),
            ["2022-05-15 00:00", "2022-05-15 01:00"],
        ),
        (
            "day,month,year,v",
            dated("2022-01-20", 40, "D", "%d,%m,%Y"),
            ["2022-03-01", "2022-03-02"],
        ),
        ("d,v", dated("2021-05-01", 70, "D", "%d %b %Y"), ["10 Jul 2021", "11 Jul 2021"]),
        ("d,v", dated("2021-03-01", 5, "D"), ["2021-03-06", "2021-03-07"]),
        (
            "d,v",
            dated("2021-03-14 13:00", 20, "h", "%m/%d/%Y %I:%M %p"),
            ["03/15/2021 09:00 AM", "03/15/2021 10:00 AM"],
        ),
        ("Month,v", dated("1966-01", 60, "MS", "%b-%y"), ["Jan-71", "Feb-71"]),
    ],
)
def test_times_go_on_by_their_calendar(ahead, header, times, following):
    forecast = ahead(table(header, times))
    assert forecast.iloc[:, 0].tolist() == following and list(forecast)[1:] == ["v"]
    assert forecast.attrs["last"] == [[len(times) - 0.5]]


@pytest.mark.parametrize("spelling", ["%m/%d/%y", "%d-%b-%y", "%m/%d/%Y %I:%M:%S %p"])
def test_dates_that_pandas_cannot_guess_are_not_left_out(ahead, spelling):
    days = dated("2021-03-14", 12, "D", spelling)
    text = table("when,v", days[:10][::-1])
    with pytest.raises(elman.ElmanError, match=r"line 2.*cannot be guessed.*`date_format=`"):
        ahead(text)
    with pytest.raises(elman.ElmanError, match="does not fit the format %Y-%m"):
        ahead(text, date_format="%Y-%m")
    assert ahead(text, date_format=spelling)["when"].tolist() == days[10:]


def test_a_format_may_cover_a_clock_in_another_column(ahead):
    text = table("day,clock,v", dated("2021-03-14", 30, "h", "%m/%d/%y,%I:%M %p"))
    assert ahead(text, date_format="%m/%d/%y %I:%M %p")["date"][0] == "03/15/21 06:00 AM"


def test_time_can_be_named_in_several_columns(ahead):
    forecast = ahead(table("jaar,maand,v", dated("2020", 14, "MS", "%Y,%m")), time="jaar,maand")
    assert forecast["date"].tolist() == ["2021-03", "2021-04"]


MONTHS, DAYS = dated("2015", 20, "MS", "%Y,%m"), dated("2022-03-14", 20, "B")
HOLIDAYS = [day for n, day in enumerate(DAYS) if n not in (4, 11)]
AUTUMN = dated("2022-10-29", 48, "h", "%Y-%m-%d %H:%M", **BERLIN)
WIDE = "\n".join(
    ",".join([name, *map(str, range(1, count))]) for name, count in (("a", 16), ("b", 14))
)


@pytest.mark.parametrize(
    ("text", "named", "choice", "last"),
    [
        (table("date,v", HOLIDAYS[::-1]), "2022-03-18, 2022-03-29 is absent", 1, [[0.5]]),
        (
            table("date,v", ["2022-01-03", "2022-02-20", "2022-03-01", "2022-05-09"]),
            "fits no",
            0,
            [[3.5]],
        ),
        (table("time,v", AUTUMN), "clock may have gone back", 0, [[47.5]]),
        (table("date,v", DAYS) + "Mean,10\n", "`Mean` is not a time", 0, [[19.5]]),
        (
            ",".join(f"V{n}" for n in range(16)) + "\n" + WIDE,
            "a series in each row",
            0,
            [[15], [13]],
        ),
    ],
    ids=["holidays", "uneven", "autumn", "mean", "wide"],
)
def test_a_refusal_has_advice_that_works(ahead, text, named, choice, last):
    with pytest.raises(elman.ElmanError, match=named) as refusal:
        ahead(text)
    assert ahead(text, **advice(refusal.value)[choice]).attrs["last"] == last


def test_rows_as_steps_do_not_forecast_the_past(ahead):
    text = table("date,v", HOLIDAYS[::-1])
    with pytest.warns(UserWarning) as caught:
        ahead(text, time="none")
    assert "forecasts the past" in str(caught[0].message)
    assert ahead(text, **advice(caught[0].message)[0])["step"].tolist() == [19, 20]


@pytest.mark.parametrize("code", ["-99.99", "9999", "***"])
def test_codes_for_missing_values(ahead, code):
    text = table("year,month,v", MONTHS).replace(",18.5", f",{code}")
    with pytest.raises(elman.ElmanError, match="means missing") as message:
        ahead(text)
    with pytest.raises(elman.ElmanError, match="missing on line 20") as gaps:
        ahead(text, **advice(message.value)[0])
    assert ahead(text, **advice(message.value)[0], **advice(gaps.value)[0]).attrs["last"] == [
        [19.5]
    ]


@pytest.mark.parametrize("options", [{}, {"delimiter": "space"}])
def test_aligned_text(ahead, options):
    text = table("# a station\n# year month rain", MONTHS).replace(",", "   ")
    assert ahead(text, **options)["date"].tolist() == ["2016-09", "2016-10"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (table("date,v,unit", DAYS, "{time},${n}.5,USD"), "`unit`, which holds text such as `USD`"),
        (table("Price,v\nTicker,XY\ndate,", DAYS), "a further row of headings"),
        (table("date,v", DAYS) + "\nSource: our own\n", "a closing note"),
    ],
)
def test_what_is_left_out_gets_its_reason(ahead, text, named):
    with pytest.warns(UserWarning, match=named):
        forecast = ahead(text)
    assert list(forecast) == ["date", "v"] and forecast.attrs["last"] == [[19.5]]


def test_a_header_that_is_one_short_is_named(ahead):
    with pytest.raises(elman.ElmanError, match="has 4 cells, but the header has only 3"):
        ahead(table("year,month,v", MONTHS, "{time},{n}.5,-1"))


def test_names_in_two_unicode_forms_are_one_series(ahead):
    rows = (
        f"{day},{name},{n}"
        for n, day in enumerate(DAYS)
        for name in ("x", "é" if n % 2 else "e\u0301")
    )
    assert ahead("\n".join(["date,shop,v", *rows]))["shop"].tolist() == ["x", "x", "é", "é"]


def test_a_steady_column_does_not_spoil_the_others():
    steps = np.arange(300)
    level = 340 + 0.1 * steps + 3 * np.sin(steps * np.pi / 6)
    frame = pd.DataFrame({"year": 1980 + steps // 12, "month": steps % 12 + 1, "level": level})
    frame["decimal"] = (1980 + (steps + 0.5) / 12).round(3)

    def error(**options):
        model = elman.train(frame[:240], kind="series", **options)
        return model.evaluate(frame, steps=12)["by_column"][0]["rmse"]

    with pytest.warns(UserWarning, match="`decimal`, which counts steadily"):
        alone = error()
    assert error(columns=["level", "decimal"]) < max(2 * alone, 0.3)
