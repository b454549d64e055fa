"""The commands that put questions to a trained model."""

import inspect
import math
from pathlib import Path
from typing import Any

from click import argument, option

from elman import ElmanError
from elman._cli import flags
from elman._cli.output import check_output, open_model, print_json, put_table, source
from elman._common.errors import log
from elman._common.options import refuse_given
from elman._common.sorts import FIGURE, TABLE
from elman._tables.writing import columns_of


@flags.command()
@argument("model")
@argument("file")
@option(
    "--per-symbol",
    is_flag=True,
    default=None,
    help="A row for each symbol, with its surprisal in bits.",
)
@option("--entropy", is_flag=True, default=None, help="And the uncertainty before it, in bits.")
@option(
    "--covariates",
    is_flag=True,
    default=None,
    help="Add neighbours and other measures from the lexicon.",
)
@flags.positions
@flags.table
@flags.keywords(flags.WORDS | flags.PAIRS)
@flags.as_json
def score(model: str, file: str, output: Path | None, as_json: bool, **options: Any) -> None:
    """Give each word's log-probability, as a table.

    FILE is a list or a table of words, of pairs, or of lines of text; - is standard input.
    """
    check_output(output, TABLE)
    typed = as_json or (output is not None and output.suffix.lower() == ".xlsx")
    loaded = _model_for("score", model)
    flags.refuse_inapplicable(loaded, "score", flags.given(options))
    parts = loaded.score_in_parts(source(file), typed=typed, **flags.given(options))
    put_table(parts, output, "scores" if as_json else None)


@flags.command()
@argument("model")
@argument("given", metavar="[PREFIX... | FILE]", nargs=-1)
@option("--best", type=int, help="For a mapping, how many targets to give for each word. [1]")
@flags.table
@flags.keywords(flags.WORDS | flags.PAIRS - {"target", "label"})
@flags.as_json
def predict(
    model: str, given: tuple[str, ...], output: Path | None, as_json: bool, **options: Any
) -> None:
    """List what may come next or, with a model of a mapping, give each word's target.

    PREFIX is the symbols so far, by default none. # is the end of the word. For a mapping, FILE is
    a list or a table of words; - is standard input.
    """
    check_output(output, TABLE)
    loaded = _model_for("predict", model)
    options = flags.given(options)
    if "prefix" in inspect.signature(loaded.predict).parameters:
        refuse_given(f"does not apply to a model of {loaded.kind}", **options)
        table, key = loaded.predict(" ".join(given)), "next"
    elif len(given) == 1:
        flags.refuse_inapplicable(loaded, "predict", options)
        table, key = loaded.predict(source(given[0]), **options), "predictions"
    else:
        raise ElmanError(f"Give one file of words for {model} to predict from, or - for a pipe.")
    put_table([columns_of(table)], output, key if as_json else None)


@flags.command()
@argument("model")
@option("-n", default=10, help="How many words.")
@option("--prefix", default="", help="Symbols that every word starts with.")
@option("--temperature", default=1.0, help="Below 1 is more typical, above 1 wilder.")
@option("--seed", type=int, help="Makes the draws repeatable.")
@option("--new", is_flag=True, help="Only distinct words that training was not given.")
@option("--length", metavar="N|N-M", help="Only words of so many symbols.")
@option("--min-log-prob", default=-math.inf, help="Only words at least this likely.")
@option("--max-log-prob", default=math.inf, help="Only words at most this likely.")
@option("--exclude", metavar="FILE|english", help="More words to leave out.")
@option("--like", metavar="FILE", help="Pseudowords to match these words, -n for each.")
@option("--vowels", metavar="'A E ...'", help="The vowels, for --like in another script.")
@option("--max-length", type=int, help="Cut words off at this many symbols.")
@flags.table
@flags.keywords(flags.WORDS - {"decimal", "na_values"})  # it reads no numbers
@flags.as_json
def sample(model: str, output: Path | None, as_json: bool, **options: Any) -> None:
    """Generate words, one a line; with -o, a table of them and their scores."""
    check_output(output, TABLE)
    loaded = _model_for("sample", model)
    options |= {name: source(options[name]) for name in ("exclude", "like") if options[name]}
    words = loaded.sample(length=_lengths(options.pop("length")), **flags.given(options))
    if options["like"]:
        put_table([columns_of(words)], output, "matches" if as_json else None)
        return
    if output:
        put_table(loaded.score_in_parts(words), output)
    if as_json:
        print_json({"words": words})
    elif not output:
        print("".join(f"{word}\n" for word in words), end="")


@flags.command()
@argument("model")
@argument("file")
@option("--steps", default=1, help="How many rows to add to each series.")
@option("--plot", metavar="FILE", type=Path, help="Draw the series and their continuation.")
@flags.table
@flags.keywords(flags.SERIES)
@flags.as_json
def forecast(model: str, file: str, output: Path | None, as_json: bool, **options: Any) -> None:
    """Continue the series in FILE, as CSV."""
    check_output(output, TABLE)
    check_output(options["plot"], FIGURE)
    table = _model_for("forecast", model).forecast(source(file), **flags.given(options))
    if options["plot"]:
        log.info(f"Wrote {options['plot']}.")
    put_table([columns_of(table)], output, "forecast" if as_json else None, delimiter=",")


def _lengths(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    least, dash, most = text.partition("-")
    try:
        return int(least), int(most if dash else least)
    except ValueError:
        raise ElmanError(f"--length is a number or a range such as 4-6, not `{text}`.") from None


def _model_for(command: str, path: str) -> Any:
    """The model in a file, if its kind has the method that a command is named after."""
    model = open_model(path)
    if not hasattr(model, command):
        methods = ("score", "predict", "sample", "forecast", "evaluate", "run")
        offered = ", ".join(name for name in methods if hasattr(model, name))
        raise ElmanError(
            f"`{command}` does not apply to {path}, a model of {model.kind}. It has: {offered}."
        )
    return model
