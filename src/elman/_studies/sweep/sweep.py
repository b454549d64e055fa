"""`elman.sweep`."""

import os
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from time import monotonic
from typing import Any

import pandas as pd

from elman._common.checks import as_list, as_path, seed_number, whole_number
from elman._common.errors import ElmanError
from elman._common.files import as_outputs
from elman._common.processes import cores
from elman._common.progress import Reporter
from elman._studies.sweep import trial
from elman._studies.sweep.folder import Folder
from elman._studies.sweep.plan import Plan, Trial, seeds_of
from elman._studies.sweep.summary import table_of, write_all, write_results
from elman._studies.workers.pool import Processes, Workers, outcomes

_SECONDS_BETWEEN_TABLES = 5.0
_MOST_SHARE_OF_TIME = 0.02
_MOST_FOLDS = 10_000


def sweep(
    data: Any,
    folder: str | os.PathLike[str],
    *,
    seeds: int | Sequence[int] | None = None,
    folds: int | None = None,
    test: Any = None,
    ratings: str | None = None,
    rated: Any = None,
    pairs: str | Sequence[str] | None = None,
    by: str | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Trains a model for each data set, combination of options, fold and seed, in parallel.

    Each of those is a trial. One that fails has a row that says why, and the rest go on.

    Args:
        data: What `train` takes, a list of paths, or a dict of data sets by name. With a dict,
            `targets` may be a dict with the same names.
        folder: Where to write the models, results.csv, summary.csv and plot.svg. Trials that it
            already has are not run again.
        seeds: How many seeds to run, from 0 up, or a list of them.
        folds: Cross-validates: each trial leaves out one of so many parts, and is scored on it.
        test: Data on which to evaluate each model: a path, or one for each data set. For arrays it
            is a tuple of inputs and targets. Words that a model has learned are left out, and
            `test_in_training` counts them.
        ratings: The name of a column of ratings, to correlate with each model's scores.
        rated: The file that has that column, if `test` does not.
        pairs: The columns of `test` that have a good word and a bad one. It adds `accuracy`.
        by: The name of a column that splits the ratings or the pairs into groups.
        jobs: How many trials run at a time. By default they fill the cores, or the cluster.
        scheduler: A Dask scheduler's address, or a client, on whose cluster to run them.
        progress: Whether to show notes and a bar; by default, on a terminal or in a notebook.
        options: Those of `train`. A list holds several values to try, and a tuple is one value.

    Returns:
        The table of results.csv, with a row for each trial: the options varied, `seed`, the
        measures, `status`, and the file of its `model`. `attrs["summary"]` lists the rows of
        summary.csv.

    >>> results = elman.sweep(["b a", "d o"], "study", hidden=[2, 4], epochs=2, jobs=1)
    >>> results[["hidden", "seed", "status"]].values.tolist()
    [[2, 0, 'ok'], [4, 0, 'ok']]
    """
    if refused := {"checkpoint", "resume"} & options.keys():
        raise ElmanError(f"`{min(refused)}=` is for train. A sweep resumes when it is run again.")
    if watching := [name for name in ("after_epoch", "snapshots") if options.get(name) is not None]:
        raise ElmanError(f"`{watching[0]}=` is for train. A sweep's models have a `history`.")
    if folds is not None:
        count = whole_number("folds", folds, least=2, most=_MOST_FOLDS)
        if options.get("fold") is not None:
            raise ElmanError("Give `folds=` to run every fold, or `fold=` for some, but not both.")
        options["fold"] = [f"{number + 1}/{count}" for number in range(count)]
    testing = {"test": test, "ratings": ratings, "rated": rated, "by": by}
    testing["pairs"] = tuple(pairs) if isinstance(pairs, list) else pairs  # a list would vary it
    seed_list = list(map(seed_number, as_list(seeds_of(seeds, options.pop("seed", None)))))
    repeats = {"fold": options.pop("fold", None), "seed": seed_list}
    given = {n: v for n, v in {**options, **testing, **repeats}.items() if v is not None}
    place = Folder(as_path("A sweep", folder))
    with as_outputs(place.path / name for name in ("results.csv", "summary.csv", "plot.svg")):
        plan = Plan(data, given)
    reporter = Reporter(progress)
    jobs = None if jobs is None else whole_number("jobs", jobs, most=100_000)
    for sample in plan.samples():
        is_variant = any(n for name, n in sample.picks.items() if name not in ("data", *testing))
        is_shown = reporter.is_shown and not is_variant
        trial.check(plan.values, sample.picks, is_shown)

    with place.holding(plan):
        study = _Study(plan, place, reporter)
        if missing := study.missing:
            with closing(_workers(plan.values, len(missing), jobs, scheduler)) as workers:
                study.run(workers)
        results = study.table
        results.attrs["summary"] = write_all(place.path, results).to_dict("records")
    failed = int((results["status"] != "ok").sum())
    reporter.note(f"Wrote {place.path}: {len(results):,} trials, of which {failed:,} failed.")
    return results


def _workers(values: trial.Values, trials: int, jobs: int | None, scheduler: Any) -> Workers:
    work = partial(trial.run, values)
    if scheduler is not None:
        from elman._studies.workers.cluster import Cluster

        return Cluster(work, scheduler, jobs, "sweep")
    threads = max(count or 1 for count in values.get("threads", [1]))
    return Processes(work, min(trials, jobs or max(1, cores() // threads)))


class _Study:
    def __init__(self, plan: Plan, folder: Folder, reporter: Reporter) -> None:
        self._plan = plan
        self._folder = folder
        self._reporter = reporter
        self._trials = list(plan)
        values = plan.values
        self._rows = {
            each.key: trial.brought_up_to_date(row, values, each.picks, folder.path)
            for each in self._trials
            if (row := folder.row(each))
        }

    @property
    def missing(self) -> list[Trial]:
        return [each for each in self._trials if each.key not in self._rows]

    @property
    def table(self) -> pd.DataFrame:
        done = (each for each in self._trials if each.key in self._rows)
        return table_of([self._plan.labels(each) | self._rows[each.key] for each in done])

    def run(self, workers: Workers) -> None:
        total = len(self._trials)
        due = monotonic() + _SECONDS_BETWEEN_TABLES
        self._reporter.note(f"{total:,} trials, of which {len(self._rows):,} are done already.")
        try:
            with self._reporter.showing_bar():
                self._reporter.count("trials", len(self._rows), total)
                for each, outcome in outcomes(workers, self.missing):
                    # A lost trial is not kept, so that the next run tries it again.
                    lost = trial.failure("Its worker died each time, perhaps for want of memory.")
                    self._rows[each.key] = self._folder.keep(each, outcome) if outcome else lost.row
                    self._reporter.count("trials", len(self._rows), total)
                    if (began := monotonic()) > due:
                        self._write_so_far()
                        pause = (monotonic() - began) / _MOST_SHARE_OF_TIME
                        due = monotonic() + max(_SECONDS_BETWEEN_TABLES, pause)
        except (KeyboardInterrupt, ElmanError):
            self._write_so_far()
            raise

    def _write_so_far(self) -> None:
        with suppress(ElmanError):  # the file may be open in Excel, and the rows are safe
            write_results(self._folder.path, self.table)
