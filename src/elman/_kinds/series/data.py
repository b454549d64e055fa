"""Numeric series: windows in which each step predicts the next, with the latest part held out."""

import numpy as np

from elman._common.checks import whole_number
from elman._common.errors import ElmanError
from elman._kinds.base.contents import Contents, Seen, SeriesContents
from elman._kinds.base.data import EXCERPT_STEPS, Material, Request
from elman._kinds.series.model import changes, read_series, seen_in
from elman._kinds.series.reading import Run, SeriesOptions
from elman._kinds.task.spec import Form
from elman._kinds.vectors.reading import Reals, Scaling
from elman._training import defaults
from elman._training.dataset import Examples
from elman._training.options import Settings
from elman._training.samplers import Lessons, Shuffled

_SHARE, _FEWEST = 0.15, 10  # of each series' steps that are held out by default
_FEWEST_ROWS = 3
_WINDOW, _MOST_WINDOW = 32, 10_000
_FEWEST_WINDOWS, _MOST_VALUES = 1_000, 20_000_000
_STRETCH = 0.3  # the deviation of the logarithm of a window's factor


class NumericSeries(Material):
    own_options = (*SeriesOptions.__annotations__, "window")

    def __init__(self, request: Request) -> None:
        base = request.base if isinstance(request.base, SeriesContents) else None
        given = {n: request[n] for n in SeriesOptions.__annotations__ if request[n] is not None}
        options = {**base.reading, "columns": base.columns, **given} if base else given
        self._series = series = read_series(request["data"], {**options, **request.reading})
        if base and tuple(series.columns) != base.columns:
            raise ElmanError("Going on from a model, training cannot change its columns.")
        self._reading = {name: value for name, value in options.items() if name != "columns"}
        self._reading |= {"series": series.series} if series.series else {}
        request.reporter.note(series.summary)
        runs, share = series.runs, request.valid_share()
        for run in (run for run in runs if len(run.values) < _FEWEST_ROWS):
            name = f"The series `{run.name}`" if series.series else series.origin
            raise ElmanError(
                f"{name} has {len(run.values)} rows, and training needs {_FEWEST_ROWS}."
            )

        self._kept = [len(run.values) - _held_out(len(run.values), share) for run in runs]
        early = [run.values[:kept] for run, kept in zip(runs, self._kept, strict=True)]
        self._differenced = base.differenced if base else _trends(early)
        if any(self._differenced):
            names = (c for c, d in zip(series.columns, self._differenced, strict=True) if d)
            request.reporter.note(f"Predicting the changes of {', '.join(names)}, which drift.")
        self._seen = {
            run.name: self._summarised(
                run,
                seen_in(base, run).scaling
                if base
                else Scaling.of(changes(values, self._differenced)),
            )
            for run, values in zip(runs, early, strict=True)
        }
        self._rows = [
            self._seen[r.name].scaling.apply(changes(r.values, self._differenced)) for r in runs
        ]
        self._seen = {**base.series, **self._seen} if base and len(base.series) > 1 else self._seen
        window = base.window if base else max(_WINDOW, 2 * (series.calendar.period or 0))
        chosen = window if request["window"] is None else request["window"]
        self._window = whole_number("window", chosen, least=2, most=_MOST_WINDOW)

        self.form = Form(len(series.columns), len(series.columns), "next", "linear", "squared")
        self.steps = sum(self._kept)
        # Enough to cover a long series twice, and no more than memory holds with ease.
        wanted = max(_FEWEST_WINDOWS, 2 * self.steps // self._window)
        self._window_count = max(1, min(wanted, _MOST_VALUES // (self._window * self.form.inputs)))
        self.held_out = sum(len(run.values) for run in runs) - self.steps
        self.note = (
            f"Holding out the last {self.held_out:,} steps, to decide when to stop."
            if self.held_out
            else "No steps are held out, so every epoch runs."
        )
        self.arrays = {
            "values": np.concatenate([r.values for r in runs]),
            "kept": np.array(self._kept),
        }

    def defaults(self, parameters: int) -> defaults.Defaults:
        return defaults.for_series(self._window_count)

    def split(self, random: np.random.Generator, settings: Settings) -> tuple[Lessons, Examples]:
        # Each piece of the held-out part comes after half a window that is only read.
        inputs, targets, half = [np.zeros((0, self.form.inputs))], [], self._window // 2
        for rows, kept in zip(self._rows, self._kept, strict=True):
            for first in range(kept - 1, len(rows), half):
                piece = rows[max(0, first - half) : first + half]
                is_new = np.arange(1, len(piece)) >= min(first, half)
                inputs.append(piece[:-1])
                targets.append(np.where(is_new[:, None], piece[1:], np.nan))
        lengths = np.array(list(map(len, targets)), np.int64)
        held_out = Examples.of_vectors(
            np.concatenate(inputs), np.concatenate([inputs[0], *targets]), lengths
        )
        return Shuffled(self._training_windows(random), settings), held_out

    def contents(self) -> Contents:
        return SeriesContents(
            kind="series",
            settings={},
            columns=tuple(self._series.columns),
            differenced=self._differenced,
            series=self._seen,
            window=self._window,
            reading=self._reading,
            excerpt=self._rows[0][:EXCERPT_STEPS],
        )

    def _summarised(self, run: Run, scaling: Scaling) -> Seen:
        last_time = run.times[-1].item() if self._series.time else None
        return Seen(scaling, last_time, run.values[-_FEWEST_ROWS:])

    def _training_windows(self, random: np.random.Generator) -> Examples:
        """Each is stretched by a factor of its own.

        A short series shows few amplitudes, and a network would learn them by heart. This way it
        has to take the amplitude from what it has just read.
        """
        inputs, targets = [], []
        for rows, kept, run in zip(self._rows, self._kept, self._series.runs, strict=True):
            part, steps = rows[: kept - 1], min(self._window, kept - 2)
            share = max(1, round(self._window_count * kept / self.steps))
            starts = np.linspace(len(part) - steps - 1, 0, share).round().astype(np.int64)
            no_change = self._seen[run.name].scaling.apply(np.zeros(part.shape[1]))
            anchor = np.where(self._differenced, no_change, part.min(axis=0))
            factors = random.lognormal(0, _STRETCH, (share, 1, 1))
            windows = anchor + factors * (part[starts[:, None] + np.arange(steps + 1)] - anchor)
            inputs += list(windows[:, :-1])
            targets += list(windows[:, 1:])
        lengths = np.array(list(map(len, inputs)))
        return Examples.of_vectors(np.concatenate(inputs), np.concatenate(targets), lengths)


def _held_out(rows: int, share: float | None) -> int:
    if share is None:
        share = _SHARE if _SHARE * rows >= _FEWEST else 0
    return min(int(np.ceil(share * rows)), rows - _FEWEST_ROWS)


def _trends(series: list[Reals]) -> tuple[bool, ...]:
    """A network cannot go beyond the levels that it has seen, so one that drifts is differenced.

    A column drifts if a straight line explains half its variance, or if it hardly turns back, in
    most series.
    """

    def drifts(values: Reals) -> np.typing.NDArray[np.bool_]:
        scores = Scaling.of(values).apply(values)
        steps = np.arange(len(values), dtype=np.float64)[:, None]
        line = (scores * Scaling.of(steps).apply(steps)).mean(axis=0) ** 2
        wanders = (np.diff(scores, axis=0).var(axis=0) < 0.04) & scores.any(axis=0)
        return np.asarray((line > 0.5) | wanders)

    return tuple((np.mean(list(map(drifts, series)), axis=0) >= 0.5).tolist())
