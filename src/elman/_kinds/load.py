"""Opening a model file."""

import os

import numpy as np

from elman._common import archive
from elman._common.checks import as_path
from elman._common.errors import ElmanError
from elman._common.files import refuse_output
from elman._kinds.base.model import Model
from elman._kinds.registry import MODELS


def load(path: str | os.PathLike[str]) -> Model:
    refuse_output(file := as_path("A model", path))
    return archive.unpack(file, "model", model_of)


def as_model(model: Model | str | os.PathLike[str]) -> Model:
    return model if isinstance(model, Model) else load(model)


def model_of(header: archive.Header, arrays: archive.Arrays) -> Model:
    if (kind := header["kind"]) == "checkpoint":
        raise ElmanError("This file is a checkpoint. To finish its run, train with `resume=True`.")
    if kind == "fits":
        raise ElmanError("This file holds the fits of `elman.fit`, and a model is needed here.")
    # A history has NaN for the losses that were not measured.
    if wild := [n for n, v in arrays.items() if n != "history" and not np.isfinite(v).all()]:
        raise ValueError(f"its array {wild[0]} is not finite")
    try:
        if header["format"] < 3:
            from elman._kinds.migration import migrated

            header, arrays = migrated(header, arrays)
        return MODELS[kind].model_class().unpack(header, arrays)
    except ElmanError as error:  # so that the message names the file
        raise ValueError(error) from None
