"""Checks on the options that a caller passes. A `name` is a keyword, or else a phrase."""

import math
import os
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from elman._common.errors import ElmanError


def whole_number(name: str, value: object, least: int = 1, most: int = 10**9) -> int:
    number = int(value) if isinstance(value, Integral) and not isinstance(value, bool) else None
    if number is None or not least <= number <= most:
        raise ElmanError(
            f"{_subject(name)} must be a whole number from {least} to {most:,}, not {value!r}."
        )
    return number


def real_number(
    name: str, value: object, *, positive: bool = False, below: float = math.inf
) -> float:
    number = math.nan if isinstance(value, bool) or not isinstance(value, Real) else float(value)
    if not 0 <= number < below or (positive and number == 0):
        floor = "above 0" if positive else "0 or more"
        ceiling = "" if below == math.inf else f" and below {below:g}"
        raise ElmanError(
            f"{_subject(name)} must be a finite number, {floor}{ceiling}, not {value!r}."
        )
    return number


def one_of(name: str, value: object, options: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ElmanError(f"{_subject(name)} must be one of {', '.join(options)}, not {value!r}.")
    return value


def boolean(name: str, value: object) -> bool:
    if getattr(value, "ndim", 0) or value not in (True, False):
        raise ElmanError(f"{_subject(name)} must be True or False, not {value!r}.")
    return bool(value)


def function(name: str, value: Any) -> Any:
    if not callable(value):
        raise ElmanError(f"{_subject(name)} must be a function, not {value!r}.")
    return value


def as_list(value: object) -> list[Any]:
    """One value or several. A string is one."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def as_path(what: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise ElmanError(f"{what}'s file is given by its path, not as {type(value).__name__}.")
    return Path(value)


def seed_number(value: object) -> int:
    return whole_number("seed", value, least=0, most=2**64 - 1)


def _subject(name: str) -> str:
    return f"`{name}=`" if name.isidentifier() else name
