"""`elman.load`."""

import os
from pkgutil import resolve_name

import numpy as np

from elman._common import archive
from elman._common.checks import as_path
from elman._common.errors import ElmanError
from elman._kinds.base.model import Model
from elman._kinds.base.trained import Trained
from elman._kinds.registry import MODELS


def load(path: str | os.PathLike[str]) -> Model:
    """Opens a model file, after checking that it is whole."""
    return archive.unpack(as_path("A model", path), "model", _model)


def as_model(model: Model | str | os.PathLike[str]) -> Model:
    return model if isinstance(model, Model) else load(model)


def _model(header: archive.Header, arrays: archive.Arrays) -> Model:
    if (kind := header["kind"]) == "checkpoint":
        raise ElmanError("This file is a checkpoint. To finish its run, train with `resume=True`.")
    own_class: type[Model] = resolve_name(f"elman._kinds.{kind}.model:{MODELS[kind]}")
    if wild := [name for name, values in arrays.items() if not np.isfinite(values).all()]:
        raise ValueError(f"its array {wild[0]} is not finite")
    try:
        return own_class._unpack(Trained.unpack(header, arrays), header, arrays)
    except ElmanError as error:  # so that the message names the file
        raise ValueError(error) from None
