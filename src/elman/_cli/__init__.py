"""The `elman` command: arguments in, tables out.

It calls only elman's public names, which load on first use, so that `--help` is quick.
"""

from elman._cli.interrupts import run_interruptibly


def main() -> None:
    run_interruptibly(_import_and_run)


def _import_and_run() -> None:
    from elman._cli.commands import run

    run()
