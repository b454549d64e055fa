"""`elman.train`. The command's help loads this module, so it imports only the options."""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack, overload

from elman._kinds.registry import OPTIONS, SCHEMAS

if TYPE_CHECKING:
    from elman._kinds.base.model import Model
    from elman._kinds.series import SeriesOptions
    from elman._kinds.series.model import SeriesModel
    from elman._kinds.text import TextOptions
    from elman._kinds.text.model import TextModel
    from elman._kinds.vectors import VectorOptions
    from elman._kinds.vectors.model import VectorModel
    from elman._kinds.words import WordOptions
    from elman._kinds.words.model import WordModel

_Model = TypeVar("_Model", bound="Model")


# These tell editors and type checkers the keywords of each kind, and the methods of its model.
@overload
def train(data: Any, *, start_from: _Model, **options: Any) -> _Model: ...
@overload
def train(
    data: Any, *, kind: Literal["words"] | None = None, **options: Unpack[WordOptions]
) -> WordModel: ...
@overload
def train(data: Any, *, kind: Literal["text"], **options: Unpack[TextOptions]) -> TextModel: ...
@overload
def train(
    data: Any, *, kind: Literal["series"], **options: Unpack[SeriesOptions]
) -> SeriesModel: ...
@overload
def train(
    data: Any, *, kind: Literal["vectors"] | None = None, **options: Unpack[VectorOptions]
) -> VectorModel: ...


def train(data: Any, **options: Any) -> Model:
    """Trains a network on words, on running text, on numeric series, or with `targets` on vectors.

    `data` is a path, "english", a list, a DataFrame or an array. The options are those of
    `elman train`, and any left as None is chosen to suit the data. `progress` shows notes and a
    bar on standard error; by default only on a terminal or in a notebook.

    Raises `Diverged` or, on Ctrl-C, `Interrupted`. Both carry the best model so far.
    """
    from elman._kinds.run import Run

    return Run(data, options).train()


def _signature() -> inspect.Signature:
    """Every keyword with its declaration, for `help`, for notebooks and for the command's flags."""
    hints = {name: hint for schema in SCHEMAS for name, hint in schema.__annotations__.items()}
    keywords = [
        inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=o.default, annotation=hints[n])
        for n, o in OPTIONS.items()
    ]
    data = inspect.Parameter("data", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return inspect.Signature([data, *keywords], return_annotation="Model")


vars(train)["__signature__"] = _signature()
