"""A stream for notes, whose reader may leave without stopping the work."""

import io
from contextlib import suppress
from typing import Any, TextIO, cast


class _Unfailing:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with suppress(OSError):  # EPIPE; on Windows EINVAL; and EIO from a closed terminal
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()


def unfailing(stream: TextIO | None) -> TextIO:
    """The stream, but dropping what it cannot write. Python has None for one that is closed."""
    return cast(TextIO, _Unfailing(stream or io.StringIO()))
