"""Options that several commands share."""

import click

from elman._errors import ElmanError


def _parse_sizes(
    _: click.Context, __: click.Parameter, settings: tuple[str, ...]
) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for setting in settings:
        axis, _equals, number = (part.strip() for part in setting.partition("="))
        if not number.isdecimal() or len(number) > 18 or axis in sizes:
            raise ElmanError(f"--size takes AXIS=N, once for each axis, and cannot be `{setting}`.")
        sizes[axis] = int(number)
    return sizes


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
size_option = click.option(
    "--size", metavar="AXIS=N", multiple=True, callback=_parse_sizes, help="The size of an axis."
)
