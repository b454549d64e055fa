"""Ctrl-C. This module loads before the rest of the command, so it imports nothing slow."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Callable

INTERRUPTED = 130  # the shell's convention for Ctrl-C


def run_interruptibly(command: Callable[[], None]) -> None:
    """Runs the process's one command. After Ctrl-C, however that ends, the status is 130."""
    was_pressed = False

    def interrupt(*_: object) -> None:
        nonlocal was_pressed
        was_pressed = True
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as in a background job
        return command()
    sys.unraisablehook = _repeat_if_lost
    try:
        signal.signal(signal.SIGINT, interrupt)
        command()
    finally:
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
        if was_pressed:  # imports, ctypes and click each turn it into an error of their own
            sys.exit(INTERRUPTED)


def _repeat_if_lost(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised in a finaliser, and compiling runs many."""
    if unraisable.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(unraisable)
