"""Columns are judged by their shape, whatever their headings."""

import datetime
import warnings

import numpy as np
import pandas as pd
import pytest

import elman
from elman._common.options import checked
from elman._kinds.series import SeriesReadingOptions
from elman._kinds.series.reading import Series
from support import advice

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

LEVELS = (100 + 5 * np.sin(np.arange(60) / 2)).round(1).tolist()
YEARS = range(1990, 2020)


@pytest.fixture
def read(tmp_path):
    def read(source, **options):
        if isinstance(source, list):
            (path := tmp_path / "series.csv").write_text("\n".join(source) + "\n", encoding="utf-8")
            source = path
        return Series(source, checked(SeriesReadingOptions, options))

    return read


def lines(header, times, row="{time},{level}"):
    pairs = enumerate(zip(times, LEVELS, strict=False), 1)
    return [header, *(row.format(n=n, time=time, level=level) for n, (time, level) in pairs)]


def following(series, steps=1):
    later = series.following(series.runs[0], steps)
    return [later.shown(time) for time in later.values]


def values(series):
    return {run.name: run.values[:, -1].tolist() for run in series.runs}


def refusal(read, *arguments, match, **options):
    with pytest.raises(elman.ElmanError, match=match) as caught:
        read(*arguments, **options)
    return advice(caught.value)


@pytest.mark.parametrize("header", ["FY,sales", "yr,sales", "Jahr,Umsatz", ",sales"])
def test_years_that_count_down_are_the_time(read, header):
    series = read(lines(header, YEARS[::-1]))
    assert (following(series), values(series)) == ([2020], {"": LEVELS[29::-1]})


def test_years_are_the_time_in_any_column_and_order(read):
    years = np.random.default_rng(0).permutation(YEARS)
    series = read(lines("sales,FY", years, "{level},{time}"))
    assert values(series)[""] == np.array(LEVELS)[np.argsort(years)].tolist()
    refusal(read, lines("FY,sales", [2023, 2022, 2020, 2019, 2018]), match="2021 is absent")


def test_years_of_several_series(read):
    rows = [f"{shop},{year},{year % 7}" for year in YEARS[::-1] for shop in "ab"]
    series = read(["shop,FY,sales", *rows])
    assert values(series) == {shop: [year % 7 for year in YEARS] for shop in "ab"}


def test_a_line_is_forecast_if_nothing_else_is_left(read):
    series = read(["FY,sales", *(f"{year},{year - 1900}" for year in YEARS[::-1])])
    assert (series.time, series.runs[0].values[-1].tolist()) == ("FY", [119])


def test_a_countdown_may_be_either_way_round(read):
    table = lines("k,v", range(30, 0, -1))
    newest_first, oldest_first = refusal(read, table, match="`k` .* counts down")
    assert values(read(table, **newest_first)) == {"": LEVELS[29::-1]}
    with pytest.warns(UserWarning, match="left out column `k`"):
        assert values(read(table, **oldest_first)) == {"": LEVELS[:30]}


@pytest.mark.parametrize("counter", [range(1, 49), range(500, 20, -10), np.arange(48) / 12])
@pytest.mark.parametrize("place", [0, 2])
def test_a_counter_is_not_forecast(read, counter, place):
    frame = pd.DataFrame({"date": pd.date_range("2020", periods=48), "dust": LEVELS[:48]})
    frame.insert(place, "Nr.", np.round(counter, 3))
    with pytest.warns(UserWarning, match="`Nr.`, which counts steadily"):
        assert read(frame).columns == ["dust"]
    assert read(frame, columns=["Nr.", "dust"]).columns == ["Nr.", "dust"]


def test_smooth_growth_and_running_totals_are_values(read):
    steps = np.arange(30)
    frame = pd.DataFrame({"year": YEARS, "people": (5e6 * 1.005**steps).round()})
    frame = frame.assign(total=(steps**1.5 // 9), level=LEVELS[:30], week=steps % 7 // 2)
    assert read(frame, time="year").columns == ["people", "total", "level", "week"]


def months(spelling, count=24):
    return list(pd.date_range("2018", periods=count, freq="MS").strftime(spelling))


def on_day(day):
    starts = pd.date_range("2019", periods=36, freq="MS")
    return [str(start.replace(day=min(day, start.days_in_month)).date()) for start in starts]


def serial(frequency, count):
    return (pd.date_range("2024", periods=count, freq=frequency) - pd.Timestamp("1899-12-30")).days


@pytest.mark.parametrize(
    ("heading", "times", "expected"),
    [
        ("year", [f"{y}-{y + 1 - 2000:02}" for y in range(2000, 2012)], ["2012-13", "2013-14"]),
        ("x", [f"{y}/{str(y + 1)[2:]}" for y in range(1990, 1999)], ["1999/00", "2000/01"]),
        ("x", [f"{y}–{y + 1}" for y in YEARS], ["2020–2021", "2021–2022"]),
        ("month", months("%Y.%m", 12), ["2019.01", "2019.02"]),
        ("x", months("%Y.%m"), ["2020.01", "2020.02"]),
        ("x", list(map(float, months("%Y.%m"))), ["2020.01", "2020.02"]),
        ("x", [f"{y}.{m}" for y in (2018, 2019) for m in range(1, 13)], ["2020.01", "2020.02"]),
        ("x", months("%Y%m"), ["202001", "202002"]),
        ("x", [f"{y}.{q}" for y in (2018, 2019) for q in range(1, 5)], ["2020.1", "2020.2"]),
        ("x", 2018 + np.arange(8) / 4, [2020, 2020.25]),
        ("x", (2018 + np.arange(20) / 10).round(1), [2020, 2020.1]),
        ("date", on_day(30), ["2022-01-30", "2022-02-28", "2022-03-30"]),
        ("date", on_day(29)[1:], ["2022-01-29", "2022-02-28", "2022-03-29"]),
        ("Order Date", serial("D", 40), ["2024-02-10", "2024-02-11"]),
        ("x", serial("MS", 24), ["2026-01-01", "2026-02-01"]),
        ("t", range(45_000, 45_020), [45_020]),
    ],
)
def test_times_that_look_like_something_else(read, heading, times, expected):
    series = read(lines(f"{heading},v", times))
    assert (following(series, len(expected)), series.columns) == (expected, ["v"])


@pytest.mark.parametrize("spelling", ["{}.{:02}", "{}{:02}"])
def test_numbered_weeks_get_no_invented_steps(read, spelling):
    weeks = [spelling.format(year, week) for year in (2018, 2019) for week in range(1, 53)][30:90]
    (remedy,) = refusal(read, lines("w,v", weeks), match="a year and a period")
    assert values(read(lines("w,v", weeks), **remedy)) == {"": LEVELS}


def test_years_in_words_are_not_taken_in_file_order(read):
    table = lines("x,v", [f"FY{year}" for year in YEARS[::-1]])
    refusal(read, table, match="`date_format=`")
    assert following(read(table, date_format="FY%Y")) == ["FY2020"]


DAYS = pd.date_range("2020", periods=30)


@pytest.mark.parametrize(
    "index",
    [
        DAYS.date,
        DAYS.strftime("%Y-%m-%d"),
        DAYS.to_period(),
        list(YEARS),
        pd.MultiIndex.from_arrays([[0] * 30, DAYS]),
    ],
    ids=["date", "text", "period", "years", "levels"],
)
def test_times_in_an_index_of_any_type(read, index):
    frame = pd.DataFrame({"v": LEVELS[:30]}, index=index)
    assert values(read(frame[::-1])) == values(read(frame["v"][::-1])) == {"": LEVELS[:30]}


def test_datetimes_with_mixed_offsets(read):
    times = pd.date_range("2022-10-30", periods=8, freq="h", tz="Europe/Berlin")
    mixed = [datetime.datetime.fromisoformat(time.isoformat()) for time in times]
    series = read(pd.DataFrame({"time": mixed, "v": LEVELS[:8]}))
    assert following(series) == ["2022-10-30T07:00:00+01:00"]


def across(header, *labels):
    rows = ([label, *LEVELS[n : n + 30]] for n, label in enumerate(labels))
    return [",".join(map(str, row)) for row in (header, *rows)]


WIDE = {"Arland": LEVELS[:30], "Borovia": LEVELS[1:31]}


@pytest.mark.parametrize("time", [None, "columns"])
@pytest.mark.parametrize(
    "table",
    [
        across(["country", *YEARS], *WIDE),
        across(["", *(f"X{year}" for year in YEARS)], *WIDE),
        across(["country", *(f"{year} [YR{year}]" for year in YEARS)], *WIDE),
        across(["id,unit,name,lat", *YEARS], "1,kg,Arland,47.5", "2,kg,Borovia,12.5"),
    ],
    ids=["plain", "R", "DataBank", "labels"],
)
def test_years_across_the_header_are_times(read, table, time):
    series = read(table, time=time)
    assert (values(series), following(series)) == (WIDE, [2020])


def test_the_world_bank(tmp_path):
    rows = [
        ["Data Source", "Indicators"],
        [],
        ["Last Updated Date", "2021-05-04"],
        [],
        ["Country Name", "Country Code", "Indicator Name", *map(str, YEARS)],
        ["Aland", "ALA", "Orchards (% of land, total)"],
        ["Arland", "ARL", "Orchards (% of land, total)", *[None] * 5, *LEVELS[5:30]],
        ["Borovia", "BOR", "Orchards (% of land, total)", *LEVELS[:30]],
        ["Cressia", "CRE", "Orchards (% of land, total)", *LEVELS[9:39]],
    ]
    pd.DataFrame(rows).to_excel(tmp_path / "t.xlsx", header=False, index=False)
    pd.DataFrame(rows).assign(end=None).to_csv(tmp_path / "t.csv", header=False, index=False)
    for path in (tmp_path / "t.xlsx", tmp_path / "t.csv"):
        for options, names in (({}, "Arland Borovia Cressia"), ({"series": 2}, "ARL BOR CRE")):
            with pytest.warns(UserWarning, match="skipped as a title"):
                model = elman.train(path, kind="series", hidden=3, epochs=0, **options)
                ahead = model.forecast(path)
            assert ahead.iloc[:, 0].tolist() == names.split()
            assert ahead["time"].tolist() == [2020] * 3
            assert "left out column `" in ahead.attrs["read"]


def test_times_both_down_and_across(read):
    table = across(["month", *YEARS], *range(1, 13))
    by_columns, by_rows = refusal(read, table, match="a series in each row")
    assert (len(read(table, **by_columns).runs), len(read(table, **by_rows).columns)) == (12, 30)


@pytest.mark.parametrize("variant", ["North.", "north", "NÓRTH", "NOR TH"])
def test_a_name_that_changes_its_spelling(read, variant):
    names = ["NORTH"] * 20 + [variant] * 10
    rows = [f"{y},{n},{y % 7}" for y, name in zip(YEARS, names, strict=True) for n in (name, "S")]
    with pytest.warns(UserWarning, match=f"`{variant}` is read as `NORTH`"):
        series = read(["year,region,v", *rows])
    assert values(series) == {name: [year % 7 for year in YEARS] for name in ("NORTH", "S")}


def test_names_that_share_their_times_stay_apart(read):
    rows = [f"{year},{name},{name}x,{year % 7}" for year in YEARS for name in "Aa"]
    with warnings.catch_warnings(action="ignore"):
        assert list(values(read(["year,code,name,v", *rows]))) == ["A", "a"]


def test_rows_that_are_repeated(read):
    table = lines("year,v", YEARS)
    series = read(table[:11] + table[6:])
    assert values(series) == {"": LEVELS[:30]} and "dropped a repeated row" in series.summary
    refusal(read, [*table, "2019,7"], match="line 32 has the same time as line 31")


def test_flags_are_dropped_and_their_values_kept(read):
    table = ["year,v", "1990,5.0 b", "1991,: c", "1992,7 ep", "1993,:", "1994,3 p", "1995,2 "]
    series = read(table, missing="interpolate")
    assert values(series) == {"": [5, 6, 7, 5, 3, 2]} and "the flag `ep`" in series.summary
    assert not refusal(read, [*table, "1996,5 k", "1997,1"], match="`5 k` is not a number")


def test_advice_on_missing_values_adds_up(read):
    table = lines("year,v", YEARS)
    table[3:8] = ["1992,no data", "1993,-99", "1994,not known", "1995,-98", "1996,no data"]
    options = {}
    for cause in ("`no data`", "`not known`", "-99 or -98", "missing on line 4, 5, 6, 7, 8"):
        options |= refusal(read, table, match=cause, **options)[0]
    assert values(read(table, **options))[""][2:7] == pytest.approx(
        np.linspace(LEVELS[1], LEVELS[7], 7)[1:-1]
    )


def test_a_true_value_may_look_like_a_code(read):
    table = [*lines("year,v", YEARS), "2020,999"]
    _, is_true = refusal(read, table, match="line 32, column `v`: 999 lies far")
    assert values(read(table, **is_true))[""][-1] == 999


def test_one_column_of_decimal_commas(read):
    table = [str(level).replace(".", ",") for level in LEVELS]
    one, two = refusal(read, table, match="may be one number or two")
    assert len(read(table, **two).columns) == 2
    assert values(read(table, **one)) == values(read(["level", *table])) == {"": LEVELS}
    assert values(read([line.removesuffix(",0") for line in table])) == {"": LEVELS}
    assert len(read(["a,b", *table]).columns) == 2
    assert following(read([f"{year},{year % 7}" for year in YEARS])) == [2020]
