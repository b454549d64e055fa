"""`elman train`."""

import os
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import elman
from elman._cli.options import AsJson, AxisSizes, parse_sizes
from elman._cli.output import note, print_json
from elman._errors import ElmanError

_INTERRUPTED = 130  # the shell's convention for Ctrl-C


def train(
    data: Annotated[
        str,
        Argument(
            metavar="DATA",
            help="A word list, one word a line, or `english` for the bundled lexicon.",
        ),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    network: Annotated[
        str, Option(metavar="NAME|FILE", help="A name from `elman networks`, or a .rnn file.")
    ] = "elman",
    hidden: Annotated[int | None, Option(help="The size of the axis `unit`.")] = None,
    size: AxisSizes = None,
    layers: Annotated[int, Option(help="Copies of the network, each feeding the next.")] = 1,
    epochs: Annotated[int | None, Option(help="The most passes over the data.")] = None,
    batch_size: Annotated[int | None, Option(help="Words for each update.")] = None,
    optimizer: Annotated[str, Option(metavar="adamw|sgd")] = "adamw",
    learning_rate: Annotated[float | None, Option(help="The rate at its peak.")] = None,
    momentum: Annotated[float | None, Option(help="For sgd; 0.9 unless given.")] = None,
    weight_decay: Annotated[
        float | None, Option(help="Shrinks matrices by rate × this at each update.")
    ] = None,
    clip: Annotated[float, Option(help="The largest norm of a gradient; 0 for no limit.")] = 1.0,
    dropout: Annotated[
        float | None, Option(help="The share of each layer's output to drop.")
    ] = None,
    schedule: Annotated[
        str, Option(metavar="linear|cosine|constant", help="How the rate falls.")
    ] = "linear",
    bptt: Annotated[
        str, Option(metavar="full|K", help="Cut gradients every K steps; 1 is Elman's rule.")
    ] = "full",
    valid: Annotated[
        str | None,
        Option(metavar="FILE|FRACTION", help="Held-out words; 0 for none, and every epoch runs."),
    ] = None,
    patience: Annotated[
        int | None, Option(help="Stop after this many epochs with no better held-out loss.")
    ] = None,
    spacing: Annotated[
        str, Option(metavar="auto|spaced|unspaced", help="Whether spaces divide a word's symbols.")
    ] = "auto",
    seed: Annotated[int, Option(help="Fixes the split, the weights, the order and dropout.")] = 0,
    threads: Annotated[int | None, Option(help="By default, as many as the work can use.")] = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no notes or progress.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train a network to predict each next symbol of a list of words.

    Options with no default shown are chosen to suit the amount of data.
    """
    options: dict[str, Any] = dict(locals())
    for name in ("output", "quiet", "as_json"):
        del options[name]
    options.update(
        size=parse_sizes(size),
        bptt=_number_or_text(bptt, int),
        valid=_number_or_text(valid, float),
    )
    _check_output(output, data, network, valid)
    try:
        model = elman.train(**options, progress=not quiet)
    except elman.Diverged as error:
        raise ElmanError(f"{error}\n{_keep_unfinished(error.model, output)}") from None
    except elman.Interrupted as error:
        note(f"Interrupted. {_keep_unfinished(error.model, output)}")
        raise typer.Exit(_INTERRUPTED) from None
    model.save(output)
    settings, history = model.settings, model.history
    if not quiet:
        note(f"Wrote {output}, with the weights of epoch {settings['best_epoch']}.")
    if as_json:
        print_json({"model": str(output), "settings": settings, "history": history})


def _check_output(output: Path, *inputs: str | None) -> None:
    from elman._model.file import check_destination

    if check_destination(output).exists():
        for name in inputs:
            if name and os.path.exists(name) and output.samefile(name):
                raise ElmanError(f"The model would overwrite {name}. Give -o another name.")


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
