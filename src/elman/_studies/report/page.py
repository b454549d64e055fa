"""`elman.report`."""

import base64
import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from pathlib import Path
from string import Template
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from elman._common.checks import as_path
from elman._common.errors import ElmanError
from elman._common.files import check_destination, write_bytes
from elman._common.plots import render
from elman._compiler.network.network import Network
from elman._compiler.views.svg import as_svg
from elman._compiler.views.unrolled import unroll
from elman._kinds.base import figures as representations
from elman._kinds.base import inspection
from elman._kinds.base.clusters import branches, nearest_neighbours
from elman._kinds.base.model import Model
from elman._kinds.load import as_model
from elman._kinds.symbols import figures as behaviour
from elman._kinds.symbols.model import SymbolModel, of_symbols
from elman._kinds.task.task import Task

_MOST_MATRICES = 9


def report(
    model: Model | str | os.PathLike[str], path: str | os.PathLike[str], *, words: Any = None
) -> None:
    """Writes one self-contained page of `elman.figures`. `words` are the examples to follow."""
    destination, loaded = check_destination(as_path("A page", path)), as_model(model)
    if words is not None:
        inspection.example_words(of_symbols(loaded, "--word"), words)  # any error comes first
    title = f"A model of {loaded.kind}" if model is loaded else Path(str(model)).name
    page = Template(Path(__file__).with_name("page.html").read_text("utf-8"))
    text = page.substitute(title=escape(title), body="\n".join(_sections(loaded, words)))
    write_bytes(destination, text.encode(errors="backslashreplace"))


def _sections(model: Model, words: Any) -> Iterator[str]:
    task, is_ensemble = model._contents.task, len(model._contents.members) > 1
    aside = " States and weights are those of the ensemble's first network." * is_ensemble
    yield f"<p>{escape(', '.join(model._facts()))}.{aside}</p>"
    if task:
        text = (
            "The dot marks the epoch whose weights were kept. Training's own loss includes dropout."
        )
        yield _section("Learning", text, partial(behaviour.learning_curve, model))
        if isinstance(model, SymbolModel):
            text = (
                "The mean hidden state just after each symbol, as a tree and on its "
                "principal components."
            )
            pictures = (
                partial(f, model)
                for f in (representations.cluster_tree, representations.components)
            )
            yield _section(
                "How it represents the symbols", f"{text} {_separation(model)}", *pictures
            )
        text = "The hidden state after each step, on the principal components of all states."
        yield _section("Trajectories", text, partial(representations.trajectories, model, words))
    if isinstance(model, SymbolModel):
        text = "What it expects after each symbol, and how surprised it is along some examples."
        pictures = (
            partial(f, model)
            for f in (behaviour.successors, partial(behaviour.surprisal, words=words))
        )
        yield _section("What it expects", text, *pictures)
    if task:
        text = "How much an input moves the state some steps later. Learning reaches only as far."
        yield _section("How the gradient fades", text, partial(behaviour.gradient_fade, model))
        yield _weights(model, task)
        yield _equations(task.network)
    settings = json.dumps(model.settings, indent=1, ensure_ascii=False)
    yield "<h2>Settings</h2>"
    yield f"<details><summary>Show them</summary><pre>{escape(settings)}</pre></details>"


def _section(heading: str, text: str, *pictures: Callable[[], Axes]) -> str:
    drawn = []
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
    if names[_MOST_MATRICES:]:
        text += f" These are the first {_MOST_MATRICES} of {len(names)} matrices."
    pictures = (partial(representations.hinton, model, name) for name in names[:_MOST_MATRICES])
    return _section("Weights", text, *pictures)


def _equations(network: Network) -> str:
    try:
        graph = _image(as_svg(unroll(network._program, [])).encode(), "The dependency graph")
    except ElmanError as error:
        graph = f"<p>{escape(str(error))}</p>"
    return f"<h2>Equations</h2><pre>{escape(network.source.strip())}</pre>{graph}"


def _separation(model: SymbolModel) -> str:
    """Says whether vowels and consonants fall apart."""
    if not (groups := inspection.vowels_and_consonants(model)):
        return ""
    try:
        states = inspection.symbol_states(model, representations.MOST_SYMBOLS)
    except ElmanError:
        return ""  # the pictures say why
    known = [n for n, symbol in enumerate(states.symbols) if symbol in groups]
    is_vowel = np.array([groups[states.symbols[n]] == "vowel" for n in known])
    if is_vowel.all() or not is_vowel.any():
        return ""
    side = np.isin(known, list(branches(states.means)[-2]))
    strays = min(np.flatnonzero(side == is_vowel), np.flatnonzero(side != is_vowel), key=len)
    alike = np.sum(is_vowel[nearest_neighbours(states.means[known])] == is_vowel)
    verdict = "Vowels and consonants separate: the tree's first split is between them"
    if len(strays) > len(known) / 10:
        verdict = "The tree's first split is not between vowels and consonants"
    elif len(strays):
        verdict += f", except for {', '.join(states.symbols[known[n]] for n in strays)}"
    return (
        f"{verdict}. Of {len(known)} symbols, {alike} have a nearest neighbour of their own kind. "
        "A symbol is taken for a vowel by its first letter."
    )
