"""The options that override how a table is read. None leaves a choice to the reader."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal, TypedDict

from elman._common.checks import as_list, boolean, one_of
from elman._common.errors import ElmanError
from elman._common.options import Option, Value, choice, whole

DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "space": " ", "none": ""}
DELIMITERS |= {"backslash": "\\", "bar": "|"}

READING = "Reading files"
# A run is known by the data that was read, however that was done.
reading_option = partial(Option, READING, identifies_run=False)


def _check_delimiter(name: str, value: object) -> str:
    mark = str(value).replace(r"\t", "\t")
    if len(mark) == 1 and mark not in '"\r\n':
        return mark
    return DELIMITERS[one_of(f"`{name}=`, unless it is one character,", mark, [*DELIMITERS])]


def _check_encoding(_: str, value: str) -> str:
    try:
        "a".encode(value)
    except (LookupError, TypeError, ValueError):
        remedy = "Try cp1252, mac-roman or utf-16-le."
        raise ElmanError(f"{value!r} is not an encoding. {remedy}") from None
    return value


def _check_codes(_: str, given: object) -> str:
    return " ".join(word for code in as_list(given) for word in str(code).split())


def _check_where(name: str, given: object) -> str:
    if not isinstance(given, str) or "=" not in given:
        raise ElmanError(f'`{name}=` names a column and a value, as in "language=Dutch".')
    return given


_CODES = Value("'CODE ...'", str, _check_codes)
_WHERE = Value("COLUMN=VALUE", str, _check_where)
_ENCODING = Value("NAME", str, _check_encoding)
_SWITCH = Value(None, bool, boolean)
_DELIMITER = Value("|".join(DELIMITERS), str, _check_delimiter)


class EncodingOptions(TypedDict, total=False):
    encoding: Annotated[
        str | None, reading_option("Of a text file, such as cp1252.", _ENCODING, "UTF-8")
    ]


class MissingOptions(TypedDict, total=False):
    na_values: Annotated[
        str | float | Sequence[str | float] | None,
        reading_option("What stands for a missing number, such as -99.", _CODES),
    ]


class TableOptions(EncodingOptions, MissingOptions, total=False):
    header: Annotated[bool | None, reading_option("Whether a table has headings.", _SWITCH)]
    delimiter: Annotated[str | None, reading_option("What divides columns.", _DELIMITER)]
    quoting: Annotated[
        bool | None, reading_option('Whether " groups a cell; it does unless given.', _SWITCH)
    ]
    decimal: Annotated[
        Literal[".", ","] | None, reading_option("The decimal mark.", choice(".", ","))
    ]
    sheet: Annotated[str | None, reading_option("The sheet of a workbook.", Value("NAME"))]
    skip: Annotated[int | None, reading_option("How many lines stand above the table.", whole(0))]
    footer: Annotated[int | None, reading_option("How many rows at its end are no data.", whole(0))]
    where: Annotated[str | None, reading_option("Read only these rows.", _WHERE)]
