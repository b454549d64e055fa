"""`elman eval`."""

import inspect
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from click import Choice, argument, option

import elman
from elman import ElmanError
from elman._cli import flags
from elman._cli.output import (
    as_columns,
    check_output,
    open_model,
    print_for_reading,
    print_json,
    put_table,
    source,
)
from elman._common.errors import log
from elman._common.sorts import FIGURE, TABLE

# For each table of --show: its key in a result, and what it takes to have one.
_DETAILS = {
    "items": ("items", "--ratings, or a model of a mapping"),
    "curve": ("error_curve", "--negatives"),
    "lengths": ("errors_by_length", "--negatives"),
    "positions": ("by_position", "--breakdown"),
    "syllables": ("by_syllable_part", "words of one vowel, and a model with no tier"),
    "frequencies": ("by_frequency", "--frequency"),
    "successors": ("successor_curve", "--successors"),
    "steps": ("by_step", "a model of series"),
}


@flags.command("eval")
@argument("models", metavar="MODEL...", nargs=-1, required=True)
@argument("file")
@option("--ratings", metavar="COLUMN", help="Correlate the scores with this column.")
@option("--by", metavar="COLUMN", help="Also measure within each group of this column.")
@option("--average/--no-average", default=None, help="Whether a word's rows are one item. [yes]")
@option("--participant", metavar="COLUMN", help="Who rated each trial, for a noise ceiling.")
@option("--z-score", is_flag=True, default=None, help="Standardise each participant's ratings.")
@option("--against", metavar="[-]COLUMN", multiple=True, help="A rival predictor; - negates it.")
@option("--pairs", metavar="GOOD,BAD", help="How often the first column's word is likelier.")
@flags.positions
@option("--negatives", metavar="FILE|random|edit", help="Non-words, to find a threshold against.")
@option(
    "--successors",
    is_flag=True,
    default=None,
    help="Compare predictions with the training lexicon's.",
)
@option("--breakdown", is_flag=True, default=None, help="Also by position and part of syllable.")
@option("--frequency", metavar="COLUMN", help="Also measure by each word's frequency.")
@option("--steps", type=int, help="Series: forecast so far ahead; 1 unless given.")
@option("--period", type=int, help="Series: the steps in a season.")
@option("--show", type=Choice(["summary", *_DETAILS]), default="summary", help="Which table.")
@option("--plot", metavar="FILE", type=Path, help="Draw the correlations and the errors.")
@option("--seed", type=int, help="Of the intervals, and of the non-words that are made. [0]")
@flags.table
@flags.keywords(flags.WORDS | flags.PAIRS | flags.SERIES)
@flags.as_json
def evaluate(
    models: tuple[str, ...],
    file: str,
    show: str,
    plot: Path | None,
    output: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure how well models predict, agree with people, reject non-words or forecast."""
    check_output(output, TABLE)
    check_output(plot, FIGURE)
    if show == "summary" and not (as_json or plot):  # where these options would show nothing
        show = (
            "frequencies" if options["frequency"] else "positions" if options["breakdown"] else show
        )
    if show in ("positions", "syllables"):
        options["breakdown"] = True
    results = _results(models, file, flags.given(options))
    key, needs = _DETAILS.get(show, ("", ""))
    if key and any(key not in result for result in results.values()):
        raise ElmanError(f"--show {show} needs {needs}.")
    if plot:
        elman.plot_evaluation(results, plot)
        log.info(f"Wrote {plot}.")
    rows = [
        {"model": name, **row} if len(results) > 1 else row
        for name, result in results.items()
        for row in (_summary(result) if show == "summary" else result[key])
    ]
    if output or not (as_json or (sys.stdout.isatty() and show == "summary")):
        put_table([as_columns(rows)], output)
    elif not as_json:
        print_for_reading(rows)
    if as_json:
        several = {"models": [{"model": name, **result} for name, result in results.items()]}
        print_json(several if len(results) > 1 else results[models[0]])


def _results(
    names: tuple[str, ...], file: str, options: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    models = {name: open_model(name) for name in names}
    data = source(file)
    if len({model.kind for model in models.values()}) > 1:
        raise ElmanError("Models of different kinds of data cannot be set side by side.")
    _refuse_inapplicable(models[names[0]], options)
    if options.get("negatives") not in (None, "random", "edit"):
        options["negatives"] = source(options["negatives"])
    results = {}
    for name, model in models.items():
        keywords = dict(options)
        others = {other: models[other] for other in models if other != name}
        if "beside" in inspect.signature(model.evaluate).parameters:
            keywords["beside"] = list(others.values())
        if "ratings" in options and name == names[0]:  # the first is compared with the others
            keywords["against"] = [*options.get("against", ()), others]
        with _warnings_about(name) if others else nullcontext():
            results[name] = model.evaluate(data, **keywords)
    return results


@contextmanager
def _warnings_about(name: str) -> Iterator[None]:
    """Puts a model's name before each warning, even one that another model has had already."""
    show = warnings.showwarning
    warnings.simplefilter("always", UserWarning)
    warnings.showwarning = lambda message, *_, **__: log.warning(f"warning: {name}: {message}")
    try:
        yield
    finally:
        warnings.showwarning = show


def _refuse_inapplicable(model: "elman.Model", options: dict[str, Any]) -> None:
    """Raises unless this model's `evaluate` takes a file and each of the options."""
    try:
        inspect.signature(model.evaluate).bind("a file")
    except TypeError:
        raise ElmanError(f"A model of {model.kind} is evaluated from Python, on arrays.") from None
    flags.refuse_inapplicable(model, "evaluate", options)


def _summary(result: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A row for all the words, and one for each group. For series, one for each column."""
    if "by_column" in result:
        common = {name: result[name] for name in ("origins", "steps", "period")}
        yield from ({**row, **common} for row in result["by_column"])
        return
    groups = result.get("groups", {})
    for name, measures in [("(all)", result), *groups.items()]:
        numbers = {key: value for key, value in measures.items() if isinstance(value, int | float)}
        for rival in measures.get("against", []):
            numbers[f"spearman_of_{rival['name']}"] = rival["spearman"]
            for end in ("", "_low", "_high"):
                numbers[f"minus_{rival['name']}{end}"] = rival[f"difference{end}"]
        yield {"group": name, **numbers} if groups else numbers
