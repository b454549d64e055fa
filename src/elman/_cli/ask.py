"""The commands that put questions to a trained model."""

from typing import TYPE_CHECKING, Any

from click import argument, command, option

import elman
from elman._cli.options import json_option
from elman._cli.output import note, print_json, print_table

if TYPE_CHECKING:
    from elman._data.entries import Entries


@command()
@argument("model")
@argument("file")
@option("--per-symbol", is_flag=True, help="A row for each symbol, with its surprisal in bits.")
@json_option
def score(model: str, file: str, per_symbol: bool, as_json: bool) -> None:
    """Give each word's log-probability, as a table.

    FILE has one word a line; - is standard input.
    """
    loaded, entries = elman.load(model), _read(file)
    tables = (part.by_symbol() if per_symbol else part.by_word() for part in loaded._score(entries))
    print_table(tables, "scores" if as_json else None)
    _report(entries)


@command("eval")
@argument("model")
@argument("file")
@json_option
def evaluate(model: str, file: str, as_json: bool) -> None:
    """Measure how well the model predicts a list of words."""
    from elman._model import scoring

    loaded, entries = elman.load(model), _read(file)
    result = scoring.evaluate(loaded._score(entries))
    _report(entries)
    if as_json:
        print_json(result)
    else:
        print_table([{name: [value] for name, value in result.items()}])


@command()
@argument("model")
@argument("prefix", nargs=-1)
@json_option
def predict(model: str, prefix: tuple[str, ...], as_json: bool) -> None:
    """List what may come next, with probabilities.

    PREFIX is the symbols so far, by default none. # is the end of the word.
    """
    print_table([elman.load(model)._predict(" ".join(prefix))], "next" if as_json else None)


@command()
@argument("model")
@option("-n", default=10, help="How many words.")
@option("--prefix", default="", help="Symbols that every word starts with.")
@option("--temperature", default=1.0, help="Below 1 is more typical, above 1 wilder.")
@option("--seed", type=int, help="Makes the draws repeatable.")
@option("--new", is_flag=True, help="Only distinct words that training was not given.")
@option("--max-length", type=int, help="Cut words off at this many symbols.")
@json_option
def sample(model: str, as_json: bool, **options: Any) -> None:
    """Generate words, one a line."""
    words = elman.load(model).sample(**options)
    if as_json:
        print_json({"words": words})
    else:
        print("".join(f"{word}\n" for word in words), end="")


def _read(file: str) -> "Entries":
    from elman._data.entries import Entries

    return Entries.of_source(file)


def _report(entries: "Entries") -> None:
    note("; ".join([f"Read {entries.count:,} words from {entries.origin}", *entries.notes()]) + ".")
