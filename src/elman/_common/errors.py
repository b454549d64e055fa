"""The exception that users see, and the log of how their files were read."""

import logging
from collections.abc import Iterable
from difflib import get_close_matches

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
