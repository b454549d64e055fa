"""What every figure shares: colours, plain text, and saving."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib
from cycler import cycler
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from elman._common.errors import warn
from elman._common.files import check_destination, write_bytes
from elman._common.sorts import FIGURE

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_FONT = "DejaVu Sans"  # it comes with Matplotlib, and has the whole IPA
_MISSING_GLYPH = "Glyph .* missing|Matplotlib currently does not support"
_OTHER_FONTS = (
    " The figure shows boxes. Save it as .svg, or name a font for this script in Matplotlib's "
    "setting `font.family`."
)


_Arguments = ParamSpec("_Arguments")


@contextmanager
def styled() -> Iterator[None]:
    """Our style, as a context or a decorator. In it, a `$` in text never starts mathematics."""
    with matplotlib.rc_context(_style()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", _MISSING_GLYPH)  # an SVG's reader has fonts of its own
        yield


def _style() -> Any:
    # For a character that one font lacks, Matplotlib goes on to the next.
    fonts = dict.fromkeys([_FONT, *matplotlib.rcParams["font.family"]])
    return {
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "date.converter": "concise",
        "font.family": list(fonts),
        "legend.frameon": False,
        "pdf.fonttype": 42,  # journals refuse the default, Type 3
        "svg.fonttype": "none",  # text, and not its outlines
        "svg.hashsalt": "elman",
        "text.parse_math": False,
        "text.usetex": False,
    }


class _StyledFigure(Figure):
    """A figure that keeps its text real, whoever saves it."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(_style()):
            super().savefig(*arguments, **options)


def figure_function(draw: Callable[_Arguments, Axes]) -> Callable[_Arguments, Axes]:
    """Draws in our style, and keeps the labels plain text even under later settings."""

    @wraps(draw)
    def in_style(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Axes:
        with styled():
            axes = draw(*arguments, **options)
            for text in axes.findobj(Text):
                text.set_parse_math(False)
                text.set_usetex(False)
                text.set_fontfamily(matplotlib.rcParams["font.family"])
        return axes

    return in_style


def new_axes(width: float, height: float) -> Axes:
    return _StyledFigure(figsize=(width, height), layout="constrained").add_subplot()


def label_points(axes: Axes, points: Any, labels: Sequence[str], colours: Sequence[Any]) -> None:
    """Puts each label near its point, and clear of the others. Call it when the rest is drawn."""
    from textalloc import allocate

    axes.get_figure(root=True).draw_without_rendering()  # type: ignore[union-attr]
    axes.autoscale(False)
    options: dict[str, Any] = {"margin": 0.003, "min_distance": 0.008, "max_distance": 0.3}
    options |= {"linecolor": "0.6", "linewidth": 0.5, "nbr_candidates": 600, "textcolor": colours}
    x, y = points.T
    allocate(axes, x, y, list(map(visible, labels)), x_scatter=x, y_scatter=y, **options)


def add_legend(axes: Axes, marks: Sequence[Artist], labels: Sequence[str], **place: Any) -> None:
    if marks:  # the space keeps a label that starts with _ from being left out
        axes.legend(marks, [f" {visible(label, 60)}" for label in labels], **place)


def visible(text: str, most: int = 20) -> str:
    """A symbol as a label: a space and other unprintable characters are spelled out."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return "␣" if shown == " " else shown[:most] + "…" * (len(shown) > most)


def render(figure: Figure, form: str) -> bytes:
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    options: dict[str, Any] = {"dpi": 150, "bbox_inches": "tight", "metadata": undated.get(form)}
    content = io.BytesIO()
    with styled(), warnings.catch_warnings(record=True) as caught:
        if form != "svg":
            warnings.filterwarnings("always", _MISSING_GLYPH)
        figure.savefig(content, format=form, **options)
    if caught:  # Matplotlib warns once for each character, each time that it is laid out
        message = str(caught[0].message)
        warn(message + (_OTHER_FONTS if re.match(_MISSING_GLYPH, message) else ""))
    return content.getvalue()


def save(figure: Figure, path: Path) -> None:
    check_destination(path, FIGURE)
    write_bytes(path, render(figure, path.suffix.lower()[1:]), FIGURE)
