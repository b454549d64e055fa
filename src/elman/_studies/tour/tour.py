"""`elman.explain`: a worked example of a small network, as text or as a web page."""

import html
import json
import os
import textwrap
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from numpy.typing import ArrayLike

from elman._common.checks import as_path
from elman._common.errors import ElmanError
from elman._common.files import write_bytes
from elman._studies.tour.example import Example
from elman._studies.tour.scenes import scenes

_MOST_DRAWN_UNITS = 8


class Tour:
    """A worked example. Print it for the arithmetic; `values` has the numbers, `save` a page."""

    def __init__(self, example: Example) -> None:
        self._example, self.values = example, example.values()

    def __str__(self) -> str:
        return "\n\n".join(
            "\n".join(
                [
                    scene.title,
                    textwrap.fill(scene.text, 96),
                    *(f"    {line}".rstrip() for line in scene.lines),
                ]
            )
            for scene in scenes(self.values)
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        write_bytes(as_path("A page", path), self._page().encode())

    def _repr_html_(self) -> str:
        page = html.escape(self._page())
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 44rem; border: 0"></iframe>'

    def _page(self) -> str:
        from elman._studies.tour.learning import learning

        if len(self._example.context) > _MOST_DRAWN_UNITS:
            raise ElmanError(f"The page has room for {_MOST_DRAWN_UNITS} hidden units at the most.")
        listed = [asdict(scene) for scene in (*scenes(self.values), *learning(self._example))]
        folder = Path(__file__).parent
        page, style, script = (
            (folder / f"page.{end}").read_text("utf-8") for end in ("html", "css", "js")
        )
        data = json.dumps(listed, default=lambda array: array.tolist()).replace("<", "\\u003c")
        return page.format(style=style, scenes=data, script=script)


def explain(
    inputs: ArrayLike = (1, 0, 1),
    targets: ArrayLike = 1,
    *,
    hidden: int | None = None,
    activation: Literal["sigmoid", "tanh", "relu"] = "sigmoid",
    learning_rate: float = 0.1,
    initial_context: ArrayLike = 0,
    weights: Mapping[str, ArrayLike] | None = None,
    seed: int | None = None,
) -> Tour:
    """Works through a small Elman network: forward, backward by both rules, and one update.

    One target is for the last step. `weights` sets whole arrays, as in {"b_h": 0}, or single
    weights, as in {"W_hh[0,1]": 0.3}. A `seed`, or another size than 4, draws the rest at random.
    """
    chosen = weights or {}
    return Tour(
        Example.of(
            inputs, targets, hidden, chosen, initial_context, activation, learning_rate, seed
        )
    )
