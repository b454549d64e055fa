"""How a kind of data declares itself, and the options that every kind has."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from elman._common.checks import as_path
from elman._common.options import FUNCTION, Option, Value, or_text, whole
from elman._kinds.task.options import (
    ArchitectureOptions,
    DropoutOptions,
    NetworkChoice,
    network_option,
)
from elman._training.options import RunOptions, TrainingOptions

if TYPE_CHECKING:
    from elman._kinds.base.data import TrainingData
    from elman._kinds.base.figures import Fact, Section
    from elman._kinds.base.model import Model


class ModelKind(ABC):
    """How to reach a kind's code. Each method imports it, since `elman --help` needs none of it."""

    @abstractmethod
    def model_class(self) -> type["Model"]: ...

    def report_sections(self, model: Any, words: Any) -> Iterable["Fact | Section"]:
        """What the report shows of this kind, beyond what it shows of all."""
        from elman._kinds.base.figures import report_sections

        return report_sections(model, words)


class Kind(ModelKind):
    """A kind of data that `train` takes."""

    options: Any  # the TypedDict of all that `train` takes for it
    # The names that `network` may give to a model that is no network, with the options of each.
    baselines: Mapping[str, Any] = MappingProxyType({})

    def is_implied(self, data: object, given: Mapping[str, Any]) -> bool:
        """Whether this data and these options make it the kind, if none is named."""
        return False

    @abstractmethod
    def data_class(self) -> Callable[..., "TrainingData"]: ...


_watching = partial(Option, "Running", identifies_run=False)
ARRAYS = Value(parse=None, is_per_sequence=True)
_FOLDER = Value("FOLDER", check=lambda _, path: as_path("A snapshot", path))
_VALID = Value("FILE|FRACTION", or_text(float), is_file=True)


class ModelOptions(NetworkChoice, RunOptions, total=False):
    """The options of any model, even one that is no network."""

    valid: Annotated[
        Any,
        Option("The data", "Held-out data; with 0 every epoch runs.", _VALID, identifies_run=False),
    ]


class FoldOptions(TypedDict, total=False):
    fold: Annotated[
        str | None,
        Option("The data", "Leave out the Ith of K parts, and test on it.", Value("I/K")),
    ]


class TargetOptions(TypedDict, total=False):
    targets: Annotated[
        Any,
        Option(
            "The data", "What to predict for each word or sequence.", ARRAYS, identifies_run=False
        ),
    ]


class NetworkOptions(
    ArchitectureOptions, TrainingOptions[None], DropoutOptions, ModelOptions, total=False
):
    """The options of a network, for any kind of data."""

    start_from: Annotated[
        "Model | str | os.PathLike[str] | None",
        network_option(
            "Train this model further.", Value("MODEL", is_file=True), identifies_run=False
        ),
    ]
    after_epoch: Annotated[
        "Callable[[Any], object] | None",
        _watching("Is given each epoch's model, and stops training by returning True.", FUNCTION),
    ]
    snapshots: Annotated[
        str | os.PathLike[str] | None, _watching("Save each epoch's model in this folder.", _FOLDER)
    ]
    ensemble: Annotated[
        int | None,
        network_option("Train so many seeds, which predict together.", whole(most=1_000)),
    ]
