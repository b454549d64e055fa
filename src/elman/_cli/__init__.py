"""The `elman` command: arguments in, tables out.

It calls only elman's public names, which load on first use, so that `--help` is quick.
"""


def main() -> None:
    from elman._cli.commands import run

    run()
