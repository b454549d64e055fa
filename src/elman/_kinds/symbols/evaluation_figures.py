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
Panel: TypeAlias = Callable[[_Results, Axes], None]
# A measure, what it is counted over, its value by chance, and its name.
_INTERVALS = (
    ("spearman", "rated", 0, "Spearman correlation"),
    ("accuracy", "pairs", 0.5, "Accuracy"),
)
_ERRORS = {"words_rejected": "words rejected", "nonwords_accepted": "non-words accepted"}
_SUCCESSOR_ERRORS = {
    "attested_rejected": "attested, but rejected",
    "unattested_accepted": "unattested, but accepted",
}
_GROUPS = {
    "position": "Position in the word",
    "syllable_part": "Part of a monosyllable",
    "frequency": "Frequency of the word, from this to ten times it",
}
_MEASURES = {"bits_per_symbol": "Surprisal, in bits", "error_rate": "Not the likeliest symbol"}
_MOST_POSITIONS = 30


@styled()
def plot_evaluation(results: _Results, path: str | os.PathLike[str]) -> None:
    """Draws the correlations and errors that `evaluate` found, for one model or several.

    Args:
        results: What each model's `evaluate` gave, by a name for the legend. All must have been
            given the same of `ratings=`, `pairs=`, `negatives=`, `breakdown=` and `successors=`.
        path: The file to write: .svg, .pdf or .png.

    >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
    >>> result = model.evaluate(["b o", "d a"], negatives=["o b", "a d"])
    >>> elman.plot_evaluation({"tiny": result}, "errors.svg")
    """
    first = next(iter(results.values()), {})
    panels: list[Panel] = [_items] * ("items" in first)
    panels += [partial(_intervals, *each) for each in _INTERVALS if each[0] in first]
    panels += [_curve, _by_length] * ("threshold" in first)
    panels += breakdown_panels(first)
    panels += [successor_curve] * ("successor_curve" in first)
    if not panels:
        raise ElmanError(
            "Nothing to draw. Evaluate with `ratings=`, `pairs=`, `negatives=`, `breakdown=` or "
            "`successors=`."
        )
    columns = len(panels) if len(panels) <= 3 else 2
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(5.2 * columns, 1 + 3.2 * rows), layout="constrained")
    for number, draw in enumerate(panels, 1):
        draw(results, figure.add_subplot(rows, columns, number))
    marks = [figure.axes[0].plot([], "s", color=c)[0] for _, c in zip(results, cycle(COLOURS))]
    figure.legend(
        marks, list(results), loc="outside lower center", ncols=min(len(results), 1 + columns)
    )
    save(figure, as_path("A figure", path))


def breakdown_panels(result: Mapping[str, Any]) -> list[Panel]:
    """The surprisal and the errors, for each table of groups that the result has."""
    groups = (group for group in _GROUPS if f"by_{group}" in result)
    return [partial(_by_group, group, measure) for group in groups for measure in _MEASURES]


def successor_curve(results: _Results, axes: Axes) -> None:
    _errors(results, axes, "successor_curve", "threshold", "", _SUCCESSOR_ERRORS)
    for result, colour in zip(results.values(), cycle(COLOURS)):
        axes.plot(result["successor_threshold"], result["successor_error_rate"], "o", color=colour)
    axes.set(xscale="log", xlabel="Threshold on the probability of a successor")
    axes.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    axes.set_title("Successors by threshold")


def _by_group(group: str, measure: str, results: _Results, axes: Axes) -> None:
    tables = [result.get(f"by_{group}", [])[:_MOST_POSITIONS] for result in results.values()]
    labels = list(dict.fromkeys(row[group] for table in tables for row in table))
    width = 0.8 / len(tables)
    for number, (table, colour) in enumerate(zip(tables, cycle(COLOURS))):
        places = [labels.index(row[group]) - 0.4 + width * (number + 0.5) for row in table]
        axes.bar(places, [row[measure] for row in table], width, color=colour)
    shown = range(0, len(labels), 1 + len(labels) // 16)
    axes.set_xticks(shown, [str(labels[place]) for place in shown])
    axes.set(xlabel=_GROUPS[group], ylabel=_MEASURES[measure])
    if measure == "error_rate":
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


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


def _errors(
    results: _Results,
    axes: Axes,
    table: str,
    along: str,
    marker: str,
    errors: Mapping[str, str] = _ERRORS,
) -> None:
    styles = ("-", "--")
    for result, colour in zip(results.values(), cycle(COLOURS)):
        for error, style in zip(errors, styles, strict=True):
            x, y = (np.array([row[key] for row in result[table]], float) for key in (along, error))
            axes.plot(x, y, linestyle=style, marker=marker, color=colour)
    keys = [axes.plot([], style, color="grey")[0] for style in styles]
    axes.legend(
        keys, list(errors.values()), loc="upper center", ncols=2, columnspacing=1, fontsize="small"
    )
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    top = min(axes.get_ylim()[1], 1)
    axes.set_yticks([tick for tick in axes.get_yticks() if 0 <= round(tick, 6) <= top])
    axes.set_ylim(0, 1.18 * top)  # with room for the legend
