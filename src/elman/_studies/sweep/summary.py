"""A sweep's results: the table of trials, their means and intervals, and a plot."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from elman._common.errors import ElmanError, warn
from elman._studies.sweep.plan import REPEATS
from elman._tables.writing import columns_of, save_table

_LAST = ("parameters", "best_epoch", "seconds", "status", "message", "model")
_COUNTS = ("test_words", "test_pairs", "test_unscorable", "test_in_training", "rated_items")


def table_of(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """The trials as a table: what was varied, the fold and seed, the measures, then the rest."""
    names = [name for name in dict.fromkeys(n for row in rows for n in row) if name not in _LAST]
    table = pd.DataFrame(list(rows), columns=[*names, *_LAST], dtype=object)
    whole = [name for name in table if name in ("parameters", "best_epoch", *_COUNTS)]
    return table.infer_objects().astype(dict.fromkeys(whole, "Int64"))


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each setting: its trials, and each measure's mean with Student's 95% interval."""
    rows = []
    has_folds = "fold" in results and results["fold"].nunique() > 1
    for setting, group in _by_setting(results):
        done = group[group["status"] == "ok"]
        row = {**setting, "trials": len(done), "failed": len(group) - len(done)}
        for measure in measures_of(results):
            values = done[measure].astype(float)
            if has_folds:  # the seeds of a fold are scored on the same words, so count as one
                values = values.groupby(done["fold"]).mean()
            values = values.dropna()
            mean = values.mean() if len(values) else np.nan
            deviation = values.std(ddof=1) if len(values) > 1 else np.nan
            reach = stats.t.ppf(0.975, len(values) - 1) * deviation / np.sqrt(max(len(values), 1))
            row |= {measure: mean, f"{measure}_sd": deviation}
            low, high = mean - reach, mean + reach
            if re.match("(test_)?(accuracy|word_error_rate)", measure):  # which are shares
                low, high = np.clip([low, high], 0, 1)
            row |= {f"{measure}_low": low, f"{measure}_high": high}
        rows.append(row | {n: done[n].astype(float).mean() for n in _COUNTS if n in results})
    return pd.DataFrame(rows)


def measures_of(results: pd.DataFrame) -> list[str]:
    names = list(results.columns)
    return [name for name in names[names.index("seed") + 1 :] if name not in (*_COUNTS, *_LAST)]


def write_results(folder: Path, results: pd.DataFrame) -> None:
    save_table(folder / "results.csv", [columns_of(results)])


def write_all(folder: Path, results: pd.DataFrame) -> pd.DataFrame:
    """Writes the results, their summary and its plot, and returns the summary."""
    from elman._common.plots import save
    from elman._studies.sweep.figures import spreads

    with _unless_open_elsewhere():
        write_results(folder, results)
    summary = summarise(results)
    with _unless_open_elsewhere():
        save_table(folder / "summary.csv", [columns_of(summary)])
    groups = [(setting, group[group["status"] == "ok"]) for setting, group in _by_setting(results)]
    shown = [name for name in measures_of(results) if results[name].notna().any()]
    with _unless_open_elsewhere():
        save(spreads(groups, summary, shown), folder / "plot.svg")
    return summary


@contextmanager
def _unless_open_elsewhere() -> Iterator[None]:
    """Windows cannot replace a file that Excel has open. The trials' rows can make it again."""
    try:
        yield
    except ElmanError as error:
        if not isinstance(error.__context__, PermissionError):
            raise
        warn(
            f"{error} It is out of date, but every trial is kept. Close any program that has it "
            "open, and run the sweep again to write it."
        )


def _by_setting(results: pd.DataFrame) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    names = list(results.columns)
    varied = [name for name in names[: names.index("seed")] if name not in REPEATS]
    if not varied:
        return [({}, results)]
    groups = results.groupby(varied, sort=False, dropna=False)
    return [({name: group[name].tolist()[0] for name in varied}, group) for _, group in groups]
