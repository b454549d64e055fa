"""Numeric series: the network reads a window of rows, and predicts each next one."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from elman._common.options import COLUMN, NAMES, Option, Value, choice, whole
from elman._kinds.base.kind import Kind, NetworkOptions
from elman._tables.options import MissingOptions, TableOptions

if TYPE_CHECKING:
    from elman._kinds.base.figures import Fact, Section
    from elman._kinds.series.data import SeriesData
    from elman._kinds.series.model import SeriesModel

MAX_WINDOW = 10_000

_option = partial(Option, "Series")
_layout = partial(Option, "Reading series")
_TIME = Value("NAME,...|columns|none")


class LayoutOptions(TypedDict, total=False):
    """How a table holds its series."""

    time: Annotated[str | int | None, _layout("The column or columns of times.", _TIME)]
    calendar: Annotated[
        Literal["auto", "rows"] | None,
        _layout("With rows, each row is a step, in order of time.", choice("auto", "rows")),
    ]
    series: Annotated[str | int | None, _layout("The column that tells several apart.", COLUMN)]
    date_format: Annotated[str | None, _layout("How dates are spelled: %d/%m/%Y.", Value("FORMAT"))]
    missing: Annotated[
        Literal["refuse", "interpolate"] | None,
        _layout("What to do about gaps; refuse unless given.", choice("refuse", "interpolate")),
    ]


class RememberedOptions(LayoutOptions, MissingOptions, total=False):
    """All that a model remembers of how its table was read."""


class SeriesReadingOptions(TableOptions, LayoutOptions, total=False):
    columns: Annotated[str | Sequence[str | int] | None, _option("The columns to forecast.", NAMES)]


class SeriesOptions(NetworkOptions, SeriesReadingOptions, total=False):
    window: Annotated[
        int | None, _option("How many steps the network reads.", whole(2, MAX_WINDOW))
    ]


class _Series(Kind):
    options = SeriesOptions

    def data_class(self) -> type["SeriesData"]:
        from elman._kinds.series.data import SeriesData

        return SeriesData

    def model_class(self) -> type["SeriesModel"]:
        from elman._kinds.series.model import SeriesModel

        return SeriesModel

    def report_sections(self, model: Any, words: Any) -> Iterable["Fact | Section"]:
        from elman._kinds.series.figures import report_sections

        return report_sections(model, words)


KIND = _Series()
