"""`elman.report`."""

import base64
import json
import os
from collections.abc import Iterator
from functools import partial
from html import escape
from pathlib import Path
from pkgutil import resolve_name
from string import Template
from typing import Any, cast

from matplotlib.figure import Figure

from elman._common.checks import as_path
from elman._common.errors import ElmanError
from elman._common.files import check_destination, write_bytes
from elman._common.plots import render
from elman._compiler.network.network import Network
from elman._compiler.views.svg import as_svg
from elman._compiler.views.unrolled import unroll
from elman._kinds.base.figures import Section, gradient_fade, hinton, learning_curve
from elman._kinds.base.model import Model
from elman._kinds.load import as_model
from elman._kinds.task.task import Task

_MOST_MATRICES = 9


def report(
    model: Model | str | os.PathLike[str], path: str | os.PathLike[str], *, words: Any = None
) -> None:
    """Writes one self-contained page of `elman.figures`. `words` are the examples to follow."""
    destination, loaded = check_destination(as_path("A page", path)), as_model(model)
    title = f"A model of {loaded.kind}" if model is loaded else Path(str(model)).name
    page = Template(Path(__file__).with_name("page.html").read_text("utf-8"))
    text = page.substitute(title=escape(title), body="\n".join(_sections(loaded, words)))
    write_bytes(destination, text.encode(errors="backslashreplace"))


def _sections(model: Model, words: Any) -> Iterator[str]:
    task, own = model._trained.task, list(resolve_name(model._report_sections)(model, words))
    is_ensemble = len(model._trained.members) > 1
    aside = " States and weights are those of the ensemble's first network." if is_ensemble else ""
    yield f"<p>{escape(', '.join(model._facts()))}.{aside}</p>"
    if model.network:
        text = (
            "The dot marks the epoch whose weights were kept. Training's own loss includes dropout."
        )
        yield _section(Section("Learning", text, [partial(learning_curve, model)]))
    yield from map(_section, own)
    if task:
        text = "How much an input moves the state some steps later. Learning reaches only as far."
        yield _section(Section("How the gradient fades", text, [partial(gradient_fade, model)]))
        yield _weights(model, task)
    if model.network:
        yield _equations(model.network)
    settings = json.dumps(model.settings, indent=1, ensure_ascii=False)
    yield "<h2>Settings</h2>"
    yield f"<details><summary>Show them</summary><pre>{escape(settings)}</pre></details>"


def _section(section: Section) -> str:
    (heading, text, pictures), drawn = section, []
    for draw in pictures:
        try:
            drawn.append(_image(render(cast(Figure, draw().figure), "svg"), heading))
        except ElmanError as error:
            drawn.append(f"<p>{escape(str(error))}</p>")
    return f'<h2>{heading}</h2><p>{escape(text)}</p><div class="pictures">{"".join(drawn)}</div>'


def _image(svg: bytes, description: str) -> str:
    content = base64.b64encode(svg).decode()
    return f'<img alt="{description}" src="data:image/svg+xml;base64,{content}">'


def _weights(model: Model, task: Task) -> str:
    names = [name for name, shape in task.shapes.items() if len(shape) > 1] or list(task.shapes)
    text = "A square's area is a weight's size. Blue is positive, and orange negative."
    if len(names) > _MOST_MATRICES:
        text += f" These are the first {_MOST_MATRICES} of {len(names)} matrices."
    pictures = [partial(hinton, model, name) for name in names[:_MOST_MATRICES]]
    return _section(Section("Weights", text, pictures))


def _equations(network: Network) -> str:
    try:
        graph = _image(as_svg(unroll(network._program, [])).encode(), "The dependency graph")
    except ElmanError as error:
        graph = f"<p>{escape(str(error))}</p>"
    return f"<h2>Equations</h2><pre>{escape(network.source.strip())}</pre>{graph}"
