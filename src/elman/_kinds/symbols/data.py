"""What words and text share in training: symbols as a dataset, and the task of predicting them."""

from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from elman._common.errors import ElmanError
from elman._kinds.base.model import Model
from elman._kinds.symbols.inventory import Encoded, describe
from elman._kinds.task.options import ReadoutOptions
from elman._kinds.task.spec import TaskSpec
from elman._kinds.task.task import NEXT, SEEN
from elman._training.dataset import Dataset


def symbol_rows(stream: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {SEEN: stream[:-1], NEXT: stream[1:]}


def word_dataset(words: Encoded) -> Dataset:
    return Dataset(symbol_rows(words.stream), words.starts, words.lengths)


def symbol_spec(inputs: int, targets: int, options: ReadoutOptions, base: Model | None) -> TaskSpec:
    if base and base.trained.task:
        return replace(base.trained.task.spec, targets=targets)
    loss = options["loss"] or "cross-entropy"
    output = options["readout"] or ("sigmoid" if loss == "squared" else "softmax")
    if output == "linear":
        raise ElmanError("Symbols need probabilities, so `readout=` is softmax or sigmoid.")
    return TaskSpec(inputs, targets, "symbols", output, loss)


def unknown_symbols(origin: str, symbols: list[str]) -> ElmanError:
    named = ", ".join(map(describe, symbols[:20])) + (", …" if len(symbols) > 20 else "")
    return ElmanError(
        f"{origin} has {len(symbols):,} symbols that the model does not know: {named}. "
        "Leave those out, or train a new model on all the data."
    )
