"""The unrolled graph in Graphviz's language."""

import json
from itertools import groupby

from elman._compiler.views.colours import FAULT, FILLS, INK, RECURRENT
from elman._compiler.views.unrolled import Node, Unrolled


def as_dot(graph: Unrolled) -> str:
    lines = ["digraph network {", "  rankdir=BT;", '  node [shape=box, style="rounded,filled"];']
    if graph.notes:
        lines.append(f"  label={_quoted(*graph.notes)}; fontcolor={_quoted(FAULT)};")

    def box(node: Node) -> str:
        what = graph.boxes[node]
        label = _quoted(str(node), *what.parameters, *sorted(what.faults))
        edge = FAULT if what.faults or what.role == "undefined" else INK
        options = f'label={label}, fillcolor="{FILLS[what.role]}", color="{edge}"'
        return f"{_quoted(str(node))} [{options}];"

    in_order = sorted(graph.boxes, key=lambda node: (node.step is None, node.step))
    for step, nodes in groupby(in_order, key=lambda node: node.step):
        if step is None:
            lines += (f"  {box(node)}" for node in nodes)
        else:
            lines.append(f'  subgraph "cluster {step}" {{ label="t = {step}"; fontcolor="{INK}";')
            lines += [*(f"    {box(node)}" for node in nodes), "  }"]
    for arrow in graph.arrows:
        colour = FAULT if arrow.faults else RECURRENT if arrow.is_recurrent else INK
        options = f'label={_quoted(arrow.label)}, color="{colour}", fontcolor="{colour}"'
        if arrow.is_recurrent:
            options += ", constraint=false"
        lines.append(f"  {_quoted(str(arrow.source))} -> {_quoted(str(arrow.target))} [{options}];")
    return "\n".join([*lines, "}", ""])


def _quoted(*lines: str) -> str:
    return json.dumps("\n".join(lines), ensure_ascii=False)
