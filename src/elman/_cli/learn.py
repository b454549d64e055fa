"""The commands that teach: `elman explain` and `elman replicate`."""

import json
from pathlib import Path
from typing import Any

from click import argument, option

import elman
from elman import ElmanError
from elman._cli import flags
from elman._cli.output import check_output, print_json, shows_progress
from elman._common.errors import log
from elman._common.options import split_numbers
from elman._common.sorts import FIGURE, PAGE


@flags.command()
@option(
    "--inputs", metavar="X,...", type=split_numbers, help="One for each step; 1,0,1 unless given."
)
@option(
    "--targets",
    metavar="X,...",
    type=split_numbers,
    help="For the last step, or each; 1 unless given.",
)
@option("--hidden", type=int, help="Hidden units; 4 unless given.")
@option("--activation", metavar="sigmoid|tanh|relu", help="Of the hidden units.")
@option("--learning-rate", type=float, help="0.1 unless given.")
@option("--initial-context", metavar="X,...", type=split_numbers, help="0 unless given.")
@option("--weights", metavar="FILE.json", type=Path, help="Like `initial_weights` in --json.")
@option("--set", "changes", metavar="'W_hh[0,1]=0.3'", multiple=True, help="Change one weight.")
@option("--seed", type=int, help="Draw the weights at random.")
@option("-o", "--output", metavar="PAGE.html", type=Path, help="Write a page to step through.")
@flags.as_json
def explain(
    weights: Path | None,
    changes: tuple[str, ...],
    output: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Work through Elman's network by the numbers, forward and back."""
    check_output(output, PAGE)
    chosen = _read_weights(weights) if weights else {}
    for name, _, value in (change.partition("=") for change in changes):
        if len(split_numbers(value)) != 1:
            raise ElmanError("--set takes one weight and one value, as in 'W_hh[0,1]=0.3'.")
        (chosen[name.strip()],) = split_numbers(value)
    # An empty list is passed on, to be refused: it is not a request for the default.
    given = {name: value for name, value in options.items() if value is not None}
    tour = elman.explain(**given, weights=chosen)
    if output:
        tour.save(output)
        log.info(f"Wrote {output}.")
    if as_json:
        print_json(tour.values)
    elif not output:
        print(tour)


@flags.command()
@argument("name")
@option("--seeds", type=int, help="How many; as many as the thresholds were set for, unless given.")
@option("-o", "--output", metavar="FILE", type=Path, help="For the figure; NAME.svg unless given.")
@flags.as_json
def replicate(name: str, seeds: int | None, output: Path | None, as_json: bool) -> None:
    """Run a classic experiment over many seeds, and say what holds.

    NAME is xor, letters, word-boundaries, lexical-classes, reber or memory-span.
    """
    check_output(output := output or Path(f"{name}.svg"), FIGURE)
    result = elman.replicate(name, seeds=seeds, progress=shows_progress())
    try:
        if as_json:
            print_json(result.values)
        else:
            print(result)
    finally:  # even if standard output has lost its reader
        result.save(output)
        log.info(f"Wrote {output}.")


def _read_weights(path: Path) -> dict[str, Any]:
    from elman._common.files import decode, read_bytes

    try:
        content = json.loads(decode(read_bytes(path), str(path)))
        return dict(content.get("initial_weights", content))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise ElmanError(f"{path} is not a JSON object of weights by name ({error}).") from None
