"""Vectors: sequences of input arrays, with the caller's own targets."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

from elman._common.options import NO_FLAG, Option, choice
from elman._kinds.base.kind import Kind, NetworkOptions
from elman._kinds.task.options import ReadoutOptions
from elman._training.options import StreamOptions

_option = partial(Option, "Vectors")


class VectorOptions(NetworkOptions, ReadoutOptions, StreamOptions, total=False):
    targets: Annotated[Any, _option("What to predict.", NO_FLAG, identifies_run=False)]
    per: Annotated[
        Literal["step", "sequence"] | None,
        _option("What each target belongs to.", replace(choice("step", "sequence"), parse=None)),
    ]


KIND = Kind(VectorOptions, "VectorData", "VectorModel", implied_by="targets")
