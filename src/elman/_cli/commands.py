"""The group of all commands, and how their errors reach the user."""

import errno
import gc
import io
import os
import sys
import warnings
from typing import NoReturn

import click

from elman._cli import ask, check, evaluate, fit, inside, learn, sweep, train
from elman._cli.output import Notes
from elman._common.errors import ElmanError, log
from elman._common.spelling import FLAGS


class _InOrderOfUse(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrderOfUse,
    commands=[
        train.train,
        ask.score,
        evaluate.evaluate,
        ask.predict,
        ask.sample,
        ask.forecast,
        sweep.sweep,
        fit.fit,
        inside.report,
        inside.states,
        inside.lesion,
        inside.export,
        check.check,
        check.networks,
        learn.explain,
        learn.replicate,
    ],
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        "show_default": True,
    },
)
@click.version_option(package_name="elman")
def _elman() -> None:
    """Train small recurrent networks on sequences, then score, predict and generate.

    Try: elman train english -o english.safetensors
    """


def run() -> None:
    gc.set_threshold(100_000)  # start-up makes many objects and no garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    log.addHandler(Notes())
    warnings.showwarning = lambda message, *_, **__: log.warning(f"warning: {message}")
    options = (p for c in _elman.commands.values() for p in c.params if isinstance(p, click.Option))
    FLAGS.set({str(option.name): option.opts[-1] for option in options})
    try:
        # On Windows click would expand `R_*`, `?` and `~` as file names, even in quotes.
        _elman(prog_name="elman", windows_expand_args=False)
    except ElmanError as error:
        _fail(str(error))
    except MemoryError:
        _fail("Out of memory. Use smaller sizes or a smaller batch.")
    except OSError as error:  # files report their own errors, and click takes a broken pipe
        is_full = error.errno in (errno.ENOSPC, errno.EFBIG) and error.filename is None
        _fail(f"Cannot write standard output: {error.strerror}." if is_full else str(error))
    finally:
        # Python would try again to write what these could not, and then exit with 120.
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _fail(message: str) -> NoReturn:
    log.error(f"error: {message}")
    sys.exit(1)
