"""The flags that commands share. Most are made from the keywords of `elman.train`."""

import inspect
import logging
import sys
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

import elman
from elman import ElmanError
from elman._common.errors import log
from elman._common.options import Option

_Command = TypeVar("_Command", bound=Callable[..., None])


_QUIET = click.Option(["-q", "--quiet"], is_flag=True, help="Show no notes or progress.")
_KEYWORDS: Mapping[str, Option] = {
    name: parameter.annotation.__metadata__[0]
    for name, parameter in inspect.signature(elman.train).parameters.items()
    if parameter.kind is parameter.KEYWORD_ONLY
}


class Flag(click.Option):
    """An option that the help lists under a topic."""

    def __init__(self, *names: Any, topic: str, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.topic = topic


class Command(click.Command):
    """A command that takes -q, and whose help groups its options by topic."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params.append(_QUIET)

    def invoke(self, ctx: click.Context) -> Any:
        log.setLevel(logging.WARNING if ctx.params.pop("quiet") else logging.INFO)
        try:
            return super().invoke(ctx)
        finally:
            sys.stdout.flush()  # here, where click ends quietly if the reader has left

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        topics: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                topics.setdefault(getattr(parameter, "topic", "Options"), []).append(record)
        for topic, records in topics.items():
            with formatter.section(topic):
                formatter.write_dl(records)


def command(name: str | None = None) -> Callable[[Callable[..., None]], Command]:
    return click.command(name, cls=Command)


def keywords(*topics: str, repeatable: bool = False) -> Callable[[_Command], _Command]:
    """A flag for each keyword of `train` under these topics or, with none, for every keyword."""

    def decorate(function: _Command) -> _Command:
        for name, option in reversed([*_KEYWORDS.items()]):
            if option.value.parse is None or (topics and option.topic not in topics):
                continue
            flag, value = name.replace("_", "-"), option.value
            text = option.help if option.default is None else f"{option.help} [{option.default}]"
            typed: Any = {"type": value.parse, "multiple": repeatable, "metavar": value.metavar}
            if value.parse is bool:
                flag, typed = f"{flag}/--no-{flag}", {}
            add = partial(click.option, cls=Flag, topic=option.topic, help=text, default=None)
            function = add(f"--{flag}", **typed)(function)
        return function

    return decorate


def parse_sizes(settings: Collection[str]) -> dict[str, int] | None:
    sizes: dict[str, int] = {}
    for setting in settings:
        axis, _equals, number = (part.strip() for part in setting.partition("="))
        if not number.isdecimal() or len(number) > 18 or axis in sizes:
            raise ElmanError(f"--size takes AXIS=N, once for each axis, and cannot be `{setting}`.")
        sizes[axis] = int(number)
    return sizes or None


reading = keywords("Reading files")
reading_series = keywords("Reading files", "Reading series")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
table = click.option(
    "-o", "--output", metavar="FILE", type=Path, help="Write the table as .csv, .tsv or .xlsx."
)
positions = click.option("--positions", metavar="N-M", help="Score only these positions, from 1.")
size = click.option("--size", metavar="AXIS=N", multiple=True, help="The size of an axis.")


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}
