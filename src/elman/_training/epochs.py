"""The loop over epochs, for the fits of a population, with what it shows while it runs."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from threading import Event

import numpy as np

from elman._common.progress import Reporter
from elman._training.fit import Fit
from elman._training.objective import Metric


def run_epochs(
    fits: Sequence[Fit],
    threads: int,
    reporter: Reporter,
    after_epochs: Callable[[], bool],
    is_watched: bool,
) -> None:
    """Trains until the last epoch, until every network has stopped, or `after_epochs` is true.

    Unless they are watched, short epochs run several at a time, with one call after them all.
    """
    epochs, metric = fits[0].settings["epochs"], fits[0].objective.metric
    stop, most = Event(), 1 if is_watched else fits[0].epochs_at_once

    def advance(fit: Fit, count: int) -> None:
        for position, updates in fit.advance(count):
            if stop.is_set():
                return
            if reporter.is_shown and fit is running[-1]:
                losses = updates.mean_losses()[0]
                loss = losses[~np.isnan(losses)][-1:].sum() / metric.divisor
                reporter.advance(position, epochs, loss)

    done = fits[0].epochs_done
    try:
        with ThreadPoolExecutor(threads) as pool:
            try:
                while done < epochs and (running := [fit for fit in fits if fit.has_active]):
                    count = min(most, epochs - done)
                    list(
                        (pool.map if threads > 1 else map)(advance, running, [count] * len(running))
                    )
                    done += count
                    if not _report(fits, done, epochs, metric, reporter) or after_epochs():
                        return
            finally:
                stop.set()
    except KeyboardInterrupt:
        for fit in fits:
            fit.keep_unmeasured()
        raise
    if done < epochs:
        best = max(trainee.member.best_epoch for fit in fits for trainee in fit.trainees)
        reporter.note(f"Stopped at epoch {done}: no better held-out loss since epoch {best}.")


def _report(
    fits: Sequence[Fit], done: int, epochs: int, metric: Metric, reporter: Reporter
) -> bool:
    """Shows the median losses of the networks that have finished this epoch, if any has."""
    histories = (trainee.member.history for fit in fits for trainee in fit.trainees)
    records = [history[-1] for history in histories if len(history) == done]
    if records:
        names = [name for name, value in records[0].items() if value is not None]
        medians = {name: median(record[name] for record in records) for name in names}
        reporter.epoch({**records[0], **medians, "epoch": done}, epochs, metric.unit)
    return bool(records)
