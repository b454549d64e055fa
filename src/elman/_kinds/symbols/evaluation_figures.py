"""The picture of `elman eval --plot`."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from itertools import cycle
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, MaxNLocator, NullFormatter, PercentFormatter

from elman._common.checks import as_path
from elman._common.errors import ElmanError
from elman._common.plots import COLOURS, save, styled

_Results: TypeAlias = Mapping[str, Mapping[str, Any]]
# A measure, what it is counted over, its value by chance, and its name.
_INTERVALS = (
    ("spearman", "rated", 0, "Spearman correlation"),
    ("accuracy", "pairs", 0.5, "Accuracy"),
)
_ERRORS = {"words_rejected": "-", "nonwords_accepted": "--"}


@styled()
def plot_evaluation(results: _Results, path: str | os.PathLike[str]) -> None:
    """Draws the correlations and errors that `evaluate` found, for one model or several.

    Args:
        results: What each model's `evaluate` gave, by a name for the legend. All must have been
            given the same of `ratings=`, `pairs=` and `negatives=`, and at least one.
        path: The file to write: .svg, .pdf or .png.

    >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
    >>> result = model.evaluate(["b o", "d a"], negatives=["o b", "a d"])
    >>> elman.plot_evaluation({"tiny": result}, "errors.svg")
    """
    first = next(iter(results.values()), {})
    panels: list[Callable[[_Results, Axes], None]] = [_items] * ("items" in first)
    panels += [partial(_intervals, *each) for each in _INTERVALS if each[0] in first]
    panels += [_curve, _by_length] * ("threshold" in first)
    if not panels:
        raise ElmanError("Nothing to draw. Evaluate with `ratings=`, `pairs=` or `negatives=`.")
    figure = Figure(figsize=(5.2 * len(panels), 4.2), layout="constrained")
    for number, draw in enumerate(panels, 1):
        draw(results, figure.add_subplot(1, len(panels), number))
    marks = [figure.axes[0].plot([], "s", color=c)[0] for _, c in zip(results, cycle(COLOURS))]
    figure.legend(
        marks, list(results), loc="outside lower center", ncols=min(len(results), 1 + len(panels))
    )
    save(figure, as_path("A figure", path))


def _items(results: _Results, axes: Axes) -> None:
    for result, colour in zip(results.values(), cycle(COLOURS)):
        x, y = ([item[key] for item in result["items"]] for key in ("log_prob", "rating"))
        axes.scatter(x, y, 16, colour, alpha=0.7, linewidths=0)
    axes.set(xlabel="Log-probability", ylabel="Rating", title="The items")


def _intervals(
    measure: str, count: str, chance: float, label: str, results: _Results, axes: Axes
) -> None:
    for number, (result, colour) in enumerate(zip(results.values(), cycle(COLOURS))):
        groups = [("all", result), *result.get("groups", {}).items()]
        places = np.arange(len(groups)) + 0.5 * ((number + 0.5) / len(results) - 0.5)
        value, low, high = ([g[measure + end] for _, g in groups] for end in ("", "_low", "_high"))
        axes.hlines(places, low, high, colour)
        axes.plot(value, places, "o", color=colour)
    axes.set_yticks(range(len(groups)), [f"{name} ({group[count]})" for name, group in groups])
    axes.axvline(chance, color="grey", linewidth=0.8)
    axes.set(ylim=(len(groups) - 0.5, -0.5), xlabel=f"{label}, with its 95% interval")
    axes.set_title("Agreement with the ratings" if measure == "spearman" else "The good word wins")
    if "ceiling" in result:
        ceilings = [group["ceiling"] for _, group in groups]
        rows = np.arange(len(groups))
        axes.vlines(ceilings, rows - 0.35, rows + 0.35, "grey", "dashed", label="noise ceiling")
        axes.legend(loc="lower left")


def _curve(results: _Results, axes: Axes) -> None:
    _errors(results, axes, "error_curve", "threshold", "")
    for result, colour in zip(results.values(), cycle(COLOURS)):
        axes.plot(result["threshold"], result["equal_error_rate"], "o", color=colour)
    axes.set(xscale="log", xlabel="Threshold on the probability of the least likely symbol")
    axes.set_xlim(left=max(axes.get_xlim()[0], min(r["threshold"] for r in results.values()) / 1e3))
    axes.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    axes.set_title("Errors by threshold")


def _by_length(results: _Results, axes: Axes) -> None:
    _errors(results, axes, "errors_by_length", "length", ".")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Symbols in the word", title="Errors at the best threshold")


def _errors(results: _Results, axes: Axes, table: str, along: str, marker: str) -> None:
    for result, colour in zip(results.values(), cycle(COLOURS)):
        for error, style in _ERRORS.items():
            x, y = (np.array([row[key] for row in result[table]], float) for key in (along, error))
            axes.plot(x, y, style + marker, color=colour)
    keys = [axes.plot([], style, color="grey")[0] for style in _ERRORS.values()]
    axes.legend(keys, ["words rejected", "non-words accepted"])
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_ylim(bottom=0)
