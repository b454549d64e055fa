"""The options that `elman train` takes once, and `elman sweep` any number of times."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from elman._cli.options import READING, SERIES
from elman._common.errors import ElmanError

_Command = TypeVar("_Command", bound=Callable[..., None])


def _number_or_text(number: type[float]) -> Callable[[str], float | str]:
    def converted(text: str) -> float | str:
        try:
            return number(text)
        except ValueError:
            return text

    return converted


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


def numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.replace(",", " ").split()))
    except ValueError:
        raise ElmanError(f"`{text}` is not a list of numbers, such as 1,0,1.") from None


# For each flag: what converts its value, how the help shows that, and what it means.
_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "--kind": (str, "words|text|series", "What DATA holds; words unless given."),
    "--network": (str, "NAME|FILE", "elman unless given. See `elman networks`; or kneser-ney."),
    "--hidden": (int, None, "The size of the axis `unit`."),
    "--layers": (int, None, "Copies of the network, each feeding the next."),
    "--epochs": (int, None, "The most passes over the data."),
    "--batch-size": (int, None, "Sequences for each update."),
    "--optimizer": (str, "adamw|sgd", "adamw unless given."),
    "--learning-rate": (float, None, "The rate at its peak."),
    "--momentum": (float, None, "For sgd; 0.9 unless given."),
    "--weight-decay": (float, None, "Shrinks matrices by rate × this at each update."),
    "--clip": (float, None, "The largest norm of a gradient; 1 unless given, and 0 for no limit."),
    "--dropout": (float, None, "The share of each layer's output to drop."),
    "--recurrent-dropout": (float, None, "And of the state that recurrent weights read."),
    "--schedule": (str, "linear|cosine|constant", "Of the rate; linear unless given."),
    "--bptt": (_number_or_text(int), "full|K", "Cut gradients every K steps."),
    "--loss": (str, "cross-entropy|squared", "Squared error has sigmoid outputs."),
    "--readout": (str, "softmax|sigmoid", "The output units."),
    "--reduction": (str, "mean|sum", "Of the errors that one update covers; mean unless given."),
    "--freeze": (_names, "NAME,...", "Parameters that do not learn. * matches any characters."),
    "--initial-context": (numbers, "X,...", "The state before the first step."),
    "--initial-range": (float, None, "Start every parameter uniform in ± this."),
    "--start-from": (str, "MODEL", "Go on training this model."),
    "--valid": (_number_or_text(float), "FILE|FRACTION", "Held-out data; with 0 every epoch runs."),
    "--patience": (int, None, "Stop after so many epochs with no better held-out loss."),
    "--ensemble": (int, None, "Train so many seeds, which then predict together."),
    "--seed": (int, None, "Fixes the split, the weights, the order and dropout; 0 unless given."),
    "--threads": (int, None, "For one network."),
    "--weight": (str, "row|type|token|log", "Words: how much each counts; row unless given."),
    "--frequency": (str, "NAME|N", "Words: the column of frequencies."),
    "--features": (str, "TABLE", "Words: phones' features, in place of one-hot vectors."),
    "--order": (int, None, "Words: the n of the Kneser-Ney n-grams."),
    "--mix": (float, None, "Words: give Kneser-Ney this share of each probability."),
    "--fold": (str, "I/K", "Words: leave out the Ith of K parts, and test on it."),
    "--tokens": (str, "characters|words", "Text: its symbols; characters unless given."),
    "--vocabulary": (int, None, "Text: keep only so many of the commonest tokens."),
    "--update-every": (int, None, "Text: the steps between updates."),
    "--columns": (_names, "NAME,...", "Series: the columns to forecast."),
    "--window": (int, None, "Series: how many steps the network reads."),
    **{flag: (str, shape, text) for flag, (shape, text) in (SERIES | READING).items()},
}


def training_options(repeatable: bool) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for flag, (convert, metavar, text) in reversed(_OPTIONS.items()):
            typed = {} if "/" in flag else {"type": convert, "multiple": repeatable}
            command = click.option(flag, metavar=metavar, default=None, help=text, **typed)(command)
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}
