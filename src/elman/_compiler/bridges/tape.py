"""One step of a time loop, recorded once as a list of calls and then replayed at every step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Pending:
    """A value that differs from step to step, and its place among those of a tape."""

    tape: "Tape"
    place: int


def call(function: Callable[..., Any], *args: Any) -> Any:
    """Calls a pure function now or, if an argument is pending, records the call for every step."""
    tape = next((arg.tape for arg in args if isinstance(arg, Pending)), None)
    return tape.record(function, args) if tape else function(*args)


class Tape:
    """The calls that depend on a step's inputs, which have the first places."""

    def __init__(self, inputs: int) -> None:
        self._values: list[Any] = [None] * inputs
        self._places: dict[object, int] = {}
        self._calls: dict[tuple[Callable[..., Any], tuple[int, ...]], int] = {}

    def place(self, value: Any) -> int:
        """Where `replay` leaves a value, whether it is pending or the same at every step."""
        if isinstance(value, Pending):
            return value.place
        key = (type(value), value if isinstance(value, int | tuple) else id(value))
        if key not in self._places:
            self._places[key] = len(self._values)
            self._values.append(value)
        return self._places[key]

    def record(self, function: Callable[..., Any], args: Sequence[Any]) -> Pending:
        """The result of a call. One that was recorded before is not made twice."""
        key = (function, tuple(map(self.place, args)))
        if key not in self._calls:
            self._calls[key] = len(self._values)
            self._values.append(None)
        return Pending(self, self._calls[key])

    def replay(self, inputs: Sequence[Any]) -> list[Any]:
        """Makes the calls on these inputs, and returns every value by its place."""
        values = [*inputs, *self._values[len(inputs) :]]
        value_at = values.__getitem__
        for (function, places), result in self._calls.items():
            values[result] = function(*map(value_at, places))
        return values
