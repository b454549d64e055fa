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
from elman._common.options import Option, declared
from elman._tables.options import READING, TableOptions

_Command = TypeVar("_Command", bound=Callable[..., None])


_QUIET = click.Option(["-q", "--quiet"], is_flag=True, help="Show no notes or progress.")
_KEYWORDS: Mapping[str, Option] = vars(elman.train)["declared_options"]

# The keywords for training, and those for reading each sort of file.
TRAINING = frozenset(_KEYWORDS)
WORDS = frozenset(name for name, option in _KEYWORDS.items() if option.topic == READING)
PAIRS = frozenset(name for name, option in _KEYWORDS.items() if option.topic == "Reading pairs")
TABLES = frozenset(declared(TableOptions))
SERIES = TABLES.union(
    name for name, option in _KEYWORDS.items() if option.topic == "Reading series"
)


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


def keywords(names: Collection[str], repeatable: bool = False) -> Callable[[_Command], _Command]:
    """A flag for each of these keywords of `train` that can have one."""

    def decorate(function: _Command) -> _Command:
        for name, option in reversed([*_KEYWORDS.items()]):
            value = option.value
            if value.parse is None or name not in names:
                continue
            flag = name.replace("_", "-")
            text = option.help if option.default is None else f"{option.help} [{option.default}]"
            add = partial(click.option, cls=Flag, topic=option.topic, help=text, default=None)
            if value.parse is bool:
                decorator = add(f"--{flag}/--no-{flag}")
            else:
                decorator = add(
                    f"--{flag}", type=value.parse, multiple=repeatable, metavar=value.metavar
                )
            function = decorator(function)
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


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
table = click.option(
    "-o", "--output", metavar="FILE", type=Path, help="Write the table as .csv, .tsv or .xlsx."
)
positions = click.option("--positions", metavar="N-M", help="Score only these positions, from 1.")
size = click.option("--size", metavar="AXIS=N", multiple=True, help="The size of an axis.")


def refuse_inapplicable(model: "elman.Model", method: str, options: Collection[str]) -> None:
    """Raises for an option that this method of the model does not take.

    The method itself checks those for reading, which it takes as further keywords.
    """
    parameters = inspect.signature(getattr(model, method)).parameters
    if idle := set(options) - WORDS - SERIES - PAIRS - parameters.keys():
        raise ElmanError(f"`{min(idle)}=` does not apply to a model of {model.kind}.")


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}
