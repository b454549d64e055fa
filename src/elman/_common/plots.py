"""What every figure shares: colours, plain text, and saving."""

import io
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from threading import RLock
from typing import Any, ParamSpec

import matplotlib
from cycler import cycler
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text

from elman._common.errors import warn
from elman._common.files import check_destination, write_bytes
from elman._common.sorts import FIGURE

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_FONT = "DejaVu Sans"  # it comes with Matplotlib, and has the whole IPA
# It comes with Matplotlib too, and has a box for every character. Where it is named, Matplotlib
# does not warn of each one that it draws, and `render` can say so once.
_BOXES = "Last Resort High-Efficiency"
_STYLING = RLock()  # Matplotlib's settings are shared by all threads

_Arguments = ParamSpec("_Arguments")


@contextmanager
def styled() -> Iterator[None]:
    """Our style, as a context or a decorator. In it, a `$` in text never starts mathematics."""
    with _STYLING, matplotlib.rc_context(_style()):
        yield


def _style() -> Any:
    # For a character that one font lacks, Matplotlib goes on to the next.
    fonts = dict.fromkeys([_FONT, *matplotlib.rcParams["font.family"], _BOXES])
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
        with styled():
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
                text.set_fontfamily(_without_boxes(matplotlib.rcParams["font.family"]))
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
    with styled():
        for text in figure.findobj(Text):
            text.set_fontfamily([*_without_boxes(text.get_fontfamily()), _BOXES])
        figure.savefig(content, format=form, **options)
        if form == "svg":  # whose reader has fonts of its own
            return content.getvalue().replace(f", '{_BOXES}'".encode(), b"")
        if missing := _missing_characters(figure):
            warn(
                f"No font has {unicodedata.name(missing[0], ascii(missing[0]))}, so the figure "
                "shows boxes. Save it as .svg, or name a font for this script in Matplotlib's "
                "setting `font.family`."
            )
    return content.getvalue()


def _without_boxes(fonts: Sequence[str]) -> list[str]:
    return [font for font in fonts if font != _BOXES]


def _missing_characters(figure: Figure) -> list[str]:
    texts = (text.get_text() for text in figure.findobj(Text) if text.get_visible())
    missing = sorted(filter(str.isprintable, set("".join(texts))))
    for family in _without_boxes(matplotlib.rcParams["font.family"]):
        font = get_font(findfont(FontProperties(family=[family])))
        missing = [character for character in missing if not font.get_char_index(ord(character))]
    return missing


def save(figure: Figure, path: Path) -> None:
    check_destination(path, FIGURE)
    write_bytes(path, render(figure, path.suffix.lower()[1:]), FIGURE)
