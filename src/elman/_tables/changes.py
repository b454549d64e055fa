"""The record of what reading a file changed."""

from elman._common.errors import warn


class Changes:
    """What was skipped or altered, with the first few places of each kind."""

    def __init__(self, origin: str, unit: str) -> None:
        self.origin, self._unit = origin, unit
        self._kinds: dict[str, tuple[int, list[int]]] = {}

    def note(self, what: str, number: int, warning: str = "") -> None:
        """A change that rests on a guess has a `warning`, which is given the first time."""
        count, first = self._kinds.get(what, (0, []))
        if warning and not count:
            warn(f"{self.origin}, {self._unit} {number}: {warning}")
        if number not in first[-1:]:
            self._kinds[what] = count + 1, first if len(first) == 5 else [*first, number]

    def phrases(self) -> list[str]:
        return [
            f"{what} on {self._unit} {', '.join(map(str, first))}"
            + (f" and {count - len(first):,} more" if count > len(first) else "")
            for what, (count, first) in self._kinds.items()
        ]
