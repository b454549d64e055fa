"""Numeric series: the network reads a window of rows, and predicts each next one."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal, TypedDict

from elman._common.options import COLUMN, NAMES, Option, Value, choice, whole
from elman._kinds.base.kind import Kind, NetworkOptions
from elman._tables.options import TableOptions

MAX_WINDOW = 10_000

_option, _layout = partial(Option, "Series"), partial(Option, "Reading series")


class LayoutOptions(TypedDict, total=False):
    """How a table holds its series. A model remembers these."""

    time: Annotated[str | int | None, _layout("The column of times.", Value("NAME|N|none"))]
    series: Annotated[str | int | None, _layout("The column that tells several apart.", COLUMN)]
    date_format: Annotated[str | None, _layout("How dates are spelled: %d/%m/%Y.", Value("FORMAT"))]
    missing: Annotated[
        Literal["refuse", "interpolate"] | None,
        _layout("What to do about gaps; refuse unless given.", choice("refuse", "interpolate")),
    ]


class SeriesReadingOptions(TableOptions, LayoutOptions, total=False):
    columns: Annotated[str | Sequence[str | int] | None, _option("The columns to forecast.", NAMES)]


class SeriesOptions(NetworkOptions, SeriesReadingOptions, total=False):
    window: Annotated[
        int | None, _option("How many steps the network reads.", whole(2, MAX_WINDOW))
    ]


KIND = Kind(SeriesOptions, "SeriesData", "SeriesModel")
