"""`elman.load`."""

import os
from pkgutil import resolve_name

from elman._common import archive
from elman._common.checks import as_path
from elman._common.errors import ElmanError
from elman._kinds.base.model import Model
from elman._kinds.base.trained import Trained
from elman._kinds.registry import KINDS


def load(path: str | os.PathLike[str]) -> Model:
    """Opens a model file, after checking that it is whole."""
    return archive.unpack(as_path("A model", path), "model", _model)


def as_model(model: Model | str | os.PathLike[str]) -> Model:
    return model if isinstance(model, Model) else load(model)


def _model(header: archive.Header, arrays: archive.Arrays) -> Model:
    if (kind := header["kind"]) == "checkpoint":
        raise ElmanError("This file is a checkpoint. To finish its run, train with `resume=True`.")
    own_class: type[Model] = resolve_name(f"elman._kinds.{kind}.model:{KINDS[kind].model}")
    return own_class._unpack(Trained.unpack(header, arrays), header, arrays)
