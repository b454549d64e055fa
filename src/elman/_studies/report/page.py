"""`elman.report`."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from html import escape
from pathlib import Path
from string import Template
from typing import Any, cast

from matplotlib.figure import Figure

from elman._common.checks import as_path
from elman._common.errors import ElmanError
from elman._common.files import check_destination, write_bytes
from elman._common.plots import render
from elman._common.sorts import PAGE
from elman._compiler.network.network import Network
from elman._compiler.views.svg import as_svg
from elman._compiler.views.unrolled import unroll
from elman._kinds.base.figures import (
    Fact,
    Section,
    gradient_fade,
    hinton,
    learning_curve,
)
from elman._kinds.base.model import Model, Pictured
from elman._kinds.load import as_model
from elman._kinds.registry import MODELS
from elman._kinds.task.harness import Harness
from elman._studies.report.pictures import figure, slug
from elman._studies.report.summary import summary
from elman._training.parameters import Shapes

_MOST_MATRICES = 9


def report(
    model: Model | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    words: Any = None,
    data: Any = None,
    **reading: Any,
) -> None:
    """Writes one self-contained web page about a model: a summary, `figures` and the equations.

    Args:
        model: A model of any kind, or the path of one.
        path: The file to write, whose name ends in .html.
        words: For a model of words, of text or of a mapping, the examples that the pictures
            follow. By default they are a few of `data`, of the training words, or of a text's
            samples.
        data: What to draw the pictures from, as `model.states` takes it. A model of text, vectors
            or series holds no data, and without it shows samples or random inputs. With it, the
            page shows some of the data.
        reading: The options for reading `data`, such as `encoding`, as for `elman.train`.

    >>> model = elman.train(["b a", "d o"], hidden=4, epochs=2)
    >>> elman.report(model, "report.html", words=["b o"])
    """
    check_destination(destination := as_path("A page", path), PAGE)
    loaded = as_model(model)
    title = f"A model of {loaded.kind}" if model is loaded else Path(str(model)).name
    if data is not None:
        if not isinstance(loaded, Pictured):
            raise ElmanError("`data=` is for a model from `elman.train`, and not for a Trainer's.")
        loaded = loaded.showing(data, reading)
    elif reading:
        raise ElmanError(f"`{next(iter(reading))}=` needs `data=`.")
    of_kind = list(MODELS[loaded.kind].report_sections(loaded, words))
    facts = summary(loaded, (each for each in of_kind if isinstance(each, Fact)))
    parts = dict(_parts(loaded, [each for each in of_kind if isinstance(each, Section)]))
    text = Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        title=escape(title),
        summary=_definitions(facts),
        contents="".join(f'<li><a href="#{slug(name)}">{escape(name)}</a>' for name in parts),
        body="\n".join(
            f'<section id="{slug(name)}"><h2>{escape(name)}</h2>{body}</section>'
            for name, body in parts.items()
        ),
    )
    write_bytes(destination, text.encode(errors="backslashreplace"), PAGE)


def _parts(model: Model, sections: list[Section]) -> Iterator[tuple[str, str]]:
    """Each heading, and what stands under it."""
    if wiring := model.trained.wiring:
        text = (
            "The loss after each epoch. The dot marks the epoch whose weights were kept. Dropout "
            "acts only on the training data, so that loss may be the higher one."
        )
        if model.trained.record.earlier:
            text += " This is the latest run of training, which began with an earlier model."
        if len(model.trained.members) > 1:
            text += " The pictures of states and weights show the first network."
        sections = [Section("Learning", text, [partial(learning_curve, model)]), *sections]
    if model.trained.task:
        text = "How much an input moves the state some steps later. Learning reaches only as far."
        sections.append(Section("How the gradient fades", text, [partial(gradient_fade, model)]))
    yield from ((section.heading, _section(section)) for section in sections)
    if wiring:
        yield "Equations", _equations(wiring.network, model.trained.harness)
        pictures = _section(_weights(model, wiring.shapes))
        yield "Weights", f"<details><summary>Show the matrices</summary>{pictures}</details>"
    settings = [
        Fact(name, str(value)) for name, value in model.settings.items() if value is not None
    ]
    yield "Settings", _definitions(settings)


def _section(section: Section) -> str:
    drawn = []
    for number, draw in enumerate(section.pictures, 1):
        try:
            svg = render(cast(Figure, draw().figure), "svg").decode()
            drawn.append(figure(svg, f"{section.heading} {number}"))
        except ElmanError as error:
            drawn.append(f"<p>{escape(str(error))}</p>")
    pictures = f'<div class="pictures">{"".join(drawn)}</div>'
    return f"<p>{escape(section.text)}</p>{_table(section.table)}{pictures}"


def _weights(model: Model, shapes: Shapes) -> Section:
    names = [name for name, shape in shapes.items() if len(shape) > 1] or list(shapes)
    text = "A square's area is a weight's size. Blue is positive, and orange negative."
    if len(names) > _MOST_MATRICES:
        text += f" These are the first {_MOST_MATRICES} of {len(names)} matrices."
    return Section("Weights", text, [partial(hinton, model, n) for n in names[:_MOST_MATRICES]])


def _equations(network: Network, task: Harness | None) -> str:
    """The source, with the sizes that were trained in place of its defaults."""
    source = network.source.strip()
    for axis, size in task.design.sizes.items() if task else ():
        source = re.sub(rf"\baxis\s+{axis}\s*(=\s*\d+\s*)?;", f"axis {axis} = {size};", source)
    text = "One layer, as it was trained."
    if task and not task.stacks_directly:
        text = "The cell, as it was trained. The encoder and the decoder are copies of it."
    elif task and task.layers > 1:
        text = f"Each of the {task.layers} layers has these equations, and reads the one below."
    try:
        graph = figure(as_svg(unroll(network.program, [])), "The dependency graph")
    except ElmanError as error:
        graph = f"<p>{escape(str(error))}</p>"
    key = (
        "In the graph, each column is a step. Grey boxes are inputs, blue ones are computed, and "
        "yellow ones are outputs. A blue arrow comes from another step. An arrow's label names the "
        "weights that it passes through."
    )
    return f"<p>{text}</p><pre>{escape(source)}</pre><p>{key}</p>{graph}"


def _definitions(facts: Sequence[Fact]) -> str:
    lines = (f"<div><dt>{escape(label)}</dt><dd>{escape(text)}</dd></div>" for label, text in facts)
    return f"<dl>{''.join(lines)}</dl>"


def _table(rows: Sequence[Sequence[str]]) -> str:
    tags = ["th", *["td"] * len(rows)]
    cells = (
        "".join(f"<{tag}>{escape(c)}" for c in row) for tag, row in zip(tags, rows, strict=False)
    )
    return f"<div class=wide><table><tr>{'<tr>'.join(cells)}</table></div>" if rows else ""
