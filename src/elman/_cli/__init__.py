"""The `elman` command: arguments in, tables out.

Modules here import the rest of elman inside their commands, so that `--help` is quick.
"""

import io
import os
import sys
import warnings
from typing import Annotated

import typer

from elman._cli import ask, check, train
from elman._cli.output import note
from elman._errors import ElmanError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command("train")(train.train)
app.command("score")(ask.score)
app.command("eval")(ask.evaluate)
app.command("predict")(ask.predict)
app.command("sample")(ask.sample)
app.command("check")(check.check)
app.command("networks")(check.networks)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"elman {version('elman')}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Train small recurrent networks on sequences, then score, predict and generate.

    Try: elman train english -o english.safetensors
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
    try:
        try:
            app(prog_name="elman")
        finally:
            sys.stdout.flush()
    except ElmanError as error:
        sys.exit(f"error: {error}")
    except MemoryError:
        sys.exit("error: Out of memory. Use smaller sizes or a smaller batch.")
    except OSError as error:  # files report their own errors, so this is standard output
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1 if isinstance(error, BrokenPipeError) else f"error: {error}")
