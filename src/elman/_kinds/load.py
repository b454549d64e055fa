"""`elman.load`."""

import os
from typing import Any

import numpy as np

from elman._common import archive
from elman._common.checks import as_path
from elman._common.errors import ElmanError
from elman._common.files import refuse_output
from elman._kinds.base.model import Model
from elman._kinds.registry import MODELS


def load(path: str | os.PathLike[str]) -> Any:
    """Opens a model file of this release or any earlier one, after checking that it is whole.

    Args:
        path: A file that `Model.save` or the command has written.

    Returns:
        A `Model`, with the methods of its `kind`.

    >>> elman.train(["b a", "d o"], hidden=4, epochs=2).save("tiny.safetensors")
    >>> elman.load("tiny.safetensors").kind
    'words'
    """
    refuse_output(file := as_path("A model", path))
    return archive.unpack(file, "model", _model)


def as_model(model: Model | str | os.PathLike[str]) -> Model:
    return model if isinstance(model, Model) else load(model)


def _model(header: archive.Header, arrays: archive.Arrays) -> Model:
    if (kind := header["kind"]) == "checkpoint":
        raise ElmanError("This file is a checkpoint. To finish its run, train with `resume=True`.")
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
