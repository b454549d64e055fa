"""Options that several commands share."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from elman._common.errors import ElmanError

_Command = TypeVar("_Command", bound=Callable[..., None])


INTERRUPTED = 130  # the shell's convention for Ctrl-C


def parse_sizes(settings: tuple[str, ...]) -> dict[str, int] | None:
    sizes: dict[str, int] = {}
    for setting in settings:
        axis, _equals, number = (part.strip() for part in setting.partition("="))
        if not number.isdecimal() or len(number) > 18 or axis in sizes:
            raise ElmanError(f"--size takes AXIS=N, once for each axis, and cannot be `{setting}`.")
        sizes[axis] = int(number)
    return sizes or None


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Show no notes or progress.")
table_option = click.option(
    "-o", "--output", metavar="FILE", type=Path, help="Write the table as .csv, .tsv or .xlsx."
)
size_option = click.option(
    "--size",
    metavar="AXIS=N",
    multiple=True,
    callback=lambda _, __, settings: parse_sizes(settings),
    help="The size of an axis.",
)
SERIES: dict[str, tuple[str | None, str]] = {
    "--time": ("NAME|N|none", "Series: the column of times."),
    "--series": ("NAME|N", "Series: the column that tells several apart."),
    "--date-format": ("FORMAT", "Series: how dates are spelled, such as %d/%m/%Y."),
    "--missing": ("refuse|interpolate", "Series: what to do about gaps; refuse unless given."),
}
READING = {
    "--column": ("NAME|N", "The column of words."),
    "--header/--no-header": (None, "Whether the table has a row of headings."),
    "--delimiter": ("tab|comma|semicolon|space|none", "What divides columns."),
    "--decimal": (".|,", "The decimal mark."),
    "--encoding": ("NAME", "Of a text file that is not UTF-8, such as cp1252."),
    "--sheet": ("NAME", "Of a workbook."),
    "--spacing": ("auto|spaced|unspaced", "Whether spaces divide symbols, or are ignored."),
    "--stress": ("keep|drop", "Stress marks and digits, and syllable dots."),
}


def reading_options(command: _Command) -> _Command:
    """Each overrides a choice that the reader would make."""
    return _with_options(command, READING)


def series_options(command: _Command) -> _Command:
    return _with_options(command, SERIES)


def _with_options(command: _Command, options: Mapping[str, tuple[str | None, str]]) -> _Command:
    for flag, (metavar, text) in reversed([*options.items()]):
        command = click.option(flag, metavar=metavar, default=None, help=text)(command)
    return command


def take_reading(options: dict[str, Any]) -> dict[str, Any]:
    """Removes the options for reading a file, and returns those that were given."""
    names = (flag.partition("/")[0][2:].replace("-", "_") for flag in (*READING, *SERIES))
    return {name: value for name in names if (value := options.pop(name, None)) is not None}


def check_output(output: Path | None, *inputs: object) -> None:
    """Before any work is done: it can be written, and is none of the inputs."""
    from elman._common.files import check_destination

    if output and check_destination(output).exists():
        for name in inputs:
            if isinstance(name, str) and os.path.exists(name) and output.samefile(name):
                raise ElmanError(f"The output would overwrite {name}. Give it another name.")
