"""`elman train`."""

import sys
from itertools import count
from pathlib import Path
from typing import Any

from click import argument, command, option

import elman
from elman._cli.options import INTERRUPTED, check_output, json_option, quiet_option, size_option
from elman._cli.output import note, print_json
from elman._cli.training_options import given, training_options
from elman._common.errors import ElmanError


@command()
@argument("data")
@option("-o", "--output", metavar="MODEL", type=Path, required=True, help="The file to write.")
@option("--resume", is_flag=True, help="Finish a run that was cut off, or else train MODEL on.")
@size_option
@training_options(repeatable=False)
@quiet_option
@json_option
def train(output: Path, resume: bool, quiet: bool, as_json: bool, **options: Any) -> None:
    """Train a network on words, on text or on numeric series.

    DATA is a file, or `english` for the bundled lexicon. Most options that are left out are chosen
    to suit the data.
    """
    check_output(output, *(options[name] for name in ("data", "network", "valid", "features")))
    options, checkpoint = given(options), output.with_name(f"{output.name}.checkpoint")
    if resume and _goes_on_from(output, checkpoint):
        options.setdefault("start_from", output)
    try:
        model = elman.train(**options, checkpoint=checkpoint, resume=resume, progress=not quiet)
    except elman.Diverged as error:
        checkpoint.unlink(missing_ok=True)
        raise ElmanError(f"{error}\n{_keep_unfinished(error.model, output)}") from None
    except elman.Interrupted as error:
        note(f"Interrupted. {_keep_unfinished(error.model, output)} To finish, add --resume.")
        sys.exit(INTERRUPTED)
    model.save(output)
    if model.network:
        checkpoint.unlink(missing_ok=True)
    settings, history = model.settings, model.history
    if not quiet:
        epoch = settings.get("best_epoch")
        note(f"Wrote {output}{f', with the weights of epoch {epoch}' if epoch else ''}.")
    if as_json:
        print_json({"model": str(output), "settings": settings, "history": history})


def _goes_on_from(output: Path, checkpoint: Path) -> bool:
    """A checkpoint knows whether its run began from the model, or was to replace it."""
    from elman._training.checkpoint import recorded_run

    return output.exists() and (
        not checkpoint.exists() or bool(recorded_run(checkpoint)["start_from"])
    )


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
