"""`elman.load`."""

import os

from elman._common.checks import as_path
from elman._kinds.base import file
from elman._kinds.base.contents import Contents, SymbolContents, VectorContents
from elman._kinds.base.model import Model
from elman._kinds.symbols.model import SymbolModel
from elman._kinds.vectors.model import VectorModel


def load(path: str | os.PathLike[str]) -> Model:
    """Opens a model file, after checking that it is whole."""
    return model_of(file.read(as_path("A model", path)))


def as_model(model: Model | str | os.PathLike[str]) -> Model:
    return model if isinstance(model, Model) else load(model)


def model_of(contents: Contents) -> Model:
    if isinstance(contents, SymbolContents):
        return SymbolModel(contents)
    if isinstance(contents, VectorContents):
        return VectorModel(contents)
    from elman._kinds.series.model import SeriesModel  # pandas is slow to import

    return SeriesModel(contents)
