"""The options for reading words, or lines of text, from a list or a table."""

import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypedDict

from elman._common.checks import as_list, boolean
from elman._common.errors import ElmanError
from elman._common.options import COLUMN, Option, Value, checked, choice
from elman._tables.options import TableOptions, reading_option

MAX_SYMBOLS = 10_000
# The options that say how words are written. A model remembers them.
TRANSCRIPTION = ("separator", "boundary", "replace", "hangul")


def _check_mark(name: str, mark: object) -> str:
    if not isinstance(mark, str) or len(mark.split()) != 1:
        raise ElmanError(f'`{name}=` is a mark such as "." or "none", not {mark!r}.')
    return mark.strip()


def _check_replacements(name: str, given: object) -> str:
    if isinstance(given, Mapping):
        given = " ".join(f"{old}={new}" for old, new in given.items())
    if not isinstance(given, str) or not all("=" in pair[1:] for pair in given.split()):
        raise ElmanError(f'`{name}=` has pairs with spaces between them, as in "g=ɡ +=".')
    return unicodedata.normalize("NFC", given)


_MARK = Value("MARK|none", str, _check_mark)
_REPLACEMENTS = Value("'OLD=NEW ...'", str, _check_replacements)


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
    separator: Annotated[
        str | None, reading_option("What stands between symbols, such as a dot.", _MARK)
    ]
    boundary: Annotated[
        str | None, reading_option("The mark of a word's edges, if it is not #.", _MARK)
    ]
    replace: Annotated[
        str | Mapping[str, str] | None,
        reading_option("Respell symbols; with no NEW, remove them.", _REPLACEMENTS),
    ]
    hangul: Annotated[
        Literal["blocks", "letters"] | None,
        reading_option("The symbols of Korean.", choice("blocks", "letters")),
    ]
    dictionary: Annotated[
        Any,
        reading_option("Look the words up, as spellings.", Value("english|FILE", is_file=True)),
    ]


class RefitOptions(TypedDict, total=False):
    refit: Annotated[
        bool | None,
        Option("Words", "At the end, learn the held-out words too.", Value(None, bool, boolean)),
    ]


AS_FOUND: ReadingOptions = checked(ReadingOptions, {})


def symbol_list(given: object) -> str:
    """Symbols in a list, or in a string with spaces or commas between them, as one string."""
    symbols = " ".join(map(str, as_list(given))).replace(",", " ").split()
    return unicodedata.normalize("NFC", " ".join(symbols))
