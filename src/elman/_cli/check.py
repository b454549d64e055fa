"""`elman check` and `elman networks`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from click import argument, option

import elman
from elman._cli import flags
from elman._cli.output import check_output, print_json
from elman._common.errors import ElmanError, log, suggestion
from elman._common.sorts import GRAPH


@flags.command()
@argument("file")
@option("--observe", metavar="NAME", multiple=True, help="Say what is kept to give this `let`.")
@option("--cell", metavar="'hidden[7,3,10]'", help="List what one element reads.")
@option("--gradients", is_flag=True, help="Print the equations of backpropagation through time.")
@option("--graph", metavar="OUT.svg", type=Path, help="Draw the graph, as .svg or .dot.")
@flags.size
@flags.as_json
def check(file: str, graph: Path | None, size: Sequence[str], as_json: bool, **views: Any) -> None:
    """Audit a network's equations, and describe its dependency graph.

    FILE is a .rnn file or a bundled name. The exit status is 1 if there is an error.
    """
    check_output(graph, GRAPH)
    network = elman.Network.load(file)
    result = network.check(size=flags.parse_sizes(size), **flags.given(views))
    try:
        if as_json:
            print_json(result.values)
        elif "gradients" in result.values:  # so that the output is a network, and nothing else
            log.info(result)
            print(result.values["gradients"], end="")
        else:
            print(result)
    finally:  # even if standard output has lost its reader
        if graph:
            network.draw(graph)
            log.info(f"Wrote {graph}.")
    if not result.passed:
        sys.exit(1)


@flags.command()
@argument("name", required=False)
@flags.as_json
def networks(name: str | None, as_json: bool) -> None:
    """List the bundled networks, or print one to start your own from."""
    sources = elman.Network.bundled()
    if name is None:
        result = {key: text.partition("\n")[0].removeprefix("// ") for key, text in sources.items()}
        width = max(map(len, result))
        text = "".join(f"{key:{width}}  {line}\n" for key, line in result.items())
    elif name in sources:
        result, text = {name: sources[name]}, sources[name]
    else:
        raise ElmanError(f"There is no bundled network `{name}`. {suggestion(name, sources)}")
    if as_json:
        print_json(result)
    else:
        print(text, end="")
