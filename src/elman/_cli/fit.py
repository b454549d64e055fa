"""`elman fit`."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from click import Choice, argument, option

import elman
from elman import ElmanError
from elman._cli import flags
from elman._cli.output import (
    INTERRUPTED,
    as_columns,
    check_output,
    print_json,
    put_table,
    shows_progress,
    source,
    unfinished_name,
)
from elman._common.errors import log
from elman._common.options import split_names
from elman._common.sorts import FIGURE, MODEL, TABLE
from elman._tables.writing import columns_of


@flags.command()
@argument("networks", metavar="NETWORK...", nargs=-1, required=True)
@argument("data")
@option("--subject", metavar="COLUMN", help="Fit each of these apart.")
@option(
    "--sequence",
    metavar="COLUMN,...",
    type=split_names,
    help="The blocks, each from a fresh state.",
)
@option("--column", metavar="INPUT=COLUMN,...", multiple=True, help="Where to read an input.")
@option("--folds", metavar="K", type=int, help="Also hold out each of so many parts of the blocks.")
@option("--restarts", metavar="N", type=int, help="Places to start from; 20, or 2 for a network.")
@option("--optimizer", type=Choice(["auto", "bfgs", "adamw"]), default="auto", help="How to fit.")
@flags.size
@option(
    "--trials", metavar="FILE", type=Path, help="Write each trial's hidden values to this table."
)
@option("--recover", is_flag=True, help="Simulate the fitted subjects, and fit them again.")
@option("--plot", metavar="FILE", type=Path, help="Draw the parameters, recovery and comparison.")
@option(
    "-o", "--output", metavar="FILE", type=Path, help="The table; or as .safetensors, the fits."
)
@option("--seed", default=0, help="Fixes the starts, and the draws of --recover.")
@option("--threads", type=int, help="As many as fill the cores unless given.")
@option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster.")
@flags.keywords(flags.TABLES - {"header"})
@flags.as_json
def fit(
    networks: tuple[str, ...],
    data: str,
    column: tuple[str, ...],
    size: tuple[str, ...],
    trials: Path | None,
    recover: bool,
    plot: Path | None,
    output: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit models to each subject's trials, and compare them.

    Each NETWORK is a file of equations with `~`, and DATA has a row for each trial. For one model
    it prints a row for each subject, and for several a row for each model.
    """
    saves_fits = output is not None and output.suffix.lower() == ".safetensors"
    if saves_fits and len(networks) > 1:
        raise ElmanError(
            "A .safetensors file holds the fits of one model. Give -o a table instead."
        )
    if trials and output and trials.resolve() == output.resolve():
        raise ElmanError(f"--trials would overwrite {output}. Give it another name.")
    for path, sort in ((output, MODEL if saves_fits else TABLE), (trials, TABLE), (plot, FIGURE)):
        check_output(path, sort)
    models = _named(networks)
    table = source(data)
    columns = _shared_out(_columns(column), models, "input")
    sizes = _shared_out(flags.parse_sizes(size) or {}, models, "axis")
    options = {**flags.given(options), "progress": shows_progress()}

    fits: dict[str, elman.Fits] = {}
    try:
        for name, network in models.items():
            log.info(f"Fitting {network.name}.")
            fits[name] = elman.fit(
                network, table, columns=columns[name], size=sizes[name], **options
            )
    except elman.Interrupted as stop:
        _keep_unfinished({**fits, name: stop.model}, output, saves_fits)
    except KeyboardInterrupt:
        _keep_unfinished(fits, output, saves_fits)
    tables = {name: each.table for name, each in fits.items()}

    # The fits are written even if what follows from them cannot be had.
    result: dict[str, Any] = {}
    recovered = {}
    try:
        if len(fits) > 1:
            result["comparison"] = _rows({"": elman.compare(fits)})
        if trials:
            put_table(
                [as_columns(_rows({name: each.trials() for name, each in fits.items()}))], trials
            )
        if recover:
            threads = options.get("threads")
            theories = {name: each for name, each in fits.items() if each.estimates.shown}
            for name, each in (theories or fits).items():
                recovered[name] = found = each.recover(
                    options["seed"], threads=threads, progress=False
                )
                tables[name] = tables[name].join(found.filter(like="_recovered"))
        if plot:
            elman.plot_fits(fits, plot, recovered)
            log.info(f"Wrote {plot}.")
    finally:
        result = {"fits": _rows(tables), **result}
        _write(fits, result["fits"], output, saves_fits)
        if as_json:
            print_json(result)
        elif "comparison" in result or not output:
            put_table([as_columns(result.get("comparison", result["fits"]))])


def _named(paths: tuple[str, ...]) -> dict[str, "elman.Network"]:
    """Each model by its file's stem or, if two share that, by its path."""
    if repeated := [path for path in paths if paths.count(path) > 1]:
        raise ElmanError(f"{repeated[0]} is given more than once.")
    stems = [Path(path).stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else paths
    return {name: elman.Network.load(path) for name, path in zip(names, paths, strict=True)}


def _columns(settings: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    columns: dict[str, tuple[str, ...]] = {}
    for setting in settings:
        name, _, listed = (part.strip() for part in setting.partition("="))
        if not listed or name in columns:
            raise ElmanError(
                f"--column takes INPUT=COLUMN, once for each input, and cannot be `{setting}`."
            )
        columns[name] = split_names(listed)
    return columns


def _shared_out(
    given: Mapping[str, Any], models: Mapping[str, "elman.Network"], what: str
) -> dict[str, dict[str, Any]]:
    """For each model, the settings for its own inputs or axes. One that suits none goes to all."""
    own = {
        name: set(network.program.named("input") if what == "input" else network.program.axes)
        for name, network in models.items()
    }
    known = set.union(*own.values())
    return {
        name: {key: value for key, value in given.items() if key in own[name] or key not in known}
        for name in models
    }


def _rows(tables: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The tables' rows, each with the name of its model if there are several."""
    rows = []
    for name, table in tables.items():
        if len(tables) > 1:
            table = table.rename(columns={"model": "input_model"})
            table.insert(0, "model", name)
        columns = columns_of(table)
        rows += [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
    return rows


def _write(
    fits: Mapping[str, "elman.Fits"],
    rows: list[dict[str, Any]],
    output: Path | None,
    saves_fits: bool,
) -> None:
    if output and saves_fits:
        next(iter(fits.values())).save(output)
        log.info(f"Wrote {output}.")
    elif output:
        put_table([as_columns(rows)], output)


def _keep_unfinished(
    fits: Mapping[str, "elman.Fits"], output: Path | None, saves_fits: bool
) -> NoReturn:
    """Gives the subjects that are done, but never in place of an earlier file, and ends."""
    rows = _rows({name: each.table for name, each in fits.items()})
    if rows and output:
        _write(fits, rows, unfinished_name(output), saves_fits)
    elif rows:
        put_table([as_columns(rows)])
    log.warning(f"Interrupted, with {len(rows):,} fits done.")
    sys.exit(INTERRUPTED)
