"""The exception and the warnings that users see, and the log of how their files were read."""

import inspect
import logging
import traceback
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import takewhile

log = logging.getLogger("elman")


class ElmanError(Exception):
    """Something that the caller can put right. The message names the cause."""

    __module__ = "elman"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that points from an unknown name to those that exist."""
    known = list(known)
    if close := get_close_matches(name, known, n=1):
        return f"Did you mean `{close[0]}`?"
    listed = ", ".join(known[:20]) + (", …" if len(known) > 20 else "")
    return f"Choose from: {listed}." if known else "None is declared."


def warn(message: str) -> None:
    """Issues a warning that points at the caller's own line, however deep in elman it arose."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    modules = [frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames]
    # `contextlib` and `functools` stand between our own frames, as decorators.
    ours = takewhile({"elman", "contextlib", "functools"}.__contains__, modules)
    warnings.warn(message, stacklevel=1 + len(list(ours)))
