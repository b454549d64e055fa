"""`elman sweep`."""

import logging
import sys
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from click import Context, Parameter, argument, option

import elman
from elman import ElmanError
from elman._cli import flags
from elman._cli.output import (
    INTERRUPTED,
    as_columns,
    print_for_reading,
    print_json,
    put_table,
    shows_progress,
)
from elman._common.errors import log

_MOST_SIDE_BY_SIDE = 4  # settings, each with a column of a terminal


def _only(_: Context, flag: Parameter, values: tuple[Any, ...]) -> Any:
    """The value of a flag that, unlike those of `train`, is not varied by repeating it."""
    if len(set(values)) > 1:
        raise ElmanError(f"{flag.opts[-1]} takes one value, and a sweep cannot vary it.")
    return values[0] if values else None


_single = partial(option, multiple=True, callback=_only)


@flags.command()
@argument("data", nargs=-1, required=True)
@option("-o", "--output", metavar="FOLDER", type=Path, required=True, help="Where results go.")
@_single("--seeds", type=int, help="Train each setting with the seeds 0 to N - 1.")
@_single("--folds", type=int, help="Cross-validate, leaving out each of so many parts in turn.")
@option(
    "--test", metavar="FILE", multiple=True, help="Evaluate on this; one, or one for each DATA."
)
@_single("--ratings", metavar="COLUMN", help="Correlate with this column, of --rated or of --test.")
@option("--rated", metavar="FILE", multiple=True, help="Words with ratings; likewise.")
@_single("--pairs", metavar="GOOD,BAD", help="How often the first column of --test is likelier.")
@_single("--by", metavar="COLUMN", help="And within each group of this column.")
@_single("--jobs", type=int, help="Trials at a time; as many as fill the cores unless given.")
@_single("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask cluster.")
@flags.size
@flags.keywords(flags.TRAINING - {"snapshots"}, repeatable=True)
@flags.as_json
def sweep(output: Path, size: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Train a network for each file, combination of options and seed, and print a summary.

    Repeat an option of `elman train` to vary it. Run the same command again to finish a sweep that
    was cut off, or with more values or seeds to extend it.
    """
    options = {n: list(v) if isinstance(v, tuple) else v for n, v in flags.given(options).items()}
    logging.getLogger("distributed.client").disabled = True  # a lost scheduler gets our message
    by_axis: dict[str, list[str]] = {}
    for setting in size:
        by_axis.setdefault(setting.partition("=")[0].strip(), []).append(setting)
    if size:
        options["size"] = list(map(flags.parse_sizes, product(*by_axis.values())))
    names = options.pop("data")
    files = {name: name for name in names}
    if repeated := [name for name in files if names.count(name) > 1]:
        raise ElmanError(f"{repeated[0]} is given more than once. For repeats, give --seeds.")
    try:
        results = elman.sweep(files, output, **options, progress=shows_progress())
    except KeyboardInterrupt:
        log.warning(f"Interrupted. Finished trials are in {output}; run the same command to go on.")
        sys.exit(INTERRUPTED)
    summary = results.attrs["summary"]
    if as_json:
        print_json({"trials": results.to_dict("records"), "summary": summary})
    elif sys.stdout.isatty() and len(summary) <= _MOST_SIDE_BY_SIDE:
        print_for_reading(
            [{n: v for n, v in row.items() if not n.endswith("_sd")} for row in summary]
        )
    else:
        put_table([as_columns(summary)])
    if (results["status"] != "ok").all():
        raise ElmanError(f"Every trial failed, the first like this: {results['message'][0]}")
