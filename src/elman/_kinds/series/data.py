"""Numeric series: windows in which each step predicts the next, with the latest part held out."""

from functools import cached_property
from typing import Any

import numpy as np

from elman._common.arrays import Integers, Reals
from elman._common.errors import ElmanError, warn
from elman._common.options import picked
from elman._common.progress import Reporter
from elman._kinds.base import suitable
from elman._kinds.base.data import (
    NOTHING_NEW,
    Datasets,
    TrainingData,
    cannot_change,
    held_out_note,
    held_out_share,
    random_streams,
)
from elman._kinds.base.fingerprints import Stretch, value_digests
from elman._kinds.base.numeric import Scaling, vector_dataset
from elman._kinds.base.record import NOTHING, Gap, Record, Score
from elman._kinds.base.trained import Trained
from elman._kinds.series import MAX_WINDOW, RememberedOptions, SeriesOptions, SeriesReadingOptions
from elman._kinds.series.model import Coding, Seen, SeriesModel, changes
from elman._kinds.series.reading import Series
from elman._kinds.task.spec import TaskSpec
from elman._training.dataset import Dataset
from elman._training.options import Settings

_SHARE = 0.15  # of each series' steps that are held out by default
_FEWEST = 10
_FEWEST_ROWS = 3
_WINDOW = 32
_FEWEST_WINDOWS = 1_000
_MOST_VALUES = 20_000_000
_BASELINES = ("naive", "seasonal_naive", "autoregression")
_STEADY = 0.05  # the deviation of changes, as a share of their mean, under which it is noise
_STRETCH = 0.3  # the deviation of the logarithm of a window's factor


class SeriesData(TrainingData):
    def __init__(
        self, source: object, options: SeriesOptions, base: SeriesModel | None, reporter: Reporter
    ) -> None:
        earlier = base._coding if base else None
        given = {n: v for n, v in picked(SeriesReadingOptions, options).items() if v is not None}
        if earlier:
            given = {**earlier.reading, "columns": earlier.columns, **given}
        self._series = series = Series(source, picked(SeriesReadingOptions, {**options, **given}))
        if earlier and tuple(series.columns) != earlier.columns:
            raise cannot_change("columns")
        reporter.note(series.summary)
        runs = series.runs
        share = held_out_share(options["valid"])
        if short := next((run for run in runs if len(run.values) < _FEWEST_ROWS), None):
            name = f"The series `{short.name}`" if series.series else series.origin
            raise ElmanError(
                f"{name} has {len(short.values)} rows, and training needs {_FEWEST_ROWS}."
            )

        self._kept = [len(run.values) - _held_out(len(run.values), share) for run in runs]
        if base:
            unlimited = self._kept
            learned = (base.extent_in(series, run).learned for run in runs)
            self._kept = list(map(max, unlimited, learned))
            if self._kept != unlimited and self._kept == [len(run.values) for run in runs]:
                warn(NOTHING_NEW)
        early = [run.values[:kept] for run, kept in zip(runs, self._kept, strict=True)]
        differenced = earlier.differenced if earlier else _trends(early)
        if any(differenced):
            names = (column for column, d in zip(series.columns, differenced, strict=True) if d)
            reporter.note(f"Predicting the changes of {', '.join(names)}, which drift.")
        seen = dict(earlier.series) if earlier and len(earlier.series) > 1 else {}
        for run, values in zip(runs, early, strict=True):
            is_constant = np.ptp(values, axis=0) == 0
            before = Seen(_scaling(values, differenced), tuple(is_constant), None, None)
            before = earlier.seen(run) if earlier else before
            seen[run.name] = Seen(
                before.scaling,
                tuple((is_constant & before.constant).tolist()),
                _later(before.last_time, run.times[-1].item()) if series.time else None,
                _later(before.learned_time, run.times[len(values) - 1].item())
                if series.time
                else None,
            )
        seasons = min(2 * (series.calendar.period or 0), MAX_WINDOW)
        self._window = options["window"] or (earlier.window if earlier else max(_WINDOW, seasons))
        naming = {"series": series.series} if series.series else {}
        reading = picked(RememberedOptions, given | naming)
        if isinstance(time := reading.get("time"), list | tuple):
            reading["time"] = ",".join(map(str, time))
        self._coding = Coding(reading, tuple(series.columns), differenced, seen, self._window)
        self._rows = list(map(self._coding.rows, runs))

        self.spec = TaskSpec(len(series.columns), len(series.columns), "next", "linear", "squared")
        self._steps = sum(self._kept)
        self.hidden = suitable.units(self._steps**0.25 / 4)
        # Enough to cover a long series twice, and no more than memory holds with ease.
        wanted = max(_FEWEST_WINDOWS, 2 * self._steps // self._window)
        self._window_count = max(1, min(wanted, _MOST_VALUES // (self._window * self.spec.inputs)))
        self.held_out = sum(len(run.values) for run in runs) - self._steps
        self.note = held_out_note(self.held_out, "of the latest steps")
        everything = np.concatenate([run.values for run in runs])
        self.arrays = {"values": everything, "kept": np.array(self._kept)}
        stretches = (
            Stretch.of(value_digests(run.values), kept, _FEWEST_ROWS, run.name)
            for run, kept in zip(runs, self._kept, strict=True)
        )
        known = base.trained.record if base else Record("steps")
        # An old file of series does say where its training ended.
        gap = Gap.NONE if known.gap == Gap.OLD_FILE else known.gap_handed_on
        self.record = Record(
            "steps",
            stretches=(*known.stretches, *stretches),
            summary={"Size": self._size()},
            gap=gap,
        )

    def defaults(self, parameters: int) -> dict[str, Any]:
        epochs = suitable.within(5, 20_000 / self._window_count, 100)
        held_back = {"weight_decay": 0.1, "dropout": 0.1, "recurrent_dropout": 0.1}
        return {"epochs": epochs, "batch_size": 16, "learning_rate": 0.005, **held_back}

    def held_out_by(self, seed: int) -> Integers:
        lengths = np.array([len(run.values) for run in self._series.runs])
        return lengths - self._kept if self.held_out else NOTHING

    def datasets(self, seed: int, settings: Settings) -> Datasets:
        return Datasets(self._training_windows(random_streams(seed)[0]), self._validation)

    def score(self, model: SeriesModel, held_out: Integers) -> Score | None:
        series = self._series
        if not (result := model.errors(series, self._kept, 1, series.calendar.period)):
            return None

        def errors(prefix: str) -> dict[str, float]:
            rows = zip(model.headline, result["by_column"], strict=True)
            return {name: row[f"{prefix}rmse"] for name, row in rows}

        found = (name for name in _BASELINES if f"{name}_rmse" in result["by_column"][0])
        baselines = {name.replace("_", " "): errors(f"{name}_") for name in found}
        return Score.of(errors(""), result["origins"], baselines)

    @cached_property
    def _validation(self) -> Dataset:
        # Each piece of the held-out part comes after half a window that is only read.
        inputs = [np.zeros((0, self.spec.inputs))]
        targets = []
        half = self._window // 2
        for rows, kept in zip(self._rows, self._kept, strict=True):
            for first in range(kept - 1, len(rows), half):
                piece = rows[max(0, first - half) : first + half]
                is_new = np.arange(1, len(piece)) >= min(first, half)
                inputs.append(piece[:-1])
                targets.append(np.where(is_new[:, None], piece[1:], np.nan))
        lengths = np.array(list(map(len, targets)), np.int64)
        return vector_dataset(
            np.concatenate(inputs), np.concatenate([inputs[0], *targets]), lengths
        )

    def model(self, trained: Trained) -> SeriesModel:
        return SeriesModel(trained, self._coding)

    def _size(self) -> str:
        series = self._series
        ends = (end(run.times[n] for run in series.runs) for end, n in ((min, 0), (max, -1)))
        span = ", from {} to {}".format(*map(series.times.shown, ends)) if series.time else ""
        return f"{self._steps + self.held_out:,} steps of {len(series.runs):,} series{span}"

    def _training_windows(self, random: np.random.Generator) -> Dataset:
        """Windows spread evenly over the series, each stretched by a factor of its own.

        A short series shows few amplitudes, and a network would learn them by heart. This way it
        has to take the amplitude from what it has just read.
        """
        inputs = []
        targets = []
        for rows, kept, run in zip(self._rows, self._kept, self._series.runs, strict=True):
            part = rows[: kept - 1]
            steps = min(self._window, kept - 2)
            share = max(1, round(self._window_count * kept / self._steps))
            starts = np.linspace(len(part) - steps - 1, 0, share).round().astype(np.int64)
            no_change = self._coding.seen(run).scaling.apply(np.zeros(part.shape[1]))
            anchor = np.where(self._coding.differenced, no_change, part.min(axis=0))
            factors = random.lognormal(0, _STRETCH, (share, 1, 1))
            windows = anchor + factors * (part[starts[:, None] + np.arange(steps + 1)] - anchor)
            inputs += list(windows[:, :-1])
            targets += list(windows[:, 1:])
        lengths = np.array(list(map(len, inputs)))
        return vector_dataset(np.concatenate(inputs), np.concatenate(targets), lengths)


def _scaling(values: Reals, differenced: tuple[bool, ...]) -> Scaling:
    """Changes that are nearly constant are not scaled by their spread, which is only rounding.

    A stretched window would otherwise put them hundreds of deviations away.
    """
    rows = changes(values, differenced)
    usual = Scaling.of(rows)
    is_steady = np.array(differenced) & (rows.std(axis=0) < _STEADY * np.abs(usual.centre))
    return Scaling(usual.centre, np.where(is_steady, np.abs(usual.centre), usual.spread))


def _later(earlier: float | None, time: float) -> float:
    return time if earlier is None else max(earlier, time)


def _held_out(rows: int, share: float | None) -> int:
    if share is None:
        share = _SHARE if _SHARE * rows >= _FEWEST else 0
    return min(int(np.ceil(share * rows)), rows - _FEWEST_ROWS)


def _trends(series: list[Reals]) -> tuple[bool, ...]:
    """Which columns drift. They are differenced, as a network stays within the levels it has seen.

    A column drifts if, in most series, a line explains half its variance or it hardly turns back.
    """

    def drifts(values: Reals) -> np.typing.NDArray[np.bool_]:
        scores = Scaling.of(values).apply(values)
        steps = np.arange(len(values), dtype=np.float64)[:, None]
        line = (scores * Scaling.of(steps).apply(steps)).mean(axis=0) ** 2
        wanders = (np.diff(scores, axis=0).var(axis=0) < 0.04) & (np.ptp(values, axis=0) > 0)
        return np.asarray((line > 0.5) | wanders)

    return tuple((np.mean(list(map(drifts, series)), axis=0) >= 0.5).tolist())
