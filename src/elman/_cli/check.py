"""`elman check` and `elman networks`."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from click import argument, command, option

import elman
from elman._cli.options import json_option, size_option
from elman._cli.output import note, print_json
from elman._common.errors import ElmanError, suggestion
from elman._compiler.network.bundled import bundled_networks

if TYPE_CHECKING:
    from elman._compiler.language.ir import Sizes


@command()
@argument("file")
@option("--observe", metavar="NAME", multiple=True, help="Say what is kept to give this `let`.")
@option("--cell", metavar="'hidden[7,3,10]'", help="List what one element reads.")
@option("--gradients", is_flag=True, help="Print the equations of backpropagation through time.")
@option("--graph", metavar="OUT.svg", help="Draw the graph, as .svg or .dot.")
@size_option
@json_option
def check(
    file: str,
    observe: Sequence[str],
    cell: str | None,
    gradients: bool,
    graph: str | None,
    size: "Sizes | None",
    as_json: bool,
) -> None:
    """Audit a network's equations, and describe its dependency graph.

    FILE is a .rnn file or a bundled name. The exit status is 1 if there is an error.
    """
    network = elman.Network.load(file)
    sizes = network._sizes(size or {})
    findings = network._findings(sizes)
    errors = sum(finding.severity == "error" for finding in findings)
    facts, texts = ({}, []) if errors else _views(network, sizes, observe, cell, gradients)
    if as_json:
        print_json({"findings": list(map(asdict, findings)), **facts})
    elif gradients and not errors:  # so that the output is a network, and nothing else
        for text in (*findings, *texts[:-1]):
            note(str(text))
        print(texts[-1], end="")
    else:
        verdict = f"{file}: {_count(errors, 'error')}, {_count(len(findings) - errors, 'warning')}."
        print("\n\n".join([*map(str, findings), verdict, *texts]))
    if graph:
        network.draw(graph)
        note(f"Wrote {graph}.")
    if errors:
        sys.exit(1)


def _views(
    network: "elman.Network",
    sizes: "Sizes",
    observe: Sequence[str],
    cell: str | None,
    gradients: bool,
) -> tuple[dict[str, Any], list[str]]:
    """What was asked for, as JSON and as text."""
    from elman._compiler.views.backward import backward_source
    from elman._compiler.views.cell import cell_reads
    from elman._compiler.views.keeping import what_is_kept
    from elman._compiler.views.summary import section, summarise

    program, outputs = network._sound(), network._observed(observe or None)
    summary = summarise(program, sizes, outputs)
    facts = {"time": program.time, "batch": program.batch, "outputs": outputs, **asdict(summary)}
    texts = [] if cell or gradients else [str(summary)]
    if observe:
        facts["kept"] = what_is_kept(program, sizes, outputs)
        texts.append(section(f"Kept, to observe {', '.join(outputs)}", facts["kept"]))
    if cell is not None:
        element, reads = cell_reads(program, sizes, cell)
        facts["cell"] = {"element": element, "reads": reads}
        texts.append(section(f"{element} reads", reads))
    if gradients:
        facts["gradients"] = backward_source(program, sizes, outputs[0] if observe else None)
        texts.append(facts["gradients"])
    return facts, texts


def _count(number: int, thing: str) -> str:
    return f"{number or 'no'} {thing}{'s' * (number != 1)}"


@command()
@argument("name", required=False)
@json_option
def networks(name: str | None, as_json: bool) -> None:
    """List the bundled networks, or print one to start your own from."""
    sources = {key: path.read_text(encoding="utf-8") for key, path in bundled_networks().items()}
    if name is None:
        summaries = {
            key: source.partition("\n")[0].removeprefix("// ") for key, source in sources.items()
        }
        width = max(map(len, summaries))
        result, text = (
            summaries,
            "".join(f"{key:{width}}  {line}\n" for key, line in summaries.items()),
        )
    elif name in sources:
        result, text = {name: sources[name]}, sources[name]
    else:
        raise ElmanError(f"There is no bundled network `{name}`. {suggestion(name, sources)}")
    if as_json:
        print_json(result)
    else:
        print(text, end="")
