"""`elman train`."""

import sys
from pathlib import Path
from typing import Any

from click import argument, get_current_context, option

import elman
from elman import ElmanError
from elman._cli import flags
from elman._cli.output import (
    INTERRUPTED,
    check_output,
    print_json,
    put_table,
    shows_progress,
    unfinished_name,
)
from elman._common.errors import log
from elman._common.files import check_destination, copy_permissions
from elman._common.locks import reserved
from elman._common.sorts import MODEL, TABLE


@flags.command()
@argument("data")
@option("-o", "--output", metavar="MODEL", type=Path, required=True, help="The file to write.")
@option("--resume", is_flag=True, help="Finish a run that was cut off, or else train MODEL on.")
@option("--held-out", metavar="FILE", type=Path, help="Write the held-out words to this table.")
@flags.size
@flags.keywords(flags.TRAINING)
@flags.as_json
def train(output: Path, resume: bool, held_out: Path | None, as_json: bool, **options: Any) -> None:
    """Train a network on words, on pairs of words, on text or on numeric series.

    DATA is a file, or `english` for the bundled lexicon. Most options that are left out are chosen
    to suit the data.
    """
    if resume:  # which asks for MODEL to be read, and then replaced
        check_destination(output, MODEL)
    else:
        check_output(output, MODEL)
    check_output(held_out, TABLE)
    if held_out and held_out.resolve() == output.resolve():
        raise ElmanError(f"The held-out words would overwrite {output}. Give them another name.")
    if held_out and options["kind"] not in (None, "words", "mapping"):
        raise ElmanError("--held-out lists words. Of a text or a series, the end is held out.")
    get_current_context().with_resource(reserved(output))
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    options |= {"size": flags.parse_sizes(options["size"]), "resume": resume and output}
    try:
        model = elman.train(
            **flags.given(options), checkpoint=checkpoint, progress=shows_progress()
        )
    except elman.Diverged as error:
        checkpoint.unlink(missing_ok=True)
        raise ElmanError(f"{error}\n{_keep_unfinished(error.model, output)}") from None
    except elman.Interrupted as error:
        kept = _keep_unfinished(error.model, output)
        log.warning(f"Interrupted. {kept} To finish, add --resume.")
        sys.exit(INTERRUPTED)
    model.save(output)
    settings, history = model.settings, model.history
    if model.network and settings["epochs"]:  # or else the file was never seen to be a checkpoint
        checkpoint.unlink(missing_ok=True)
    epoch = settings.get("best_epoch")
    log.info(f"Wrote {output}{f', with the weights of epoch {epoch}' if epoch else ''}.")
    if held_out:
        put_table([{"word": getattr(model, "held_out", [])}], held_out)
    if as_json:
        print_json({"model": str(output), "settings": settings, "history": history})


def _keep_unfinished(model: "elman.Model", output: Path) -> str:
    """Saves the model of a run that did not finish, never over a file, and says where."""
    path = unfinished_name(output)
    try:
        model.save(path)
    except ElmanError as error:
        return str(error)
    copy_permissions(output, path)
    spared = "" if path == output else f", and {output} is as it was"
    return f"The best weights so far are in {path}{spared}."
