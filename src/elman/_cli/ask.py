"""The commands that put questions to a trained model."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import argument, command, option

import elman
from elman._cli.options import check_output, json_option, reading_options, table_option
from elman._cli.output import note, print_json, put_table
from elman._common.errors import ElmanError

if TYPE_CHECKING:
    from elman._kinds.symbols.model import SymbolModel


@command()
@argument("model")
@argument("file")
@option("--per-symbol", is_flag=True, help="A row for each symbol, with its surprisal in bits.")
@table_option
@reading_options
@json_option
def score(
    model: str, file: str, per_symbol: bool, output: Path | None, as_json: bool, **reading: Any
) -> None:
    """Give each word's log-probability, as a table.

    FILE is a list or a table of words, or lines of text; - is standard input.
    """
    from elman._kinds.symbols.scoring import tables

    check_output(output, model, file)
    loaded = _load(model, "score")
    entries = loaded._reader(file, loaded._reading(reading))
    parts = tables(loaded._score(entries), entries, per_symbol, typed=as_json or bool(output))
    put_table(parts, output, "scores" if as_json else None)
    note(entries.summary())


@command()
@argument("model")
@argument("prefix", nargs=-1)
@table_option
@json_option
def predict(model: str, prefix: tuple[str, ...], output: Path | None, as_json: bool) -> None:
    """List what may come next, beside what does in the lexicon.

    PREFIX is the symbols so far, by default none. # is the end of the word.
    """
    check_output(output, model)
    put_table(
        [_load(model, "predict")._predict(" ".join(prefix))],
        output,
        "next" if as_json else None,
    )


@command()
@argument("model")
@option("-n", default=10, help="How many words.")
@option("--prefix", default="", help="Symbols that every word starts with.")
@option("--temperature", default=1.0, help="Below 1 is more typical, above 1 wilder.")
@option("--seed", type=int, help="Makes the draws repeatable.")
@option("--new", is_flag=True, help="Only distinct words that training was not given.")
@option("--length", metavar="N|N-M", help="Only words of so many symbols.")
@option("--min-log-prob", default=-math.inf, help="Only words at least this likely.")
@option("--max-log-prob", default=math.inf, help="Only words at most this likely.")
@option("--exclude", metavar="FILE", type=Path, help="More words to leave out.")
@option("--max-length", type=int, help="Cut words off at this many symbols.")
@table_option
@reading_options
@json_option
def sample(model: str, output: Path | None, as_json: bool, **options: Any) -> None:
    """Generate words, one a line; with -o, a table of them and their scores."""
    check_output(output, model, str(options["exclude"]))
    loaded = _load(model, "sample")
    words = loaded.sample(length=_lengths(options.pop("length")), **options)
    if output:
        is_spaced = loaded._contents.inventory.is_spaced
        scored = loaded.score(words, spacing="spaced" if is_spaced else "auto")
        put_table([{name: scored[name].tolist() for name in scored.columns}], output)
    if as_json:
        print_json({"words": words})
    elif not output:
        print("".join(f"{word}\n" for word in words), end="")


def _load(path: str, use: str) -> "SymbolModel":
    from elman._kinds.symbols.model import of_symbols

    return of_symbols(elman.load(path), use)


def _lengths(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    least, dash, most = text.partition("-")
    try:
        return int(least), int(most if dash else least)
    except ValueError:
        raise ElmanError(f"--length is a number or a range such as 4-6, not `{text}`.") from None
