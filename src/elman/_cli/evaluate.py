"""`elman eval`."""

import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from click import Choice, argument, command, option

import elman
from elman._cli.options import (
    check_output,
    json_option,
    reading_options,
    series_options,
    table_option,
    take_reading,
)
from elman._cli.output import as_columns, note, print_json, put_table
from elman._common.errors import ElmanError

# What measures one model, and the files that will have been read once it has run.
_Measuring: TypeAlias = tuple[Callable[[Any], dict[str, Any]], list[Any]]

_DETAILS = {"curve": "error_curve", "lengths": "errors_by_length", "steps": "by_step"}


@command("eval")
@argument("models", metavar="MODEL...", nargs=-1, required=True)
@argument("file")
@option("--ratings", metavar="COLUMN", help="Correlate the scores with this column.")
@option("--by", metavar="COLUMN", help="And within each group of this column.")
@option("--negatives", metavar="FILE|random|edit", help="Non-words, to find a threshold against.")
@option("--successors", is_flag=True, help="Compare predictions with the training lexicon's.")
@option("--steps", type=int, help="Series: forecast so far ahead; 1 unless given.")
@option("--period", type=int, help="Series: the steps in a season.")
@option("--show", type=Choice(["summary", *_DETAILS]), default="summary", help="Which table.")
@option("--plot", metavar="FILE", type=Path, help="Draw the correlations and the errors.")
@option("--seed", default=0, help="Of the intervals, and of the non-words that are made.")
@table_option
@reading_options
@series_options
@json_option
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
    if show in ("curve", "lengths") and options["negatives"] is None:
        raise ElmanError(f"--show {show} needs --negatives.")
    if plot and options["negatives"] is options["ratings"] is None:
        raise ElmanError("--plot needs --ratings or --negatives.")
    for path in (output, plot):
        check_output(path, *models, file, options["negatives"])
    results = _results(models, file, options)
    if show == "steps" and any("by_step" not in result for result in results.values()):
        raise ElmanError("--show steps is for a model of series.")
    if plot:
        from elman._common.plots import save
        from elman._kinds.symbols.evaluation_figures import overview

        save(overview(results), plot)
        note(f"Wrote {plot}.")
    rows = [
        {"model": name, **row} if len(results) > 1 else row
        for name, result in results.items()
        for row in (_summary(result) if show == "summary" else result[_DETAILS[show]])
    ]
    if output or not (as_json or (sys.stdout.isatty() and show == "summary")):
        put_table([as_columns(rows)], output)
    elif not as_json:
        _print_for_reading(rows)
    if as_json:
        several = {"models": [{"model": name, **result} for name, result in results.items()]}
        print_json(several if len(results) > 1 else results[models[0]])


def _results(
    names: tuple[str, ...], file: str, options: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    models, reading = {name: elman.load(name) for name in names}, take_reading(options)
    first, results = models[names[0]], {}
    if len({model.kind for model in models.values()}) > 1:
        raise ElmanError("Models of different kinds of data cannot be set side by side.")
    ahead = {
        name: value for name in ("steps", "period") if (value := options.pop(name)) is not None
    }
    idle = [n for n in options if options[n] and n != "seed"] if first.kind == "series" else ahead
    for name in idle:
        raise ElmanError(f"--{name} does not apply to a model of {first.kind}.")
    measure, read = (
        _of_series(file, reading, ahead)
        if first.kind == "series"
        else _of_symbols(first, file, reading, options, len(models))
    )
    for name, model in models.items():
        caught: list[warnings.WarningMessage] = []
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                results[name] = measure(model)
        finally:
            for warning in caught:
                note(f"warning: {f'{name}: ' * (len(models) > 1)}{warning.message}")
    for entries in read:
        note(entries.summary())
    return results


def _of_series(file: str, reading: dict[str, Any], ahead: dict[str, int]) -> _Measuring:
    def measure(model: Any) -> dict[str, Any]:
        series = model._read(file, reading)
        note(series.summary)
        return dict(model._evaluate(series, ahead.get("steps", 1), ahead.get("period")))

    return measure, []


def _of_symbols(
    first: "elman.Model", file: str, given: dict[str, Any], options: dict[str, Any], models: int
) -> _Measuring:
    from elman._kinds.symbols.entries import Entries
    from elman._kinds.symbols.evaluation import nonwords_from
    from elman._kinds.symbols.model import of_symbols

    first = of_symbols(first, "eval")
    entries = first._reader(file, reading := first._reading(given))
    negatives = nonwords_from(options.pop("negatives"), reading, first._reader)
    if models > 1:
        entries.keep()
    read = [each for each in (entries, negatives) if isinstance(each, Entries)]
    return lambda model: model._evaluate(entries, negatives=negatives, **options), read


def _summary(result: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A row for all the words, and one for each group. For series, one for each column."""
    if "by_column" in result:
        common = {name: result[name] for name in ("origins", "steps", "period")}
        yield from ({**row, **common} for row in result["by_column"])
        return
    groups = result.get("groups", {})
    for name, measures in [("(all)", result), *groups.items()]:
        numbers = {key: value for key, value in measures.items() if isinstance(value, int | float)}
        yield {"group": name, **numbers} if groups else numbers


def _print_for_reading(rows: list[dict[str, Any]]) -> None:
    """On a terminal: rounded, with the measures running down and each interval by its number."""
    from rich.console import Console
    from rich.table import Table

    def shown(row: dict[str, Any], name: str) -> str:
        value = row.get(name, "")
        if f"{name}_low" in row:
            return f"{value:.2f} ({row[f'{name}_low']:.2f} to {row[f'{name}_high']:.2f})"
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    console = Console(markup=False, emoji=False, highlight=False)
    for group in dict.fromkeys(row.get("group") for row in rows):
        part, table = (
            [row for row in rows if row.get("group") == group],
            Table(box=None, show_header=False),
        )
        for name in as_columns(part):
            if not name.endswith(("_low", "_high")):
                table.add_row(name, *(shown(row, name) for row in part))
        console.print(table, "")
