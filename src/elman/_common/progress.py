"""What training shows on standard error: notes, a line for each epoch, and a bar on a terminal."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from statistics import median
from time import monotonic

from rich import progress
from rich.console import Console

from elman._common.spelling import spelled

_SECONDS_BETWEEN_LINES = 1.0


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would end the process, but the work matters more than its notes."""
        self.quiet = True


class Reporter:
    def __init__(self, is_wanted: bool | None) -> None:
        self._console = _Console(
            stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True
        )
        is_live = self._console.is_terminal or self._console.is_jupyter
        self._console.quiet = not (is_live if is_wanted is None else is_wanted)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(compact=True),
            progress.TextColumn("left"),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            disable=self._console.quiet or not is_live,
        )
        self._task = self._bar.add_task("compiling", total=None)
        self._last_line = -_SECONDS_BETWEEN_LINES

    @property
    def is_shown(self) -> bool:
        return not self._console.quiet

    def note(self, *lines: str) -> None:
        if self.is_shown:
            with suppress(OSError):  # Windows reports a closed pipe as EINVAL
                self._console.print(spelled("\n".join(lines)))

    @contextmanager
    def showing_bar(self) -> Iterator[None]:
        if self._bar.disable:
            yield
        else:
            with self._bar:
                yield

    def advance(self, done: float, epochs: int, loss: float) -> None:
        description = f"epoch {math.ceil(done)}/{epochs}  loss {loss:#.4g}"
        self._bar.update(self._task, description=description, total=epochs, completed=done)

    def count(self, things: str, done: int, total: int) -> None:
        """Shows how many things are done: on the bar or, with no terminal, now and then."""
        description = f"{done:,} of {total:,} {things}"
        self._bar.update(self._task, description=description, total=total, completed=done)
        if self._bar.disable and monotonic() - self._last_line > 10 * _SECONDS_BETWEEN_LINES:
            self._last_line = monotonic()
            self.note(description)

    def epoch(
        self, done: int, epochs: int, losses: Iterable[float], valid: Iterable[float], unit: str
    ) -> None:
        """Shows the members' median losses, but at most once a second. NaN is not measured."""
        is_due = done == epochs or monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES
        if not (is_due and self.is_shown):
            return
        self._last_line = monotonic()
        line = f"epoch {done}/{epochs}: loss {median(losses):#.4g}"
        if not math.isnan(valid_loss := median(valid)):
            line += f", validation {valid_loss:#.4g}"
        self.note(f"{line} {unit}".rstrip())
