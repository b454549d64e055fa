"""Handing a study's subjects to threads or to a cluster, and keeping those that are done."""

from contextlib import closing
from typing import Any

from elman._common.processes import cores
from elman._common.progress import Reporter
from elman._studies.fitting.study import Result, Study
from elman._studies.workers.pool import Threads, Workers, outcomes

_TASKS_FOR_A_CLUSTER = 16  # at least, since it may grow


def run(
    study: Study,
    threads: int | None,
    scheduler: Any,
    reporter: Reporter,
    results: dict[int, Result],
) -> None:
    """Puts each subject's result into `results` as it comes."""
    workers: Workers
    if scheduler is None:
        count = threads or cores()
        workers = Threads(study, count)
    else:
        from elman._studies.workers.cluster import Cluster

        count = _TASKS_FOR_A_CLUSTER
        workers = Cluster(study, scheduler, None, "fit")
    total = len(study.trials.subjects)
    lost = study.failure("Its worker died each time, perhaps for want of memory.")
    try:
        with closing(workers), reporter.showing_bar():
            for subjects, found in outcomes(workers, study.tasks(count)):
                results.update(zip(subjects, found or [lost] * len(subjects), strict=True))
                reporter.count("subjects", len(results), total)
    finally:
        study.is_interrupted.set()  # so that no thread works on for nothing
