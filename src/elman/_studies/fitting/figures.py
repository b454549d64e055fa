"""The picture of `elman fit --plot`."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from elman._common.checks import as_path
from elman._common.errors import ElmanError
from elman._common.plots import COLOURS, save, styled, visible
from elman._studies.fitting.compare import HELD_OUT, comparable, comparison
from elman._studies.fitting.fits import Fits

_Panel: TypeAlias = Callable[[Axes], None]
_ACROSS = 3
_MOST_PARAMETERS = 12  # of one model
_BINS = 20


@styled()
def plot_fits(
    fits: Mapping[str, Fits],
    path: str | os.PathLike[str],
    recovered: Mapping[str, pd.DataFrame] | None = None,
) -> None:
    """Draws each parameter across the subjects, any recovery, and the comparison of several models.

    Args:
        fits: What `elman.fit` gave for each model, by a name. Of each, 12 parameters are drawn.
        path: The file to write: .svg, .pdf or .png.
        recovered: What `recover` gave for some of those models, by the same names.

    >>> coin = elman.Network('''axis t: time; axis b: batch; input heads[t, b];
    ...     param p in 0..1; heads[i, j] ~ bernoulli(p);''')
    >>> fits = elman.fit(coin, {"who": [*"aabb"], "heads": [1, 0, 1, 1]}, subject="who")
    >>> elman.plot_fits({"coin": fits}, "coin.svg", {"coin": fits.recover()})
    """
    if not (isinstance(fits, Mapping) and all(isinstance(each, Fits) for each in fits.values())):
        raise ElmanError('Give what `elman.fit` returned for each model, as in {"q": fits}.')
    for name in (recovered or {}).keys() - fits.keys():
        raise ElmanError(f"`recovered=` has `{name}`, which is none of the models.")
    groups: list[list[_Panel]] = []  # each starts a row
    for model, each in fits.items():
        names = list(each.estimates.shown)[:_MOST_PARAMETERS]
        groups.append(
            [partial(_spread, model, each.table, name) for name in names or ["log_likelihood"]]
        )
        if recovered and model in recovered:
            groups.append([partial(_recovery, model, recovered[model], name) for name in names])
    if len(fits) > 1:
        groups.append([partial(_comparison, fits)])
    rows = [group[n : n + _ACROSS] for group in groups for n in range(0, len(group), _ACROSS)]
    if len(rows) > 1 and len(rows[-2]) < _ACROSS and len(fits) > 1:
        rows[-2:] = [rows[-2] + rows[-1]]
    width = max(map(len, rows), default=1)
    figure = Figure(figsize=(3.9 * width, 3.2 * len(rows)), layout="constrained")
    for number, row in enumerate(rows):
        for place, draw in enumerate(row, 1):
            draw(figure.add_subplot(len(rows), width, number * width + place))
    save(figure, as_path("A figure", path))


def _spread(model: str, table: pd.DataFrame, name: str, axes: Axes) -> None:
    """A histogram, in which the values that have no standard error are told from the rest."""
    table = table[table[name].notna()]
    kinds = np.full(len(table), "fitted", object)
    for column, kind in (("undetermined", "not determined"), ("at_bound", "on a bound")):
        kinds[[name in names.split(", ") for names in table[column]]] = kind
    edges = np.histogram_bin_edges(table[name], _BINS)
    below = np.zeros(_BINS)
    for kind, colour in zip(
        ("fitted", "on a bound", "not determined"), (*COLOURS[:2], "0.7"), strict=True
    ):
        if (counts := np.histogram(table[name][kinds == kind], edges)[0]).any():
            axes.bar(
                edges[:-1], counts, np.diff(edges), below, align="edge", color=colour, label=kind
            )
            below += counts
    if set(kinds) != {"fitted"}:
        axes.legend()
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel=name, ylabel="Subjects", title=visible(model, 30))


def _recovery(model: str, table: pd.DataFrame, name: str, axes: Axes) -> None:
    both = table[[name, f"{name}_recovered"]].dropna()
    first, again = both.to_numpy().T
    axes.scatter(first, again, 14, COLOURS[0], alpha=0.7, linewidths=0)
    axes.axline((first.mean(), first.mean()), slope=1, color="grey", linewidth=0.8)
    varies = len(both) > 2 and np.ptp(first) and np.ptp(again)
    correlation = f", r = {np.corrcoef(first, again)[0, 1]:.2f}" if varies else ""
    axes.set(xlabel=f"{name}, as simulated", ylabel="As recovered")
    axes.set_title(f"{visible(model, 20)}: recovery{correlation}")


def _comparison(fits: Mapping[str, Fits], axes: Axes) -> None:
    criterion, tables = comparable(fits)
    summary = comparison(criterion, tables)
    best = list(tables.values())[int(summary["difference"].abs().argmin())][criterion]
    for place, table in enumerate(tables.values()):
        heights = place + np.linspace(-0.25, 0.25, len(table) + 2)[1:-1]
        axes.plot(table[criterion] - best, heights, ".", color=COLOURS[0], alpha=0.45)
    places = np.arange(len(tables))
    axes.hlines(
        places, summary["difference_low"], summary["difference_high"], COLOURS[1], linewidth=2.5
    )
    axes.plot(
        summary["difference"], places, "|", color=COLOURS[1], markersize=14, markeredgewidth=2
    )
    axes.set_yticks(places, [visible(name) for name in tables])
    measure = "Held-out log-likelihood" if criterion == HELD_OUT else "AIC"
    axes.set(ylim=(len(tables) - 0.5, -0.5), xlabel=f"{measure},\nminus the best model's")
    axes.set_title("Subjects, and 95% interval")
