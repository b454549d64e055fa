"""Vectors: sequences of input arrays, with the caller's own targets."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from elman._common.options import BOOLEAN, Option, Value, choice
from elman._kinds.base.kind import FoldOptions, Kind, NetworkOptions
from elman._kinds.task.options import ReadoutOptions
from elman._training.options import StreamOptions

if TYPE_CHECKING:
    from elman._kinds.vectors.data import VectorData
    from elman._kinds.vectors.model import VectorModel

_option = partial(Option, "Vectors")
_ARRAYS = Value(parse=None, is_per_sequence=True)


class VectorOptions(NetworkOptions, ReadoutOptions, StreamOptions, FoldOptions, total=False):
    targets: Annotated[Any, _option("What to predict.", _ARRAYS, identifies_run=False)]
    target_weights: Annotated[
        Any, _option("How much each target counts.", _ARRAYS, identifies_run=False)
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
    implied_by = "targets"

    def data_class(self) -> type["VectorData"]:
        from elman._kinds.vectors.data import VectorData

        return VectorData

    def model_class(self) -> type["VectorModel"]:
        from elman._kinds.vectors.model import VectorModel

        return VectorModel


KIND = _Vectors()
