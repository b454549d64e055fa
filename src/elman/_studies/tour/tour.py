"""`elman.explain`: a worked example of a small network, as text or as a web page."""

import html
import os
import textwrap
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from elman._common.arrays import finite_array
from elman._common.checks import as_path, one_of, real_number, whole_number
from elman._common.errors import ElmanError
from elman._common.files import write_bytes
from elman._common.javascript import as_json
from elman._common.sorts import PAGE
from elman._studies.tour.example import Example, first_weights
from elman._studies.tour.scenes import as_text, scenes

_MOST_UNITS, _MOST_STEPS = 32, 100


class Tour:
    """The worked example of `elman.explain`. Print it for the arithmetic, or show it in a notebook.

    Attributes:
        values: Every number, unrounded, in plain lists. `steps` has the forward pass, and
            `one_step` and `full_bptt` each have `gradients` and `updated_weights`.

    >>> list(elman.explain().values["full_bptt"]["gradients"])
    ['W_ih', 'W_hh', 'b_h', 'W_ho', 'b_o']
    """

    def __init__(self, example: Example) -> None:
        self._example, self.values = example, example.values()

    def __str__(self) -> str:
        parts = []
        for scene in scenes(self.values):
            lines = [f"    {line}".rstrip() for part in scene.lines for line in as_text(part)]
            parts.append("\n".join([scene.title, textwrap.fill(scene.text, 96), *lines]))
        return "\n\n".join(parts)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained web page that steps through the example, for up to 8 units.

        Args:
            path: The file to write, whose name ends in .html.

        >>> elman.explain().save("tour.html")
        """
        write_bytes(as_path("A page", path), self._page().encode(), PAGE)

    def _repr_html_(self) -> str:
        page = html.escape(self._page())
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 44rem; border: 0"></iframe>'

    def _page(self) -> str:
        from elman._studies.tour.learning import MOST_DRAWN_UNITS, learning

        if len(self._example.context) > MOST_DRAWN_UNITS:
            raise ElmanError(f"The page has room for {MOST_DRAWN_UNITS} hidden units at the most.")
        listed = [asdict(scene) for scene in (*scenes(self.values), *learning(self._example))]
        folder = Path(__file__).parent
        page, style, script = (
            (folder / f"page.{end}").read_text("utf-8") for end in ("html", "css", "js")
        )
        return page.format(style=style, scenes=as_json(listed), script=script)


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
    """Works through a small Elman network with one input and one output, showing every number.

    It goes forward, then backward both by Elman's one-step rule and by backpropagation through
    time, and makes one update.

    Args:
        inputs: A number for each step, up to 100.
        targets: One number, for the last step, or one for each step.
        hidden: The number of hidden units, up to 32. By default it is 4, or the size of `W_hh`.
        activation: Of the hidden units. The output is a sigmoid.
        learning_rate: The rate of the update.
        initial_context: The state before the first step: one number, or one for each unit.
        weights: Sets whole arrays, as in {"b_h": 0}, or single weights, as in {"W_hh[0,1]": 0.3}.
            The matrices `W_ih`, `W_hh` and `W_ho` are [to, from]. The biases are `b_h` and `b_o`.
        seed: Draws the other weights at random, as does any size but 4.

    Returns:
        A tour to print. Its `values` has the numbers, and `save(path)` writes a web page.

    >>> tour = elman.explain(inputs=[1, 0, 1], targets=1)
    >>> tour.values["parameters"], tour.values["steps"][0]["input_contrib"]
    (29, [0.5, 0.3, 0.8, 0.2])
    """
    weights = weights or {}
    given = finite_array("inputs", inputs).ravel()
    wanted = finite_array("targets", targets).ravel()
    whole_number("The number of inputs", len(given), most=_MOST_STEPS)
    if len(wanted) not in (1, len(given)):
        raise ElmanError(f"Give one target, for the last step, or {len(given)}: one for each.")
    if hidden is None:
        recurrent = finite_array("W_hh", weights.get("W_hh", 0))
        hidden = len(recurrent) if recurrent.ndim else 4
    units = whole_number("hidden", hidden, most=_MOST_UNITS)
    if len(start := finite_array("initial_context", initial_context).ravel()) not in (1, units):
        raise ElmanError(f"initial_context has {len(start)} values. Give one, or all {units}.")
    example = Example(
        given,
        np.append([np.nan] * (len(given) - len(wanted)), wanted),
        first_weights(units, weights, seed),
        np.resize(start, units),
        one_of("activation", activation, ("sigmoid", "tanh", "relu")),
        real_number("learning_rate", learning_rate, below=1e100),
    )
    return Tour(example)
