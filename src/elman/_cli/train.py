"""`elman train`."""

import sys
from itertools import count
from pathlib import Path
from typing import Any

from click import argument, command, option

import elman
from elman._cli.options import check_output, json_option, reading_options, size_option
from elman._cli.output import note, print_json
from elman._errors import ElmanError

_INTERRUPTED = 130  # the shell's convention for Ctrl-C


@command()
@argument("data")
@option("-o", "--output", metavar="MODEL", type=Path, required=True, help="The file to write.")
@option(
    "--network", metavar="NAME|FILE", default="elman", help="See `elman networks`; or kneser-ney."
)
@option("--hidden", type=int, help="The size of the axis `unit`.")
@size_option
@option("--layers", default=1, help="Copies of the network, each feeding the next.")
@option("--epochs", type=int, help="The most passes over the data.")
@option("--batch-size", type=int, help="Words for each update.")
@option("--optimizer", metavar="adamw|sgd", default="adamw")
@option("--learning-rate", type=float, help="The rate at its peak.")
@option("--momentum", type=float, help="For sgd; 0.9 unless given.")
@option("--weight-decay", type=float, help="Shrinks matrices by rate × this at each update.")
@option("--clip", default=1.0, help="The largest norm of a gradient; 0 for no limit.")
@option("--dropout", type=float, help="The share of each layer's output to drop.")
@option("--recurrent-dropout", type=float, help="And of the state that recurrent weights read.")
@option("--schedule", metavar="linear|cosine|constant", default="linear", help="Of the rate.")
@option("--bptt", metavar="full|K", default="full", help="Cut gradients every K steps.")
@option("--valid", metavar="FILE|FRACTION", help="Held-out words; with 0 every epoch runs.")
@option("--patience", type=int, help="Stop after so many epochs with no better held-out loss.")
@option("--weight", metavar="row|type|token|log", default="row", help="How much a word counts.")
@option("--frequency", metavar="NAME|N", help="The column of frequencies.")
@option("--features", metavar="TABLE", help="Phones' features, in place of one-hot vectors.")
@option("--ensemble", default=1, help="Train so many seeds, which then score together.")
@option("--order", type=int, help="The n of the Kneser-Ney n-grams.")
@option("--mix", default=0.0, help="Give Kneser-Ney this share of each probability.")
@option("--seed", default=0, help="Fixes the split, the weights, the order and dropout.")
@option("--threads", type=int, help="By default, as many as the work can use.")
@reading_options
@option("-q", "--quiet", is_flag=True, help="Show no notes or progress.")
@json_option
def train(output: Path, quiet: bool, as_json: bool, **options: Any) -> None:
    """Train a network to predict each next symbol of a list of words.

    DATA is a list or a table of words, or `english` for the bundled lexicon. Options with no
    default shown are chosen to suit the data.
    """
    check_output(output, *(options[name] for name in ("data", "network", "valid", "features")))
    options["bptt"] = _number_or_text(options["bptt"], int)
    options["valid"] = _number_or_text(options["valid"], float)
    try:
        model = elman.train(**options, progress=not quiet)
    except elman.Diverged as error:
        raise ElmanError(f"{error}\n{_keep_unfinished(error.model, output)}") from None
    except elman.Interrupted as error:
        note(f"Interrupted. {_keep_unfinished(error.model, output)}")
        sys.exit(_INTERRUPTED)
    model.save(output)
    settings, history = model.settings, model.history
    if not quiet:
        epoch = settings.get("best_epoch")
        note(f"Wrote {output}{f', with the weights of epoch {epoch}' if epoch else ''}.")
    if as_json:
        print_json({"model": str(output), "settings": settings, "history": history})


def _keep_unfinished(model: "elman.Model", output: Path) -> str:
    """A run that did not finish never replaces a file."""
    others = (output.with_stem(f"{output.stem}.unfinished{n if n > 1 else ''}") for n in count(1))
    path = next(p for p in others if not p.exists()) if output.exists() else output
    try:
        model.save(path)
    except ElmanError as error:
        return str(error)
    spared = "" if path == output else f", and {output} is as it was"
    return f"The best weights so far are in {path}{spared}."


def _number_or_text(text: str | None, number: type[float]) -> float | str | None:
    try:
        return None if text is None else number(text)
    except ValueError:
        return text
