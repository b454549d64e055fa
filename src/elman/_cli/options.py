"""Options that several commands share."""

from typing import Annotated

from typer import Option

from elman._errors import ElmanError

AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
AxisSizes = Annotated[
    list[str] | None, Option("--size", metavar="AXIS=N", help="The size of an axis.")
]


def parse_sizes(settings: list[str] | None) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for setting in settings or []:
        axis, _, number = (part.strip() for part in setting.partition("="))
        if not number.isdecimal() or len(number) > 18 or axis in sizes:
            raise ElmanError(f"--size takes AXIS=N, once for each axis, and cannot be `{setting}`.")
        sizes[axis] = int(number)
    return sizes
