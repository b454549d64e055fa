"""The record of what reading a file changed."""


class Changes:
    """What was skipped or altered, with the first few places of each kind."""

    def __init__(self, unit: str) -> None:
        self._unit = unit
        self._kinds: dict[str, tuple[int, list[int]]] = {}

    def note(self, what: str, number: int) -> None:
        count, first = self._kinds.get(what, (0, []))
        if number not in first[-1:]:
            self._kinds[what] = count + 1, first if len(first) == 5 else [*first, number]

    def phrases(self) -> list[str]:
        return [
            f"{what} on {self._unit} {', '.join(map(str, first))}"
            + (f" and {count - len(first):,} more" if count > len(first) else "")
            for what, (count, first) in self._kinds.items()
        ]
