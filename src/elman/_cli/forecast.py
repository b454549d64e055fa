"""`elman forecast`."""

from pathlib import Path
from typing import Any

from click import argument, command, option

import elman
from elman._cli.options import (
    check_output,
    json_option,
    reading_options,
    series_options,
    table_option,
)
from elman._cli.output import note, put_table


@command()
@argument("model")
@argument("file")
@option("--steps", default=1, help="How many rows to add to each series.")
@option("--plot", metavar="FILE", type=Path, help="Draw the series and their continuation.")
@table_option
@series_options
@reading_options
@json_option
def forecast(
    model: str,
    file: str,
    steps: int,
    plot: Path | None,
    output: Path | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Continue the series in FILE, as CSV."""
    from elman._kinds.series.model import SeriesModel

    for path in (output, plot):
        check_output(path, model, file)
    if not isinstance(loaded := elman.load(model), SeriesModel):
        loaded._lacks("forecast")
    series = loaded._read(file, reading)
    note(series.summary)
    table = loaded._forecast(series, steps)
    if plot:
        from elman._common.plots import save
        from elman._kinds.series.figures import continued

        save(continued(series, table), plot)
        note(f"Wrote {plot}.")
    put_table([table], output, "forecast" if as_json else None, delimiter=",")
