"""The commands that put questions to a trained model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import elman
from elman._cli.options import AsJson
from elman._cli.output import note, print_json, print_table

if TYPE_CHECKING:
    from elman._data.entries import Entries

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A file from `elman train`.")]
WordFile = Annotated[
    str, Argument(metavar="FILE", help="One word a line, or - for standard input.")
]


def score(
    model: ModelPath,
    file: WordFile,
    per_symbol: Annotated[
        bool, Option("--per-symbol", help="A row for each symbol, with its surprisal in bits.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Give each word's log-probability, as a table."""
    loaded, entries = elman.load(model), _read(file)
    tables = (part.by_symbol() if per_symbol else part.by_word() for part in loaded._score(entries))
    print_table(tables, "scores" if as_json else None)
    _report(entries)


def evaluate(model: ModelPath, file: WordFile, as_json: AsJson = False) -> None:
    """Measure how well the model predicts a list of words."""
    from elman._model import scoring

    loaded, entries = elman.load(model), _read(file)
    result = scoring.evaluate(loaded._score(entries))
    _report(entries)
    if as_json:
        print_json(result)
    else:
        print_table([{name: [value] for name, value in result.items()}])


def predict(
    model: ModelPath,
    prefix: Annotated[
        list[str] | None, Argument(metavar="[PREFIX]", help="The symbols so far; by default none.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List what may come next, with probabilities. # is the end of the word."""
    print_table([elman.load(model)._predict(" ".join(prefix or []))], "next" if as_json else None)


def sample(
    model: ModelPath,
    n: Annotated[int, Option("-n", help="How many words.")] = 10,
    prefix: Annotated[str, Option(help="Symbols that every word starts with.")] = "",
    temperature: Annotated[float, Option(help="Below 1 is more typical, above 1 wilder.")] = 1.0,
    seed: Annotated[int | None, Option(help="Makes the draws repeatable.")] = None,
    new: Annotated[
        bool, Option("--new", help="Only distinct words that training never saw.")
    ] = False,
    max_length: Annotated[int | None, Option(help="Cut words off at this many symbols.")] = None,
    as_json: AsJson = False,
) -> None:
    """Generate words, one a line."""
    words = elman.load(model).sample(
        n, prefix=prefix, temperature=temperature, seed=seed, new=new, max_length=max_length
    )
    if as_json:
        print_json({"words": words})
    else:
        print("".join(f"{word}\n" for word in words), end="")


def _read(file: str) -> "Entries":
    from elman._data.entries import Entries

    return Entries.of_source(file)


def _report(entries: "Entries") -> None:
    note("; ".join([f"Read {entries.count:,} words from {entries.origin}", *entries.notes()]) + ".")
