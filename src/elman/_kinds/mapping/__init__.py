"""Mappings: a network reads one word and writes another, or a label."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from elman._common.options import COLUMN, Option, Value
from elman._kinds.base.kind import FoldOptions, Kind, NetworkOptions, TargetOptions
from elman._kinds.symbols.options import ReadingOptions, RefitOptions

if TYPE_CHECKING:
    from elman._kinds.base.figures import Fact, Section
    from elman._kinds.mapping.data import MappingData
    from elman._kinds.mapping.model import MappingModel

# A run is known by the pairs that were read, from whichever columns.
_option = partial(Option, "Reading pairs", identifies_run=False)


class PairOptions(ReadingOptions, total=False):
    source: Annotated[str | int | None, _option("The column of words to read.", COLUMN)]
    target: Annotated[str | int | None, _option("The column of words to write.", COLUMN)]
    label: Annotated[str | int | None, _option("Or a column of labels, such as genders.", COLUMN)]
    tags: Annotated[
        Any, _option("A column of tags, such as V;PST.", Value("NAME|N", is_per_sequence=True))
    ]


class MappingOptions(
    NetworkOptions, FoldOptions, RefitOptions, TargetOptions, PairOptions, total=False
):
    """All that `train` takes for a mapping."""


class _Mapping(Kind):
    options = MappingOptions

    def is_implied(self, data: object, given: Mapping[str, Any]) -> bool:
        has_columns = not given.keys().isdisjoint(("source", "target", "label", "tags"))
        return has_columns or ("targets" in given and _is_text(data))

    def data_class(self) -> type["MappingData"]:
        from elman._kinds.mapping.data import MappingData

        return MappingData

    def model_class(self) -> type["MappingModel"]:
        from elman._kinds.mapping.model import MappingModel

        return MappingModel

    def report_sections(self, model: Any, words: Any) -> Iterable["Fact | Section"]:
        from elman._kinds.mapping.report import report_sections

        return report_sections(model, words)


def _is_text(data: object) -> bool:
    """Whether the first thing in some lists within lists is a string, and so no number."""
    if isinstance(data, str):
        return True
    if (
        not isinstance(data, Collection)
        or hasattr(data, "columns")
        or getattr(data, "ndim", 1) == 0
    ):
        return False
    return _is_text(next(iter(data), None))


KIND = _Mapping()
