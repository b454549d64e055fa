"""The options for reading words, or lines of text, from a list or a table."""

import unicodedata
from typing import Annotated, Any, Literal

from elman._common.checks import as_list
from elman._common.options import COLUMN, Value, checked, choice
from elman._tables.options import TableOptions, reading_option

MAX_SYMBOLS = 10_000


class ReadingOptions(TableOptions, total=False):
    column: Annotated[str | int | None, reading_option("The column of words.", COLUMN)]
    spacing: Annotated[
        Literal["auto", "spaced", "unspaced"],
        reading_option(
            "Whether spaces divide symbols.", choice("auto", "spaced", "unspaced"), "auto"
        ),
    ]
    stress: Annotated[
        Literal["keep", "drop"] | None,
        reading_option("Stress marks and digits, and syllable dots.", choice("keep", "drop")),
    ]
    dictionary: Annotated[
        Any,
        reading_option("Look the words up, as spellings.", Value("english|FILE", is_file=True)),
    ]


AS_FOUND: ReadingOptions = checked(ReadingOptions, {})


def symbol_list(given: object) -> str:
    """Symbols in a list, or in a string with spaces or commas between them, as one string."""
    symbols = " ".join(map(str, as_list(given))).replace(",", " ").split()
    return unicodedata.normalize("NFC", " ".join(symbols))
