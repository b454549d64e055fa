"""The commands that open a trained model up, damage it, or take it elsewhere."""

from pathlib import Path
from typing import Any

from click import argument, option

import elman
from elman._cli import flags
from elman._cli.output import check_output, open_model, put_table
from elman._common.errors import ElmanError, log
from elman._common.options import split_names, split_numbers
from elman._common.sorts import MODEL, ONNX, PAGE, TABLE, export_sort
from elman._tables.writing import columns_of


@flags.command()
@argument("model")
@option("-o", "--output", metavar="PAGE.html", type=Path, required=True, help="The file to write.")
@option("--word", "words", multiple=True, help="An example to follow; repeat it for several.")
@option("--data", metavar="FILE", help="Draw the pictures from this data.")
@flags.keywords(flags.WORDS | flags.PAIRS | flags.SERIES)
def report(
    model: str, output: Path, words: tuple[str, ...], data: str | None, **reading: Any
) -> None:
    """Write one page of pictures of what a model has learned."""
    check_output(output, PAGE)
    file = None if data is None else Path(data)
    elman.report(model, output, words=list(words) or None, data=file, **flags.given(reading))
    log.info(f"Wrote {output}.")


@flags.command()
@argument("model")
@argument("file")
@option("--name", default="Y", help="Which `let` of the equations, such as an LSTM's `cell`.")
@flags.table
@flags.keywords(flags.WORDS | flags.PAIRS | flags.SERIES)
@flags.as_json
def states(
    model: str, file: str, name: str, output: Path | None, as_json: bool, **reading: Any
) -> None:
    """Give the hidden state at each step of FILE, as a table."""
    check_output(output, TABLE)
    table = open_model(model).states(Path(file), name, **flags.given(reading))
    put_table([columns_of(table)], output, "states" if as_json else None)


@flags.command()
@argument("model")
@option("-o", "--output", metavar="MODEL", type=Path, required=True, help="The damaged copy.")
@option("--units", metavar="N,...", type=split_numbers, help="Cut off these units, counted from 0.")
@option("--share", default=0.0, help="Cut this share of the connections, at random.")
@option("--noise", default=0.0, help="Add Gaussian noise of this deviation to them.")
@option("--weights", metavar="NAME,...", type=split_names, help="Damage only these parameters.")
@option("--seed", default=0)
def lesion(model: str, output: Path, units: tuple[float, ...] | None, **options: Any) -> None:
    """Write a copy of a model with units or connections cut, or with noise."""
    check_output(output, MODEL)
    chosen: list[Any] = [int(unit) if unit.is_integer() else unit for unit in units or ()]
    open_model(model).lesion(units=chosen, **options).save(output)
    log.info(f"Wrote {output}.")


@flags.command()
@argument("model")
@option("-o", "--output", metavar="FILE", type=Path, required=True, help="The file to write.")
@option("--member", type=int, help="Only this network of several, counted from 0.")
@option("--stateful", is_flag=True, help="ONNX: one step, with the state as inputs and outputs.")
def export(model: str, output: Path, member: int | None, stateful: bool) -> None:
    """Write a model for use elsewhere, without its data.

    The suffix says as what: .h for C, .mjs or .js for JavaScript, .html for a page that scores
    words, .onnx, or .safetensors for a copy of the model.

    MODEL may also be a .rnn file or a bundled network. In ONNX, its parameters become inputs.
    """
    check_output(output, sort := export_sort(output))
    if stateful and sort is not ONNX:
        raise ElmanError("--stateful is for a file that ends in .onnx.")
    is_bundled = model in elman.Network.bundled() and not Path(model).exists()
    is_equations = is_bundled or model.endswith(".rnn")
    exported = elman.Network.load(model) if is_equations else open_model(model)
    if member is not None:
        members = getattr(exported, "members", [])
        if not 0 <= member < len(members):
            raise ElmanError(
                f"There is no --member {member}: {model} has {len(members):,} trained "
                f"network{'s' * (len(members) != 1)}, and they are counted from 0."
            )
        exported = members[member]
    if stateful:
        exported.to_onnx(output, stateful=True)
    else:
        exported.export(output)
    log.info(f"Wrote {output}.")
