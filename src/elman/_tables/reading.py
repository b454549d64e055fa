"""The options that override how a file is read, and the record of what reading changed."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, TypedDict

from elman._common.checks import one_of
from elman._common.errors import ElmanError, suggestion

DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "space": " ", "none": ""}


class ReadingOptions(TypedDict, total=False):
    """The keywords of every function that reads a file. docs/files.md describes them."""

    column: str | int | None
    header: bool | None
    delimiter: str | None
    decimal: Literal[".", ","] | None
    encoding: str | None
    sheet: str | None
    spacing: Literal["auto", "spaced", "unspaced"]
    stress: Literal["keep", "drop"] | None


@dataclass(frozen=True)
class Reading:
    """None leaves a choice to the reader."""

    column: str | int | None = None
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "UTF-8"
    sheet: str | None = None
    spacing: str = "auto"
    stress: str = "keep"

    @staticmethod
    def of(options: Mapping[str, Any], **defaults: Any) -> "Reading":
        known = [field.name for field in fields(Reading)]
        if unknown := [name for name in options if name not in known]:
            raise ElmanError(f"There is no option `{unknown[0]}`. {suggestion(unknown[0], known)}")
        given = defaults | {name: value for name, value in options.items() if value is not None}
        if "delimiter" in given:
            name = str(given["delimiter"]).replace(r"\t", "\t")
            if len(name) != 1 or name in '"\r\n':
                name = DELIMITERS[one_of("delimiter, unless one character,", name, [*DELIMITERS])]
            given["delimiter"] = name
        return Reading(**given)

    def __post_init__(self) -> None:
        one_of("spacing", self.spacing, ("auto", "spaced", "unspaced"))
        one_of("stress", self.stress, ("keep", "drop"))
        if self.decimal not in (None, ".", ","):
            raise ElmanError(f"decimal must be a point or a comma, not {self.decimal!r}.")
        if not isinstance(self.header, bool | None):
            raise ElmanError(f"header must be True or False, not {self.header!r}.")
        try:
            "a".encode(self.encoding)
        except (LookupError, TypeError, ValueError):
            raise ElmanError(
                f"{self.encoding!r} is not an encoding. Try cp1252, mac-roman or utf-16-le."
            ) from None


AS_FOUND = Reading()


class Changes:
    """What was skipped or altered, with the first few places of each kind."""

    def __init__(self, unit: str) -> None:
        self._unit = unit
        self._kinds: dict[str, tuple[int, list[int]]] = {}

    def note(self, what: str, number: int) -> None:
        count, first = self._kinds.get(what, (0, []))
        self._kinds[what] = count + 1, first if len(first) == 5 else [*first, number]

    def phrases(self) -> list[str]:
        return [
            f"{what} on {self._unit} {', '.join(map(str, first))}"
            + (f" and {count - len(first):,} more" if count > len(first) else "")
            for what, (count, first) in self._kinds.items()
        ]
