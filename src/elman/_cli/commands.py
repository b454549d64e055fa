"""The group of all commands, and how their errors reach the user."""

import errno
import gc
import io
import os
import sys
import warnings

import click

from elman._cli import ask, check, evaluate, inside, learn, sweep, train
from elman._cli.output import Notes
from elman._common.errors import ElmanError, log
from elman._common.spelling import FLAGS, spelled
from elman._common.streams import unfailing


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
    sys.stderr = unfailing(sys.stderr)
    log.addHandler(Notes())
    warnings.showwarning = lambda message, *_, **__: log.warning(f"warning: {message}")
    options = (p for c in _elman.commands.values() for p in c.params if isinstance(p, click.Option))
    FLAGS.set({str(option.name): option.opts[-1] for option in options})
    try:
        try:
            # On Windows click would expand `R_*`, `?` and `~` as file names, even in quotes.
            _elman(prog_name="elman", windows_expand_args=False)
        finally:
            sys.stdout.flush()
    except ElmanError as error:
        sys.exit(f"error: {spelled(str(error))}")
    except MemoryError:
        sys.exit("error: Out of memory. Use smaller sizes or a smaller batch.")
    except OSError as error:  # files report their own errors, so this is standard output
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        is_closed_pipe = error.errno in (errno.EPIPE, errno.EINVAL)  # the second on Windows
        sys.exit(1 if is_closed_pipe else f"error: {error}")
