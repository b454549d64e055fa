"""What the trainer needs to know of any kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from elman._common.checks import real_number
from elman._common.errors import ElmanError
from elman._common.progress import Reporter
from elman._kinds.base.contents import Contents
from elman._kinds.symbols.inventory import describe
from elman._kinds.task.spec import Form
from elman._training.dataset import Examples
from elman._training.defaults import Defaults
from elman._training.options import Settings
from elman._training.samplers import Lessons

EXCERPT_STEPS = 200  # of vectors, which a model keeps for its report


@dataclass(frozen=True)
class Request:
    """`train`'s arguments."""

    options: Mapping[str, Any]
    reading: Mapping[str, Any]  # only those that were given
    base: Contents | None  # of a model to go on from
    reporter: Reporter

    def __getitem__(self, option: str) -> Any:
        return self.options[option]

    def valid_share(self) -> float | None:
        if not isinstance(valid := self["valid"], Real | int | None):
            raise ElmanError(
                "For this kind of data, valid is the fraction to hold out, such as 0.1."
            )
        return None if valid is None else real_number("valid, as a fraction,", valid, below=1)

    def symbol_form(self, inputs: int, targets: int) -> Form:
        if self.base and self.base.task:
            return self.base.task.form
        loss = self["loss"] or "cross-entropy"
        output = self["readout"] or ("sigmoid" if loss == "squared" else "softmax")
        if output == "linear":
            raise ElmanError("Symbols need probabilities, so the readout is softmax or sigmoid.")
        return Form(inputs, targets, "symbols", output, loss)


class Material(ABC):
    """Made from a `Request`, and checks the data and its own options as it is."""

    own_options: ClassVar[tuple[str, ...]]  # those of `train` that not every kind has

    form: Form
    features: NDArray[np.float32] | None = None
    steps: int  # in all the data
    held_out: int  # how many sequences or steps, if any
    note: str  # says what is held out
    arrays: Mapping[str, NDArray[Any]]  # everything that training depends on, for a checksum

    @abstractmethod
    def defaults(self, parameters: int) -> Defaults: ...

    @abstractmethod
    def split(self, random: np.random.Generator, settings: Settings) -> tuple[Lessons, Examples]:
        """What to train on, and what to hold out."""

    @abstractmethod
    def contents(self) -> Contents:
        """A model with no networks yet."""

    def measured(self, contents: Contents) -> dict[str, Any]:
        """Figures to keep with the finished model."""
        return {}


def unknown_symbols(origin: str, symbols: list[str]) -> ElmanError:
    named = ", ".join(map(describe, symbols[:20])) + (", …" if symbols[20:] else "")
    return ElmanError(
        f"{origin} has {len(symbols):,} symbols that the model does not know: {named}. "
        "Leave those out, or train a new model on all the data."
    )
