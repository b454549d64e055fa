"""Options that have an entry for each sequence, such as targets. A list of them is one value."""

from collections.abc import Mapping, Sized
from typing import Any

from elman._kinds.registry import OPTIONS

PER_SEQUENCE = tuple(name for name, option in OPTIONS.items() if option.value.is_per_sequence)


def named_values(given: Any, data: Any) -> list[tuple[str | None, Any]]:
    """Each value to try for `data`, with its name if a dict gives one."""
    if isinstance(given, Mapping):
        return [(str(name), value) for name, value in given.items()]
    return [(None, value) for value in (given if _lists_several(given, data) else [given])]


def _lists_several(given: Any, data: Any) -> bool:
    """Whether each item has an entry for every sequence, rather than for every step of its own."""
    if not (isinstance(given, list) and (count := _length(data))):
        return False
    lengths = list(map(_length, given))
    return set(lengths) == {count} and lengths != list(map(_length, data))


def _length(value: object) -> int | None:
    is_single = isinstance(value, str) or getattr(value, "ndim", None) == 0
    return len(value) if isinstance(value, Sized) and not is_single else None
