"""The options for reading words, or lines of text, from a list or a table."""

from typing import Annotated, Literal

from elman._common.options import COLUMN, checked, choice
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


AS_FOUND: ReadingOptions = checked(ReadingOptions, {})
