"""Things that are slow to make, such as compiled code, kept by key."""

from collections.abc import Callable, Hashable
from threading import RLock
from typing import Any, TypeVar

_Made = TypeVar("_Made")
_MAKING = RLock()  # so that threads which ask for the same thing make it once


class Cache:
    """A copy or a pickle of a cache is empty, since compiled code cannot be copied."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[type["Cache"], tuple[()]]:
        return Cache, ()

    def has(self, key: Hashable) -> bool:
        return key in self._made

    def get(self, key: Hashable, make: Callable[[], _Made]) -> _Made:
        if key not in self._made:
            with _MAKING:
                if key not in self._made:
                    self._made[key] = make()
        made: _Made = self._made[key]
        return made
