"""The exception and the warnings that users see, and the log of how their files were read."""

import inspect
import logging
import threading
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

log = logging.getLogger("elman")

_changing_filters = threading.RLock()


class ElmanError(Exception):
    """Something that the caller can put right. The message names the cause.

    >>> try:
    ...     elman.train(["b a", "d o"], hiden=4)
    ... except elman.ElmanError as error:
    ...     print(error)
    There is no option `hiden=` here. Did you mean `hidden`?
    """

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
    packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames]
    # Other libraries may stand between our own frames, so the caller is past the outermost.
    outermost = max(depth for depth, package in enumerate(packages, 1) if package == "elman")
    warnings.warn(message, stacklevel=outermost + 1)


@contextmanager
def without_warnings(module: str) -> Iterator[None]:
    """Drops the warnings that a library lays at the door of this module, or of its submodules.

    The filters belong to the whole process. Threads take turns, or one would restore another's.
    """
    with _changing_filters, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=module)
        yield
