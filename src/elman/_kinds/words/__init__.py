"""Words: each is read from a fresh state, and the network predicts its next symbol."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Any, Literal

from elman._common.options import COLUMN, Option, Value, choice, real, whole
from elman._kinds.base.kind import FoldOptions, Kind, ModelOptions, NetworkOptions
from elman._kinds.symbols.options import ReadingOptions, RefitOptions, symbol_list
from elman._kinds.task.options import ReadoutOptions

if TYPE_CHECKING:
    import pandas as pd

    from elman._kinds.base.figures import Fact, Section
    from elman._kinds.words.data import WordData
    from elman._kinds.words.model import WordModel

KNESER_NEY = "kneser-ney"
MAX_ORDER = 12

_option = partial(Option, "Words")
SYMBOLS = Value("'A E ...'", check=lambda _, given: symbol_list(given))


class BaselineOptions(ModelOptions, FoldOptions, ReadingOptions, RefitOptions, total=False):
    weight: Annotated[
        Literal["row", "type", "token", "log"],
        _option("How much each word counts.", choice("row", "type", "token", "log"), "row"),
    ]
    frequency: Annotated[str | int | None, _option("The column of frequencies.", COLUMN)]
    vowels: Annotated[
        str | Sequence[str] | None,
        _option("The vowels, for other scripts.", SYMBOLS, identifies_run=False),
    ]
    tier: Annotated[
        str | Sequence[str] | None,
        _option("The only symbols that the model sees, or none.", SYMBOLS, identifies_run=False),
    ]
    inventory: Annotated[
        str | Sequence[str] | None,
        _option("Further phones, which training never hears.", SYMBOLS, identifies_run=False),
    ]
    order: Annotated[
        int | None,
        _option(f"The n of the n-grams of the network {KNESER_NEY}.", whole(most=MAX_ORDER)),
    ]


class WordOptions(NetworkOptions, ReadoutOptions, BaselineOptions, total=False):
    mix: Annotated[
        float,
        _option("Kneser-Ney's share of each probability.", real(below=1), 0.0, is_inherited=True),
    ]
    features: Annotated[
        "str | os.PathLike[str] | pd.DataFrame | None",
        _option(
            "Phones' features, as the input.",
            Value("TABLE|ipa", is_file=True),
            identifies_run=False,
        ),
    ]


class _Words(Kind):
    options = WordOptions
    baselines = MappingProxyType({KNESER_NEY: BaselineOptions})

    def data_class(self) -> type["WordData"]:
        from elman._kinds.words.data import WordData

        return WordData

    def model_class(self) -> type["WordModel"]:
        from elman._kinds.words.model import WordModel

        return WordModel

    def report_sections(self, model: Any, words: Any) -> Iterable["Fact | Section"]:
        from elman._kinds.words.report import report_sections

        return report_sections(model, words)


KIND = _Words()
