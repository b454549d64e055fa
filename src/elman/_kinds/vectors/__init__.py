"""Vectors: sequences of input arrays, with the caller's own targets."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from elman._common.options import BOOLEAN, Option, choice
from elman._kinds.base.kind import ARRAYS, FoldOptions, Kind, NetworkOptions, TargetOptions
from elman._kinds.task.options import ReadoutOptions
from elman._training.options import StreamOptions

if TYPE_CHECKING:
    from elman._kinds.vectors.data import VectorData
    from elman._kinds.vectors.model import VectorModel

_option = partial(Option, "Vectors")


class VectorOptions(
    NetworkOptions, ReadoutOptions, StreamOptions, FoldOptions, TargetOptions, total=False
):
    target_weights: Annotated[
        Any, _option("How much each target counts.", ARRAYS, identifies_run=False)
    ]
    standardise: Annotated[
        bool, _option("Scale the columns beyond ±1.", BOOLEAN, True, is_inherited=True)
    ]
    per: Annotated[
        Literal["step", "sequence"] | None,
        _option("What each target belongs to.", replace(choice("step", "sequence"), parse=None)),
    ]


class _Vectors(Kind):
    options = VectorOptions

    def is_implied(self, data: object, given: Mapping[str, Any]) -> bool:
        return "targets" in given

    def data_class(self) -> type["VectorData"]:
        from elman._kinds.vectors.data import VectorData

        return VectorData

    def model_class(self) -> type["VectorModel"]:
        from elman._kinds.vectors.model import VectorModel

        return VectorModel


KIND = _Vectors()
