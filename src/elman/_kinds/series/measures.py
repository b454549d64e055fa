"""Plain forecasts to hold a model's against, and the errors of each."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from elman._common.arrays import Reals

_MOST_LAGS = 26


def baselines(
    values: Reals,
    origins: NDArray[np.int64],
    steps: int,
    period: int | None,
    differenced: Sequence[bool],
) -> dict[str, Reals]:
    """Each baseline's forecasts as [origin, step, column], from the rows before each origin."""
    ahead = np.arange(steps)
    columns = zip(values.T, differenced, strict=True)
    found = {"naive": values[origins[:, None] - 1 + 0 * ahead]}
    if period:
        found["seasonal_naive"] = values[origins[:, None] - period + ahead % period]
    fitted = [_autoregression(*column, origins, steps) for column in columns]
    return {**found, "autoregression": np.stack(fitted, axis=-1)}


def errors(misses: Sequence[Mapping[str, Reals]], columns: Sequence[str]) -> dict[str, Any]:
    """RMSE and MAE, from what each forecaster was off by on each series. NaN is left out."""
    pooled = {name: np.concatenate([each[name] for each in misses]) for name in misses[0]}

    def measured(column: int, steps: slice) -> dict[str, float]:
        found = {}
        for name, miss in pooled.items():
            known = np.ma.masked_invalid(miss[:, steps, column])
            values = {"rmse": np.ma.sqrt((known**2).mean()), "mae": abs(known).mean()}
            for measure, value in values.items():
                found[f"{name}_{measure}".lstrip("_")] = float(np.ma.filled(value, np.nan))
        return found

    origins, steps, _ = pooled["naive"].shape
    return {
        "origins": origins,
        **(measured(0, slice(None)) if len(columns) == 1 else {}),
        "by_column": [{"column": c, **measured(n, slice(None))} for n, c in enumerate(columns)],
        "by_step": [
            {"column": column, "step": step + 1, **measured(n, slice(step, step + 1))}
            for n, column in enumerate(columns)
            for step in range(steps)
        ],
    }


def _autoregression(
    values: Reals, on_changes: bool, origins: NDArray[np.int64], steps: int
) -> Reals:
    """Forecasts of one least-squares fit to what precedes the first origin. AIC picks its order."""
    seen = np.diff(values, prepend=np.nan) if on_changes else values
    past = seen[int(on_changes) : origins[0]]
    if (most := min(_MOST_LAGS, len(past) // 4)) < 1:
        return np.full((len(origins), steps), np.nan)
    centre = past.mean()

    def fitted(lags: int, first: int) -> tuple[Reals, float]:
        """The weights that best predict the values from `first` on, and their AIC."""
        windows = sliding_window_view(past[first - lags :] - centre, lags + 1)
        design = np.column_stack([np.ones(len(windows)), windows[:, :-1]])
        weights = np.linalg.lstsq(design, windows[:, -1])[0]
        variance = np.mean((design @ weights - windows[:, -1]) ** 2)
        return weights, len(windows) * np.log(variance + 1e-300) + 2 * lags

    # Orders are compared on the same values. The best is then fitted to all that it can use.
    order = min(range(most + 1), key=lambda lags: fitted(lags, most)[1])
    offset, *weights = fitted(order, order)[0]
    line = seen[origins[:, None] + np.arange(-order, 0)] - centre
    for _ in range(steps):
        line = np.column_stack([line, offset + line[:, line.shape[1] - order :] @ weights])
    ahead = line[:, -steps:] + centre
    return np.asarray(values[origins - 1, None] + ahead.cumsum(axis=1) if on_changes else ahead)
